"""The arch's azimuth from the frames of a turning plant.

Each keypoint moves on a circle, so a robust linear fit over the frames places it in 3-D.
"""

import math
from dataclasses import dataclass

import numpy as np

from berrysight.core.geometry import bend_deg, bulge, spans, wrap_deg
from berrysight.seedlings.arch import outside_gate
from berrysight.seedlings.turntable_view import TurntableView, solve

MIN_FRAMES = 4
_ALONG_WEIGHT = 0.4  # a keypoint slides along the stem far more readily than it strays across it
_ALIKE_DEG = 14.0  # views this close repeat the model's errors, so together they count as one
_MIN_NOISE = 0.006  # of the stem's span, however well the frames agree
_MIN_SLIP_DEG, _SLIP_SIGMAS = 11.0, 2.5


@dataclass(frozen=True, eq=False)
class SweepFit:
    points: np.ndarray  # (3, 3), when the table reads 0
    azimuth_deg: float  # the way that the arch-back then faces
    sigma_deg: float  # the azimuth's standard deviation
    bend_deg: float  # the true bend, in 3-D
    slip_deg: float  # a clear jump of the plant against the table, or 0


def fit_sweep(view: TurntableView, table_deg: np.ndarray, keypoints: np.ndarray) -> SweepFit | None:
    """Takes frames in time order: (n,) angles and (n, 3, 3) x, y and confidence."""
    if len(table_deg) < MIN_FRAMES or np.ptp(table_deg) < 20:
        return None
    pixels = keypoints[..., :2].astype(float)
    span = float(np.median(spans(pixels)))
    axes = _stem_axes(pixels)
    rows = axes @ view.equations(pixels, table_deg)
    apart = (table_deg[:, None] - table_deg + 180) % 360 - 180
    novelty = 1 / np.exp(-0.5 * (apart / _ALIKE_DEG) ** 2).sum(1, keepdims=True)
    trust = keypoints[..., 2].clip(0.01, 1) ** 2
    trust = trust / trust.mean(0)

    # The first rounds are lenient, so that a wild frame cannot pull the good ones out of reach.
    weights = novelty * trust
    for reach in (0.08, 0.04, 0.02, 0.0, 0.0):
        points, covariance = solve(rows, weights)
        misses = np.einsum("nkai,ki->nka", rows[..., :3], points) + rows[..., 3]
        squared = (misses**2).sum(2)
        noise = max(math.sqrt(np.median(squared * trust) / 1.386), _MIN_NOISE * span)
        weights = novelty * trust / (1 + squared / max(reach * span, 2.5 * noise) ** 2)

    def azimuth(points: np.ndarray) -> np.ndarray:
        towards = bulge(points)
        return np.degrees(np.arctan2(towards[..., 1], towards[..., 0]))

    nudged = points + np.eye(9).reshape(9, 3, 3) * 1e-6
    slopes = ((azimuth(nudged) - azimuth(points) + 180) % 360 - 180).reshape(3, 3) / 1e-6
    sigma = noise * math.sqrt(np.einsum("ki,kij,kj->", slopes, covariance, slopes))
    motion = view.project(points, table_deg + 0.5) - view.project(points, table_deg - 0.5)
    slip = _slip(rows[..., :3], misses, (axes @ motion[..., None])[..., 0], weights, noise)
    return SweepFit(
        points, float(azimuth(points)), sigma, float(bend_deg(points)), slip * view.sense
    )


def _stem_axes(pixels: np.ndarray) -> np.ndarray:
    """(n, 3, 2, 2) matrices from a miss in x and y to a weighted miss along and across the stem."""
    along = pixels[:, [0, 0, 1]] - pixels[:, [1, 2, 2]] + 1e-6
    along /= np.linalg.norm(along, axis=2, keepdims=True)
    return np.stack([along * _ALONG_WEIGHT, along[..., ::-1] * (1, -1)], 2)


def _slip(
    rows: np.ndarray, misses: np.ndarray, motion: np.ndarray, weights: np.ndarray, noise: float
) -> float:
    """Tries, at every frame, the idea that the plant was turned by a further angle from there on.

    The angle is solved together with the points, by eliminating them (a Schur complement).
    """

    def from_each_frame_on(terms: np.ndarray) -> np.ndarray:
        return terms[::-1].cumsum(0)[::-1][2:-1]

    covariance = np.linalg.inv(
        np.einsum("nk,nkai,nkaj->kij", weights, rows, rows) + 1e-3 * np.eye(3)
    )
    shared = from_each_frame_on(np.einsum("nk,nka,nkai->nki", weights, motion, rows))
    settled = (covariance @ np.einsum("nk,nka,nkai->ki", weights, misses, rows)[..., None])[..., 0]
    pull = from_each_frame_on(np.einsum("nk,nka,nka->n", weights, motion, misses))
    pull -= np.einsum("nki,ki->n", shared, settled)
    strength = from_each_frame_on(np.einsum("nk,nka,nka->n", weights, motion, motion))
    strength = (strength - np.einsum("nki,kij,nkj->n", shared, covariance, shared)).clip(1e-9)
    explained = pull**2 / strength
    best = explained.argmax()
    slip = float(-pull[best] / strength[best])
    # A slip swells the misses, so it is judged against what would be left without it.
    left = max(1 - explained[best] / ((weights * (misses**2).sum(2)).sum() + 1e-9), 0.1)
    clear = explained[best] > _SLIP_SIGMAS**2 * noise**2 * left
    return slip if clear and abs(slip) > _MIN_SLIP_DEG else 0.0


def best_view(
    view: TurntableView, table_deg: np.ndarray, keypoints: np.ndarray
) -> tuple[float, float] | None:
    """The paper's rule: the azimuth and bend from the one best frame of a full turn.

    The paper takes the "most reliable" view. Here that is the widest bulge among the confident
    frames inside the gate, which is the view most nearly side on.
    """
    pixels, confidence = keypoints[..., :2], keypoints[..., 2].min(1)
    bends, sideways = bend_deg(pixels), bulge(pixels)[:, 0]
    usable = np.array([not outside_gate(bend, margin_deg=5) for bend in bends], bool)
    if not usable.any():
        return None
    usable &= confidence >= 0.5 * np.median(confidence[usable])
    best = (np.abs(sideways) * usable).argmax()
    seen_deg = 0 if (sideways[best] > 0) != view.mirrored else 180
    return wrap_deg(float(seen_deg - view.sense * table_deg[best])), float(bends[best])
