# Partition, account, wall time and the like are in the `slurm` section of the config; see docs/slurm.md.
__use_yte__: true
__definitions__:
  - import subprocess

executor: slurm
# The SGEMM job, and the collectives study's.
jobs: 2
local-cores: 2
# Otherwise one failed stage deletes what the job's earlier stages made. Every output is written atomically.
keep-incomplete: true
# A shared file system can be slow to show the login node what a job wrote.
latency-wait: 60

slurm-jobname-prefix: ridgepoint
slurm-keep-successful-logs: true
slurm-pass-command-as-script: true
slurm-init-seconds-before-status-checks: 10
# Where there is no accounting database, sacct would never see a job end.
slurm-status-command: >-
  ?"squeue" if subprocess.run("sacct --jobs=1", shell=True, capture_output=True).returncode else "sacct"
