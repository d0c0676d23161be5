"""What the cycle needs of a camera, a table and a clock, and the ways that they fail."""

from collections.abc import Callable
from enum import IntEnum
from typing import Protocol

from berrysight.core.errors import BerrysightError
from berrysight.media.cameras import Frame

Clock = Callable[[], float]


class FaultCode(IntEnum):
    """The numbers are those of the Modbus fault register."""

    STALE_FRAME = 1
    CAMERA_LOST = 2
    HEARTBEAT_LOST = 3
    TABLE = 4
    INTERRUPTED = 5
    INTERNAL = 6


class Fault(BerrysightError):
    """Stops the table, and stays until it is reset."""

    def __init__(self, code: FaultCode, message: str) -> None:
        super().__init__(message)
        self.code = code


class Camera(Protocol):
    def newest(self, wait_s: float) -> Frame | None:
        """A frame not given before, or None if none comes in time. May raise `CameraLost`."""


class Table(Protocol):
    """Angles are degrees from where `begin` found the table, and do not wrap."""

    def begin(self) -> None:
        """Makes ready for a cycle, without moving."""

    def read(self) -> tuple[float, float]:
        """When the angle was measured, and the angle."""

    def move_to(self, angle_deg: float) -> None:
        """Sets off, or changes the goal in mid-turn. Does not wait."""

    def stop(self) -> None: ...
