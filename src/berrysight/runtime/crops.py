"""The second look: keypoints placed again in a crop that has the object upright and centred."""

import cv2
import numpy as np

from berrysight.core.geometry import spans
from berrysight.media.resize import warp
from berrysight.runtime.engines import Engine
from berrysight.runtime.modelfile import ModelInfo

SIDE_IN_SPANS = 1.7
_BADLY_FRAMED = 0.2  # a keypoint that moves by this share of the span
_ABSENT, _SURELY_THERE, _SURE_POINT = 0.1, 0.9, 0.1


def crop_matrix(points: np.ndarray, size: int) -> np.ndarray:
    """The 2x3 matrix from a picture to a square crop, with the first of (k, 2) points above the
    last."""
    xy = points.tolist()  # for so few numbers, plain Python is several times as fast as NumPy
    down = complex(*xy[-1]) - complex(*xy[0])
    turn = 1j * abs(down) / down if abs(down) > 1e-6 else 1
    turn *= size / (SIDE_IN_SPANS * max(float(spans(points)), 2.0))
    turned = [turn * complex(*point) for point in xy]
    xs, ys = [z.real for z in turned], [z.imag for z in turned]
    return np.array(
        [
            [turn.real, -turn.imag, (size - min(xs) - max(xs)) / 2],
            [turn.imag, turn.real, (size - min(ys) - max(ys)) / 2],
        ]
    )


def refine(
    engine: Engine, rgb: np.ndarray, first: np.ndarray, info: ModelInfo, hurries: bool
) -> tuple[float, np.ndarray]:
    """The chance that an object is there, and its (k, 3) keypoints, as the mean of two looks.

    The last look is in a mirror if the model learnt with one, since its errors then differ more.
    In a hurry, one look will do if it is sure of every point.
    """

    def look(points: np.ndarray, flip_idx: tuple[int, ...] = ()) -> tuple[float, np.ndarray]:
        size = info.crop_size
        matrix = crop_matrix(points[:, :2], size)
        if flip_idx:
            matrix[0] = (0, 0, size) - matrix[0]
        presence, (seen,) = engine(warp(rgb, matrix, (size, size))[None])
        seen[:, :2] = cv2.transform(seen[None, :, :2], cv2.invertAffineTransform(matrix))[0]
        return float(presence[0]), seen[list(flip_idx)] if flip_idx else seen

    def apart(a: np.ndarray, b: np.ndarray) -> bool:
        return bool(np.abs(a[:, :2] - b[:, :2]).max() > _BADLY_FRAMED * spans(b))

    presence, points = look(first)
    if presence > _ABSENT and apart(first, points):
        presence, points = look(points)
    sure = presence > _SURELY_THERE and points[:, 2].min() > _SURE_POINT
    if presence <= _ABSENT or (hurries and sure):
        return presence, points
    again, other = look(points, info.flip_idx)
    return (presence + again) / 2, other if apart(points, other) else (points + other) / 2
