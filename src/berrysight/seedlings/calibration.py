"""Finds the camera's place before the table from keypoints alone, by bundle adjustment."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from scipy.optimize import least_squares

from berrysight.seedlings.turntable_view import TurntableView

# One plant's frames: the table's angles for a given camera lag, and (n, 3, 3) x, y and confidence.
Sweep = tuple[Callable[[float], np.ndarray], np.ndarray]


def adjust(
    start: TurntableView, sweeps: Sequence[Sweep], find_lag: bool
) -> tuple[TurntableView, float, float]:
    """The axis, tilt and roll that fit best, the lag in seconds, and the median miss in pixels."""

    def unpack(values: np.ndarray) -> tuple[TurntableView, float]:
        axis, tilt, roll, lag_ms = map(float, values)
        return replace(
            start, axis_x_px=axis, tilt_deg=tilt, roll_deg=roll
        ), lag_ms / 1000 * find_lag

    def misses(values: np.ndarray) -> np.ndarray:
        view, lag_s = unpack(values)
        parts = []
        for angles_at, keypoints in sweeps:
            angles, pixels, weights = angles_at(lag_s), keypoints[..., :2], keypoints[..., 2]
            miss = view.project(view.triangulate(pixels, angles, weights), angles) - pixels
            robust = weights / (1 + (miss**2).sum(2) / 25)
            miss = view.project(view.triangulate(pixels, angles, robust), angles) - pixels
            parts.append(miss[weights > 0].ravel())
        return np.concatenate(parts)

    axis = np.mean([np.average(k[..., 0], weights=k[..., 2]) for _, k in sweeps])
    result = least_squares(misses, [axis, 1, 0.1, 60], loss="soft_l1", f_scale=1.5, diff_step=1e-4)
    return *unpack(result.x), float(np.median(np.linalg.norm(result.fun.reshape(-1, 2), axis=1)))
