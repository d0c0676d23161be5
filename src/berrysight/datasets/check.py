"""Everything that is wrong with a dataset, in one pass."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from berrysight.core.errors import BerrysightError
from berrysight.core.geometry import areas, iou_matrix
from berrysight.core.progress import Progress, quiet
from berrysight.core.threads import map_ahead
from berrysight.datasets.dataset import Dataset, Problem, Sample, class_counts
from berrysight.datasets.similar import THUMBNAIL, fingerprint, fingerprints
from berrysight.datasets.split import related_pairs
from berrysight.media.photos import load_photo

_SAME_BOX_IOU = 0.9
_MOST_BOXES_COMPARED = 3000


@dataclass(frozen=True)
class Findings:
    dataset: Dataset  # with every problem
    leaks: list[tuple[Sample, Sample]]  # related photos in different splits

    def to_dict(self) -> dict[str, Any]:
        dataset = self.dataset
        samples, classes = dataset.samples, dataset.classes
        counts, splits = class_counts(samples, len(classes)), np.array([s.split for s in samples])
        sides: dict[str, list[float]] = {name: [] for name in classes}
        for sample in samples:
            shares = np.sqrt(areas(sample.labels.xyxy)) / max(sample.width, sample.height)
            for class_id, share in zip(sample.labels.class_ids, shares, strict=True):
                sides[classes[class_id]].append(640 * share)

        def by_class(rows: np.ndarray) -> dict[str, int]:
            return dict(zip(classes, rows.sum(0).tolist(), strict=True))

        return {
            "images": len(samples),
            "boxes": by_class(counts),
            "splits": {
                split or "unsplit": {
                    "images": int((splits == split).sum()),
                    "boxes": by_class(counts[splits == split]),
                }
                for split in dict.fromkeys(splits.tolist())
            },
            "box_side_px_at_640": {
                name: np.percentile(values, [5, 50, 95]).astype(float).round(1).tolist()
                for name, values in sides.items()
                if values
            },
            "leaks": [[str(a.path), str(b.path)] for a, b in self.leaks],
            "problems": [
                {"file": str(p.file), "line": p.line, "message": p.message, "error": p.is_error}
                for p in dataset.problems
            ],
        }


def check(dataset: Dataset, pattern: str | None = None, progress: Progress = quiet) -> Findings:
    """Adds what reading cannot see: damaged pixels, doubled boxes, and relatives across splits."""
    problems, sound, prints = list(dataset.problems), [], []
    decoded = map_ahead(
        lambda sample: fingerprint(load_photo(sample.path, THUMBNAIL).rgb), dataset.samples
    )
    for done, (sample, future) in enumerate(decoded, 1):
        try:
            prints.append(future.result())
            sound.append(sample)
        except BerrysightError as error:
            problems.append(Problem(sample.path, None, str(error)))
        boxes = sample.labels.xyxy[:_MOST_BOXES_COMPARED]
        if doubled := int(np.triu(iou_matrix(boxes, boxes) > _SAME_BOX_IOU, 1).any(0).sum()):
            problems.append(
                Problem(sample.path, None, f"{doubled} object(s) are labelled twice", False)
            )
        progress("Checking photos", done / len(dataset.samples))
    pairs = [(sound[i], sound[j]) for i, j in related_pairs(sound, prints, pattern)]
    leaks = [(a, b) for a, b in pairs if a.split != b.split]
    problems += [
        Problem(b.path, None, f"in {b.split}, is a near-duplicate of {a.path} in {a.split}", False)
        for a, b in leaks
    ]
    return Findings(replace(dataset, problems=problems), leaks)


def leaked_photos(dataset: Dataset, scored: Sequence[Sample]) -> list[Sample]:
    """Those of `scored` that have a relative in the training split."""
    train = dataset.split("train")
    if not train or scored[0].split == "train":
        return []
    samples = [*train, *scored]
    pairs = related_pairs(samples, fingerprints([sample.path for sample in samples]))
    return [samples[j] for j in sorted({j for i, j in pairs if i < len(train) <= j})]
