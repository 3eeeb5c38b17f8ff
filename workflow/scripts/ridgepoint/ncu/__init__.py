"""Reading Nsight Compute output: the counters, the roofline and what limits a kernel."""
