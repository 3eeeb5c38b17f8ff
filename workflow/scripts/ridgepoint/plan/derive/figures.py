"""The stages that draw."""

from ridgepoint.draw.clocks import draw_clocks
from ridgepoint.draw.inputs import draw_inputs
from ridgepoint.draw.ladder import draw_ladder
from ridgepoint.draw.model import draw_model
from ridgepoint.draw.roofline import draw_roofline
from ridgepoint.draw.shapes import draw_shapes
from ridgepoint.latency.copies import draw_copies, fit_copies, read_copies
from ridgepoint.plan.derive.tables import write
from ridgepoint.plan.job import Job
from ridgepoint.store.caption import caption
from ridgepoint.tabulate.evidence import Evidence
from ridgepoint.tabulate.folder import read_run


def ladder(job: Job) -> None:
    draw_ladder(job.figure, Evidence(job.inputs))


def shapes(job: Job) -> None:
    draw_shapes(job.figure, Evidence(job.inputs))


def inputs(job: Job) -> None:
    draw_inputs(job.figure, Evidence(job.inputs))


def clocks(job: Job) -> None:
    draw_clocks(job.figure, Evidence(job.inputs))


def roofline(job: Job) -> None:
    draw_roofline(job.figure, Evidence(job.inputs))


def model(job: Job) -> None:
    draw_model(job.figure, Evidence(job.inputs))


def copies(job: Job) -> None:
    times = read_copies(job.inputs["copies.csv"])
    fits = fit_copies(times)
    write(job, copies_fit=fits)
    draw_copies(job.figure, times, fits, caption(read_run(job.inputs["run.json"].parent)))
