"""The one kind of failure that reaches users as a plain message."""


class RidgepointError(Exception):
    """Bad input or a failed check. The message names the file, the place and the remedy."""
