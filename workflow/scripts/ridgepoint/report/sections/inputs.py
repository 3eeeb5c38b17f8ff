"""Speed and error on real matrices, in every layout, and on batches."""

import inspect

from ridgepoint.ops.sgemm.families import EVERY_FAMILY
from ridgepoint.report.content import Block, Column, Definitions, Heading, Paragraph, Picture, Section, table
from ridgepoint.tabulate.evidence import Evidence
from ridgepoint.tabulate.input_views import rivals
from ridgepoint.tabulate.views import duration, factor, scientific

TITLE = "Real inputs"
METHOD = (
    "The ladder is timed on uniform random matrices. These are matrices that programs really multiply, whose products "
    "cancel, are sparse or decay, then transposed operands and batches. Each ratio is to cuBLAS on the same inputs, in "
    "the same layout. Error is ‖C − ref‖ / ‖ref‖ against float64."
)


def section(evidence: Evidence) -> Section:
    rows = rivals(evidence.table("inputs"))
    if rows.empty:
        return Section(TITLE, [])
    blocks: list[Block] = [Paragraph(METHOD), Picture("inputs.png", "Speed on each kind of input, beside cuBLAS's")]
    for group, cases in rows.groupby("group", sort=False):
        columns = (
            *(Column("case", "label"), Column("kernel", "name"), Column("× cuBLAS", "vs_cublas", factor)),
            *(Column("time", "ms", duration), Column("error", "error", scientific)),
            *(Column("cuBLAS's error", "cublas_error", scientific), Column("M×N×K", "sides")),
        )
        blocks += [Heading(group), table(cases, *columns)]
    recipes = {name: inspect.getdoc(make) for name, make in EVERY_FAMILY.items()}
    if known := [(name, recipe) for name in rows["family"].unique() if (recipe := recipes.get(name))]:
        blocks += [Heading("What the matrices are"), Definitions(known)]
    return Section(TITLE, blocks)
