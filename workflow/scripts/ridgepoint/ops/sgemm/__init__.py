"""FP32 C = alpha·A·B + beta·C + bias, by the launchers of the binary and by Python functions."""
