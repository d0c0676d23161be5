"""The common currency of models, labels and metrics."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike


@dataclass(frozen=True, eq=False)
class Detections:
    """Aligned arrays with a row per object. Pixel (0, 0) spans the coordinates 0 to 1."""

    xyxy: np.ndarray  # (n, 4) float32
    class_ids: np.ndarray  # (n,) int64
    scores: np.ndarray  # (n,) float32; 1 for a label
    keypoints: np.ndarray  # (n, k, 3) float32: x, y, then a confidence, or a label's 0, 1 or 2

    @classmethod
    def labels(
        cls, xyxy: ArrayLike = (), class_ids: ArrayLike = (), keypoints: ArrayLike = (), k: int = 0
    ) -> Detections:
        """Ground truth with `k` keypoints an object; with no arguments, a background photo."""
        boxes = np.asarray(xyxy, np.float32).reshape(-1, 4)
        points = np.asarray(keypoints, np.float32).reshape(len(boxes), k, 3)
        return cls(boxes, np.asarray(class_ids, np.int64), np.ones(len(boxes), np.float32), points)

    @classmethod
    def concatenate(cls, parts: Sequence[Detections]) -> Detections:
        fields = ("xyxy", "class_ids", "scores", "keypoints")
        return cls(*(np.concatenate([getattr(part, name) for part in parts]) for name in fields))

    def __len__(self) -> int:
        return len(self.scores)

    def __getitem__(self, rows: Any) -> Detections:
        """Takes a mask, a slice or a list of rows."""
        return Detections(
            self.xyxy[rows], self.class_ids[rows], self.scores[rows], self.keypoints[rows]
        )

    def scaled(self, x: float, y: float) -> Detections:
        return replace(
            self,
            xyxy=self.xyxy * np.array([x, y, x, y], np.float32),
            keypoints=self.keypoints * np.array([x, y, 1], np.float32),
        )

    def warped(self, matrix: np.ndarray, flip_idx: Sequence[int] | None = None) -> Detections:
        """Moved by a 2x3 affine matrix. If that mirrors, keypoints take the order `flip_idx`.

        A turned box becomes the bounds of the ellipse inside it: the bounds of its corners would
        be up to 41% too wide for a round object.
        """
        linear, shift = matrix[:, :2], matrix[:, 2]
        centres = (self.xyxy[:, :2] + self.xyxy[:, 2:]) / 2 @ linear.T + shift
        halves = np.sqrt(((self.xyxy[:, 2:] - self.xyxy[:, :2]) / 2) ** 2 @ linear.T**2)
        keypoints = self.keypoints.copy()
        keypoints[..., :2] = keypoints[..., :2] @ linear.T + shift
        if flip_idx and np.linalg.det(linear) < 0:
            keypoints = keypoints[:, list(flip_idx)]
        xyxy = np.hstack([centres - halves, centres + halves]).astype(np.float32)
        return replace(self, xyxy=xyxy, keypoints=keypoints)

    def clipped(self, x0: float, y0: float, x1: float, y1: float) -> Detections:
        low, high = np.array([x0, y0] * 2, np.float32), np.array([x1, y1] * 2, np.float32)
        return replace(self, xyxy=np.minimum(np.maximum(self.xyxy, low), high))
