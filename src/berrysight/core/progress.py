"""How long work tells its caller where it stands."""

from collections.abc import Callable

# Called with what is being done, and the share of it that is finished.
Progress = Callable[[str, float], None]


def quiet(what: str, share: float) -> None:
    """The `Progress` that shows nothing."""
