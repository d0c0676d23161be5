"""Noise, leaflets and the optional folders of real photos that drawn scenes are made from."""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import cv2
import numpy as np

from berrysight.core.errors import UsageError
from berrysight.media.find import walk_files
from berrysight.media.photos import PHOTO_SUFFIXES, load_photo
from berrysight.media.resize import fit

LEAFLET_PX = 128


def noise(
    rng: np.random.Generator, shape: tuple[int, int], cell: float | tuple[float, float]
) -> np.ndarray:
    """Smooth noise of about unit deviation, with features `cell` pixels (down, across) in size."""
    rows, columns = np.ceil(np.divide(shape, cell)).astype(int) + 1
    coarse = rng.standard_normal((rows, columns), np.float32)
    return cv2.resize(coarse, shape[::-1], interpolation=cv2.INTER_CUBIC)


def clouds(
    rng: np.random.Generator, shape: tuple[int, int], cell: float, fade: float = 0.6
) -> np.ndarray:
    """Noise at every scale from `cell` down, each `fade` times as strong as the last."""
    octaves = range(max(1, int(np.log2(cell))))
    total = sum((noise(rng, shape, cell / 2**i) * fade**i for i in octaves), np.float32(0))
    return np.asarray(total * (1 - fade**2) ** 0.5)


def varied(
    rng: np.random.Generator, colours: tuple[tuple[int, int, int], ...], spread: float = 0.1
) -> np.ndarray:
    """A colour between two of `colours`, a little lighter, darker or tinted."""
    a, b = np.array(colours, np.float32)[rng.integers(len(colours), size=2)]
    mixed = a + (b - a) * rng.uniform(0, 0.5)
    return (mixed * np.exp(rng.normal(0, spread * 1.6) + rng.normal(0, spread / 3, 3))).clip(4, 250)


@dataclass(frozen=True)
class Textures:
    """Real photos to draw with. With none, everything is drawn."""

    leaflets: tuple[Path, ...] = ()  # single leaflets on black
    backgrounds: tuple[Path, ...] = ()  # any photos that hold no bare-root seedling

    @classmethod
    def find(cls, leaflets: list[Path], backgrounds: list[Path]) -> Textures:
        def photos(folder: Path) -> list[Path]:
            if found := list(walk_files(folder, PHOTO_SUFFIXES)):
                return found
            raise UsageError(f"{folder} holds no photos")

        return cls(
            *(tuple(p for f in group for p in photos(f)) for group in (leaflets, backgrounds))
        )

    def leaflet(self, rng: np.random.Generator) -> np.ndarray:
        """RGBA, stalk at the bottom middle and tip at the top, of a middling green."""
        if self.leaflets and rng.random() < 0.65:
            return _cut_out(self.leaflets[rng.integers(len(self.leaflets))])
        return _drawn_leaflet(int(rng.integers(64)))


@lru_cache(maxsize=256)
def _cut_out(path: Path) -> np.ndarray:
    rgb = fit(load_photo(path, 256).rgb, 256)
    mask = cv2.erode(
        (cv2.medianBlur(rgb, 5).max(2) > 25).astype(np.uint8), np.ones((3, 3), np.uint8)
    )
    if not mask.any():
        raise UsageError(f"{path} is all black, where a leaflet on black was expected")
    x, y, width, height = cv2.boundingRect(mask)
    rgba = np.dstack([rgb, mask * 255])[y : y + height, x : x + width]
    return cv2.resize(rgba, (LEAFLET_PX, LEAFLET_PX), interpolation=cv2.INTER_AREA)


@lru_cache(maxsize=64)
def _drawn_leaflet(seed: int) -> np.ndarray:
    rng, shape = np.random.default_rng([seed, 1]), (LEAFLET_PX, LEAFLET_PX)
    along = np.linspace(1, 0, LEAFLET_PX)[:, None]
    across = np.abs(np.linspace(-1, 1, LEAFLET_PX))[None]
    phase = (
        along - across * rng.uniform(0.25, 0.45) + 0.006 * noise(rng, shape, 24)
    ) * rng.uniform(7, 11)
    teeth = rng.uniform(0.08, 0.2) * (phase % 1) * np.clip(along * 3 - 0.4, 0, 1)
    outline = np.abs(np.sin(np.pi * along ** rng.uniform(1.0, 1.5))) ** rng.uniform(0.5, 0.75)
    inside = across < outline * (0.82 + teeth)
    vein = np.maximum(
        np.exp(-(((phase % 1 - 0.5) / 0.07) ** 2)) * 0.6, np.exp(-((across / 0.025) ** 2))
    )
    pleats = 1 + rng.uniform(0.05, 0.2) * np.sin(2 * np.pi * phase) + 0.09 * clouds(rng, shape, 32)
    rgb = np.array([72, 118, 58]) * pleats[..., None]
    rgb += vein[..., None] * np.array([50, 45, 25]) * rng.uniform(-0.5, 1.1)
    return np.dstack([rgb.clip(0, 255), inside * 255]).astype(np.uint8)
