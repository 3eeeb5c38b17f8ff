"""A model's forward pass: the time of its products, their floor, and where the rest goes."""

import pandas as pd

from ridgepoint.gpu.targets import tensor_roof_note
from ridgepoint.models.study import Study
from ridgepoint.ops.linear.operator import CUBLASLT
from ridgepoint.report.content import Appendix, Block, Column, Finding, Heading, Paragraph, Picture, Section, table
from ridgepoint.report.remedies import remedy
from ridgepoint.report.words import listed, some, whole
from ridgepoint.store.faults import FAULTS
from ridgepoint.tabulate import views
from ridgepoint.tabulate.evidence import Evidence
from ridgepoint.tabulate.model_views import NOT_COUNTED, labelled, rate, study_of, title
from ridgepoint.tabulate.views import duration, factor, percent

METHOD = (
    "Each matrix product is timed alone, by cuBLASLt from a cold L2, and counted as often as it runs. Its floor is the "
    "longer of its arithmetic, at the measured roof for its type, and of moving its matrices through DRAM once."
)
OF_A_MODEL = f"{NOT_COUNTED} A server's tokens a second are therefore lower than these."
OF_A_TRACE = "The program's attention kernels and its other layers are not counted."
EXPERTS = "Routing is taken as even, and each expert as a launch of its own, where a server would group them."


def finding(evidence: Evidence) -> list[Finding]:
    """For the answer."""
    if not (study := study_of(evidence)):
        return []
    passes, failed = labelled(evidence.table("model")).dropna(subset="pct_of_roof"), _faults(evidence)["kernel"]
    reason = f"Failed: {some(failed, 2)}. " * bool(len(failed)) + "See its warning. " * bool(study.warnings)
    if passes.empty:
        return [Finding("Model", title(study), f"{reason}No pass has both a time and a floor.", "bad")]
    shown = passes.sort_values("dtype", key=lambda names: names != "bf16", kind="stable").iloc[0]
    reason += f"At {shown['label']}, its products take {duration(shown['ms'])}, and their floor is "
    tone = "bad" if len(failed) else "caution" if study.warnings else "plain"
    return [Finding("Model", title(study), f"{reason}{duration(shown['floor_ms'])}.", tone)]  # type: ignore[arg-type]


def section(evidence: Evidence) -> Section:
    if not (study := study_of(evidence)):
        return Section("Model", [])
    passes, shapes = labelled(evidence.table("model")), labelled(evidence.table("model_shapes"))
    shapes["sides"] = list(map(views.sides, shapes["m"], shapes["n"], shapes["k"]))
    blocks: list[Block] = [Paragraph(f"{warning}.", lead="Warning:") for warning in study.warnings]
    blocks += [Paragraph(_method(study)), _passes(passes)]
    blocks += [Paragraph(f"{row.note}.", lead=f"{row.label}:") for row in passes[passes["note"] != ""].itertuples()]
    for row in _faults(evidence).itertuples():
        found = remedy(row.status, row.note)
        blocks.append(Paragraph(f"{row.note}. {found.todo}", lead=f"{row.kernel} at {row.shape}: {found.what}."))
    blocks += [Paragraph(text) for text in (_turning(passes), tensor_roof_note(evidence.run.gpu.arch)) if text]
    blocks.append(Picture("model.png", "Each pass's floor, and the time that each shape takes beyond it"))
    columns = (
        *(Column("shape", "shape"), Column("pass", "label"), Column("runs", "count", whole)),
        *(Column("time", "ms", duration), Column("of its roof", "pct_of_roof", percent)),
        *(Column("lost in a pass", "lost_ms", _lost), Column("M×N×K", "sides")),
    )
    losing = shapes[(shapes["kernel"] == CUBLASLT) & (shapes["lost_ms"] > 0)]
    if len(worst := losing.sort_values("lost_ms").drop_duplicates("label", keep="last").sort_index()):
        blocks += [Heading("The shape that loses the most time in each pass"), table(worst, *columns)]
    more = Column("kernel", "kernel"), Column("× cuBLASLt", "vs_cublas", factor), Column("note", "note")
    everything = table(shapes, *columns[:2], more[0], *columns[2:], *more[1:])
    blocks.append(Appendix("Every product, by every candidate", "model_shapes.csv", everything))
    return Section(f"The products of {title(study)}", blocks)


def _method(study: Study) -> str:
    has_experts = any(weight.experts > 1 for weight in study.weights)
    return " ".join([METHOD, OF_A_TRACE if study.is_trace else OF_A_MODEL, *[EXPERTS] * has_experts])


def _passes(passes: pd.DataFrame) -> Block:
    has_rival = passes["best_kernels"] != CUBLASLT
    return table(
        passes.assign(
            bound=passes["wall"].map(views.wall_name),
            mark=passes["above_roof"].map({True: "(see below)", False: ""}),
            best_ms=passes["best_ms"].where(has_rival),
            winners=passes["best_kernels"].where(has_rival, "").str.replace(" ", ", "),
        ),
        *(Column("pass", "label"), Column("time", "ms", duration), Column("floor", "floor_ms", duration)),
        *(Column("of its roof", "pct_of_roof", percent, "mark"), Column("bound by", "bound")),
        *(Column("tokens/s", "tokens_per_s", rate), Column("at the floor", "floor_tokens_per_s", rate)),
        *(Column("with the fastest kernels", "best_ms", duration), Column("which are", "winners")),
    )


def _turning(passes: pd.DataFrame) -> str:
    known = passes.dropna(subset="compute_bound_tokens").drop_duplicates("dtype")
    points = [f"{whole(row.compute_bound_tokens)} in {row.dtype.upper()}" for row in known.itertuples()]
    return f"The token count at which a pass turns from memory-bound to compute-bound is {listed(points)}." * bool(
        points
    )


def _faults(evidence: Evidence) -> pd.DataFrame:
    shapes = evidence.table("model_shapes")
    return shapes[shapes["status"].isin(FAULTS)].drop_duplicates("kernel")


def _lost(ms: float) -> str:
    return duration(ms) if ms >= 0 else "above its roof"
