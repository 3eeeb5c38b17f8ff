"""`ridgepoint.sgemm`: the kernels as a library call."""
