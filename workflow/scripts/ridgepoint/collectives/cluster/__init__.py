"""Launching and building on the user's machines."""
