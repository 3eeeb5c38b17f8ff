"""Keeping a site's environment from changing the arithmetic of NVIDIA's libraries, and with it the baseline."""

import os

# They make FP32 products from TF32 or BF16 ones, or FP64 products from integers.
SWITCHES = ("CUBLAS_EMULAT", "CUBLAS_FIXEDPOINT_", "NVIDIA_TF32_OVERRIDE", "CUPY_TF32", "TORCH_ALLOW_TF32_")


def fix_arithmetic(allows_tf32: bool) -> None:
    """For this process's children, and for itself if cuBLAS is not yet loaded."""
    for name in [name for name in os.environ if name.startswith(SWITCHES)]:
        del os.environ[name]
    if not allows_tf32:
        os.environ["NVIDIA_TF32_OVERRIDE"] = "0"
