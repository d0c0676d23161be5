"""How a camera sees a point that turns with the table.

The table's axes are x to the right as seen from behind the camera, y away from it and z up. The
unit of length is the camera's distance from the axis. Azimuth runs anticlockwise, seen from above,
from +x. A point's position is the one that it has when the table reads 0.
"""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class TurntableView:
    width: int
    height: int
    focal_px: float
    axis_x_px: float  # where the axis crosses the picture's middle row
    tilt_deg: float = 0.0  # looking down
    roll_deg: float = 0.0
    mirrored: bool = False
    clockwise: bool = False  # whether a rising table angle turns clockwise, seen from above

    @property
    def sense(self) -> int:
        return -1 if self.clockwise else 1

    def matrices(self, table_deg: np.ndarray) -> np.ndarray:
        """A 3x4 projection for each table angle."""
        fx = -self.focal_px if self.mirrored else self.focal_px
        lens = np.array([[fx, 0, self.width / 2], [0, self.focal_px, self.height / 2], [0, 0, 1]])
        camera = _turns(self.roll_deg, 0, 1) @ _turns(90 + self.tilt_deg, 1, 2)
        matrices = np.empty((len(table_deg), 3, 4))
        matrices[..., :3] = camera @ _turns(self.sense * table_deg, 0, 1)
        matrices[..., 3] = ((self.axis_x_px - self.width / 2) / fx, 0, 1)
        return lens @ matrices

    def project(self, points: np.ndarray, table_deg: np.ndarray) -> np.ndarray:
        """From (k, 3) points to (angles, k, 2) pixels."""
        matrices = self.matrices(table_deg)
        seen = points @ matrices[..., :3].transpose(0, 2, 1) + matrices[:, None, :, 3]
        return seen[..., :2] / seen[..., 2:]

    def equations(self, pixels: np.ndarray, table_deg: np.ndarray) -> np.ndarray:
        """(angles, k, 2, 4) rows that, times (x, y, z, 1), give about the miss in pixels."""
        matrices = self.matrices(table_deg)[:, None]
        return matrices[..., :2, :] - pixels[..., None] * matrices[..., 2:, :]

    def triangulate(
        self, pixels: np.ndarray, table_deg: np.ndarray, weights: np.ndarray
    ) -> np.ndarray:
        """The (k, 3) points that best fit (angles, k, 2) pixels with (angles, k) weights."""
        return solve(self.equations(pixels, table_deg), weights)[0]


def solve(rows: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Weighted least squares: each point, and its (3, 3) covariance for misses of one pixel."""
    normal = np.einsum("nk,nkai,nkaj->kij", weights, rows, rows)
    covariance = np.linalg.inv(normal[:, :3, :3] + 1e-3 * np.eye(3))
    return -(covariance @ normal[:, :3, 3:])[..., 0], covariance


def _turns(angle_deg: float | np.ndarray, a: int, b: int) -> np.ndarray:
    """Rotations that carry axis `a` towards axis `b`."""
    angle = np.radians(angle_deg)
    turns = np.zeros((*np.shape(angle), 3, 3)) + np.eye(3)
    turns[..., a, a] = turns[..., b, b] = np.cos(angle)
    turns[..., b, a], turns[..., a, b] = np.sin(angle), -np.sin(angle)
    return turns
