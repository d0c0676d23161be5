"""The errors that berrysight raises on purpose."""


class BerrysightError(Exception):
    """A problem that the user can mend. The message names the cause."""


class UsageError(BerrysightError):
    """The call itself is wrong, so nothing was done (exit status 2)."""
