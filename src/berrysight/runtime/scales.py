"""Finds of one picture at two scales, made into one list.

Sizes are in the pixels that the network sees at the finer scale.
"""

from dataclasses import replace

import numpy as np

from berrysight.core.detections import Detections
from berrysight.core.geometry import areas, iou_matrix, shared_areas

SURE_SCORE = 0.3
_SAME_OBJECT_IOU = 0.45
# The coarser look's say, by an object's side: none in what it can hardly see, most in the largest.
_SIDES_PX, _COARSE_SAY = (16, 40, 160, 260), (0.0, 0.5, 0.5, 0.8)


def blended(fine: Detections, coarse: Detections) -> Detections:
    """Scores and boxes are averaged, and a look that missed an object gives it a score of 0.

    What is not a fruit seldom passes for one at both scales.
    """
    found = Detections.concatenate([fine, coarse])
    say = np.interp(np.sqrt(areas(found.xyxy)), _SIDES_PX, _COARSE_SAY).astype(np.float32)
    rows, twins = _pairs(fine, coarse)
    twins += len(fine)
    say[twins], say[: len(fine)] = say[rows], 1 - say[: len(fine)]
    scores, xyxy, class_ids = found.scores * say, found.xyxy, found.class_ids
    pull = scores[twins] / (scores[rows] + scores[twins])
    xyxy[rows] += (xyxy[twins] - xyxy[rows]) * pull[:, None]
    class_ids[rows] = np.where(pull > 0.5, class_ids[twins], class_ids[rows])
    scores[rows], scores[twins] = scores[rows] + scores[twins], 0
    return replace(found, scores=scores)[np.argsort(-scores)[: np.count_nonzero(scores)]]


def _pairs(a: Detections, b: Detections) -> tuple[np.ndarray, np.ndarray]:
    """The rows of finds that are each other's best match."""
    if not len(a) or not len(b):
        return np.zeros(0, int), np.zeros(0, int)
    fits = (iou_matrix(a.xyxy, b.xyxy) > _SAME_OBJECT_IOU) * a.scores[:, None] * b.scores
    best = fits.argmax(1)
    rows = np.flatnonzero((fits.argmax(0)[best] == np.arange(len(a))) & fits.any(1))
    return rows, best[rows]


def with_large(
    fine: Detections, coarse: Detections, least_px: float, floors: np.ndarray
) -> Detections:
    """An object too large for the finer look comes from the coarser, and its pieces go."""
    large = coarse[(coarse.xyxy[:, 2:] - coarse.xyxy[:, :2]).max(1) > least_px]
    large = large[large.scores >= np.maximum(floors[large.class_ids], SURE_SCORE)]
    for box, score in zip(large.xyxy, large.scores, strict=True):
        inside = shared_areas(fine.xyxy, box[None])[:, 0] / areas(fine.xyxy)
        fine = fine[inside < np.where(fine.scores < score / 2, 0.3, 0.7)]
    found = Detections.concatenate([large, fine])
    return found[np.argsort(-found.scores, kind="stable")]
