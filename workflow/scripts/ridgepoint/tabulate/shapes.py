"""shapes.csv: what each named shape asks of the card, and how close the fastest kernel comes."""

import pandas as pd

from ridgepoint.ops.sgemm.case import sgemm_roofs
from ridgepoint.tabulate import roofs
from ridgepoint.tabulate.evidence import Evidence
from ridgepoint.tabulate.measurements import PROBLEM


def shape_table(evidence: Evidence, medians: pd.DataFrame) -> pd.DataFrame:
    shapes, ceilings = evidence.run.settings["shapes"], evidence.ceilings
    table = pd.DataFrame(shapes, columns=["name", "m", "n", "k"]).rename(columns={"name": "shape"})
    table = table.astype(dict.fromkeys("mnk", int))
    table = table.join(roofs.floors(roofs.with_work(table).assign(unit="ffma", products=1), sgemm_roofs(ceilings)))
    table["read_b_ms"] = table["shape"].map(evidence.read_b_ms).astype(float)

    candidates = medians[(medians["stage"] == "shapes") & (medians["accuracy"] == "fp32") & ~medians["above_roof"]]
    best = candidates.sort_values("ms", kind="stable").drop_duplicates(PROBLEM).set_index("shape")
    for column in ("kernel", "ms", "vs_cublas", "pct_of_roof", "floor_ms", "wall"):
        table[f"best_{column}"] = best[column].reindex(table["shape"]).to_numpy()
    return table
