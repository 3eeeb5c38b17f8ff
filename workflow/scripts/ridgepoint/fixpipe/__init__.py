"""The Fixpipe study: how near Ascend's copies out of L0C come to their limit."""
