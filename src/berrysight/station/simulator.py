"""A camera and a table on a simulated clock, for the same cycle that a real rig runs."""

import math
from collections.abc import Callable

import numpy as np

from berrysight.media.cameras import Frame

FRAME_S, LAG_S, INFERENCE_S = 1 / 30, 0.05, 0.01
BACKLASH_DEG = 1.0
_STEP_S = 0.001

# From the turn of the table's top since loading, and its speed, to RGB pixels.
Scene = Callable[[float, float], np.ndarray]


class SimulatedRig:
    """Both a `Camera` and a `Table`. Time passes only while it is waited on."""

    def __init__(self, speed_deg_s: float, acceleration_deg_s2: float) -> None:
        self._top_speed, self._acceleration = speed_deg_s, acceleration_deg_s2
        self._steps, self._next_frame_s = 0, FRAME_S
        self._motor = self._speed = self._goal = self._top = self._zero = self._loaded_at = 0.0
        self._recent: list[tuple[float, float]] = [(0.0, 0.0)] * round(LAG_S / _STEP_S)
        self._scene: Scene = lambda turn, speed: np.zeros((1, 1, 3), np.uint8)

    def load(self, scene: Scene) -> None:
        self.settle()
        self._scene, self._loaded_at = scene, self._top

    def settle(self) -> float:
        """Lets the table come to rest. Returns the true turn since loading, for the scorer."""
        self.wait(0.4)
        return self._top - self._loaded_at

    def clock(self) -> float:
        return self._steps * _STEP_S

    def wait(self, seconds: float) -> None:
        for _ in range(math.ceil(seconds / _STEP_S - 1e-6)):
            left, change = self._goal - self._motor, self._acceleration * _STEP_S
            fastest = min(
                self._top_speed,
                math.sqrt(1.9 * self._acceleration * abs(left)),
                abs(left) / _STEP_S,
            )
            self._speed += min(max(math.copysign(fastest, left) - self._speed, -change), change)
            self._motor += self._speed * _STEP_S
            self._top = min(
                max(self._top, self._motor - BACKLASH_DEG / 2), self._motor + BACKLASH_DEG / 2
            )
            self._recent[self._steps % len(self._recent)] = (self._top, self._speed)
            self._steps += 1

    def newest(self, wait_s: float) -> Frame | None:
        self._next_frame_s = max(self._next_frame_s, math.ceil(self.clock() / FRAME_S) * FRAME_S)
        if self._next_frame_s > self.clock() + wait_s:
            self.wait(wait_s)
            return None
        self.wait(self._next_frame_s - self.clock())
        self._next_frame_s += FRAME_S
        top, speed = self._recent[self._steps % len(self._recent)]  # as it was, a lag ago
        return Frame(self._scene(top - self._loaded_at, speed), self.clock())

    def begin(self) -> None:
        self._zero = self._motor

    def read(self) -> tuple[float, float]:
        return self.clock(), self._motor - self._zero

    def move_to(self, angle_deg: float) -> None:
        self._goal = self._zero + angle_deg

    def stop(self) -> None:
        self._goal = self._motor
