"""The named shapes. A row's floor, limit and share all come from one roof: its fastest kernel's."""

from ridgepoint.report.content import Column, Heading, Paragraph, Picture, Section, table
from ridgepoint.report.sections.ladder import ratio_grid
from ridgepoint.tabulate import views
from ridgepoint.tabulate.evidence import Evidence
from ridgepoint.tabulate.views import duration, factor, percent

METHOD = (
    "The fastest kernel of FP32 accuracy at each shape. Its floor is the least time that the card allows: the longer "
    "of its arithmetic, on the unit that it uses, and of moving A, B and C through DRAM once. Intensity is 2MNK over "
    "those bytes. A plain read of B is the practical floor for small M."
)


def section(evidence: Evidence) -> Section:
    rows = evidence.table("shapes")
    if rows.empty or evidence.folded("shapes").empty:
        return Section("Shapes", [])
    rows = rows.assign(
        sides=list(map(views.sides, rows["m"], rows["n"], rows["k"])),
        best=views.best_names(rows, evidence.medians),
        bound=rows["best_wall"].map(views.wall_name),
    )
    winners = table(
        rows,
        Column("shape", "shape"),
        Column("fastest", "best"),
        Column("time", "best_ms", duration),
        Column("× cuBLAS", "best_vs_cublas", factor),
        Column("its floor", "best_floor_ms", duration),
        Column("bound by", "bound"),
        Column("of its roof", "best_pct_of_roof", percent),
        Column("M×N×K", "sides"),
        Column("intensity", "intensity", "{:,.1f}".format),
        Column("read of B", "read_b_ms", duration),
    )
    picture = Picture("shapes.png", "Each kernel's speed at each shape, beside cuBLAS's and the card's limits")
    ratios = [Heading("Ratio to cuBLAS by shape"), *ratio_grid(evidence, "shapes")]
    return Section("Shapes", [Paragraph(METHOD), winners, picture, *ratios])
