"""Writes drawn seedlings as a YOLO pose dataset."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from berrysight.core.errors import UsageError
from berrysight.core.files import require_empty
from berrysight.core.names import STEM_POINTS
from berrysight.core.progress import Progress, quiet
from berrysight.core.threads import map_ahead
from berrysight.datasets import yolo
from berrysight.datasets.dataset import Dataset, Sample
from berrysight.datasets.split import SHARES, SPLITS
from berrysight.media.photos import save_jpeg
from berrysight.sim.looks import find_look
from berrysight.sim.scenes import empty_scene, lying_scene, upright_scene
from berrysight.sim.textures import Textures

_UPRIGHT_SHARES = {"mixed": 0.3, "lying": 0.0, "upright": 1.0}


@dataclass(frozen=True)
class RenderOptions:
    plants: int
    seed: int = 0
    per_image: int = 1
    crowds: bool = False  # one picture in seven holds two or three times as many
    empty: int = 0  # further pictures with no plant
    look: str = "wide"
    scene: str = "mixed"
    shares: tuple[float, ...] = SHARES
    textures: Textures = field(default_factory=Textures)


def render_dataset(out: Path, options: RenderOptions, progress: Progress = quiet) -> Dataset:
    """Each plant is drawn once, so no plant can be in two splits."""
    look = find_look(options.look)
    if options.scene not in _UPRIGHT_SHARES:
        raise UsageError(
            f"unknown scene {options.scene!r}: choose from {', '.join(_UPRIGHT_SHARES)}"
        )
    if options.scene == "upright" and (options.per_image > 1 or options.crowds):
        raise UsageError("the turntable holds one plant at a time")
    require_empty(out)
    rng = np.random.default_rng(options.seed)
    counts, left = [0] * options.empty, options.plants
    while left > 0:
        crowd = int(rng.integers(2, 4)) if options.crowds and rng.random() < 1 / 7 else 1
        counts.append(min(left, options.per_image * crowd))
        left -= counts[-1]
    rng.shuffle(counts)
    ends = np.cumsum(options.shares) / sum(options.shares) * len(counts)

    def draw(index: int) -> Sample:
        rng = np.random.default_rng([options.seed, index, *options.look.encode()])
        if counts[index] == 0:
            rgb, labels = empty_scene(rng, look, options.textures)
        elif counts[index] == 1 and rng.random() < _UPRIGHT_SHARES[options.scene]:
            rgb, labels = upright_scene(rng, look, options.textures)
        else:
            rgb, labels = lying_scene(rng, look, options.textures, counts[index])
        split = SPLITS[ends.searchsorted(index, "right")]
        path = yolo.photo_path(out, split, Path(f"seedling_{options.seed}_{index:06}.jpg"))
        path.parent.mkdir(parents=True, exist_ok=True)
        save_jpeg(rgb, path, quality=int(rng.integers(75, 96)))
        return Sample(path, rgb.shape[1], rgb.shape[0], labels, split)

    samples = []
    for index, drawn in map_ahead(draw, range(len(counts))):
        samples.append(drawn.result())
        progress("Drawing", (index + 1) / len(counts))
    dataset = Dataset(("seedling",), samples, STEM_POINTS, flip_idx=(0, 1, 2))
    yolo.write(dataset, out)
    return dataset
