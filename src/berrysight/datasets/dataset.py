"""What every label format is read into."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatch
from pathlib import Path

import numpy as np

from berrysight.core.detections import Detections
from berrysight.core.errors import BerrysightError, UsageError

UNSPLIT = ""
SPLIT_NAMES = {
    "train": "train",
    "training": "train",
    "val": "val",
    "valid": "val",
    "validation": "val",
    "test": "test",
    "testing": "test",
}


@dataclass(frozen=True, eq=False)
class Sample:
    """A photo and its labels, in the pixels of the upright photo."""

    path: Path
    width: int
    height: int
    labels: Detections
    split: str = UNSPLIT
    labelled: bool = True  # False if it has no label file: not yet labelled, rather than empty


@dataclass(frozen=True)
class Problem:
    """`is_error` means that a label or photo could not be read; otherwise it is worth a look."""

    file: Path
    line: int | None
    message: str
    is_error: bool = True

    def __str__(self) -> str:
        return f"{self.file}{f':{self.line}' if self.line else ''}: {self.message}"


@dataclass(frozen=True)
class Dataset:
    classes: tuple[str, ...]
    samples: list[Sample]
    keypoints: tuple[str, ...] = ()
    flip_idx: tuple[int, ...] | None = None  # keypoint order in a mirror; None forbids mirroring
    problems: list[Problem] = field(default_factory=list)

    def split(self, name: str) -> list[Sample]:
        return [sample for sample in self.samples if sample.split == name and sample.labelled]

    @property
    def is_unsplit(self) -> bool:
        """Labelling tools put everything in `train` when no split was asked for."""
        return {sample.split for sample in self.samples if sample.labelled} <= {"train", UNSPLIT}

    def select(self, split: str | None, pattern: str = "*") -> list[Sample]:
        """The photos to score on: by default `val`, or else the only split."""
        present = list(dict.fromkeys(s.split for s in self.samples if s.labelled))
        if split is None:
            split = present[0] if len(present) == 1 else "val" if "val" in present else "test"
        split = SPLIT_NAMES.get(split.lower(), split)
        if samples := [s for s in self.split(split) if fnmatch(s.path.name, pattern)]:
            return samples
        if split in present:
            raise UsageError(f"no photo's name fits {pattern!r}")
        names = ", ".join(filter(None, present)) or "none"
        raise UsageError(f"the dataset has no {split} split (its splits: {names})")

    def require_sound(self) -> Dataset:
        """Refuses to go on without labels that could not be read."""
        errors = [str(problem) for problem in self.problems if problem.is_error]
        if len(errors) > 5:
            errors[5:] = [f"... and {len(errors) - 5} more: `berrysight data check` lists them"]
        if errors:
            raise BerrysightError("\n".join(["the dataset has errors:", *errors]))
        return self


def class_counts(samples: Sequence[Sample], num_classes: int) -> np.ndarray:
    """Boxes by photo and class, as (photos, classes)."""
    rows = [np.bincount(sample.labels.class_ids, minlength=num_classes) for sample in samples]
    return np.array(rows, np.int64).reshape(len(samples), num_classes)


def digest(samples: Sequence[Sample]) -> str:
    """Changes with any photo's name, size or labels, but not with the folder that holds them."""
    summary = hashlib.sha256()
    for sample in samples:
        summary.update(
            f"{sample.path.name} {sample.width} {sample.height}".encode(errors="replace")
        )
        for array in (sample.labels.class_ids, sample.labels.xyxy, sample.labels.keypoints):
            summary.update(array.tobytes())
    return summary.hexdigest()[:16]
