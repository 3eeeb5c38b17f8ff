"""Runs: what identifies one, how it is stored, and what it still lacks."""
