"""Compiled graphs kept between runs, since compiling one takes longer than all else in a start.

The cache only ever saves time: a build that is missing, damaged or cannot be kept is made again.
"""

import hashlib
import zipfile
import zlib
from contextlib import suppress
from pathlib import Path

from platformdirs import user_cache_path

from berrysight.core.files import written_aside

MOST_BYTES = 200_000_000


def build_path(*made_from: object) -> Path:
    key = hashlib.sha256(repr(made_from).encode()).hexdigest()[:32]
    return user_cache_path("berrysight") / "openvino" / f"{key}.zip"


def recall(path: Path) -> bytes | None:
    """In a zip for its checksum, since damaged weights would run, and give wrong answers."""
    damage = (OSError, zipfile.BadZipFile, zlib.error, KeyError, EOFError, NotImplementedError)
    with suppress(*damage), zipfile.ZipFile(path) as archive:
        build = archive.read("build")
        with suppress(OSError):
            path.touch()
        return build
    return None


def keep(path: Path, build: bytes) -> None:
    """Makes room by deleting the builds that have gone longest unused."""
    with suppress(OSError):
        path.parent.mkdir(0o700, parents=True, exist_ok=True)  # they hold the user's weights
        with written_aside(path) as aside, zipfile.ZipFile(aside, "w") as archive:
            archive.writestr("build", build)
        room = MOST_BYTES
        for kept in sorted(path.parent.glob("*.zip"), key=lambda p: -p.stat().st_mtime):
            if (room := room - kept.stat().st_size) < 0:
                kept.unlink()
