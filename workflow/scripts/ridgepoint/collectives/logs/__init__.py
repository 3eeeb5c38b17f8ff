"""From the logs of nccl-tests and of jobs to tables."""
