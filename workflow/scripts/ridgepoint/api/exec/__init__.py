"""Running an unmodified program with our library in front of cuBLAS."""
