cores: 1
# The workflow holds its own lock on the folder, one that a kill does not leave behind.
nolock: true
rerun-incomplete: true
# There is little to schedule, and the default solver takes longer than most jobs.
scheduler: greedy
