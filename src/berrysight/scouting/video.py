"""A video of a row, counted."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np

from berrysight.core.errors import BerrysightError
from berrysight.core.threads import map_ahead
from berrysight.media.photos import Photo, load_photo
from berrysight.media.quality import flaws
from berrysight.runtime.tiles import Looked, TilingDetector
from berrysight.scouting.motion import CameraMotion
from berrysight.scouting.tracks import FEWEST_SIGHTINGS, Tracker

_WEAK_SHARE = 0.5  # of the lowest threshold: weak sightings keep a track, and count against it
_FLAWS_EVERY = 15  # frames
_NEW_SHARE, _LONGEST_WAIT = 0.05, 8  # a look is due after this much new picture, or these frames

# Called with each frame and the tracker that has just seen it. Returning True ends the video.
FrameHook = Callable[[Photo, Tracker], bool | None]


@dataclass(frozen=True)
class VideoResult:
    counts: dict[str, int] | None  # each fruit once; None if the fruit is too small to count
    frames: int
    views: float  # how many frames, side by side, the ground that was filmed would fill
    flags: list[str]

    def to_dict(self) -> dict[str, Any]:
        return {
            "frames": self.frames,
            "counts": self.counts,
            "countable": self.counts is not None,
            "views": round(self.views, 2),
            "flags": self.flags,
        }


@dataclass
class _Frame:
    photo: Photo
    moved: np.ndarray | None  # the 2x3 matrix from the last frame that could be placed
    due: bool = True


def count_frames(
    detector: TilingDetector,
    frames: Iterable[np.ndarray],
    conf: float | None = None,
    hook: FrameHook | None = None,
    live: bool = False,
) -> VideoResult:
    floors, tracker = detector.floors(conf), None

    def look(frame: _Frame) -> Looked | None:
        weak = float(floors.min()) * _WEAK_SHARE
        return detector.look(frame.photo, weak) if frame.due and frame.moved is not None else None

    if live:  # which drops frames by itself, and must not wait for later ones
        steps = ((frame, look(frame)) for frame in _followed(frames))
    else:
        steps = ((frame, f.result()) for frame, f in map_ahead(look, _paced(_followed(frames))))
    count, legible, faults = 0, 0, dict.fromkeys(("dark", "blurred", "jerky"), 0)
    for count, (frame, looked) in enumerate(steps, 1):
        photo = frame.photo
        tracker = tracker or Tracker(floors.tolist(), (photo.width, photo.height))
        if frame.moved is not None:
            tracker.update(looked.detections if looked else None, frame.moved)
        if looked:
            legible += 1 if looked.countable else -1
        faults["jerky"] += 5 * (frame.moved is None)  # so a tenth of the frames earns the flag
        for flaw in flaws(photo.rgb) if count % _FLAWS_EVERY == 1 else ():
            faults[flaw] += _FLAWS_EVERY
        if hook and hook(photo, tracker):
            break
    if not tracker:
        raise BerrysightError("the video has no frames")
    flags = [name for name, frames_with in faults.items() if frames_with > count / 2]
    counts = dict(zip(detector.info.classes, tracker.counts().tolist(), strict=True))
    return VideoResult(counts if legible >= 0 else None, count, tracker.views, flags)


def _followed(frames: Iterable[np.ndarray]) -> Iterator[_Frame]:
    motion, size = CameraMotion(), None
    for photo in map(load_photo, frames):
        size = size or (photo.width, photo.height)
        if size != (photo.width, photo.height):  # a stream may come back at another size
            photo = load_photo(cv2.resize(photo.rgb, size))
        yield _Frame(photo, motion.follow(photo.rgb))


def _paced(frames: Iterable[_Frame]) -> Iterator[_Frame]:
    """Marks the frames that show little new. The first and last few are always due, since fruit
    at the row's ends is in no others."""
    held: deque[_Frame] = deque()
    since, waited = np.eye(3), 0
    for i, frame in enumerate(frames):
        if frame.moved is not None:
            since, waited = np.vstack([frame.moved, (0, 0, 1)]) @ since, waited + 1
        size = np.array([frame.photo.width, frame.photo.height])
        corners = np.array([[0, 0, 1], [*size, 1]])
        new = np.abs((corners @ since.T - corners)[:, :2] / size).max()
        frame.due = i < FEWEST_SIGHTINGS or new >= _NEW_SHARE or waited >= _LONGEST_WAIT
        if frame.due:
            since, waited = np.eye(3), 0
        held.append(frame)
        if len(held) > FEWEST_SIGHTINGS:
            yield held.popleft()
    for frame in held:
        frame.due = True
        yield frame
