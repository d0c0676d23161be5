"""Flowers and fruit in one photo, by growth stage."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from berrysight.core.detections import Detections
from berrysight.media.photos import PhotoSource
from berrysight.runtime.detector import Detector, checked_score, require_keypoints


@dataclass(frozen=True, eq=False)
class ScoutResult:
    """`detections` are best first, in the pixels of the upright original."""

    detections: Detections
    stages: tuple[str, ...]  # the names that `detections.class_ids` index
    width: int
    height: int

    @property
    def counts(self) -> dict[str, int]:
        totals = np.bincount(self.detections.class_ids, minlength=len(self.stages))
        return dict(zip(self.stages, totals.tolist(), strict=True))

    def to_dict(self) -> dict[str, Any]:
        found = self.detections
        rows = zip(found.class_ids, found.scores.tolist(), found.xyxy.tolist(), strict=True)
        return {
            "width": self.width,
            "height": self.height,
            "counts": self.counts,
            "detections": [
                {
                    "stage": self.stages[i],
                    "score": round(score, 4),
                    "box": [round(v, 1) for v in box],
                }
                for i, score, box in rows
            ],
        }


class Scout:
    """Finds and counts flowers and fruit. One object gets one stage.

    >>> Scout()("row.jpg").counts
    {'flower': 3, 'young': 11, 'expanding': 4, 'turning': 1, 'ripe': 6}

    `conf` replaces the model's own per-stage thresholds, which were fitted to give unbiased counts.
    """

    def __init__(
        self, model: str | Path = "sgsnet-lite", conf: float | None = None, device: str = "auto"
    ) -> None:
        self.conf = checked_score(conf)
        self.detector = Detector.open(model, device)
        require_keypoints(self.detector.info, 0, "scouting")
        self.stages = self.detector.info.classes

    def __call__(self, source: PhotoSource) -> ScoutResult:
        """Takes a path, a PIL image or an RGB array."""
        photo = self.detector.load(source)
        return ScoutResult(self.detector(photo, self.conf), self.stages, photo.width, photo.height)
