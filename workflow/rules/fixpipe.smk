# The fixpipe study.
