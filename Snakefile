from snakemake.utils import min_version

min_version("9.27")


include: "workflow/rules/common.smk"
include: "workflow/rules/collectives.smk"
include: "workflow/rules/fixpipe.smk"
