"""Our own program to time, for a site without nccl-tests."""
