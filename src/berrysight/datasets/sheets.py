"""A contact sheet a class, so that a wrong class order shows at a glance."""

import re
from pathlib import Path

import numpy as np

from berrysight.core.errors import BerrysightError
from berrysight.datasets.dataset import Dataset, Sample
from berrysight.media.draw import Sketch, class_colours
from berrysight.media.photos import Photo, load_photo, save_jpeg
from berrysight.media.resize import warp

_CELL, _COLUMNS, _ROWS, _HEADING = 128, 10, 5, 30


def write_sheets(dataset: Dataset, folder: Path) -> None:
    """Up to 50 objects a class, from all through the dataset."""
    for class_id, (name, colour) in enumerate(
        zip(dataset.classes, class_colours(dataset.classes), strict=True)
    ):
        objects = [
            (s, int(i))
            for s in dataset.samples
            for i in np.flatnonzero(s.labels.class_ids == class_id)
        ]
        chosen = objects[:: -(-len(objects) // (_COLUMNS * _ROWS)) or 1]
        height, width = _HEADING + _CELL * -(-len(chosen) // _COLUMNS), _CELL * _COLUMNS
        sketch = Sketch(Photo(np.zeros((height, width, 3), np.uint8), width, height))
        sketch.pen = 1
        for cell, (sample, row) in enumerate(chosen):
            x, y = cell % _COLUMNS * _CELL, _HEADING + cell // _COLUMNS * _CELL
            _draw_cell(sketch, sample, row, np.array([x, y]), colour)
        sketch.text(f"class {class_id}: {name}, {len(objects)} labelled", np.zeros(2), colour)
        safe_name = re.sub(r"\W+", "_", name)[:60]
        save_jpeg(sketch.rgb, folder / f"{class_id}-{safe_name}.jpg")


def _draw_cell(
    sketch: Sketch, sample: Sample, row: int, corner: np.ndarray, colour: tuple[int, int, int]
) -> None:
    box = sample.labels.xyxy[row]
    zoom = 0.75 * _CELL / (box[2:] - box[:2]).max()
    try:
        photo = load_photo(sample.path, int(zoom * max(sample.width, sample.height)) + 1)
    except BerrysightError:  # the check reports it
        return
    matrix = np.column_stack([np.eye(2) * zoom, _CELL / 2 - (box[:2] + box[2:]) / 2 * zoom])
    reduced = np.diag([photo.width / photo.rgb.shape[1], photo.height / photo.rgb.shape[0], 1])
    x, y = corner
    sketch.rgb[y : y + _CELL - 2, x : x + _CELL - 2] = warp(
        photo.rgb, matrix @ reduced, (_CELL - 2,) * 2
    )
    matrix[:, 2] += corner
    shown = sample.labels[[row]].warped(matrix)
    sketch.box(shown.xyxy[0], colour)
    points = shown.keypoints[0, shown.keypoints[0, :, 2] > 0, :2]
    if len(points):  # the first keypoint is dotted, and the line runs through the rest in order
        sketch.line(points, (255, 255, 255))
        sketch.dot(points[0], (255, 255, 255))
