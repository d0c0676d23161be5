"""Each flower and fruit followed through a video, so that it counts once and has one stage.

Every track, in view or not, is moved with the camera, so a pan that turns back meets its old tracks
again. Fruit in view corrects the drift of that movement.
"""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import linear_sum_assignment

from berrysight.core.detections import Detections
from berrysight.core.geometry import iou_matrix

MAX_TRACKS = 4000  # beyond this, the longest unseen are counted and forgotten
_FARTHEST = 50  # frame widths away, likewise
_GATE, _DRIFT_GATE = 0.6, 2.5  # in object sizes
_SAME_FRUIT_IOU, _MISS_WEIGHT = 0.4, 0.5
FEWEST_SIGHTINGS, _LEAST_SEEN_SHARE = 3, 0.15
_STILL_WEIGHT = 0.1  # of a frame that shows nothing new, so that a stop does not outvote the rest
_EDGE_WEIGHT = 0.1  # of a sighting that the frame's edge cuts


class Tracker:
    """Takes the camera's movement in each frame, and detections down to a weak score in some.

    A track counts if its scores, on the whole, reach its stage's threshold, as in a still.
    """

    def __init__(self, thresholds: Sequence[float], size_wh: tuple[int, int]) -> None:
        self._thresholds, self._size = np.array(thresholds), np.array(size_wh, float)
        fields = [("centre", float, 2), ("half", float, 2), ("votes", float, (len(thresholds),))]
        sums = ("score", "seen", "in_view", "sightings", "last", "whole")
        self._tracks = np.zeros(0, [*fields, *((name, float) for name in sums)])
        self._forgotten, self.frames = np.zeros(len(thresholds), int), 0
        self._camera, self._reach = np.zeros(3), np.zeros((2, 3))  # x, y and zoom, in frames
        self._looks, self._looked_from = 0, np.zeros(2)

    @property
    def views(self) -> float:
        """How many frames, side by side, the ground that was filmed would fill."""
        return float(1 + np.ptp(self._reach, axis=0).sum())

    def counts(self) -> np.ndarray:
        return self._forgotten + self._tally(self._tracks)

    def in_sight(self) -> Detections:
        """The counted tracks that the last look showed, each with its voted stage."""
        now = self._tracks[self._tracks["last"] == self._looks]
        now = now[self._counted(now)]
        return Detections.labels(_boxes(now), now["votes"].argmax(1)).clipped(0, 0, *self._size)

    def update(self, found: Detections | None, motion: np.ndarray) -> None:
        """`motion` is the 2x3 matrix from the last frame to this. None is a frame not looked at."""
        self.frames += 1
        tracks, middle = self._tracks, self._size / 2
        tracks["centre"] = tracks["centre"] @ motion[:, :2].T + motion[:, 2]
        tracks["half"] *= (zoom := np.hypot(*motion[0, :2]))
        step = motion[:, :2] @ middle + motion[:, 2] - middle
        self._camera += [*(step / self._size), 2 * np.log(zoom)]
        self._reach = np.sort([*self._reach, self._camera], 0)[[0, -1]]
        if found is not None:
            self._see(found)

    def _see(self, found: Detections) -> None:
        self._looks += 1
        tracks, middle = self._tracks, self._size / 2
        step = (self._camera[:2] - self._looked_from) * self._size
        weight = np.clip(200 * np.hypot(*step) / self._size.max(), _STILL_WEIGHT, 1)
        self._looked_from = self._camera[:2].copy()
        centres, halves = _centres_and_halves(found.xyxy)
        cut = ((found.xyxy[:, :2] < 2) | (found.xyxy[:, 2:] > self._size - 2)).any(1)
        rows, columns = self._match(centres, halves, cut)
        unmatched = np.setdiff1d(np.arange(len(found)), rows)
        fresh = unmatched[found.scores[unmatched] >= 0.7 * self._thresholds.min()]
        rows, columns = (
            np.append(rows, fresh),
            np.append(columns, len(tracks) + np.arange(len(fresh))),
        )
        self._tracks = tracks = np.append(tracks, np.zeros(len(fresh), tracks.dtype))

        # A cut box says little of where a fruit is, so it does not replace a whole one.
        trust = np.where(tracks["whole"][columns], 0.5 * ~cut[rows], 1.0)[:, None]
        for name, values in (("centre", centres), ("half", halves)):
            tracks[name][columns] += trust * (values[rows] - tracks[name][columns])
        weights, scores = weight * np.where(cut[rows], _EDGE_WEIGHT, 1), found.scores[rows]
        tracks["votes"][columns, found.class_ids[rows]] += weights * scores**2
        tracks["score"][columns] += weights * scores**2
        tracks["seen"][columns] += weights
        tracks["sightings"][columns] += 1
        tracks["last"][columns] = self._looks
        tracks["whole"][columns] = np.maximum(tracks["whole"][columns], ~cut[rows])
        inside = (np.abs(tracks["centre"] - middle) + tracks["half"] < middle).all(1)
        tracks["in_view"] += weight * inside
        inside[columns] = False
        self._fold_doubles(np.flatnonzero(inside), columns)
        self._forget()

    def _fold_doubles(self, missed: np.ndarray, seen: np.ndarray) -> None:
        """A track that was missed just where another was seen is the same fruit."""
        tracks = self._tracks
        overlap = iou_matrix(_boxes(tracks[missed]), _boxes(tracks[seen]))
        for row in np.flatnonzero((overlap > _SAME_FRUIT_IOU).any(1)):
            double, kept = tracks[missed[row]], tracks[seen[overlap[row].argmax()]]
            for name in ("votes", "score", "seen", "sightings"):
                kept[name] += double[name]
            kept["in_view"] = max(kept["in_view"], double["in_view"])
            double["sightings"], double["in_view"] = 0, np.inf  # so it is forgotten

    def _match(
        self, centres: np.ndarray, halves: np.ndarray, cut: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Pairs of detection and track."""
        tracks, middle = self._tracks, self._size / 2
        near = np.flatnonzero(
            (np.abs(tracks["centre"] - middle) < 1.2 * middle + tracks["half"]).all(1)
        )
        if not len(near) or not len(centres):
            return np.zeros(0, int), np.zeros(0, int)
        sizes = 2 * np.maximum(halves.max(1)[:, None], tracks["half"][near].max(1))
        unlike = np.abs(np.log(halves.max(1)[:, None] / tracks["half"][near].max(1)))
        whole = ~cut[:, None] & (tracks["whole"][near] > 0)
        offsets = centres[:, None] - tracks["centre"][near]
        close = (np.abs(offsets).max(2) < _DRIFT_GATE * sizes) & whole & (unlike < 0.3)
        drift = _commonest(offsets[close], sizes[close])
        tracks["centre"] += drift
        cost = np.linalg.norm(offsets - drift, axis=2) / sizes + 0.4 * unlike * whole
        # Of two tracks in one place, the one that has been seen more often keeps the fruit.
        cost += 0.15 / tracks["sightings"][near]
        rows, columns = linear_sum_assignment(np.minimum(cost, _GATE + 0.15))
        good = cost[rows, columns] < _GATE + 0.15
        return rows[good], near[columns[good]]

    def _counted(self, tracks: np.ndarray) -> np.ndarray:
        chances = np.minimum(tracks["in_view"], 60)
        missed = _MISS_WEIGHT * np.maximum(chances - tracks["seen"], 0)  # some misses are blur
        typical = np.sqrt(tracks["score"] / (tracks["seen"] + missed + 1e-9))
        return (
            (typical >= self._thresholds[tracks["votes"].argmax(1)])
            & (tracks["sightings"] >= min(FEWEST_SIGHTINGS, self._looks))
            & (tracks["seen"] >= _LEAST_SEEN_SHARE * chances)
        )

    def _tally(self, tracks: np.ndarray) -> np.ndarray:
        stages = tracks["votes"][self._counted(tracks)].argmax(1)
        return np.bincount(stages, minlength=len(self._thresholds))

    def _forget(self) -> None:
        tracks = self._tracks
        gone = (tracks["sightings"] < FEWEST_SIGHTINGS) & (tracks["in_view"] > 15)
        gone |= np.abs(tracks["centre"]).max(1, initial=0) > _FARTHEST * self._size.max()
        if len(tracks) > MAX_TRACKS:
            gone[np.argsort(tracks["last"])[: len(tracks) - MAX_TRACKS * 9 // 10]] = True
        if gone.any():
            self._forgotten += self._tally(tracks[gone])
            self._tracks = tracks[~gone]


def _boxes(tracks: np.ndarray) -> np.ndarray:
    return np.hstack([tracks["centre"] - tracks["half"], tracks["centre"] + tracks["half"]])


def _centres_and_halves(xyxy: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return (xyxy[:, :2] + xyxy[:, 2:]) / 2, np.maximum(xyxy[:, 2:] - xyxy[:, :2], 1) / 2


def _commonest(offsets: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """The offset that most pairs share, if more agree on it than chance or a standstill would."""
    if not len(offsets):
        return np.zeros(2)
    reach = 0.2 * float(np.median(sizes))
    tried = np.vstack([np.zeros(2), offsets[:: len(offsets) // 60 + 1]])
    agree = np.abs(tried[:, None] - offsets).max(2) < reach
    support = agree.sum(1)
    best = support.argmax() if support.max() >= max(3, 1.5 * support[0]) else 0
    return np.median(offsets[agree[best]], axis=0) if support[best] >= 2 else np.zeros(2)
