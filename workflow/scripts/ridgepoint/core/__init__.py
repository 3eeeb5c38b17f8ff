"""Files, tables, config and worker processes, for every other layer."""
