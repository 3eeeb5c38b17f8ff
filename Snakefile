from snakemake.utils import min_version

min_version("9.27")


include: "workflow/rules/common.smk"
include: "workflow/rules/request.smk"


# GPU rules exist only while there is GPU work to do, so that no timestamp can start any.
if REQUEST.action in ("build", "measure"):

    include: "workflow/rules/build.smk"


if REQUEST.action == "measure":

    include: "workflow/rules/measure.smk"
    include: "workflow/rules/profile.smk"


if REQUEST.action == "show":

    include: "workflow/rules/show.smk"


include: "workflow/rules/counters.smk"
include: "workflow/rules/derive.smk"
include: "workflow/rules/copies.smk"
include: "workflow/rules/collectives.smk"
include: "workflow/rules/fixpipe.smk"
include: "workflow/rules/pack.smk"
include: "workflow/rules/slurm.smk"


rule all:
    default_target: True
    input:
        EVERYTHING,


rule remeasure:
    """`all`, in a new run."""
    input:
        EVERYTHING,


rule reprofile:
    """`all`, trying again the profiles that the current run lacks."""
    input:
        EVERYTHING,
