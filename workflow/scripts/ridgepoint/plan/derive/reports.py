"""The stages that write reports."""

from pathlib import Path

import pandas as pd

from ridgepoint.core.files import read_json
from ridgepoint.core.tables import write_csv
from ridgepoint.draw.operator import draw_operator
from ridgepoint.ncu.table import ncu_table
from ridgepoint.plan.derive.tables import write
from ridgepoint.plan.job import Job
from ridgepoint.report.operator import compose_operator
from ridgepoint.report.outline import compose
from ridgepoint.report.render import write_report
from ridgepoint.store.operators import INDEX, read_index
from ridgepoint.tabulate.evidence import Evidence
from ridgepoint.tabulate.folder import read_table
from ridgepoint.tabulate.operator_results import COLUMNS, result_rows, sass_table
from ridgepoint.tabulate.operators import write_operator_tables


def report(job: Job) -> None:
    write_report(compose(Evidence(job.inputs)), job.outputs["report.md"], job.outputs["report.html"])


def operators(job: Job) -> None:
    """Each torch operator's tables, figure and report, from its records alone: none of its code is needed."""
    evidence, index = Evidence(job.inputs), read_index(job.inputs[INDEX].parent)
    results = []
    for name, folder in index.folders.items():
        tables = write_operator_tables(folder, evidence.ceilings)
        results.append(rows := result_rows(name, tables["bench_median"], tables["failures"]))
        profiles, sass = _profile_tables(folder, list(rows["kernel"]))
        vectors = [path for path in job.outputs.values() if path.parent == folder and path.suffix in (".svg", ".pdf")]
        for figure in (folder / "roofline.png", *vectors):
            draw_operator(figure, rows, profiles, evidence.ceilings, evidence.run.caption)
        report = compose_operator(name, rows, profiles, sass, evidence.run, index.libraries)
        write_report(report, folder / "report.md", folder / "report.html")
    write(job, operators=pd.concat(results) if results else pd.DataFrame(columns=COLUMNS))


def _profile_tables(folder: Path, kernels: list[str]) -> tuple[pd.DataFrame, pd.DataFrame]:
    found = {read_json(path)["kernel"]: path for path in folder.glob("prof_*.json")}
    files = {kernel: found[kernel] for kernel in kernels if kernel in found}
    write_csv(folder / "ncu.csv", ncu_table(files.values()))
    dumps = {kernel: dump for kernel, path in files.items() if (dump := path.with_suffix(".sass")).exists()}
    write_csv(folder / "sass.csv", sass := sass_table(dumps))
    return read_table(folder, "ncu"), sass
