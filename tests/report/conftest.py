import pandas as pd
import pytest
from PIL import Image

from made_up_run import write_run
from ridgepoint.core.tables import write_csv
from ridgepoint.latency.copies import FIT_COLUMNS
from ridgepoint.ncu import table as ncu
from ridgepoint.report.render import write_reports
from ridgepoint.tabulate.folder import write_tables

PROFILES = [
    {"kernel": "k1", "status": "ok", "diagnosis": "Limited by made-up loads."} | dict.fromkeys(ncu.COUNTERS, 12.5),
    {"kernel": "k2", "status": "refused", "reason": "ERR_NVGPUCTRPERM"},
]
FITS = [("d2d", 2.5, 2.4, 2.6, 1400, 1390, 1410, 3.5e6, 4.0)]


@pytest.fixture(scope="session")
def reported(tmp_path_factory):
    """Write both reports of a made-up run, with blank figures. `change` may edit the run's folder first."""

    def write(change=lambda folder: None, *, profiles=PROFILES, fits=FITS, **run):
        folder = write_run(tmp_path_factory.mktemp("report"), **run)
        change(folder)
        write_tables(folder)
        write_csv(folder / "ncu.csv", pd.DataFrame(profiles, columns=ncu.COLUMNS))
        write_csv(folder / "copies_fit.csv", pd.DataFrame(fits, columns=FIT_COLUMNS))
        for name in ("ladder", "roofline", "shapes", "clocks", "copies"):
            Image.new("1", (1800, 1000)).save(folder / f"{name}.png")
        write_reports(folder)
        return folder

    return write
