"""Many photos in turn, decoded ahead of whoever uses them."""

from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

from berrysight.core.errors import BerrysightError
from berrysight.core.threads import map_ahead
from berrysight.media.photos import Photo, load_photo


def load_each(
    found: Mapping[Path, BerrysightError | None], load: Callable[[Path], Photo]
) -> Iterator[tuple[Path, Photo | BerrysightError]]:
    """Takes what `find_photos` gives. A photo that fails gives its error, and the rest go on."""

    def attempt(path: Path) -> Photo | BerrysightError:
        try:
            return found[path] or load(path)
        except BerrysightError as error:
            return error

    return ((path, future.result()) for path, future in map_ahead(attempt, found))


def load_or_name(path: Path, long_side: int | None = None) -> Photo:
    """For work that cannot go on without this photo: the error names it."""
    try:
        return load_photo(path, long_side)
    except BerrysightError as error:
        raise BerrysightError(f"{path}: {error}") from error
