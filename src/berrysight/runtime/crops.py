"""The frame of the second look: an object upright, centred and at one size."""

import numpy as np

from berrysight.core.geometry import spans

SIDE_IN_SPANS = 1.7


def crop_matrix(points: np.ndarray, size: int) -> np.ndarray:
    """The 2x3 matrix from a picture to a square crop, with the first of (k, 2) points above the
    last."""
    down = points[-1] - points[0]
    length = float(np.hypot(*down))
    x, y = down / length if length > 1e-6 else (0.0, 1.0)
    linear = (
        np.array([[y, -x], [x, y]], float) * size / (SIDE_IN_SPANS * max(float(spans(points)), 2.0))
    )
    turned = points @ linear.T
    return np.column_stack([linear, size / 2 - (turned.min(0) + turned.max(0)) / 2])
