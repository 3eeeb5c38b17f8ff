"""The card as NVML sees it. Nothing here creates a CUDA context."""
