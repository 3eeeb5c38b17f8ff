"""The code that holds a CUDA context."""

import os

# Read when cuBLAS loads. Without it, a site's environment could turn the FP32 baseline into TF32.
os.environ["NVIDIA_TF32_OVERRIDE"] = "0"
