"""The stages that draw."""

import logging

from ridgepoint.draw.clocks import draw_clocks
from ridgepoint.draw.ladder import draw_ladder
from ridgepoint.draw.roofline import draw_roofline
from ridgepoint.draw.shapes import draw_shapes
from ridgepoint.plan.derive.job import Job
from ridgepoint.store.caption import caption

log = logging.getLogger(__name__)


def ladder(job: Job) -> None:
    draw_ladder(job.figure, job.table("bench_median.csv"), job.run())


def shapes(job: Job) -> None:
    draw_shapes(job.figure, job.table("bench_median.csv"), job.table("shapes.csv"), job.run())


def clocks(job: Job) -> None:
    run = job.run()
    draw_clocks(job.figure, job.table("clocks.csv"), run)
    if run["throttling"]:
        log.warning("warning: %s See %s", run["throttling"], job.figure)


def roofline(job: Job) -> None:
    profiles, medians = job.table("ncu.csv"), job.table("bench_median.csv")
    for warning in draw_roofline(job.figure, profiles, medians, job.json("ceilings.json"), job.run()):
        log.warning("warning: %s", warning)


def copies(job: Job) -> None:
    # SciPy takes a second to import, which the other figures need not wait for.
    from ridgepoint.latency.copies import fit_copies, read_copies
    from ridgepoint.latency.copies_figure import draw_copies

    times = read_copies(job.inputs["copies.csv"])
    fits = fit_copies(times)
    job.write_table("copies_fit.csv", fits)
    draw_copies(job.figure, times, fits, caption(job.run()))
