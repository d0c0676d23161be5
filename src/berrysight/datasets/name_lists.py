"""Class and keypoint order for VOC and LabelMe, whose label files hold only names.

`classes.txt` has a class a line. `keypoints.txt` has a keypoint a line, followed, if photos may be
mirrored, by a tab and the keypoint that it becomes in a mirror.
"""

from collections.abc import Iterable
from pathlib import Path

from berrysight.core.names import name_key, natural_key
from berrysight.datasets.builder import DatasetBuilder
from berrysight.datasets.dataset import Dataset
from berrysight.datasets.reading import LabelError, read_text

CLASSES, KEYPOINTS = "classes.txt", "keypoints.txt"


def read(root: Path, builder: DatasetBuilder, point_names: Iterable[str]) -> None:
    """Without a list, the `point_names` that the labels use are ordered by name."""
    for name in _lines(root / CLASSES, builder):
        with builder.at(root / CLASSES):
            builder.class_id(name)
    rows = [line.split("\t") for line in _lines(root / KEYPOINTS, builder)]
    used = {name_key(name): name for name in point_names}
    names = [row[0] for row in rows] or [used[key] for key in sorted(used, key=natural_key)]
    with builder.at(root / KEYPOINTS):
        twins = [names.index(row[1]) if row[1] in names else -1 for row in rows if len(row) > 1]
        builder.declare_keypoints(names, twins)


def _lines(path: Path, builder: DatasetBuilder) -> list[str]:
    with builder.at(path):
        if path.exists():
            return [line.strip() for line in read_text(path).splitlines() if line.strip()]
    return []


def in_order(points: Iterable[tuple[str, list[float]]], builder: DatasetBuilder) -> list[float]:
    """One object's named x, y and visibility, flattened in the dataset's keypoint order."""
    slots: dict[str, list[float] | None] = dict.fromkeys(map(name_key, builder.keypoints))
    for name, point in points:
        if name_key(name) not in slots:
            raise LabelError(f"the keypoint {name!r} is not among {list(builder.keypoints)}")
        if slots[name_key(name)]:
            raise LabelError(f"one object has two keypoints named {name!r}")
        slots[name_key(name)] = point
    return [value for point in slots.values() for value in point or (0.0, 0.0, 0.0)]


def write(dataset: Dataset, out: Path) -> None:
    (out / CLASSES).write_text("".join(f"{name}\n" for name in dataset.classes), "utf-8")
    if names := dataset.keypoints:
        twins = [f"\t{names[i]}" for i in dataset.flip_idx or ()] or [""] * len(names)
        lines = [f"{name}{twin}\n" for name, twin in zip(names, twins, strict=True)]
        (out / KEYPOINTS).write_text("".join(lines), "utf-8")
