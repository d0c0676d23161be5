"""COCO: a JSON file a split, with boxes or polygons, and keypoints."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from berrysight.core.detections import Detections
from berrysight.datasets.builder import DatasetBuilder, OpenSample
from berrysight.datasets.dataset import Dataset
from berrysight.datasets.reading import (
    LabelError,
    PhotoIndex,
    bounds,
    entry,
    number,
    read_json,
    split_named,
    split_of,
    whole,
)

_MAX_BYTES = 1_000_000_000


def read(root: Path, files: Sequence[Path], builder: DatasetBuilder) -> None:
    index = PhotoIndex(root)
    for file in files:
        # COCO itself, and CVAT, put the same photos in both files.
        if (
            file.name.startswith("instances_")
            and file.with_name("person_keypoints" + file.name[9:]) in files
        ):
            continue
        with builder.at(file):
            _read_file(file, root, index, builder)
    builder.add_unlabelled(index.photos, root)


def _id(record: object, key: str) -> str:
    """Ids are compared as text, since tools write 1, 1.0 and "1"."""
    return str(entry(record, key, object)).removesuffix(".0")


def _read_file(file: Path, root: Path, index: PhotoIndex, builder: DatasetBuilder) -> None:
    document = read_json(file, _MAX_BYTES)
    annotations = entry(document, "annotations", list)
    class_ids = _declare(entry(document, "categories", list), annotations, builder)
    split = split_named(file.stem) or split_of(file, root)
    samples: dict[str, OpenSample | None] = {}
    for image in entry(document, "images", list):
        with builder.at(file):
            image_id, name = _id(image, "id"), entry(image, "file_name", str)
            if image_id in samples:
                raise LabelError(f"two images have the id {image_id}")
            samples[image_id] = None
            if photo := index.find(file, name, split):
                size = (image.get("width"), image.get("height"))
                samples[image_id] = builder.open(photo, split or split_of(photo, root), size)
            else:
                builder.note(f"{name} has labels but no photo")
    for position, annotation in enumerate(annotations, 1):
        with builder.at(file, context=f"annotation {position}: "):
            image_id, category = _id(annotation, "image_id"), _id(annotation, "category_id")
            if image_id not in samples or category not in class_ids:
                raise LabelError(f"image {image_id} or category {category} is not listed")
            if annotation.get("iscrowd") in (1, "1"):
                builder.note("a crowd region was left out")
            elif sample := samples[image_id]:
                points = [number(value) for value in entry(annotation, "keypoints", list, [])]
                if points and len(points) != 3 * len(builder.keypoints):
                    raise LabelError(
                        f"{len(points)} numbers do not fit {len(builder.keypoints)} keypoints"
                    )
                builder.add(sample, class_ids[category], _box(annotation), points)


def _declare(
    categories: list[Any], annotations: list[Any], builder: DatasetBuilder
) -> dict[str, int]:
    used = {
        _id(a, "category_id")
        for a in annotations
        if isinstance(a, dict) and a.get("category_id") is not None
    }
    class_ids = {}
    for category in sorted(categories, key=lambda c: _id(c, "id").zfill(20)):
        category_id = _id(category, "id")
        if category_id in class_ids:
            raise LabelError(f"two categories have the id {category_id}")
        if category_id != "0" or "0" in used:  # Roboflow's unused 0 names the project
            class_ids[category_id] = builder.class_id(str(entry(category, "name", object)))
            if names := entry(category, "keypoints", list, []):
                flip_idx = [whole(i, "flip_idx") for i in entry(category, "flip_idx", list, [])]
                builder.declare_keypoints(list(map(str, names)), flip_idx)
    return class_ids


def _box(annotation: dict[str, Any]) -> list[float]:
    if box := [number(value) for value in entry(annotation, "bbox", list, [])]:
        if len(box) != 4:
            raise LabelError("`bbox` must be x, y, width and height")
        return bounds([box[0], box[1], box[0] + box[2], box[1] + box[3]])
    polygons = [p for p in entry(annotation, "segmentation", list) if isinstance(p, list)]
    return bounds([number(value) for polygon in polygons for value in polygon])


def as_document(
    photos: Sequence[Detections], classes: Sequence[str]
) -> dict[str, list[dict[str, Any]]]:
    """Ids count from 1."""
    annotations: list[dict[str, Any]] = []
    for image_id, objects in enumerate(photos, 1):
        for i, (x0, y0, x1, y1) in enumerate(objects.xyxy.tolist()):
            annotation = {
                "id": len(annotations) + 1,
                "image_id": image_id,
                "category_id": int(objects.class_ids[i]) + 1,
                "bbox": [round(value, 3) for value in (x0, y0, x1 - x0, y1 - y0)],
                "area": round((x1 - x0) * (y1 - y0), 3),
                "iscrowd": 0,
            }
            if len(points := objects.keypoints[i]):
                annotation["keypoints"] = points.astype(float).round(3).ravel().tolist()
                annotation["num_keypoints"] = int((points[:, 2] > 0).sum())
            annotations.append(annotation)
    return {
        "images": [{"id": i + 1} for i in range(len(photos))],
        "categories": [{"id": i, "name": name} for i, name in enumerate(classes, 1)],
        "annotations": annotations,
    }


def write(dataset: Dataset, out: Path) -> None:
    for split in dict.fromkeys(sample.split for sample in dataset.samples):
        samples = dataset.split(split)
        document = as_document([sample.labels for sample in samples], dataset.classes)
        for image, sample in zip(document["images"], samples, strict=True):
            name = sample.path.relative_to(out / split).as_posix()
            image |= {"file_name": name, "width": sample.width, "height": sample.height}
        for category in document["categories"] if dataset.keypoints else ():
            category |= {
                "keypoints": dataset.keypoints,
                "skeleton": [],
                "flip_idx": dataset.flip_idx,
            }
        (out / split / "_annotations.coco.json").write_text(json.dumps(document), "utf-8")
