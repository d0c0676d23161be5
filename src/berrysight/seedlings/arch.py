"""From three keypoints to a decision (Stem-YOLO section 2.6, corrected as docs/orient.md says).

Directions in a picture are degrees anticlockwise as seen, with 0 to the right and 90 up.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from berrysight.core.errors import UsageError
from berrysight.core.geometry import bend_deg, bulge, wrap_deg

GATE_DEG = (100.0, 160.0)
MIN_SCORE = 0.5
MIN_POINT_CONFIDENCE = 0.1
RIDGE_MARGIN_DEG = 15.0  # an arch this close to the ridge's line faces neither side
_MIN_ARM_SHARE = 0.15  # of the longer arm; a shorter one has no direction worth trusting
_DIRECTIONS = {"right": 0.0, "up": 90.0, "left": 180.0, "down": 270.0}

Decision = Literal["keep", "flip", "unsure"]


@dataclass(frozen=True, eq=False)
class Seedling:
    keypoints: np.ndarray  # (3, 2): P1, P2, P3
    score: float
    bend_deg: float  # 180 is straight
    arch_deg: float  # the way that the arch-back faces in the picture, from 0 to 360
    turn_deg: float  # the shortest turn within the picture that would face it outward
    lateral_score: float  # the paper's s, in pixels
    decision: Decision
    reason: str

    def to_dict(self) -> dict[str, Any]:
        rounded = {k: round(v, 3) if isinstance(v, float) else v for k, v in vars(self).items()}
        return rounded | {"keypoints": self.keypoints.round(2).tolist()}


def parse_direction(direction: str | float) -> float:
    try:
        degrees = float(_DIRECTIONS.get(str(direction).strip().lower(), direction))
    except ValueError:
        degrees = math.nan
    if not math.isfinite(degrees):
        raise UsageError(
            f"outward is left, right, up, down or a number of degrees, not {direction!r}"
        )
    return degrees % 360


def lateral_score(points: np.ndarray) -> float:
    """The paper's s (Eqs. 9 to 12). Its sign follows the stem, so it cannot decide."""
    axis = (points[1] - points[0]) / (np.linalg.norm(points[1] - points[0]) + 1e-9)
    return float((points[2] - 2 * points[1] + points[0]) @ (-axis[1], axis[0]))


def bezier(points: np.ndarray, count: int = 24) -> np.ndarray:
    """The paper's curve (Eq. 7, with (1 - t) squared). P2 pulls on it but does not lie on it."""
    t = np.linspace(0, 1, count)[:, None]
    return (1 - t) ** 2 * points[0] + 2 * (1 - t) * t * points[1] + t**2 * points[2]


def outside_gate(bend: float, margin_deg: float = 0.0) -> str | None:
    if bend > GATE_DEG[1] + margin_deg:
        return f"too straight: the bend is {bend:.0f}°, above {GATE_DEG[1]:.0f}°"
    if bend < GATE_DEG[0] - margin_deg:
        return f"over-bent: the bend is {bend:.0f}°, below {GATE_DEG[0]:.0f}°"
    return None


def judge(
    points: np.ndarray, score: float, outward_deg: float, confidence: float = 1.0
) -> Seedling:
    """`confidence` is that of the least certain of the (3, 2) points."""
    points = np.asarray(points, float)
    x, y = bulge(points)
    arch, bend = math.degrees(math.atan2(-y, x)) % 360, float(bend_deg(points))
    turn = wrap_deg(outward_deg - arch)
    shorter, longer = sorted((math.dist(points[0], points[1]), math.dist(points[1], points[2])))
    doubt = outside_gate(bend)
    if shorter <= max(_MIN_ARM_SHARE * longer, 1e-6):
        doubt = "two keypoints coincide"
    elif score < MIN_SCORE:
        doubt = f"low score: {score:.2f}, below {MIN_SCORE}"
    elif confidence < MIN_POINT_CONFIDENCE:
        doubt = "part of the stem is hidden, unclear or out of the picture"
    elif not doubt and abs(abs(turn) - 90) < RIDGE_MARGIN_DEG:
        doubt = "the arch points nearly along the ridge"
    decision: Decision = "unsure" if doubt else "keep" if abs(turn) < 90 else "flip"
    reason = doubt or f"the arch-back faces {'outward' if decision == 'keep' else 'inward'}"
    return Seedling(points, score, bend, arch, turn, lateral_score(points), decision, reason)
