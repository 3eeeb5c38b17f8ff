"""Comparing two runs. Absolute times drift between runs, so each kernel is judged on its ratio to cuBLAS."""
