"""The tables and figures of the model and of the sustained loops."""

from ridgepoint.models.study import Study
from ridgepoint.plan.derive.job import Job
from ridgepoint.tabulate.evidence import Evidence
from ridgepoint.tabulate.measurements import read_records
from ridgepoint.tabulate.model import model_table
from ridgepoint.tabulate.model_shapes import shape_table
from ridgepoint.tabulate.sustained import sustained_table


def tables(job: Job) -> None:
    study, ceilings = Study.of(job.run()["settings"]["model"]), job.json("ceilings.json")
    shapes = shape_table(study, read_records(job.inputs["model.txt"]), ceilings)
    job.write_table("model_shapes.csv", shapes)
    job.write_table("model.csv", model_table(study, shapes, ceilings))


def figure(job: Job) -> None:
    # It brings matplotlib, which the tables need not wait for.
    from ridgepoint.draw.model import draw_model

    draw_model(job.figure, Evidence(job.inputs))


def sustained(job: Job) -> None:
    records = read_records(job.inputs["sustained.txt"])
    job.write_table("sustained.csv", sustained_table(records, job.table("bench_median.csv")))
