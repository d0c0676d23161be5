"""What the format readers share: text, JSON, numbers, and finding photos and splits."""

import json
import math
import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path, PureWindowsPath
from typing import Any, TypeVar

from berrysight.core.errors import BerrysightError
from berrysight.datasets.dataset import SPLIT_NAMES, UNSPLIT
from berrysight.media.find import walk_files
from berrysight.media.photos import PHOTO_SUFFIXES

Value = TypeVar("Value")

MAX_LABEL_BYTES = 64_000_000  # one photo's labels; LabelMe may embed the photo
_MAX_TEXT_BYTES = 32_000_000
MAX_KEYPOINTS = 256


class LabelError(BerrysightError):
    """A fault in one label or label file. It is noted, and reading goes on."""

    def __init__(self, message: str, line: int | None = None) -> None:
        super().__init__(message)
        self.line = line


def read_bytes(path: Path, limit: int = MAX_LABEL_BYTES) -> bytes:
    if path.stat().st_size > limit:
        raise LabelError(f"larger than the limit of {limit // 10**6} MB")
    return path.read_bytes()


def read_text(path: Path) -> str:
    try:
        return read_bytes(path, _MAX_TEXT_BYTES).decode("utf-8-sig")
    except UnicodeDecodeError:
        raise LabelError("not UTF-8 text: save it as UTF-8") from None


def number(value: object) -> float:
    """A finite number, written with a decimal point or a decimal comma."""
    try:
        result = float(str(value).replace(",", "."))
    except ValueError:
        result = math.nan
    if not abs(result) < 1e9:
        raise LabelError(f"{str(value)[:40]!r} is not a number")
    return result


def whole(value: object, what: str) -> int:
    result = number(value)
    if result != int(result):
        raise LabelError(f"{what} {result:g} is not a whole number")
    return int(result)


def bounds(xy: Sequence[float]) -> list[float]:
    """The box around x, y, x, y, ...: a polygon, or two corners in any order."""
    if len(xy) < 4 or len(xy) % 2:
        raise LabelError(f"{len(xy)} numbers are not two or more x, y pairs")
    return [min(xy[0::2]), min(xy[1::2]), max(xy[0::2]), max(xy[1::2])]


def split_of(path: Path, root: Path) -> str:
    """The split that a file's folders name, the dataset's own folder included."""
    folders = (root.name, *path.relative_to(root).parts[:-1])
    return next((split for folder in reversed(folders) if (split := split_named(folder))), UNSPLIT)


def split_named(name: str) -> str:
    """Reads `valid`, `train2017`, CVAT's `obj_train_data` and COCO's `instances_val`."""
    word = re.sub(r"^(obj|instances|person_keypoints|annotations)_|(_data|\d+)$", "", name.lower())
    return SPLIT_NAMES.get(word, UNSPLIT)


def read_json(path: Path, limit: int = MAX_LABEL_BYTES) -> Any:
    try:
        return json.loads(read_bytes(path, limit))
    except json.JSONDecodeError as error:
        raise LabelError(f"not valid JSON: {error.msg}", error.lineno) from None
    except (ValueError, RecursionError):
        raise LabelError("not valid JSON text: save it as UTF-8") from None


def entry(record: object, key: str, kind: type[Value], default: Value | None = None) -> Value:
    """A JSON object's value of the right kind. Absent or null gives `default`, if there is one."""
    if not isinstance(record, dict):
        raise LabelError(f"expected an object with `{key}`, not {str(record)[:40]!r}")
    value = default if record.get(key) is None else record[key]
    if value is None:
        raise LabelError(f"`{key}` is missing")
    if not isinstance(value, kind):
        raise LabelError(f"`{key}` must be of type {kind.__name__}")
    return value


class PhotoIndex:
    """Finds the photo that a label file means, though it was saved on another computer."""

    def __init__(self, root: Path) -> None:
        self.photos = list(walk_files(root, PHOTO_SUFFIXES))
        self._by_stem: dict[str, list[Path]] = defaultdict(list)
        for photo in self.photos:
            self._by_stem[_folded(photo.stem)].append(photo)

    def find(self, label_file: Path, written: str, split: str = UNSPLIT) -> Path | None:
        named = PureWindowsPath(written)  # which reads both kinds of slash
        stem = named.stem if named.suffix.lower() in PHOTO_SUFFIXES else named.name

        def fit(photo: Path) -> tuple[int, ...]:
            tail = os.path.commonprefix([photo.parent.parts[::-1], named.parent.parts[::-1]])
            near = os.path.commonprefix([photo.parent.parts, label_file.parent.parts])
            alike = set(photo.parent.parts) & set(label_file.parent.parts)
            in_split = bool(split) and split in map(split_named, photo.parts)
            same_name = _folded(photo.name) == _folded(named.name)
            return len(tail), len(near), in_split, len(alike), same_name, -len(photo.parts)

        ranked = sorted(self._by_stem.get(_folded(stem), []), key=fit, reverse=True)
        if len(ranked) > 1 and fit(ranked[0]) == fit(ranked[1]):
            raise LabelError(f"{written} could be {ranked[0]} or {ranked[1]}")
        return ranked[0] if ranked else None


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()
