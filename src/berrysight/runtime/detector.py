"""From pixels to detections: resize, run, suppress, and look again at keypoints."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

import cv2
import numpy as np

from berrysight.core.detections import Detections
from berrysight.core.errors import UsageError
from berrysight.core.geometry import areas, iou_matrix, point_squares, spans
from berrysight.media.photos import Photo, PhotoSource, load_photo
from berrysight.media.resize import fit
from berrysight.runtime.crops import refine
from berrysight.runtime.engines import Engine, open_engine
from berrysight.runtime.modelfile import CROP_GRAPH, GRAPH, ModelFile, ModelInfo

MAX_CANDIDATES = 6000
MAX_SECOND_LOOKS = 50
_SAME_OBJECT_IOU = 0.5
_SAME_POSE_IOU = 0.35
_VOTER_IOU = 0.6
_VOTER_SHARE = 0.5  # of the lowest threshold: weaker candidates do not vote
_SECOND_LOOK_ZOOM = 9  # an object a fifteenth of the photo then fills its crop
_GLANCE_SHARE, _GLANCE_SPAN_PX, _GLANCE_SCORE, _FAINTEST_HINT = 0.6, 21, 0.4, 0.004
_CLOSER_SHARE = 1.5
_SHAPE_STEP = 8  # pictures are padded to a multiple of this, so that few shapes are compiled
Kind = TypeVar("Kind", bound="Detector")


class Detector:
    """Runs any model file. Safe to share between threads."""

    def __init__(self, info: ModelInfo, engine: Engine, crop_engine: Engine | None = None) -> None:
        self.info = info
        self._engine, self._crop_engine = engine, crop_engine
        self._thresholds = np.array(info.thresholds, np.float32)
        self.useful_side = max(info.input_size, _SECOND_LOOK_ZOOM * info.crop_size)
        self.hurries = True  # looks less at clear objects and more for missing ones, so times vary
        self.suppress: Callable[..., Detections] = _suppress

    @classmethod
    def open(cls: type[Kind], model: str | Path | ModelFile, device: str = "auto") -> Kind:
        file = model if isinstance(model, ModelFile) else ModelFile.load(model)
        return cls(file.info, *open_engines(file, device))

    def warm_up(self) -> None:
        """Compiles the second look, which otherwise waits for the first object to be found."""
        if self._crop_engine:
            self._crop_engine(np.zeros((1, self.info.crop_size, self.info.crop_size, 3), np.uint8))

    def load(self, source: PhotoSource) -> Photo:
        """Decodes no more pixels than the model can use."""
        return load_photo(source, self.useful_side)

    def __call__(self, photo: Photo, min_score: float | None = None) -> Detections:
        """One detection an object, best first, at or above the model's own thresholds or
        `min_score`, in the pixels of the original."""
        floors = self.floors(min_score)
        if self._crop_engine is None:
            small = fit(photo.rgb, self.info.input_size)
            return rescaled(self.in_picture(small, floors), small, photo.width, photo.height)
        # A second look scores sqrt(first score) x presence, so weaker finds may yet pass.
        found = self._first_look(photo.rgb, floors**2)[:MAX_SECOND_LOOKS]
        found = self._look_again(self._crop_engine, photo.rgb, found)
        found = found[found.scores >= floors[found.class_ids]]
        return rescaled(found, photo.rgb, photo.width, photo.height)

    def floors(self, min_score: float | None) -> np.ndarray:
        return self._thresholds if min_score is None else self._thresholds * 0 + min_score

    def in_picture(self, rgb: np.ndarray, floors: np.ndarray, also_above: float = 1) -> Detections:
        """One pass over pixels that are at the network's scale already."""
        outputs = self._engine(pad_to_step(rgb)[None])
        voters = max(min(floors.min() * _VOTER_SHARE, also_above), 1e-3)
        floors = np.minimum(floors, also_above)
        found = self.suppress(*(output[0] for output in outputs), floor=voters)
        found = found.clipped(0, 0, rgb.shape[1], rgb.shape[0])
        return found[(found.scores >= floors[found.class_ids]) & (areas(found.xyxy) > 0)]

    def _first_look(self, rgb: np.ndarray, floors: np.ndarray) -> Detections:
        """It only frames the second, so a glance at fewer pixels will do for one large object."""
        size, small = self.info.input_size, fit(rgb, self.info.input_size)
        if self.hurries:
            tiny = fit(small, round(size * _GLANCE_SHARE))
            if seen := _lone_object(*(out[0] for out in self._engine(pad_to_step(tiny)[None]))):
                seen = seen.clipped(0, 0, tiny.shape[1], tiny.shape[0])
                return rescaled(seen, tiny, rgb.shape[1], rgb.shape[0])
        seen = self.in_picture(small, floors)
        if self.hurries and not len(seen):  # a small object on a busy ground needs more pixels
            small = fit(rgb, round(size * _CLOSER_SHARE))
            seen = self.in_picture(small, floors)
        return rescaled(seen, small, rgb.shape[1], rgb.shape[0])

    def _look_again(self, engine: Engine, rgb: np.ndarray, found: Detections) -> Detections:
        scores, keypoints = found.scores.copy(), found.keypoints.copy()
        for i, first in enumerate(found.keypoints):
            presence, keypoints[i] = refine(engine, rgb, first, self.info, self.hurries)
            scores[i] = np.sqrt(scores[i]) * presence
        found = replace(found, scores=scores, keypoints=keypoints)
        if len(found) > 1:
            return found[best_of_overlapping(point_squares(keypoints), scores, _SAME_POSE_IOU)]
        return found


def open_engines(file: ModelFile, device: str) -> list[Engine]:
    graphs = [file.parts[name] for name in (GRAPH, CROP_GRAPH) if name in file.parts]
    return [open_engine(graph, device, file.info.precision) for graph in graphs]


def checked_score(score: float | None) -> float | None:
    if score is not None and not 0 <= score <= 1:
        raise UsageError(f"a score threshold runs from 0 to 1, not {score}")
    return score


def require_keypoints(info: ModelInfo, count: int, task: str) -> None:
    if len(info.keypoints) != count:
        has = f"{len(info.keypoints)} keypoints" if info.keypoints else "boxes only"
        needs = f"{count} keypoints" if count else "boxes only"
        raise UsageError(f"the model is for another task: it gives {has}, and {task} needs {needs}")


def rescaled(found: Detections, picture: np.ndarray, width: int, height: int) -> Detections:
    """From the pixels of `picture` to those of the same view at another size."""
    same = picture.shape[:2] == (height, width)
    return found if same else found.scaled(width / picture.shape[1], height / picture.shape[0])


def pad_to_step(rgb: np.ndarray) -> np.ndarray:
    below, right = -rgb.shape[0] % _SHAPE_STEP, -rgb.shape[1] % _SHAPE_STEP
    if not below and not right:
        return np.ascontiguousarray(rgb)
    return cv2.copyMakeBorder(rgb, 0, below, 0, right, cv2.BORDER_CONSTANT, value=(0, 0, 0))


def best_of_overlapping(xyxy: np.ndarray, scores: np.ndarray, iou: float) -> np.ndarray:
    xywh = np.hstack([xyxy[:, :2], xyxy[:, 2:] - xyxy[:, :2]]).astype(float)
    return np.asarray(cv2.dnn.NMSBoxes(xywh, scores, 0.0, iou), int)  # type: ignore[arg-type]


def _lone_object(boxes: np.ndarray, scores: np.ndarray, points: np.ndarray) -> Detections | None:
    """The best candidate, if it is sure and large, and nothing hints at another object."""
    stage, best = divmod(int(scores.argmax()), scores.shape[1])
    span, hints = spans(points[..., best]), scores.max(0) > _FAINTEST_HINT
    if scores[stage, best] < _GLANCE_SCORE or span < _GLANCE_SPAN_PX:
        return None
    if np.hypot(*(points[:, :2, hints] - points[:, :2, best, None]).mean(0)).max() > span:
        return None
    only = [best]
    return Detections(
        boxes.T[only], np.array([stage]), scores[stage, only], points[None, ..., best]
    )


def _suppress(
    boxes: np.ndarray, scores: np.ndarray, keypoints: np.ndarray | None = None, *, floor: float
) -> Detections:
    """Takes (4, n), (classes, n) and (k, 3, n). Suppression ignores the class, so an object gets
    one; the candidates on an object then vote on its box and class."""
    best = scores.max(0)
    rows = np.flatnonzero(best >= floor)
    if len(rows) > MAX_CANDIDATES:
        rows = rows[np.argsort(-best[rows])[:MAX_CANDIDATES]]
    xyxy, by_class, best = boxes[:, rows].T, scores[:, rows].T, best[rows]
    k = 0 if keypoints is None else len(keypoints)
    if not len(rows):
        return Detections.labels(k=k)
    points = np.empty((len(rows), 0, 3), np.float32)
    if keypoints is not None:
        points = keypoints[..., rows].transpose(2, 0, 1)
    extents, iou = (point_squares(points), _SAME_POSE_IOU) if k > 1 else (xyxy, _SAME_OBJECT_IOU)
    kept = best_of_overlapping(extents, best, iou)
    votes = (iou_matrix(extents[kept], extents) > _VOTER_IOU) * best**2
    votes[np.arange(len(kept)), kept] = best[kept] ** 2 + 1e-12
    votes /= votes.sum(1, keepdims=True)
    # Keypoints stay the best candidate's: a neighbour may have them in the opposite order.
    return Detections(votes @ xyxy, (votes @ by_class).argmax(1), best[kept], points[kept])
