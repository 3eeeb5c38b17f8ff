"""The code that holds a CUDA context."""
