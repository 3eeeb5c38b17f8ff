"""What the workflow asks of Slurm, and what it asks about its jobs."""
