"""Figures. They read tables, never raw logs."""

# Here, so that the report can size a figure without importing matplotlib.
DPI = 150
