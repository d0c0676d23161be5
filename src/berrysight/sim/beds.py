"""Drawn strawberry beds with exact boxes, for the demo and for tests."""

from functools import cache
from pathlib import Path

import cv2
import numpy as np

from berrysight.core.detections import Detections
from berrysight.core.files import require_empty
from berrysight.core.geometry import iou_matrix
from berrysight.core.names import STAGES
from berrysight.datasets import yolo
from berrysight.datasets.dataset import Dataset, Sample
from berrysight.media import effects
from berrysight.media.photos import save_jpeg
from berrysight.sim.berries import draw_berry
from berrysight.sim.flowers import draw_flower
from berrysight.sim.grounds import ground
from berrysight.sim.paint import Layer, composite
from berrysight.sim.textures import Textures

_SPRITE_SIDES = {"flower": 0.8, "young": 0.75, "expanding": 1.1, "turning": 1.25, "ripe": 1.35}
_VARIANTS = 4


@cache
def stage_sprite(stage: str, variant: int) -> np.ndarray:
    """One flower or fruit, as RGBA. The first few variants are seen from the side."""
    rng = np.random.default_rng([variant, STAGES.index(stage)])
    return draw_flower(rng) if stage == "flower" else draw_berry(stage, rng, variant < _VARIANTS)


def _stamp(
    rgb: np.ndarray, sprite: np.ndarray, centre: np.ndarray, side: float, turn_deg: float
) -> np.ndarray:
    """Paints a sprite with its shadow, and returns its box."""
    small = cv2.cvtColor(sprite, cv2.COLOR_RGBA2mRGBA)
    small = cv2.resize(small, (int(side), int(side)), interpolation=cv2.INTER_AREA)
    x0, y0 = np.maximum(centre - side * 0.9, 0).astype(int)
    region = rgb[y0 : int(centre[1] + side * 0.9), x0 : int(centre[0] + side * 0.9)]
    matrix = cv2.getRotationMatrix2D((side / 2, side / 2), turn_deg, 1)
    matrix[:, 2] += centre - side / 2 - (x0, y0)
    rgba = cv2.warpAffine(small, matrix, region.shape[1::-1])
    composite(region, Layer(rgba, 0, 0), 0.5, (side / 20, side / 14))
    x, y, width, height = cv2.boundingRect((rgba[..., 3] > 127).astype(np.uint8))
    return np.array([x, y, x + width, y + height]) + (x0, y0) * 2


def draw_bed(
    seed: int, size_wh: tuple[int, int] = (1280, 720), objects: int = 14
) -> tuple[np.ndarray, Detections]:
    """A bed seen from above, with up to `objects` flowers and fruit, none hidden."""
    rng, size = np.random.default_rng([seed, 2]), np.array(size_wh)
    rgb = effects.expose(ground("mulch", size_wh, rng), 0.8)
    berry = float(np.sqrt(size.prod() / (objects + 2)) * rng.uniform(0.4, 0.5))
    for centre in rng.random((objects + 8, 2)) * size:
        facing = rng.uniform(0, 360)
        for turn in facing + np.array([-85, 85, 0]):
            leaflet = cv2.transform(
                Textures().leaflet(rng), np.diag([*[rng.uniform(0.6, 1.1)] * 3, 1])
            )
            spot = centre - berry * 0.62 * np.array(
                [np.sin(np.radians(turn)), np.cos(np.radians(turn))]
            )
            _stamp(rgb, leaflet, spot.clip(0, size), berry * 1.3, turn)
    boxes = np.empty((0, 4))
    stages: list[int] = []
    for centre in berry * 0.6 + rng.random((objects * 8, 2)) * (size - 1.2 * berry):
        room = np.array([[*(centre - berry * 0.55), *(centre + berry * 0.55)]])
        if len(stages) < objects and not iou_matrix(room, boxes).any():
            stages.append((seed + len(stages)) % len(STAGES))
            name = STAGES[stages[-1]]
            side = berry * _SPRITE_SIDES[name] * rng.uniform(0.9, 1.1)
            sprite = stage_sprite(name, int(rng.integers(_VARIANTS)))
            boxes = np.vstack([boxes, _stamp(rgb, sprite, centre, side, rng.normal(0, 30))])
    return effects.add_noise(cv2.GaussianBlur(rgb, (0, 0), 0.7), 3, rng), Detections.labels(
        boxes, stages
    )


def write_beds(
    out: Path, count: int, size_wh: tuple[int, int] = (1280, 720), objects: int = 14
) -> Dataset:
    """A YOLO dataset in which every fourth bed is in `val`."""
    require_empty(out)
    samples = []
    for seed in range(count):
        rgb, labels = draw_bed(seed, size_wh, objects)
        split = "val" if seed % 4 == 3 else "train"
        path = yolo.photo_path(out, split, Path(f"bed_{seed}.jpg"))
        path.parent.mkdir(parents=True, exist_ok=True)
        save_jpeg(rgb, path, quality=92)
        samples.append(Sample(path, *size_wh, labels, split))
    dataset = Dataset(STAGES, samples)
    yolo.write(dataset, out)
    return dataset
