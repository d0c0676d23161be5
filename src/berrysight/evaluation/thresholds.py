"""Score thresholds at which misses and false finds cancel, so that counts are unbiased."""

from collections.abc import Sequence

import numpy as np

from berrysight.core.detections import Detections

DEFAULT_THRESHOLD = 0.3
_CANDIDATES = np.linspace(0.1, 0.7, 121)
_POOLED_OBJECTS = 20  # a class with fewer labels than this leans mostly on all classes together


def fit_thresholds(
    truths: Sequence[Detections], found: Sequence[Detections], class_sets: np.ndarray
) -> tuple[float, ...]:
    """`class_sets` is (labels, classes); classes that share a label share a threshold."""
    truth, given = Detections.concatenate(truths), Detections.concatenate(found)
    passing = given.scores > _CANDIDATES[:, None]
    pooled_excess = passing.sum(1) / max(len(truth), 1) - 1
    thresholds = []
    for labels in class_sets.T:
        count = passing[:, class_sets[labels].any(0)[given.class_ids]].sum(1)
        excess = count - labels[truth.class_ids].sum() + _POOLED_OBJECTS * pooled_excess
        cost = np.abs(excess) + 1e-3 * np.abs(_CANDIDATES - DEFAULT_THRESHOLD)
        thresholds.append(round(float(_CANDIDATES[cost.argmin()]), 3))
    return tuple(thresholds)
