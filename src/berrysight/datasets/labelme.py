"""LabelMe and X-AnyLabeling: a JSON file of shapes a photo."""

import hashlib
import json
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from berrysight.core.names import name_key
from berrysight.datasets import name_lists
from berrysight.datasets.builder import DatasetBuilder
from berrysight.datasets.dataset import Dataset, Sample
from berrysight.datasets.reading import (
    LabelError,
    PhotoIndex,
    bounds,
    entry,
    number,
    read_json,
    split_of,
)

_AREAS = ("rectangle", "polygon", "rotation", "orientedrectangle", "quadrilateral", "mask")
_LINES = ("line", "linestrip")
_BY_MODEL = "model_labelled"  # a digest of the shapes as a model left them


@dataclass
class Shape:
    label: str
    kind: str
    group: str | None
    xy: list[float]
    hidden: bool
    points: list[tuple[str, list[float]]] = field(default_factory=list)


def read_shapes(document: object) -> list[Shape]:
    shapes = []
    for shape in entry(document, "shapes", list):
        pairs = entry(shape, "points", list)
        if not pairs or not all(isinstance(pair, list) and len(pair) == 2 for pair in pairs):
            raise LabelError("`points` must be a list of [x, y]")
        group = shape.get("group_id")
        shapes.append(
            Shape(
                str(entry(shape, "label", object)),
                name_key(entry(shape, "shape_type", str, "polygon")),
                None if group in (None, "") else str(group).removesuffix(".0"),
                [number(value) for pair in pairs for value in pair],
                shape.get("difficult") is True,
            )
        )
    return shapes


def read(root: Path, files: Sequence[Path], builder: DatasetBuilder) -> None:
    documents = {}
    for file in files:
        with builder.at(file):
            document = read_json(file)
            shapes = read_shapes(document)
            size = (document.get("imageWidth"), document.get("imageHeight"))
            documents[file] = shapes, size, entry(document, "imagePath", str, "")
            if document.get(_BY_MODEL) == _digest(shapes):
                builder.note("is still as the model labelled it: check it, or delete it")
    points = (s.label for shapes, *_ in documents.values() for s in shapes if s.kind == "point")
    name_lists.read(root, builder, points)
    index = PhotoIndex(root)
    for file, (shapes, size, written) in documents.items():
        with builder.at(file):
            # `imagePath` goes stale when a photo and its labels are renamed together.
            photo = index.find(file, written if file.stem in written else file.stem)
            photo = photo or index.find(file, file.stem) or index.find(file, written)
            if photo is None:
                builder.note("has no photo")
            elif sample := builder.open(photo, split_of(photo, root), size):
                for box in _objects(shapes, builder):
                    with builder.at(file):
                        ordered = name_lists.in_order(box.points, builder)
                        builder.add(sample, builder.class_id(box.label), box.xy, ordered)
    builder.add_unlabelled(index.photos, root)


def _objects(shapes: list[Shape], builder: DatasetBuilder) -> list[Shape]:
    """Each object's box, with its points. Parts of one group and class are one object."""
    objects: dict[object, Shape] = {}
    for i, shape in enumerate(shapes):
        if shape.kind == "circle" and len(shape.xy) == 4:
            (x, y), radius = shape.xy[:2], math.dist(shape.xy[:2], shape.xy[2:])
            shape.xy = [x - radius, y - radius, x + radius, y + radius]
        elif shape.kind not in _AREAS:
            if shape.kind in _LINES:
                builder.note(f"the line {shape.label!r} encloses nothing, and was left out")
            elif shape.kind != "point":
                raise LabelError(f"{shape.label!r} has the unknown shape_type {shape.kind!r}")
            continue
        in_parts = shape.kind == "polygon" and shape.group is not None
        box = objects.setdefault((shape.group, shape.label) if in_parts else i, shape)
        box.xy = bounds(box.xy + shape.xy if box is not shape else shape.xy)
    for point in (shape for shape in shapes if shape.kind == "point"):
        x, y = point.xy[:2]
        owners = [b for b in objects.values() if point.group is not None and b.group == point.group]
        if len(owners) != 1:
            owners = [
                box
                for box in owners or objects.values()
                if box.xy[0] - 1 <= x <= box.xy[2] + 1 and box.xy[1] - 1 <= y <= box.xy[3] + 1
            ]
        if len(owners) != 1:
            where = f"is ambiguous: it lies in {len(owners)} boxes" if owners else "lies in no box"
            raise LabelError(
                f"the point {point.label!r} at ({x:.0f}, {y:.0f}) {where}. Give it and its box "
                "the same group id"
            )
        owners[0].points.append((point.label, [x, y, 1.0 if point.hidden else 2.0]))
    return list(objects.values())


def _digest(shapes: Sequence[Shape]) -> str:
    return hashlib.sha256(repr([(s.label, s.xy) for s in shapes]).encode()).hexdigest()[:16]


def write(dataset: Dataset, out: Path, by_model: bool = False) -> None:
    name_lists.write(dataset, out)
    for sample in (s for s in dataset.samples if s.labelled):
        document: dict[str, Any] = {
            "version": "5.5.0",
            "flags": {},
            "shapes": _shapes(sample, dataset),
            "imagePath": sample.path.name,
            "imageData": None,
            "imageHeight": sample.height,
            "imageWidth": sample.width,
        }
        if by_model:
            document[_BY_MODEL] = _digest(read_shapes(document))
        sample.path.with_suffix(".json").write_text(json.dumps(document, indent=1), "utf-8")


def _shapes(sample: Sample, dataset: Dataset) -> list[dict[str, Any]]:
    labels, shapes = sample.labels, []
    for i, box in enumerate(labels.xyxy.astype(float).round(3)):
        common: dict[str, Any] = {"group_id": i + 1 if dataset.keypoints else None, "flags": {}}
        name, corners = dataset.classes[labels.class_ids[i]], box.reshape(2, 2).tolist()
        shapes.append({"label": name, "points": corners, "shape_type": "rectangle", **common})
        points = labels.keypoints[i].astype(float).round(3).tolist()
        shapes += [
            {
                "label": name,
                "points": [[x, y]],
                "shape_type": "point",
                "difficult": seen == 1,
                **common,
            }
            for name, (x, y, seen) in zip(dataset.keypoints, points, strict=True)
            if seen > 0
        ]
    return shapes
