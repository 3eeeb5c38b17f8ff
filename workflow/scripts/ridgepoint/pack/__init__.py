"""The manifest and the archive."""
