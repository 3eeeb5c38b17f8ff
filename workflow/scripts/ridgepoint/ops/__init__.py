"""What is measured: the seam in operator.py and call.py, and a folder for each kind of operator."""
