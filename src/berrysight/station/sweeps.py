"""From recorded sweeps, marked in two or three frames each, to a dataset of every frame."""

import json
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np

from berrysight.core.detections import Detections
from berrysight.core.errors import BerrysightError, UsageError
from berrysight.core.geometry import spans
from berrysight.core.names import STEM_POINTS, name_key
from berrysight.datasets.dataset import Dataset, Problem, Sample
from berrysight.datasets.formats import write_dataset
from berrysight.datasets.labelme import read_shapes
from berrysight.datasets.reading import LabelError, entry, read_json
from berrysight.media.photos import save_jpeg
from berrysight.seedlings.calibration import adjust
from berrysight.seedlings.turntable_view import TurntableView
from berrysight.station.watcher import Watcher

FORMAT_VERSION = 1
INDEX = "sweep.json"
_STEP_DEG = 10
_SETTLE_S = 0.4  # longer than a camera's lag, which may not be known yet
_MAX_MISS = 0.05  # of the stem's span
_MIN_APART_DEG = 30.0
_BOX_MARGIN = 0.15  # of the stem's span
_VAL_EVERY = 7


def record_sweep(watcher: Watcher, out: Path) -> Path:
    """Photographs the plant at rest every 10°, into the next free `plant-N` folder of `out`."""
    number = 1
    while (folder := out / f"plant-{number:03}").exists():
        number += 1
    folder.mkdir(parents=True)
    watcher.begin()
    angles = {}
    for goal in range(0, 360, _STEP_DEG):
        watcher.move_to(goal)
        rgb = watcher.finish_move(look=False, then_s=_SETTLE_S).rgb
        name = f"{folder.name}_frame_{goal:03}.jpg"
        save_jpeg(rgb, folder / name, quality=95)
        angles[name] = round(watcher.angle_deg, 2)
    watcher.stop()
    rig = watcher.rig
    view = rig.view() if rig.calibration else rig.nominal_view(rgb.shape[1], rgb.shape[0])
    index = {
        "format": FORMAT_VERSION,
        "view": asdict(view),
        "calibrated": bool(rig.calibration),
        "table_deg": angles,
    }
    (folder / INDEX).write_text(json.dumps(index, indent=1), "utf-8")
    return folder


@dataclass(frozen=True, eq=False)
class _Sweep:
    folder: Path
    view: TurntableView
    calibrated: bool
    frames: list[Path]
    table_deg: np.ndarray
    marks: np.ndarray  # (frames, 3, 3): x, y, and 1 where marked

    @classmethod
    def read(cls, folder: Path) -> "_Sweep":
        index = read_json(folder / INDEX)
        if entry(index, "format", int) > FORMAT_VERSION:
            raise UsageError(f"{folder} has a newer sweep format: upgrade berrysight")
        frames = [folder / name for name in index["table_deg"]]
        angles = np.array(list(index["table_deg"].values()), float)
        marks = np.array([_read_marks(frame.with_suffix(".json")) for frame in frames])
        for name, marked in zip(STEM_POINTS, marks[..., 2].T > 0, strict=True):
            apart = np.abs(np.sin(np.radians(angles[marked, None] - angles[marked])))
            if apart.max(initial=0) < np.sin(np.radians(_MIN_APART_DEG)):
                raise LabelError(f"{name} needs marks in two frames that are 30° to 150° apart")
        return cls(
            folder, TurntableView(**index["view"]), index["calibrated"], frames, angles, marks
        )

    def points_in_every_frame(self, view: TurntableView) -> np.ndarray:
        pixels, marked = self.marks[..., :2], self.marks[..., 2]
        seen = view.project(view.triangulate(pixels, self.table_deg, marked), self.table_deg)
        misses = np.linalg.norm(seen - pixels, axis=2) * marked
        frame, point = np.unravel_index(misses.argmax(), misses.shape)
        if misses.max() > _MAX_MISS * np.median(spans(seen)):
            where = f"{STEM_POINTS[point]} in {self.frames[frame].name}"
            raise LabelError(f"the marks disagree: {where} is {misses.max():.0f} px from the fit")
        return seen


def _read_marks(path: Path) -> np.ndarray:
    marks, keys = np.zeros((3, 3)), [name_key(name) for name in STEM_POINTS]
    for shape in read_shapes(read_json(path)) if path.exists() else ():
        if shape.kind == "point":
            key = name_key(shape.label)
            if key not in keys or marks[keys.index(key), 2]:
                raise LabelError(
                    f"{path.name} must have each of P1, P2 and P3 once, not {shape.label!r}"
                )
            marks[keys.index(key)] = (*shape.xy[:2], 1)
    return marks


def _view_from_marks(sweeps: list[_Sweep]) -> TurntableView:
    """For sweeps from a rig that could not be calibrated, because the model failed on it."""
    if sum((sweep.marks[..., 2].sum(0) >= 3).all() for sweep in sweeps) < min(3, len(sweeps)):
        raise BerrysightError(
            "the rig was not calibrated, so mark three frames in three sweeps or more"
        )
    marked = [(lambda _, s=sweep: s.table_deg, sweep.marks) for sweep in sweeps]
    fits = [
        adjust(replace(sweeps[0].view, clockwise=way), marked, find_lag=False)
        for way in (False, True)
    ]
    return min(fits, key=lambda fit: fit[2])[0]


def label_sweeps(folder: Path, out: Path) -> tuple[Dataset, list[Problem]]:
    """Writes a YOLO pose dataset, split by plant. A sweep with a problem is left out."""
    sweeps, problems = [], []
    for index in sorted(folder.rglob(INDEX)):
        try:
            sweeps.append(_Sweep.read(index.parent))
        except LabelError as error:
            problems.append(Problem(index.parent, None, str(error)))
    uncalibrated = [sweep for sweep in sweeps if not sweep.calibrated]
    found = _view_from_marks(uncalibrated) if uncalibrated else None
    samples = []
    for number, sweep in enumerate(sweeps, 1):
        view = sweep.view if sweep.calibrated or not found else found
        try:
            seen = sweep.points_in_every_frame(view)
        except LabelError as error:
            problems.append(Problem(sweep.folder, None, str(error)))
            continue
        for path, points in zip(sweep.frames, seen, strict=True):
            margin = _BOX_MARGIN * spans(points)
            box = np.hstack([points.min(0) - margin, points.max(0) + margin])
            labels = Detections.labels(box, [0], np.column_stack([points, [2, 2, 2]]), 3)
            split = "val" if number % _VAL_EVERY == 0 else "train"
            samples.append(
                Sample(
                    path,
                    view.width,
                    view.height,
                    labels.clipped(0, 0, view.width, view.height),
                    split,
                )
            )
    if not samples:
        raise BerrysightError("\n".join([f"{folder} holds no usable sweep", *map(str, problems)]))
    return write_dataset(Dataset(("seedling",), samples, STEM_POINTS, (0, 1, 2)), out), problems
