"""Runs: what identifies one, and how it is kept and archived."""
