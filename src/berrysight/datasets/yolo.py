"""YOLO text labels: boxes, polygons and poses, described by a data.yaml or a classes.txt."""

import os
import re
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import Any

import yaml

from berrysight.datasets.builder import DatasetBuilder, OpenSample
from berrysight.datasets.dataset import SPLIT_NAMES, UNSPLIT, Dataset, Sample
from berrysight.datasets.reading import (
    MAX_KEYPOINTS,
    LabelError,
    bounds,
    number,
    read_text,
    split_named,
    split_of,
    whole,
)
from berrysight.media.find import walk_files
from berrysight.media.photos import PHOTO_SUFFIXES

NAME_LISTS = ("classes.txt", "obj.names")
_MAX_YAML_BYTES = 1_000_000


def describes(path: Path) -> bool:
    """Whether a YAML file is about a dataset, even if it is faulty."""
    with path.open("rb") as file:
        return re.search(rb"\b(names|train|val)\b[\"' ]*:", file.read(_MAX_YAML_BYTES)) is not None


def read(description: Path, builder: DatasetBuilder) -> None:
    """Reads the dataset that a YAML file, or a plain list of class names, describes."""
    root = description.parent
    if description.name in NAME_LISTS:
        settings: dict[str, Any] = {"names": read_text(description).strip().splitlines()}
        root = root.parent if root.name == "labels" else root
    else:
        settings = _load_yaml(description)
    _declare_classes(settings.get("names"), builder)
    point_columns = _declare_keypoints(settings, builder)

    used: dict[Path, Path] = {}
    for photo, split in _photos(settings, root, builder):
        label = label_path(photo)
        with builder.at(photo):
            if used.setdefault(label, photo) != photo:
                raise LabelError(f"shares its label file with {used[label].name}: rename one")
            if not label.exists():
                builder.add_unlabelled([photo], root, split)
            elif sample := builder.open(photo, split):
                _read_rows(label, sample, point_columns, builder)
    for folder in sorted({label.parent for label in used}):
        for label in sorted(folder.glob("[!.]*.txt")):
            if label not in used and label.name not in NAME_LISTS:
                builder.note("has no photo", label)


def _load_yaml(path: Path) -> dict[str, Any]:
    if path.stat().st_size > _MAX_YAML_BYTES:
        raise LabelError("larger than the limit of 1 MB")
    try:
        # Every value stays text, or a class named `no` or `01` would change its name.
        settings = yaml.load(read_text(path), yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        reason = getattr(error, "problem", None) or error
        raise LabelError(f"not valid YAML: {reason}", mark and mark.line + 1) from None
    if not isinstance(settings, dict):
        raise LabelError("expected keys such as `train`, `val` and `names`")
    return settings


def _whole_numbers(values: object, key: str) -> list[int]:
    if not isinstance(values, list) or not all(isinstance(v, str) for v in values):
        raise LabelError(f"`{key}` must be a list of whole numbers")
    return [whole(value, key) for value in values]


def _declare_classes(names: object, builder: DatasetBuilder) -> None:
    if isinstance(names, dict):
        by_id = dict(zip(_whole_numbers(list(names), "names"), names.values(), strict=True))
        if sorted(by_id) != list(range(len(by_id))):
            raise LabelError("the ids in `names` must run from 0 without a gap")
        names = [by_id[i] for i in range(len(by_id))]
    if not isinstance(names, list) or not names or not all(isinstance(n, str) for n in names):
        raise LabelError("`names` must list the classes")
    for expected, name in enumerate(names):
        if builder.class_id(name) != expected:
            raise LabelError(f"the class {name!r} is listed twice")


def _declare_keypoints(settings: dict[str, Any], builder: DatasetBuilder) -> int:
    """Returns the number of columns that a keypoint takes."""
    if "kpt_shape" not in settings:
        return 0
    shape = _whole_numbers(settings["kpt_shape"], "kpt_shape")
    if len(shape) != 2 or not 0 < shape[0] <= MAX_KEYPOINTS or shape[1] not in (2, 3):
        raise LabelError(f"`kpt_shape` must be [points, 2] or [points, 3], not {shape}")
    names = settings.get("kpt_names")
    names = next(iter(names.values()), None) if isinstance(names, dict) else names
    named = isinstance(names, list) and all(isinstance(n, str) for n in names)
    if not (named and len(names or ()) == shape[0]):
        names = [f"P{i + 1}" for i in range(shape[0])]
    flip_idx = _whole_numbers(settings.get("flip_idx") or [], "flip_idx")
    builder.declare_keypoints(names or (), flip_idx)
    return shape[1]


def _photos(
    settings: dict[str, Any], root: Path, builder: DatasetBuilder
) -> Iterator[tuple[Path, str]]:
    listed = [
        (entry, SPLIT_NAMES[key.lower()])
        for key, value in settings.items()
        if key.lower() in SPLIT_NAMES and value not in ("", "null", "~")
        for entry in (value if isinstance(value, list) else [value])
    ]
    if not listed:
        yield from ((photo, split_of(photo, root)) for photo in walk_files(root, PHOTO_SUFFIXES))
        return
    base = settings.get("path", "")
    places: dict[Path, str] = {}
    missing = []
    for entry, split in listed:
        if not isinstance(entry, str) or not isinstance(base, str):
            raise LabelError(f"`path` and `{split}` must be paths")
        try:
            place = _locate(entry, root, base)
        except LabelError as error:
            missing.append(f"`{split}`: {error}")
        else:  # one folder given as both `train` and `val` has not been split
            places[place] = split if places.get(place, split) == split else UNSPLIT
    if not places:
        raise LabelError("; ".join(missing))
    for message in missing:
        builder.note(message)
    for place, split in places.items():
        if place.is_dir():
            yield from ((photo, split) for photo in walk_files(place, PHOTO_SUFFIXES))
            continue
        for line, entry in enumerate(read_text(place).splitlines(), 1):
            photo = None
            with builder.at(place, line):
                photo = _locate(entry.strip(), root, base) if entry.strip() else None
            if photo:
                yield photo, split


def _locate(entry: str, root: Path, base: str) -> Path:
    """Where a listed path is now, though it may have been written on another computer."""
    parts = PurePosixPath(entry.replace("\\", "/")).parts
    # A bare `images` is not tried for `val/images`: it could be another split's folder.
    named_split = len(parts) > 1 and split_named(parts[-2])
    tails = [
        parts[i:] for i in range(len(parts) - bool(named_split)) if parts[i] not in ("/", "..")
    ]
    tried = [root.joinpath(*tail) for tail in tails]
    # Roboflow writes `../train/images` for what lies beside the YAML, and another dataset may
    # well lie one level up, so `path` and `..` are taken at their word only after that.
    tried.insert(
        len(tried) if ".." in parts or parts[:1] == ("/",) else 0, root.joinpath(base, *parts)
    )
    for path in tried:
        if os.path.exists(path):
            return Path(os.path.normpath(path))
    raise LabelError("not found; tried " + ", ".join(dict.fromkeys(map(str, tried))))


def label_path(photo: Path) -> Path:
    """Under `labels` in place of the last `images` folder, or else beside the photo."""
    beside = photo.with_suffix(".txt")
    parts = list(beside.parts)
    if "images" not in parts:
        return beside
    parts[len(parts) - 1 - parts[::-1].index("images")] = "labels"
    apart = Path(*parts)
    return beside if not apart.exists() and beside.exists() else apart


def _read_rows(label: Path, sample: OpenSample, columns: int, builder: DatasetBuilder) -> None:
    with builder.at(label):
        for line, row in enumerate(read_text(label).splitlines(), 1):
            if cells := row.split():
                with builder.at(label, line):
                    _read_row([number(cell) for cell in cells], sample, columns, builder)


def _read_row(row: list[float], sample: OpenSample, columns: int, builder: DatasetBuilder) -> None:
    class_id, values = whole(row[0], "class"), row[1:]
    if not 0 <= class_id < len(builder.classes):
        raise LabelError(f"class {class_id} is not among the {len(builder.classes)} in `names`")
    k, extra = len(builder.keypoints), len(values) - 4
    fits = " or ".join(f"[{extra // d}, {d}]" for d in (3, 2) if extra > 0 and extra % d == 0)
    if k and extra != k * columns:
        advice = f"; {fits} would fit" if fits else ""
        raise LabelError(f"{len(row)} columns do not fit kpt_shape [{k}, {columns}]{advice}")
    if not k and (extra < 0 or extra % 2):
        advice = f"; for a pose, set kpt_shape to {fits}" if fits else ""
        raise LabelError(f"{len(row)} columns are neither a box nor a polygon{advice}")

    points = [values[i : i + columns] for i in range(4, len(values), columns)] if k else []
    points = [p if columns == 3 else [*p, 2.0 * any(p)] for p in points]
    shape = values[:4] if k else values
    if (largest := max(shape + [v for p in points if p[2] > 0 for v in p[:2]])) > 1.5:
        raise LabelError(f"{largest:g} is probably in pixels: YOLO coordinates run from 0 to 1")
    if len(shape) == 4:
        x, y, w, h = shape
        if w < 0 or h < 0:
            raise LabelError("a box has a negative width or height")
        shape = [x - w / 2, y - h / 2, x + w / 2, y + h / 2]
    sides = (sample.width, sample.height)
    xyxy = [value * side for value, side in zip(bounds(shape), sides * 2, strict=True)]
    flat = [v for x, y, seen in points for v in (x * sides[0], y * sides[1], seen)]
    builder.add(sample, class_id, xyxy, flat)


def photo_path(out: Path, split: str, name: Path) -> Path:
    return out / split / "images" / name


def write(dataset: Dataset, out: Path) -> None:
    """Writes labels for photos that already lie where `photo_path` says."""
    for sample in (s for s in dataset.samples if s.labelled):
        label = label_path(sample.path)
        label.parent.mkdir(parents=True, exist_ok=True)
        label.write_text("".join(_rows(sample)), "utf-8")
    splits = dict.fromkeys(sample.split for sample in dataset.samples)
    settings: dict[str, object] = {split: f"{split}/images" for split in splits if split}
    if UNSPLIT in splits:
        settings = {}  # the folders' names then tell the splits
    settings["names"] = list(dataset.classes)
    if dataset.keypoints:
        settings["kpt_shape"] = [len(dataset.keypoints), 3]
        settings["kpt_names"] = {i: list(dataset.keypoints) for i in range(len(dataset.classes))}
    if dataset.flip_idx:
        settings["flip_idx"] = list(dataset.flip_idx)
    text = yaml.safe_dump(settings, allow_unicode=True, sort_keys=False, default_flow_style=None)
    (out / "data.yaml").write_text(text, "utf-8")


def _rows(sample: Sample) -> Iterator[str]:
    labels = sample.labels.scaled(1 / sample.width, 1 / sample.height)
    for class_id, box, points in zip(labels.class_ids, labels.xyxy, labels.keypoints, strict=True):
        cells = [f"{v:.6f}" for v in (*(box[:2] + box[2:]) / 2, *(box[2:] - box[:2]))]
        cells += [f"{x:.6f} {y:.6f} {seen:.0f}" for x, y, seen in points]
        yield f"{class_id} {' '.join(cells)}\n"
