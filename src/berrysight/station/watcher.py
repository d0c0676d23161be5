"""Watches the camera and the table together, and matches frames to angles by time."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np

from berrysight.media.cameras import CameraLost, Frame
from berrysight.media.photos import load_photo
from berrysight.runtime.detector import Detector, require_keypoints
from berrysight.station.devices import Camera, Clock, Fault, FaultCode, Table
from berrysight.station.rig import Rig

ARRIVED_DEG = 1.0
_POLL_S = 0.02
_STALL_S = 0.6
_FROZEN_DEG = 40.0  # a picture that stays the same through this much turn is not live

# From RGB pixels to the plant's (3, 3) x, y and confidence, or None.
Finder = Callable[[np.ndarray], np.ndarray | None]


def model_finder(model: str, device: str = "auto") -> Finder:
    detector = Detector.open(model, device)
    require_keypoints(detector.info, 3, "the station")
    detector.hurries = False  # so that every frame takes the same time
    detector.warm_up()

    def find(rgb: np.ndarray) -> np.ndarray | None:
        found = detector(load_photo(rgb))
        return found.keypoints[0] * (1, 1, found.scores[0]) if len(found) else None

    return find


@dataclass
class Track:
    """The table's angles, and the keypoints of each frame, since a cycle began."""

    table_times: list[float] = field(default_factory=list)
    table_deg: list[float] = field(default_factory=list)
    frame_times: list[float] = field(default_factory=list)
    keypoints: list[np.ndarray] = field(default_factory=list)

    def angles(self, lag_s: float) -> np.ndarray:
        return np.interp(np.array(self.frame_times) - lag_s, self.table_times, self.table_deg)

    def matched(self, lag_s: float) -> tuple[np.ndarray, np.ndarray]:
        """Angles and keypoints of the frames taken within the span of the table's readings."""
        taken = np.array(self.frame_times) - lag_s
        known = (taken >= self.table_times[0]) & (taken <= self.table_times[-1])
        return self.angles(lag_s)[known], np.array(self.keypoints).reshape(-1, 3, 3)[known]


class Watcher:
    """Everything that moves the table goes through here, so every fault is looked for every time.

    `guard` is called at each poll, and may raise a `Fault` of its own.
    """

    def __init__(
        self,
        rig: Rig,
        camera: Camera,
        table: Table,
        finder: Finder,
        clock: Clock,
        guard: Callable[[], None] = lambda: None,
    ) -> None:
        self.rig, self.camera, self.table, self.finder = rig, camera, table, finder
        self.clock, self.guard = clock, guard
        self.track, self.angle_deg = Track(), 0.0
        self._goal_deg: float | None = None
        self._last: Frame | None = None
        self._fresh_s, self._changed_at_deg, self._moved = clock(), 0.0, (clock(), 0.0)

    def warm_up(self, wait_s: float = 10.0) -> Frame:
        """Waits for the camera and runs the model once, which compiles it."""
        with suppress(CameraLost):  # a loss from before now has already been latched
            self.camera.newest(0)
        self._fresh_s, end = np.inf, self.clock() + wait_s
        while not (frame := self._next_frame()):
            if self.clock() > end:
                raise Fault(FaultCode.CAMERA_LOST, "the camera gives no frames")
        self.finder(frame.rgb)
        self._fresh_s = self.clock()
        return frame

    def begin(self) -> None:
        self.table.begin()
        self._fresh_s = self.clock()
        self.track, self._goal_deg = Track(), None
        self._read_table()
        self._changed_at_deg = self.angle_deg

    def move_to(self, angle_deg: float) -> None:
        if self._goal_deg is None or self.arrived:
            self._moved = (self.clock(), self.angle_deg)
        self._goal_deg = angle_deg
        self.table.move_to(angle_deg)

    def stop(self) -> None:
        self._goal_deg = None
        self.table.stop()

    @property
    def arrived(self) -> bool:
        return self._goal_deg is None or abs(self.angle_deg - self._goal_deg) <= ARRIVED_DEG

    def idle(self) -> None:
        """One poll between cycles, which keeps nothing."""
        self.poll(look=False)
        self.track = Track()

    def poll(self, look: bool = True) -> Frame | None:
        self.guard()
        frame = self._next_frame()
        self._read_table()
        if frame:
            self._check_live(frame)
            if look and (keypoints := self.finder(frame.rgb)) is not None:
                self.track.frame_times.append(frame.time_s)
                self.track.keypoints.append(keypoints)
        return frame

    def finish_move(self, look: bool = True, then_s: float = 0.0) -> Frame:
        """Polls until the table has arrived, and gives the first frame from `then_s` after that."""
        while not self.arrived:
            self.poll(look)
        end = self.clock() + then_s
        while not (frame := self.poll(look)) or frame.time_s < end:
            pass
        return frame

    def _next_frame(self) -> Frame | None:
        try:
            frame = self.camera.newest(_POLL_S)
        except CameraLost as error:
            raise Fault(FaultCode.CAMERA_LOST, f"the camera was lost: {error}") from error
        self._fresh_s = frame.time_s if frame else self._fresh_s
        if (age := self.clock() - self._fresh_s) > self.rig.camera.max_age_s:
            raise Fault(FaultCode.STALE_FRAME, f"the newest frame is {age:.2f} s old")
        known = self.rig.calibration
        if frame and known and frame.rgb.shape[:2] != (known.height, known.width):
            size = f"{frame.rgb.shape[1]}x{frame.rgb.shape[0]}"
            message = f"the camera gives {size}, but was calibrated at {known.width}x{known.height}"
            raise Fault(FaultCode.CAMERA_LOST, message)
        return frame

    def _check_live(self, frame: Frame) -> None:
        same = self._last is not None and np.array_equal(
            frame.rgb[::7, ::7], self._last.rgb[::7, ::7]
        )
        if not same or self._goal_deg is None:
            self._changed_at_deg = self.angle_deg
        elif abs(self.angle_deg - self._changed_at_deg) > _FROZEN_DEG:
            raise Fault(FaultCode.STALE_FRAME, "the picture stays the same while the table turns")
        self._last = frame

    def _read_table(self) -> None:
        time_s, self.angle_deg = self.table.read()
        if not self.track.table_times or time_s > self.track.table_times[-1]:
            self.track.table_times.append(time_s)
            self.track.table_deg.append(self.angle_deg)
        if self.arrived or abs(self.angle_deg - self._moved[1]) > ARRIVED_DEG:
            self._moved = (self.clock(), self.angle_deg)
        elif self.clock() - self._moved[0] > _STALL_S:
            raise Fault(FaultCode.TABLE, "the table does not move towards its goal")
