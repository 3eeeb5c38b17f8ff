"""The report's sections, each a generator of blocks. outline.py gives their titles and order."""
