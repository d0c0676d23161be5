"""Live cameras that give only their newest frame, with the time that it arrived."""

import threading
import time
from collections.abc import Callable, Generator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from berrysight.core.errors import BerrysightError

# Opens a device and gives RGB frames until it is lost.
FrameSource = Callable[[], Generator[np.ndarray, None, None]]
_TIME_OUT_MS, _RECONNECT_S = 2000, 0.5


@dataclass(frozen=True, eq=False)
class Frame:
    rgb: np.ndarray
    time_s: float  # when it arrived, by `time.monotonic`


def opencv_frames(source: int | str, size_wh: tuple[int, int]) -> Generator[np.ndarray, None, None]:
    """A USB camera by number, a stream by address, or a video file at its own pace."""
    if isinstance(source, int):
        capture = cv2.VideoCapture(source)
        capture.set(cv2.CAP_PROP_FRAME_WIDTH, size_wh[0])
        capture.set(cv2.CAP_PROP_FRAME_HEIGHT, size_wh[1])
    else:
        limits = [
            cv2.CAP_PROP_OPEN_TIMEOUT_MSEC,
            _TIME_OUT_MS,
            cv2.CAP_PROP_READ_TIMEOUT_MSEC,
            _TIME_OUT_MS,
        ]
        capture = cv2.VideoCapture(source, cv2.CAP_FFMPEG, limits)
        capture.set(cv2.CAP_PROP_ORIENTATION_AUTO, 1)
    is_file, start = isinstance(source, str) and Path(source).is_file(), time.monotonic()
    try:
        while (read := capture.read())[0]:
            if is_file:
                time.sleep(
                    max(0, start + capture.get(cv2.CAP_PROP_POS_MSEC) / 1000 - time.monotonic())
                )
            yield cv2.cvtColor(read[1], cv2.COLOR_BGR2RGB)
    finally:
        capture.release()


def realsense_frames(size_wh: tuple[int, int]) -> Generator[np.ndarray, None, None]:
    """The colour stream of the first RealSense camera, at 30 frames a second."""
    import pyrealsense2 as rs

    pipeline, config = rs.pipeline(), rs.config()
    config.enable_stream(rs.stream.color, *size_wh, rs.format.rgb8, 30)
    pipeline.start(config)
    try:
        while True:  # the copy frees the driver's buffer, of which it has only a few
            yield np.array(pipeline.wait_for_frames(_TIME_OUT_MS).get_color_frame().get_data())
    finally:
        pipeline.stop()


class CameraLost(BerrysightError):
    """The camera has gone. It is reopened in the background."""


class LiveCamera:
    """Drains a source on its own thread, so that no queue of old frames can build up."""

    def __init__(self, source: FrameSource) -> None:
        self._source = source
        self._changed, self._closed = threading.Condition(), threading.Event()
        self._frame: Frame | None = None
        self._lost: str | None = None
        self._thread = threading.Thread(target=self._drain, daemon=True)
        self._thread.start()

    def newest(self, wait_s: float) -> Frame | None:
        """A frame not given before, or None if none comes in time. A loss is never skipped over."""
        with self._changed:
            self._changed.wait_for(lambda: self._frame or self._lost, wait_s)
            frame, lost, self._frame, self._lost = self._frame, self._lost, None, None
        if lost:
            raise CameraLost(lost)
        return frame

    def close(self) -> None:
        self._closed.set()
        self._thread.join(2 * _TIME_OUT_MS / 1000)

    def _drain(self) -> None:
        while not self._closed.is_set():
            reason = "it gives no frames"
            try:
                with closing(self._source()) as frames:
                    for rgb in frames:
                        with self._changed:
                            self._frame = Frame(rgb, time.monotonic())
                            self._changed.notify()
                        if self._closed.is_set():
                            return
            except (RuntimeError, OSError, cv2.error) as error:
                reason = str(error)
            with self._changed:
                self._lost = reason
                self._changed.notify()
            self._closed.wait(_RECONNECT_S)
