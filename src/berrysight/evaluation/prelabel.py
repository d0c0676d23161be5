"""A model's results as LabelMe files to correct, the photos most worth labelling first."""

import shutil
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from berrysight.core.errors import BerrysightError
from berrysight.core.progress import Progress, quiet
from berrysight.datasets import labelme, yolo
from berrysight.datasets.dataset import Dataset, Sample
from berrysight.datasets.formats import DatasetWriter
from berrysight.datasets.similar import fingerprint
from berrysight.datasets.split import connect, related_pairs
from berrysight.media.batch import load_each, load_or_name
from berrysight.media.photos import save_jpeg
from berrysight.runtime.detector import Detector

_FLOOR = 0.1  # a score this low still shows doubt


@dataclass(frozen=True)
class Prelabelled:
    ranked: list[tuple[Path, Path, float]]  # the original, its copy, and the model's doubt
    already_labelled: list[Path]
    failed: dict[Path, BerrysightError]


def prelabel(
    detector: Detector,
    photos: Mapping[Path, BerrysightError | None],
    out: Path,
    top: int | None = None,
    progress: Progress = quiet,
) -> Prelabelled:
    """Copies photos to a new folder, numbered in order of worth. Labelled ones are passed over."""
    info, writer = detector.info, DatasetWriter(out, "labelme")
    labelled = {path for path, error in photos.items() if not error and _has_labels(path)}
    todo = {path: error for path, error in photos.items() if path not in labelled}
    thresholds = np.array(info.thresholds)
    samples, prints, doubts, failed = [], [], [], {}
    for done, (path, photo) in enumerate(load_each(todo, detector.load), 1):
        progress("Labelling", done / len(todo))
        if isinstance(photo, BerrysightError):
            failed[path] = photo
            continue
        found = detector(photo, min(_FLOOR, *info.thresholds))
        margins = found.scores - thresholds[found.class_ids]
        doubts.append(
            float(np.exp(-((margins / 0.15) ** 2)).sum() + (1 - found.keypoints[..., 2]).sum())
        )
        found.keypoints[..., 2] = 2
        samples.append(Sample(path, photo.width, photo.height, found[margins >= 0]))
        prints.append(fingerprint(photo.rgb))

    # A second photo of the same scene teaches little, so each scene gets its turn first.
    groups, turns = (
        connect(len(samples), related_pairs(samples, prints)),
        np.zeros(len(samples), int),
    )
    keys = []
    for i in np.argsort(doubts)[::-1]:
        keys.append((turns[groups[i]], -doubts[i], i))
        turns[groups[i]] += 1
    ranked = []
    for rank, (*_, i) in enumerate(sorted(keys)[:top], 1):
        source = samples[i].path
        common = source.suffix.lower() in (".jpg", ".jpeg", ".png")  # what labelling tools open
        copy = writer.place(
            samples[i], f"{rank:04}_{source.stem}{source.suffix if common else '.jpg'}"
        )
        if common:
            shutil.copyfile(source, copy)
        else:
            save_jpeg(load_or_name(source).rgb, copy, quality=95)
        ranked.append((source, copy, doubts[i]))
    dataset = Dataset(info.classes, [], info.keypoints)
    labelme.write(replace(dataset, samples=writer.samples), out, by_model=True)
    return Prelabelled(ranked, sorted(labelled), failed)


def _has_labels(photo: Path) -> bool:
    return any(
        p.exists()
        for p in (photo.with_suffix(".json"), photo.with_suffix(".xml"), yolo.label_path(photo))
    )
