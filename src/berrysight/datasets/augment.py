"""The papers' offline augmentation, on the training split only."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from berrysight.core.detections import Detections
from berrysight.core.errors import UsageError
from berrysight.core.progress import Progress, quiet
from berrysight.datasets.dataset import Dataset
from berrysight.datasets.formats import DatasetWriter
from berrysight.media import effects
from berrysight.media.batch import load_or_name
from berrysight.media.photos import save_jpeg

RECIPES = {
    "sgsnet": ("flip", "mirror", "brightness", "darkness", "chroma"),
    "stem-yolo": ("brightness", "darkness", "blur"),
    "both": ("flip", "mirror", "brightness", "darkness", "chroma", "blur"),
}


def changes_for(dataset: Dataset, recipe: str) -> list[str]:
    """Keypoints with no `flip_idx` are never reflected."""
    if recipe not in RECIPES:
        raise UsageError(f"unknown recipe {recipe!r}: choose from {', '.join(RECIPES)}")
    reflectable = not dataset.keypoints or dataset.flip_idx
    return [change for change in RECIPES[recipe] if reflectable or change not in ("flip", "mirror")]


def augment(
    dataset: Dataset,
    out: Path,
    recipe: str,
    seed: int = 0,
    to: str = "yolo",
    progress: Progress = quiet,
) -> Dataset:
    """Copies the dataset, adding a copy of each training photo for each change in the recipe."""
    changes = changes_for(dataset, recipe)
    if not dataset.split("train"):
        raise UsageError("run `data split` first: copies made before a split end up on both sides")
    writer, rng = DatasetWriter(out, to), np.random.default_rng(seed)
    for done, sample in enumerate(dataset.samples, 1):
        writer.copy(sample)
        if sample.split == "train" and sample.labelled:
            rgb = load_or_name(sample.path).rgb
            for change, pixels, labels in _changed(
                rgb, sample.labels, changes, dataset.flip_idx, rng
            ):
                name = f"{sample.path.stem}.aug-{change}.jpg"
                save_jpeg(pixels, writer.place(replace(sample, labels=labels), name), quality=95)
        progress("Augmenting", done / len(dataset.samples))
    return writer.finish(dataset)


def _changed(
    rgb: np.ndarray,
    labels: Detections,
    changes: Sequence[str],
    flip_idx: tuple[int, ...] | None,
    rng: np.random.Generator,
) -> Iterator[tuple[str, np.ndarray, Detections]]:
    height, width = rgb.shape[:2]
    for change in changes:
        if change == "flip":
            yield change, rgb[::-1], labels.warped(np.array([[1, 0, 0], [0, -1, height]]), flip_idx)
        elif change == "mirror":
            yield (
                change,
                rgb[:, ::-1],
                labels.warped(np.array([[-1, 0, width], [0, 1, 0]]), flip_idx),
            )
        elif change == "chroma":
            yield (
                change,
                effects.recolour(rgb, rng.choice([0.7, 1.4]) * rng.uniform(0.9, 1.1)),
                labels,
            )
        elif change == "blur":
            length = max(width, height) * rng.uniform(0.006, 0.016)
            yield change, effects.motion_blur(rgb, length, rng.uniform(0, 180)), labels
        else:
            gain = rng.uniform(1.2, 1.5) if change == "brightness" else rng.uniform(0.5, 0.8)
            yield change, effects.expose(rgb, gain), labels
