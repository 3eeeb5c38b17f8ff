"""Figures. They read tables, never raw logs."""
