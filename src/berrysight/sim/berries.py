"""Drawn fruit of every shape, skin and calyx, from any side. Close photos of green fruit are
scarce, so these stand in for the cultivars that a dataset lacks.

Axes are x right, y down and z towards the camera, in units of the berry's half width.
"""

import cv2
import numpy as np
from scipy.spatial import KDTree

from berrysight.sim.plant import unit
from berrysight.sim.textures import clouds, varied

_SIDE, _UNIT_PX = 160, 34
_Rng = np.random.Generator
_GREENS = ((135, 170, 65), (165, 190, 80), (105, 150, 60), (180, 190, 85), (150, 185, 110))
_PALES = ((195, 215, 135), (220, 228, 165), (236, 236, 205), (175, 205, 120), (215, 215, 125))
_REDS = ((205, 35, 30), (170, 20, 28), (228, 62, 36), (135, 18, 26), (215, 40, 55))
_PINKS = ((228, 95, 60), (230, 130, 105), (215, 60, 45))
_SEPALS = ((95, 145, 55), (135, 170, 70), (70, 115, 50), (160, 180, 90), (130, 130, 65))
_PALE_SEEDS = ((125, 150, 50), (150, 150, 55), (95, 125, 45), (150, 95, 50), (185, 185, 80))
# By stage: the skin's colours, the seeds' colours, and a seed's width as a share of their spacing.
_SKINS = {
    "young": (_GREENS, ((175, 195, 85), (120, 150, 50), (165, 150, 65)), (0.55, 0.95)),
    "expanding": (_PALES, _PALE_SEEDS, (0.28, 0.6)),
    "turning": (_PALES, ((170, 110, 50), (160, 60, 40), (170, 160, 60)), (0.22, 0.42)),
    "ripe": (_REDS, ((215, 175, 75), (150, 60, 30), (200, 140, 60)), (0.16, 0.36)),
}
_Y, _X = (np.mgrid[:_SIDE, :_SIDE].astype(np.float32) - _SIDE / 2) / _UNIT_PX


def draw_berry(stage: str, rng: _Rng, side_on: bool = False) -> np.ndarray:
    """One fruit with its calyx uppermost, as RGBA."""
    tilt = 0.2 if side_on else np.clip(rng.normal(0.15, 0.55), -1.3, 1.0)
    # Rows: across, towards the tip, and the third of the berry's own axes.
    axes = np.array([[1, 0, 0], [0, np.cos(tilt), -np.sin(tilt)], [0, np.sin(tilt), np.cos(tilt)]])
    length = (
        rng.uniform(0.05, 0.55) if stage == "young" else rng.uniform(0.15, 1.15)
    )  # beyond round
    depth, inside = _body(axes[1], length, rng)
    sprite = np.zeros((_SIDE, _SIDE, 4), np.uint8)
    sprite[inside] = _skin(stage, depth, inside, axes, length, rng)
    _add_calyx(sprite, depth, axes, length, stage == "young", rng)
    return sprite


def _body(axis: np.ndarray, length: float, rng: _Rng) -> tuple[np.ndarray, np.ndarray]:
    """Spheres that shrink towards the tip, as a map of depth and a mask."""
    depth = np.full_like(_X, -9)
    tip, bulge, skew = rng.uniform(0.3, 0.8), rng.uniform(1, 2), rng.normal(0, 0.13)
    for t in np.linspace(0, 1, 12):
        x, y, z = axis * (t * (length + 0.9 - tip) - length / 2) + (skew * t * t, 0, 0)
        rise = (1 - (1 - tip) * t**bulge) ** 2 - (_X - x) ** 2 - (_Y - y) ** 2
        depth = np.maximum(depth, np.where(rise > 0, z + np.sqrt(np.abs(rise)), -9), dtype="f4")
    return depth, depth > -9


def _skin(
    stage: str, depth: np.ndarray, inside: np.ndarray, axes: np.ndarray, length: float, rng: _Rng
) -> np.ndarray:
    skins, seed_colours, seed_widths = _SKINS[stage]
    own = np.column_stack([_X[inside], _Y[inside], depth[inside]]) @ axes.T
    count, pointing = int(rng.uniform(130, 420)), unit(own / (1, 1 + length / 3, 1))
    heights, turns = np.linspace(-1, 1, count), np.arange(count) * 2.39996  # the golden angle
    rings = np.sqrt(1 - heights**2)
    seeds = np.column_stack([rings * np.cos(turns), heights, rings * np.sin(turns)])
    seeds = unit(seeds + rng.normal(0, rng.uniform(0.005, 0.03), seeds.shape))
    offsets = (pointing - seeds[KDTree(seeds).query(pointing)[1]]) * count**0.5 / 1.9
    seed = 1 - np.linalg.norm(offsets * (1.2, 0.8, 1.2), axis=1) / rng.uniform(*seed_widths)
    pit = np.exp(-(offsets**2).sum(1) * rng.uniform(1.5, 4))

    patchy = clouds(rng, inside.shape, 40)[inside]
    colour = varied(rng, skins) + (varied(rng, skins) - varied(rng, skins)) * 0.2 * patchy[:, None]
    if stage == "turning":  # red comes from the tip, or from the sunny side
        front = pointing @ unit(rng.normal((0, 1, 0), 0.4)) + 0.15 * patchy
        front -= np.quantile(front, rng.uniform(0.3, 0.85))
        colour += (varied(rng, _PINKS) - colour) * (0.5 + front).clip(0, 1)[:, None]
    colour += (varied(rng, seed_colours) - colour) * (seed * 4).clip(0, 1)[:, None]

    relief = depth.clip(-1).copy()
    relief[inside] += (0.9 * seed.clip(0) - pit * rng.uniform(0.2, 1)) * 0.7 / count**0.5
    slopes = np.gradient(cv2.GaussianBlur(relief, (0, 0), 0.7) * _UNIT_PX)
    normals = unit(np.column_stack([-slopes[1][inside], -slopes[0][inside], np.ones(len(own))]))
    lamp = unit(np.array([*rng.normal(0, 0.7, 2), 1]))
    shade = 1 + rng.uniform(0.25, 0.85) * ((normals @ lamp).clip(0) - 0.9)
    gleam = (normals @ unit(lamp + np.array([0, 0, 1]))).clip(0) ** 60 * 130 * rng.random() ** 2
    lit = (colour * shade[:, None] + gleam[:, None]).clip(0, 255)
    return np.column_stack([lit, np.full(len(lit), 255)])


def _add_calyx(
    sprite: np.ndarray, depth: np.ndarray, axes: np.ndarray, length: float, young: bool, rng: _Rng
) -> None:
    """Sepals that clasp the shoulder, stand out or curl back. A young fruit's dwarf it."""
    green, droop = varied(rng, _SEPALS), rng.uniform(-0.5, 1.4)
    reach = rng.uniform(1.2, 2.0) if young else rng.uniform(0.8, 1.25)
    t, top = np.linspace(0, 1, 10)[:, None], -axes[1] * (length / 2 + 1)
    for i in rng.permutation(sepals := int(rng.integers(8, 13))):
        around = 2 * np.pi * i / sepals + rng.normal(0, 0.15)
        out, side = (np.cos(a) * axes[0] + np.sin(a) * axes[2] for a in (around, around + 1.57))
        angles = (droop + rng.normal(0, 0.3)) * t
        steps = np.cos(angles) * out + np.sin(angles) * axes[1]
        rib = top + steps.cumsum(0) * reach * rng.uniform(0.7, 1.1) / len(t)
        widths = np.sin(np.pi * (0.2 + 0.8 * t)) * reach * rng.uniform(0.09, 0.19)
        for half in (-1, 1):
            outline = np.vstack([rib, (rib + half * widths * side)[::-1]])[:, :2]
            mask = np.zeros(depth.shape, np.uint8)
            cv2.fillPoly(mask, [(outline * _UNIT_PX + _SIDE / 2).round().astype(np.int32)], 1)
            shown = (mask > 0) & ((depth < -8) | (rib[5, 2] > 0))
            away = np.hypot(_X[shown], _Y[shown] - top[1])[:, None]
            tones = rng.uniform(0.65, 1.15) + rng.normal(0, 0.2) * away
            sprite[shown, :3], sprite[shown, 3] = (green * tones).clip(0, 255), 255
