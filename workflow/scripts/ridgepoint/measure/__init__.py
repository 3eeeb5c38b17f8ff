"""Verifying and timing on the GPU. Only the modules under `device/` import CuPy, and they run in a worker."""
