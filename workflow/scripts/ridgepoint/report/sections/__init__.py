"""A file for each section of the report; outline.py lists them."""
