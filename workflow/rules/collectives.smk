# The collectives study.
