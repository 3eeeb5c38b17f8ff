"""Collecting Nsight Compute profiles."""
