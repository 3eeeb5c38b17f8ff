"""The stages that need no GPU: each hands the files of its rule to a lower layer."""
