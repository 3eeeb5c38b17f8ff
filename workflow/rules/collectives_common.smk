# What the rules of collectives.smk ask.

from ridgepoint.collectives import freshness as coll_freshness
from ridgepoint.collectives import plan as coll_plan
from ridgepoint.collectives import study_files as coll_files
from ridgepoint.collectives import wiring as coll_wiring

COLL_MODE, COLL = or_exit(coll_wiring.choose, config, ON_CLUSTER)
COLL_MEASURES = COLL_MODE == "measure"
COLL_CONFIRM_LAUNCHES = COLL_MEASURES and or_exit(coll_freshness.confirm_needs_nodes, COLL)
COLL_ALLOCATION = or_exit(coll_wiring.slurm_resources, COLL) if COLL_MEASURES else {}


def coll_named(*names):
    return {name: str(getattr(coll_files.FILES, name)) for name in names}


def coll_mark(step):
    return touch(str(coll_files.BUILD / f"{step}.done"))


def coll_stamp(step, matters=True):
    return lambda wildcards: or_exit(coll_freshness.stamp, step, COLL) if matters else []


def coll_job(wildcards, input, output):
    """Snakemake does not track a parameter that takes `input`. The stamps decide which settings matter."""
    files = {name: str(path) for name, path in [*input.items(), *output.items()]}
    return coll_wiring.StepCall(COLL, COLL_MODE, COLL_CONFIRM_LAUNCHES or not ON_CLUSTER, files).to_json()
