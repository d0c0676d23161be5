"""Objects of any size: closer looks in overlapping tiles for as long as they are too small for
the network, and a step back where they are too large or in doubt."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from berrysight.core.detections import Detections
from berrysight.core.geometry import areas
from berrysight.media.photos import Photo, reload_photo
from berrysight.media.resize import fit
from berrysight.runtime.detector import Detector, best_of_overlapping, rescaled
from berrysight.runtime.modelfile import ModelFile
from berrysight.runtime.scales import SURE_SCORE, blended, with_large

# Sizes are in the pixels that the network sees. It gives objects that are too small for it weak
# scores and boxes of about 10 px, so the share of evidence in such boxes tells when to look closer.
_TINY_PX, _WEAK_SCORE = 11, 0.1
_ZOOM_SHARE, _ZOOM_EVIDENCE, _CLOSE_UP_ZOOM_EVIDENCE = 0.2, 0.1, 0.7
_HOPELESS_SHARE, _HOPELESS_ENLARGED_SHARE, _HOPELESS_EVIDENCE = 0.5, 0.62, 1.5
_LARGE_SHARE, _LONG_STEP_BACK, _SHORT_STEP_BACK = 0.35, 0.3, 0.5  # of the network's input
_DOUBTED_SCORE, _DOUBTED_PX, _DOUBTED_SHARE = 0.45, 56, 0.1
_LEAST_ZOOM, _THINNEST_PX = 1.25, 64
_OVERLAP = 0.15  # of a tile: an object up to this wide lies whole in the tile that owns it
_SEAM_PX = 8
# Where little is found, fine detail against coarse says whether the plants are near or far.
_NEAR_GRAIN, _FAR_GRAIN, _TOO_FAR_GRAIN = 0.27, 0.65, 0.85
_FAR_PLANT_PX, _MISTAKEN_PLANTS_A_PIXEL = 36, 1e-4


@dataclass(frozen=True, eq=False)
class Looked:
    detections: Detections
    tiles: int  # the whole picture, and each closer look
    countable: bool  # False if the objects are too small even in the photo's own pixels


class TilingDetector(Detector):
    """For boxes only. A photo whose objects are large enough takes one pass."""

    def __call__(self, photo: Photo, min_score: float | None = None) -> Detections:
        return self.look(photo, min_score).detections

    def look(self, photo: Photo, min_score: float | None = None) -> Looked:
        floors, full = self.floors(min_score), max(photo.width, photo.height)
        side, passes = self.info.input_size, 1
        rgb = fit(photo.rgb, side)
        seen = found = self.in_picture(rgb, floors, _WEAK_SCORE)
        if share := _step_back(seen, rgb):
            far = fit(rgb, round(side * share))
            coarse = rescaled(self.in_picture(far, floors, _WEAK_SCORE), far, *rgb.shape[1::-1])
            seen = found = blended(seen, coarse)
        while side * _LEAST_ZOOM < full and _wants_zoom(seen, rgb, full / side):
            side = full if 2 * side * _LEAST_ZOOM > full else 2 * side
            before, rgb = rgb, fit(reload_photo(photo, side).rgb, side)
            parts = list(self._in_tiles(rgb, floors))
            seen, passes = _without_seam_doubles(parts), passes + len(parts)
            coarse = rescaled(found, before, *rgb.shape[1::-1])
            found = with_large(seen, coarse, _OVERLAP * self.info.input_size, floors)
        (tiny, total), most = _evidence(seen), _HOPELESS_SHARE
        too_far = _far_foliage(found, rgb, _TOO_FAR_GRAIN)
        # Past the photo's own pixels, enlarging adds no detail, but gives each object more cells.
        if tiny > max(_ZOOM_SHARE * total, _CLOSE_UP_ZOOM_EVIDENCE) and side < 1.5 * full:
            parts = list(self._in_tiles(rgb, floors, enlarged=2))
            passes, most = passes + len(parts), _HOPELESS_ENLARGED_SHARE
            least_px = _OVERLAP * self.info.input_size / 2
            found = with_large(_without_seam_doubles(parts), found, least_px, floors)
        hopeless = tiny > max(most * total, _HOPELESS_EVIDENCE) or too_far
        found = found[found.scores >= floors[found.class_ids]]
        return Looked(rescaled(found, rgb, photo.width, photo.height), passes, not hopeless)

    def _in_tiles(
        self, rgb: np.ndarray, floors: np.ndarray, enlarged: int = 1
    ) -> Iterator[tuple[Detections, np.ndarray]]:
        """What each tile owns, in the picture's pixels, and which of it lies on a seam."""
        size = self.info.input_size // enlarged
        for y, top, bottom in _cuts(rgb.shape[0], size):
            for x, left, right in _cuts(rgb.shape[1], size):
                tile = rgb[y : y + size, x : x + size]
                tile = fit(tile, max(tile.shape[:2]) * enlarged)
                found = self.in_picture(tile, floors, _WEAK_SCORE)
                found = found.warped(np.array([[1 / enlarged, 0, x], [0, 1 / enlarged, y]]))
                centres = (found.xyxy[:, :2] + found.xyxy[:, 2:]) / 2
                inside = np.hstack([centres - (left, top), (right, bottom) - centres]).min(1)
                owned = inside > -_SEAM_PX / 2
                yield found[owned], inside[owned] < _SEAM_PX


def open_detector(model: str | Path | ModelFile, device: str = "auto") -> Detector:
    """Any model as its own command runs it: one for boxes in tiles, where a photo needs them."""
    file = model if isinstance(model, ModelFile) else ModelFile.load(model)
    return (Detector if file.info.keypoints else TilingDetector).open(file, device)


def _cuts(length: int, size: int) -> list[tuple[int, float, float]]:
    """Each tile's start along one axis, and the stretch that it owns."""
    count = max(1, math.ceil((length - size) / (size * (1 - _OVERLAP))) + 1)
    starts = np.linspace(0, max(length - size, 0), count).round().astype(int)
    seams = [-math.inf, *((starts[:-1] + size + starts[1:]) / 2), math.inf]
    return list(zip(starts.tolist(), seams, seams[1:], strict=False))


def _without_seam_doubles(parts: list[tuple[Detections, np.ndarray]]) -> Detections:
    found = Detections.concatenate([part for part, _ in parts])
    on_seam = np.concatenate([flags for _, flags in parts])
    doubtful = found[on_seam]
    kept = doubtful[best_of_overlapping(doubtful.xyxy, doubtful.scores, 0.4)]
    return Detections.concatenate([found[~on_seam], kept])


def _evidence(found: Detections) -> tuple[float, float]:
    """For objects too small to be sure of, and for all."""
    weights = found.scores**2 * (found.scores >= _WEAK_SCORE)
    return float(weights[areas(found.xyxy) < _TINY_PX**2].sum()), float(weights.sum())


def _any_sure(found: Detections) -> bool:
    return bool((found.scores > SURE_SCORE).any())


def _step_back(found: Detections, rgb: np.ndarray) -> float:
    """The scale of a second opinion, or 0 for none. A fruit that fills the picture shows as a
    large weak find, or as nothing sure; an unfamiliar farm shows as many middling scores."""
    found = found[found.scores >= _WEAK_SCORE]
    large = (found.xyxy[:, 2:] - found.xyxy[:, :2]) > _LARGE_SHARE * max(rgb.shape)
    if large.any() or not _any_sure(found):
        return _LONG_STEP_BACK
    doubted = (found.scores < _DOUBTED_SCORE) & (areas(found.xyxy) > _DOUBTED_PX**2)
    return _SHORT_STEP_BACK * bool(found.scores @ doubted > _DOUBTED_SHARE * found.scores.sum())


def _wants_zoom(found: Detections, rgb: np.ndarray, room: float) -> bool:
    """A video frame, with little `room` to zoom, is not searched on the off chance."""
    tiny, total = _evidence(found)
    near = _any_sure(found[areas(found.xyxy) > (2 * _TINY_PX) ** 2])
    if tiny > max(_ZOOM_SHARE * total, _CLOSE_UP_ZOOM_EVIDENCE if near else _ZOOM_EVIDENCE):
        return True
    if room <= 2:
        return False
    if min(rgb.shape[:2]) < _THINNEST_PX:  # as of one long row, which shows too little to judge
        return True
    if _any_sure(found):
        return _far_foliage(found, rgb, _FAR_GRAIN)
    return _grain(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), 8) > _NEAR_GRAIN


def _far_foliage(found: Detections, rgb: np.ndarray, least_grain: float) -> bool:
    """Whether the picture is greenery with whole plants only a few pixels wide. Some of those pass
    for fruit, so a thin scatter of small finds does not disprove it."""
    sure = areas(found.xyxy)[found.scores > SURE_SCORE]
    if (sure > _FAR_PLANT_PX**2).any() or len(sure) > _MISTAKEN_PLANTS_A_PIXEL * rgb[..., 0].size:
        return False
    green = cv2.transform(fit(rgb, max(rgb.shape) // 4 or 1), np.array([[-0.5, 1, -0.5]]))
    return bool(green.mean() > 5 and _grain(green, 4) > least_grain)


def _grain(plane: np.ndarray, factor: int) -> float:
    """The contrast between neighbouring pixels, over that between blocks of `factor` pixels."""
    if min(plane.shape) < 4 * factor:
        return 0.0
    coarse = cv2.resize(plane, None, fx=1 / factor, fy=1 / factor, interpolation=cv2.INTER_AREA)
    fine, broad = (
        cv2.norm(cv2.Laplacian(one, cv2.CV_16S), cv2.NORM_L1) / one.size for one in (plane, coarse)
    )
    return fine / (broad + 1e-3)
