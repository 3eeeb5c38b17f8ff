"""Torch operators with no run around them: `ridgepoint op` and `ridgepoint.bench`."""
