"""Builds a dataset from any format's labels, with the same checks on every one."""

import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from berrysight.core.detections import Detections
from berrysight.core.errors import BerrysightError
from berrysight.core.names import name_key
from berrysight.datasets.dataset import Dataset, Problem, Sample
from berrysight.datasets.reading import MAX_KEYPOINTS, LabelError, number, split_of
from berrysight.media.photos import photo_size

# As shares of the photo's side. Further out is a wrong unit or size, not a slip of the hand.
_MAX_OVERSHOOT, _MAX_OVERSHOOT_IF_CENTRED = 0.1, 0.5


def _require_plain(name: str) -> None:
    if any(unicodedata.category(letter) in ("Cc", "Cs", "Zl", "Zp") for letter in name):
        raise LabelError(f"the name {name!r} holds a line break or another control character")


@dataclass
class OpenSample:
    """A photo whose labels are being read."""

    path: Path
    width: int
    height: int
    split: str
    labelled: bool
    boxes: list[list[float]] = field(default_factory=list)
    class_ids: list[int] = field(default_factory=list)
    points: list[list[float]] = field(default_factory=list)


class DatasetBuilder:
    """Collects samples and every problem in one pass."""

    def __init__(self) -> None:
        self.classes: list[str] = []
        self.keypoints: tuple[str, ...] = ()
        self.flip_idx: tuple[int, ...] | None = None
        self._ids: dict[str, int] = {}
        self._samples: dict[Path, OpenSample] = {}
        self._problems: list[Problem] = []
        self._place: tuple[Path, int | None, str] = (Path(), None, "")

    @contextmanager
    def at(self, file: Path, line: int | None = None, context: str = "") -> Iterator[None]:
        """Notes a fault inside as a problem at this place, and goes on after the block."""
        outer, self._place = self._place, (file, line, context)
        try:
            yield
        except BerrysightError as error:
            self._problems.append(
                Problem(file, getattr(error, "line", None) or line, f"{context}{error}")
            )
        except OSError as error:
            self._problems.append(Problem(file, line, error.strerror or str(error)))
        finally:
            self._place = outer

    def note(self, message: str, file: Path | None = None) -> None:
        file, line, context = (file, None, "") if file else self._place
        self._problems.append(Problem(file, line, context + message, is_error=False))

    def class_id(self, name: str) -> int:
        """The id of a class by any of its spellings; a new name gets the next id."""
        key = name_key(name)
        if not key:
            raise LabelError("a label has no class name")
        if key not in self._ids:
            _require_plain(name.strip())
            self._ids[key] = len(self.classes)
            self.classes.append(name.strip())
        return self._ids[key]

    def declare_keypoints(self, names: Sequence[str], flip_idx: Sequence[int] = ()) -> None:
        if len(names) > MAX_KEYPOINTS or len(set(map(name_key, names))) < len(names):
            raise LabelError(f"keypoints need distinct names, and at most {MAX_KEYPOINTS} of them")
        for name in names:
            _require_plain(name)
        if self.keypoints and self.keypoints != tuple(names):
            raise LabelError(f"keypoints {list(names)} differ from {list(self.keypoints)}")
        if flip_idx and sorted(flip_idx) != list(range(len(names))):
            raise LabelError(f"`flip_idx` must hold each of 0 to {len(names) - 1} once")
        self.keypoints, self.flip_idx = tuple(names), tuple(flip_idx) or self.flip_idx

    def open(
        self, photo: Path, split: str, stated_wh: Sequence[object] = (), labelled: bool = True
    ) -> OpenSample | None:
        """None if the photo cannot be read. `stated_wh` is its size by the label file, if any."""
        if photo in self._samples:
            raise LabelError(f"{photo.name} is listed or labelled twice")
        size = None
        with self.at(photo):
            size = photo_size(photo)
        if size is None:
            return None
        self._samples[photo] = OpenSample(photo, *size, split, labelled)
        stated = tuple(round(number(side or 0)) for side in stated_wh)
        if stated and all(stated) and stated != size:
            cause = "ignored its EXIF rotation" if stated == size[::-1] else "saw another size"
            raise LabelError(
                f"labelled as {stated[0]}x{stated[1]}, but {photo.name} is {size[0]}x{size[1]}: "
                f"the labelling tool {cause}"
            )
        return self._samples[photo]

    def add_unlabelled(self, photos: Iterable[Path], root: Path, split: str | None = None) -> None:
        """Takes in those of `photos` that no label file claimed."""
        failed = {problem.file for problem in self._problems} if split is None else set()
        for photo in photos:
            if photo not in self._samples and photo not in failed:
                self.open(photo, split_of(photo, root) if split is None else split, labelled=False)
                self.note(
                    "has no labels, so it is left out (an empty label file means background)", photo
                )

    def add(
        self, sample: OpenSample, class_id: int, xyxy: list[float], points: Sequence[float] = ()
    ) -> None:
        """Adds a box in pixels, with x, y and visibility for each keypoint."""
        sides = (sample.width, sample.height) * 2
        marked = [points[i : i + 2] for i in range(0, len(points), 3) if points[i + 2] > 0]
        shares = [v / side for xy in (xyxy, *marked) for v, side in zip(xy, sides, strict=False)]
        overshoot = max(-min(shares), max(shares) - 1)
        clipped = [min(max(value, 0), side) for value, side in zip(xyxy, sides, strict=True)]
        centred = all(0 <= (shares[i] + shares[i + 2]) / 2 <= 1 for i in (0, 1))
        if overshoot > (_MAX_OVERSHOOT_IF_CENTRED if centred else _MAX_OVERSHOOT):
            raise LabelError(f"the label lies outside the {sample.width}x{sample.height} photo")
        if clipped[2] <= clipped[0] or clipped[3] <= clipped[1]:
            self.note("a box with no area was left out")
            return
        if overshoot > 1e-4:
            self.note("the label reaches past the photo's edge, and its box was clipped")
        sample.boxes.append(clipped)
        sample.class_ids.append(class_id)
        sample.points.append(list(points))

    def build(self) -> Dataset:
        k = len(self.keypoints)
        samples = []
        for s in self._samples.values():
            points = np.array([p or [0.0] * 3 * k for p in s.points], np.float32)
            labels = Detections.labels(s.boxes, s.class_ids, points, k)
            labels.keypoints[labels.keypoints[..., 2] <= 0] = 0
            samples.append(Sample(s.path, s.width, s.height, labels, s.split, s.labelled))
        return Dataset(tuple(self.classes), samples, self.keypoints, self.flip_idx, self._problems)
