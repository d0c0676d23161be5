"""What plants lie on or stand before: soil, mulch, belts, tables, cloth and real photos."""

from collections.abc import Callable
from functools import lru_cache
from pathlib import Path

import cv2
import numpy as np

from berrysight.media import effects
from berrysight.media.photos import load_photo
from berrysight.sim.textures import clouds, noise, varied

_SIDE = 640
_SHAPE = (_SIDE, _SIDE)
_VARIANTS = 30  # of each kind; every use is turned, scaled and tinted anew
_EARTH = ((92, 68, 48), (58, 44, 34), (140, 112, 84), (120, 78, 52), (96, 88, 78), (170, 148, 118))
_Rng = np.random.Generator


def _tinted(shade: np.ndarray, colour: np.ndarray) -> np.ndarray:
    return (shade[..., None] * colour.astype(np.float32)).clip(0, 255).astype(np.uint8)


def _relief(height: np.ndarray) -> np.ndarray:
    slope = cv2.Sobel(height.astype(np.float32), cv2.CV_32F, 1, 0)
    return slope / (slope.std() + 1e-6)


def _scatter_crumbs(rgb: np.ndarray, rng: _Rng, count: int, colour: np.ndarray) -> np.ndarray:
    for x, y, size, tone in rng.random((count, 4)):
        corners = np.linspace(0, 2 * np.pi, 8, endpoint=False)
        outline = np.column_stack([np.cos(corners), np.sin(corners)]) * rng.uniform(
            0.6, 1.2, (8, 1)
        )
        outline *= 1 + 9 * size**5
        for shift, scale, light in (
            (1.5, 1.1, 0.4),
            (0, 1, 0.6 + 0.7 * tone),
            (-0.7, 0.6, 0.75 + 0.8 * tone),
        ):
            points = ((outline * scale + (x * _SIDE + shift, y * _SIDE)) * 16).astype(np.int32)
            cv2.fillPoly(rgb, [points], (colour * light).tolist(), cv2.LINE_AA, 4)
    return rgb


def _scatter_straw(rgb: np.ndarray, rng: _Rng, count: int) -> np.ndarray:
    for _ in range(count):
        start, step = rng.random(2) * _SIDE, rng.normal(0, 22, 2)
        line = (start + np.cumsum(step + rng.normal(0, 3, (4, 2)), 0)).astype(np.int32)
        width, colour = int(rng.integers(1, 5)), varied(rng, ((196, 170, 112), (120, 92, 58)))
        cv2.polylines(rgb, [line + 1], False, (colour * 0.3).tolist(), width, cv2.LINE_AA)
        cv2.polylines(rgb, [line], False, colour.tolist(), width, cv2.LINE_AA)
    return rgb


def _soil(rng: _Rng) -> np.ndarray:
    colour, lumps = varied(rng, _EARTH), np.abs(clouds(rng, _SHAPE, rng.uniform(12, 60), 0.6))
    shade = (
        0.9
        + rng.uniform(0.04, 0.22) * (_relief(lumps) + lumps)
        + 0.12 * clouds(rng, _SHAPE, 200, 0.8)
    )
    rgb = _scatter_crumbs(_tinted(shade, colour), rng, int(rng.integers(500)), colour)
    rgb = _scatter_crumbs(rgb, rng, int(rng.integers(40)), varied(rng, ((170, 165, 155),)))
    return _scatter_straw(rgb, rng, int(120 * rng.random() ** 4))


def _mulch(rng: _Rng) -> np.ndarray:
    colour = varied(rng, ((26, 27, 31), (26, 27, 31), (48, 50, 58), (34, 34, 34), (165, 168, 174)))
    folds = np.abs(noise(rng, _SHAPE, (rng.uniform(120, 400), rng.uniform(20, 70))))
    slope = _relief(
        folds + 0.5 * np.abs(noise(rng, _SHAPE, 90)) + 0.03 * noise(rng, _SHAPE, (50, 6))
    )
    gleam = np.exp(-((slope - 1.8) ** 2) * 1.5) * rng.uniform(10, 130) / colour.mean()
    return _dirtied(_tinted(1 + 0.13 * slope + gleam, colour), rng)


def _belt(rng: _Rng) -> np.ndarray:
    colours = (
        (28, 105, 72),
        (36, 78, 160),
        (34, 34, 36),
        (215, 215, 208),
        (88, 90, 94),
        (60, 140, 150),
    )
    phase = np.arange(_SIDE) * 2 * np.pi / rng.uniform(5, 70)
    ribs = np.tanh(3 * (np.sin(phase) - rng.uniform(0, 0.9))) * rng.uniform(0, 0.16)
    shade = 1 + ribs + ribs[:, None] * (rng.random() < 0.3) + 0.04 * noise(rng, _SHAPE, (3, 200))
    return _dirtied(
        _tinted(shade + 0.05 * clouds(rng, _SHAPE, 160, 0.8), varied(rng, colours)), rng
    )


def _table(rng: _Rng) -> np.ndarray:
    grain = noise(rng, _SHAPE, (300, 3)) + np.sin(9 * noise(rng, _SHAPE, (500, 70)))
    colours = ((186, 146, 98), (122, 82, 50), (168, 170, 174), (228, 226, 220), (206, 180, 140))
    return _dirtied(_tinted(1 + rng.uniform(0, 0.08) * grain, varied(rng, colours)), rng)


def _plain(rng: _Rng) -> np.ndarray:
    colour = rng.uniform(15, 235) + rng.normal(0, 22, 3)
    return _tinted(
        1 + rng.uniform(0, 0.12) * clouds(rng, _SHAPE, 300, rng.uniform(0.3, 0.95)), colour
    )


def _weave(rng: _Rng) -> np.ndarray:
    """Sacking and woven ground cover."""
    pitch = rng.uniform(5, 14)
    x = np.arange(_SIDE) / pitch + 0.25 * noise(rng, _SHAPE, 60)
    y = np.arange(_SIDE)[:, None] / pitch + 0.25 * noise(rng, _SHAPE, 60)
    thread = np.where(
        (np.floor(x) + np.floor(y)) % 2, np.sin(np.pi * (x % 1)), np.sin(np.pi * (y % 1))
    )
    colour = varied(rng, ((168, 136, 92), (52, 56, 54), (205, 200, 186)))
    return _dirtied(_tinted(0.6 + 0.5 * thread + 0.07 * clouds(rng, _SHAPE, 120), colour), rng)


def _dirtied(rgb: np.ndarray, rng: _Rng) -> np.ndarray:
    earth = varied(rng, _EARTH)
    dust = (
        ((clouds(rng, _SHAPE, 120, 0.8) - rng.uniform(0.5, 3)) * 0.4)
        .clip(0, 0.7)
        .astype(np.float32)
    )
    rgb = cv2.blendLinear(rgb, np.full_like(rgb, earth.astype(np.uint8)), 1 - dust, dust)
    return _scatter_crumbs(rgb, rng, int(150 * rng.random() ** 2), earth)


KINDS: dict[str, Callable[[_Rng], np.ndarray]] = {
    "soil": _soil,
    "mulch": _mulch,
    "belt": _belt,
    "table": _table,
    "plain": _plain,
    "weave": _weave,
}


@lru_cache(maxsize=len(KINDS) * _VARIANTS)
def _tile(kind: str, variant: int) -> np.ndarray:
    return KINDS[kind](np.random.default_rng([variant, *kind.encode()]))


def ground(kind: str | Path, size_wh: tuple[int, int], rng: _Rng) -> np.ndarray:
    """A random view of a drawn kind of surface, or of a photo."""
    if isinstance(kind, Path):
        tile, tint = load_photo(kind, _SIDE).rgb, 0.01
    else:
        tile, tint = _tile(kind, int(rng.integers(_VARIANTS))), 0.025
    scale = max(size_wh) / min(tile.shape[:2]) * rng.uniform(0.9, 1.8)
    centre = np.array(tile.shape[1::-1]) * rng.uniform(0.38, 0.62, 2)
    matrix = cv2.getRotationMatrix2D(tuple(centre), rng.uniform(0, 360), scale)
    matrix[:, 2] += np.divide(size_wh, 2) - centre
    view = cv2.warpAffine(tile, matrix, size_wh, borderMode=cv2.BORDER_REFLECT)
    return effects.expose(view, np.exp(rng.normal(0, 0.12) + rng.normal(0, tint, 3)))
