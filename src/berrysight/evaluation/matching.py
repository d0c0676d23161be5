"""Pairs what a model found with the labels."""

import numpy as np

from berrysight.core.detections import Detections
from berrysight.core.geometry import iou_matrix, spans


def match_boxes(truth: Detections, found: Detections, same_class: bool) -> np.ndarray:
    """For each detection, best first, the label that it overlaps by half or more, or -1."""
    overlap = iou_matrix(found.xyxy, truth.xyxy)
    if same_class:
        overlap = overlap * (found.class_ids[:, None] == truth.class_ids)
    return _greedy(overlap, 0.5)


def match_points(truth: Detections, found: Detections) -> np.ndarray:
    """Likewise by where the keypoints lie, within three quarters of their span.

    Box conventions play no part, and the match is loose so that bad keypoints count as errors
    rather than as misses.
    """
    centres = [objects.keypoints[..., :2].mean(1) for objects in (found, truth)]
    distance = np.linalg.norm(centres[0][:, None] - centres[1], axis=2)
    return _greedy(1 - distance / np.maximum(spans(truth.keypoints), 1), 0.25)


def _greedy(likeness: np.ndarray, least: float) -> np.ndarray:
    matches = np.full(len(likeness), -1)
    for row in np.flatnonzero((likeness >= least).any(1)):
        best = likeness[row].argmax()
        if likeness[row, best] >= least:
            matches[row] = best
            likeness[:, best] = -1
    return matches
