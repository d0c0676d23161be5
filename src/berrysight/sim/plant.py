"""A bare-root seedling in three dimensions, in millimetres.

The plant's z axis runs up the chord from P3 to P1, and its arch-back (the convex side, where P2
lies) faces +x. Everything but the leaflets is a tube.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import cv2
import numpy as np

from berrysight.sim import bark
from berrysight.sim.looks import Look
from berrysight.sim.textures import Textures, varied

_UP, _FRONT = np.array([0.0, 0.0, 1.0]), np.array([0.0, -1.0, 0.0])
_Rng = np.random.Generator


@dataclass(frozen=True)
class Tubes:
    """A bundle of n tubes with m nodes each."""

    points: np.ndarray  # (n, m, 3)
    radii: np.ndarray  # broadcasts to (n, m)
    colours: np.ndarray  # broadcasts to (n, m, 3)


@dataclass(frozen=True)
class Leaflet:
    rgba: np.ndarray
    corners: np.ndarray  # (4, 3): stalk, tip, and the left and right edges beside the stalk


@dataclass(frozen=True)
class Plant:
    keypoints: np.ndarray  # (3, 3): P1, P2, P3, on the centre line
    body: Tubes  # the crown and new stem, which wear `skin`
    skin: tuple[np.ndarray, np.ndarray]
    tubes: list[Tubes]
    leaflets: list[Leaflet]


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / (np.sqrt((vectors * vectors).sum(-1, keepdims=True)) + 1e-9)


def random_bend_deg(rng: _Rng) -> float:
    """Mostly inside the gate, with some straight and some over-bent."""
    low, high = ((100, 160), (160, 180), (75, 100))[rng.choice(3, p=(0.78, 0.14, 0.08))]
    return rng.uniform(low, high)


def grow(
    rng: _Rng, look: Look, textures: Textures, bend_deg: float, lying: bool, detail: float = 1.0
) -> Plant:
    """A lying plant has slumped into its x-z plane; an upright one is gathered by its holder.

    `detail` below 1 smooths away bark, scales and soil.
    """
    grower = _Grower(rng, look, bend_deg, lying, detail)
    grower.add_scales()
    grower.add_roots()
    grower.add_top(textures)
    if lying and look.odd(rng):
        grower.stack_in_layers()
    if rng.random() < 0.2:
        grower.hide_part_of_stem(textures)
    skin = bark.skin(look, grower.along, grower.stem_colour, detail, rng)
    body = Tubes(grower.axis[None], grower.radius[None], np.ones(3))
    return Plant(grower.keypoints, body, skin, grower.tubes, grower.leaflets)


class _Grower:
    def __init__(self, rng: _Rng, look: Look, bend_deg: float, lying: bool, detail: float) -> None:
        self.rng, self.look, self.detail, self.lying = rng, look, detail, lying
        self.spread = np.array([1, 0.35, 1] if lying else [0.6, 0.6, 1])
        self.tubes: list[Tubes] = []
        self.leaflets: list[Leaflet] = []
        self.stem_colour = varied(rng, look.stem)
        self.thickness = rng.uniform(8, 18)
        length = max(rng.uniform(28, 75), 2.3 * self.thickness)
        self.crown_mm = length * np.clip(rng.normal(0.5, 0.08), 0.3, 0.7)
        if look.odd(rng):
            self.thickness = length / rng.uniform(4.5, 11)
        if look.odd(rng):
            self.crown_mm = length * rng.uniform(0.28, 0.68)
        self.stem_mm = length - self.crown_mm
        self._shape_body(bend_deg)

    def _shape_body(self, bend_deg: float) -> None:
        rng, crown, stem = self.rng, self.crown_mm, self.stem_mm
        turn = np.radians(180 - bend_deg)
        lean = np.arctan2(stem * np.sin(turn), crown + stem * np.cos(turn))
        lower = np.array([np.sin(lean), 0, np.cos(lean)])
        upper = np.array([np.sin(lean - turn), 0, np.cos(lean - turn)])
        points = np.array([upper * stem, np.zeros(3), -lower * crown])
        self.keypoints = points - points.mean(0)

        girth = self.thickness / 2
        stem_girth = girth * rng.uniform(0.5, 1.05)
        if self.look.odd(rng):
            stem_girth = girth * rng.uniform(0.32, 0.6)
        foot, head = girth * rng.uniform(0.15, 0.75), stem_girth * rng.uniform(0.4, 1.2)
        if self.look.odd(rng):  # both ends cut square, or both quite round
            foot, head = np.array([girth, stem_girth]) * rng.choice([0.06, 0.95])
        self.along = s = np.linspace(-crown - foot, stem + head, bark.ROWS)
        # Each half is a cubic that leaves P2 along the mean direction: from an even arc to a knee.
        middle = lower + (upper - lower) * np.clip(
            crown / (crown + stem) + rng.normal(0, 0.17), 0, 1
        )
        arm, reach = np.where(s[:, None] > 0, upper, lower), np.where(s > 0, stem, crown)
        fade = (1 - np.abs(s) / reach).clip(0, 1) ** np.where(
            s > 0, *rng.choice([1, 1, 1.5, 2, 3], 2)
        )
        self.axis = self.keypoints[1] + s[:, None] * (arm + (middle - arm) * fade[:, None])
        self.tangent = unit(np.gradient(self.axis, axis=0))

        knots = [-crown, -crown * rng.uniform(0.3, 0.7), 0, stem * rng.uniform(0.3, 0.7), stem]
        waist = girth + (stem_girth - girth) * rng.uniform(0, 0.8)
        girths = [
            girth * rng.uniform(0.45, 1.08),
            girth,
            waist,
            stem_girth,
            stem_girth * rng.uniform(0.65, 1.2),
        ]
        smooth = cv2.GaussianBlur(np.interp(s, knots, girths)[:, None], (1, 0), 0.1, sigmaY=7)[:, 0]
        beyond = np.maximum((-crown - s) / foot, (s - stem) / head).clip(0, 1)
        self.radius = smooth * np.sqrt(1.001 - beyond**2)

    def _on_body(self, along_mm: np.ndarray) -> tuple[np.ndarray, ...]:
        """The centre, the tangent, a random direction out of the surface, and the radius."""
        rows = self.along.searchsorted(along_mm).clip(0, bark.ROWS - 1)
        out = unit(np.cross(self.tangent[rows], self.rng.normal(size=(len(rows), 3))))
        return self.axis[rows], self.tangent[rows], out, self.radius[rows, None]

    def _wander(
        self,
        start: np.ndarray,
        heading: np.ndarray,
        pull: np.ndarray,
        lengths: np.ndarray,
        nodes: int,
        wobble: float,
    ) -> np.ndarray:
        """Paths that set off along `heading` and bend towards `pull`, as (n, nodes, 3)."""
        t = np.linspace(0, 1, nodes)[None, :, None]
        drift = self.rng.normal(0, wobble, (len(start), nodes, 3)).cumsum(1) * self.spread
        steps = unit(heading[:, None] + (pull[..., None, :] - heading[:, None]) * t**0.6 + drift)
        shares = np.diff(t**1.5, axis=1, prepend=0)  # nodes crowd where the tube leaves the body
        return start[:, None] + (steps * shares * lengths[:, None, None]).cumsum(1)

    def _tones(self, colour: np.ndarray, shape: tuple[int, int], spread: float) -> np.ndarray:
        tone = (
            self.rng.normal(0, spread, (shape[0], 1, 1))
            + self.rng.normal(0, spread / 2, (*shape, 1)) * self.detail
        )
        return colour * np.exp(tone)

    def add_scales(self) -> None:
        """Dry stipules on the crown, and the sheaths of this year's leaves on the new stem."""
        rng = self.rng
        dry = (
            rng.integers(26),
            -0.9 * self.crown_mm,
            0.15 * self.stem_mm,
            varied(rng, self.look.crown) * 1.15,
        )
        fresh = (
            rng.integers(8),
            -0.1 * self.stem_mm,
            0.9 * self.stem_mm,
            (self.stem_colour + varied(rng, self.look.stem)) / 2,
        )
        for count, low, high, colour in (dry, fresh):
            if n := int(count * self.detail**2):
                centre, tangent, out, radius = self._on_body(rng.uniform(low, high, n))
                flare = unit(tangent + out * rng.uniform(0, 0.7) * rng.random((n, 1)))
                paths = self._wander(
                    centre + out * radius * 0.75,
                    unit(tangent + 0.2 * out),
                    flare,
                    rng.uniform(6, 17, n),
                    6,
                    0.06,
                )
                radii = (
                    radius
                    * rng.uniform(0.2, 0.45, (n, 1))
                    * np.array([0.6, 0.9, 1, 0.85, 0.5, 0.04])
                )
                self.tubes.append(Tubes(paths, radii, self._tones(colour, (n, 6), 0.2)))

    def add_roots(self) -> None:
        rng, n = self.rng, int(self.rng.integers(10, 46))
        height = rng.choice([0.05, 0.3, 0.55, 0.8]) * self.crown_mm
        centre, tangent, out, radius = self._on_body(-self.crown_mm + height * rng.random(n) ** 1.7)
        fan = rng.uniform(0.1, 0.65)
        down = unit(
            -self.tangent[0] - _UP * rng.uniform(0, 1.5) + rng.normal(0, 0.2, 3) * self.spread
        )
        if not self.lying:
            down, fan = -_UP, fan / 2
        heading = unit(out * rng.uniform(0.2, 1.4) * self.spread - tangent)
        pull = unit(down + (out + rng.normal(0, 0.5, (n, 3))) * fan * self.spread)
        lengths = rng.uniform(55, 135) * rng.uniform(0.5, 1.15, n)
        paths = self._wander(
            centre + out * radius * 0.75, heading, pull, lengths, 18, rng.uniform(0.04, 0.17)
        )
        if not self.lying:  # the holder gathers the roots
            reach = np.linalg.norm(paths[..., :2], axis=2, keepdims=True)
            paths[..., :2] /= (1 + (reach / 26) ** 6) ** (1 / 6)
        girth, colour = rng.uniform(0.35, 0.95), varied(rng, self.look.root)
        if self.look.odd(rng):
            girth *= rng.choice([0.5, 1.5])
        radii = girth * rng.uniform(0.6, 1.25, (n, 1)) * np.linspace(1.15, 0.4, 18)
        self.tubes.append(Tubes(paths, radii, self._tones(colour, (n, 18), 0.2)))
        if m := int(n * rng.uniform(0, 9) * self.detail):
            start, heading = (
                paths[rng.integers(n, size=m), rng.integers(4, 18, m)],
                unit(rng.normal(size=(m, 3))),
            )
            fine = self._wander(start, heading, unit(heading + down), rng.uniform(5, 26, m), 6, 0.3)
            self.tubes.append(Tubes(fine, np.array(girth * 0.27), self._tones(colour, (m, 6), 0.2)))
        if m := int(110 * rng.random() ** 2 * self.detail):
            spots = paths[rng.integers(n, size=m), (rng.random(m) ** 1.3 * 14).astype(int)]
            self._add_clods(spots, 0.5 + 3 * rng.random(m) ** 3)

    def _add_clods(self, centres: np.ndarray, sizes: np.ndarray) -> None:
        rng, n, t = self.rng, len(sizes), -np.cos(np.linspace(0.1, np.pi - 0.1, 6))
        axes = unit(rng.normal(size=(n, 1, 3)) * (1, 0.3, 1)) * sizes[:, None, None] * 1.2
        radii = sizes[:, None] * np.sqrt(1 - t**2) * rng.uniform(0.7, 1.15, (n, 6))
        colour = varied(rng, ((62, 46, 34), (104, 84, 62), (40, 32, 28)))
        self.tubes.append(
            Tubes(centres[:, None] + axes * t[:, None], radii, self._tones(colour, (n, 6), 0.2))
        )

    def add_top(self, textures: Textures) -> None:
        rng, n = self.rng, int(self.rng.choice([2, 3, 3, 4, 4, 4, 5, 5, 6]))
        leafy = rng.choice([0, 0.5, 1], p=(0.3, 0.25, 0.45)) > rng.random(n)
        depth = rng.choice([0.02, 0.15, 0.35]) * self.stem_mm
        centre, tangent, out, radius = self._on_body(self.stem_mm - depth * rng.random(n))
        fan = rng.uniform(0.15, 0.85)
        aim = unit(
            self.tangent[-1]
            + _UP * rng.uniform(0, 1 if self.lying else 3)
            + rng.normal(0, 0.2, 3) * self.spread
        )
        pull = unit(aim + (out + rng.normal(0, 0.4, (n, 3))) * fan * self.spread)
        lengths = np.where(leafy, rng.uniform(40, 170), rng.uniform(12, 75)) * rng.uniform(
            0.6, 1.15, n
        )
        heading = unit(tangent + out * fan * rng.uniform(0.2, 1.3))
        paths = self._wander(
            centre + out * radius * rng.uniform(0.1, 0.55), heading, pull, lengths, 14, 0.025
        )
        reach = np.linalg.norm(paths - paths[:, :1], axis=2)
        girth = rng.uniform(0.8, 1.9) * rng.uniform(0.8, 1.2, (n, 1))
        base = np.exp(-reach / rng.uniform(3, 14))
        if self.look.odd(rng):  # thin stalks that start without a sheath
            girth, base = girth * rng.uniform(0.45, 1), base * 0
        radii = girth + np.maximum(radius * rng.uniform(0.2, 0.6) - girth, 0) * base
        green = varied(rng, self.look.petiole)
        colours = self._tones(green, (n, 1), 0.1)
        colours = colours + (self.stem_colour - colours) * np.sqrt(base)[..., None]
        self.tubes.append(Tubes(paths, radii, colours))
        if m := int(n * 50 * rng.random() * self.detail**2):
            a, b, t = rng.integers(n, size=m), rng.integers(3, 13, m), rng.random((m, 1))
            start = paths[a, b] * t + paths[a, b + 1] * (1 - t)
            hairs = np.stack([start, start + unit(rng.normal(size=(m, 3))) * (girth[a] + 1.8)], 1)
            self.tubes.append(Tubes(hairs, np.array(0.05), green * 0.4 + 130))
        if rng.random() < 0.6:  # the bud: a folded leaf or two between the petioles
            centre, tangent, out, radius = self._on_body(np.full(2, self.stem_mm))
            buds = self._wander(
                centre, tangent, unit(tangent + 0.4 * out), rng.uniform(5, 18, 2), 6, 0.05
            )
            self.tubes.append(
                Tubes(
                    buds,
                    radius * 0.55 * np.array([1, 1, 1, 0.9, 0.6, 0.05]),
                    (green + self.stem_colour) * 0.55,
                )
            )
        size, tint = rng.uniform(30, 62), self._leaf_tint()
        for path in paths[leafy]:
            ahead = unit(path[-1] - path[-2])
            face = unit(_FRONT * 1.6 * self.lying + rng.normal(0, 0.6, 3))
            side, rgba = unit(np.cross(ahead, face)), textures.leaflet(rng)
            for splay in rng.normal((-1.15, 0, 1.15), 0.2):
                direction = ahead * np.cos(splay) + side * np.sin(splay) + rng.normal(0, 0.15, 3)
                self._add_leaflet(
                    rgba, tint, path[-1], unit(direction), face, size * rng.uniform(0.8, 1.12)
                )

    def _leaf_tint(self) -> np.ndarray:
        tints = ((100, 100, 100), (70, 85, 65), (125, 120, 80), (85, 105, 60), (125, 120, 125))
        return (
            varied(self.rng, ((170, 80, 60), (175, 125, 70)) if self.rng.random() < 0.06 else tints)
            / 100
        )

    def _add_leaflet(
        self,
        rgba: np.ndarray,
        tint: np.ndarray,
        stalk: np.ndarray,
        direction: np.ndarray,
        face: np.ndarray,
        length: float,
    ) -> None:
        rng = self.rng
        side = unit(np.cross(direction, face + rng.normal(0, 0.25, 3)))
        fold, half_width = rng.uniform(-0.2, 0.8), length * rng.uniform(0.32, 0.47)
        lift, flat = np.cross(side, direction) * np.sin(fold), side * np.cos(fold)
        corners = stalk + np.array(
            [
                np.zeros(3),
                direction * length,
                (lift - flat) * half_width,
                (lift + flat) * half_width,
            ]
        )
        gains = np.diag([*(tint * rng.uniform(0.85, 1.15)), 1])
        self.leaflets.append(Leaflet(cv2.transform(rgba, gains), corners))

    def stack_in_layers(self) -> None:
        """Roots and stalks lie wholly under or over the body, as on a pressed plant."""
        shifts = self.rng.choice([-0.55, 0.7], len(self.tubes)) * self.thickness
        self.tubes = [
            replace(tubes, points=tubes.points * (1, 0.3, 1) - _FRONT * shift)
            for tubes, shift in zip(self.tubes, shifts, strict=True)
        ]

    def hide_part_of_stem(self, textures: Textures) -> None:
        """A drooping leaflet, a stray petiole or a smear of soil across the body."""
        rng, kind = self.rng, self.rng.random()
        (centre,), (tangent,), _, _ = self._on_body(
            rng.uniform(-0.8 * self.crown_mm, self.stem_mm, 1)
        )
        front = _FRONT if self.lying else unit(rng.normal(size=3) * (1, 1, 0))
        spot = centre + front * (self.thickness / 2 + 2)
        across = unit(np.cross(tangent, front) * rng.choice([-1, 1]) + tangent * rng.normal(0, 0.5))
        if kind < 0.2:
            self._add_clods(spot - front * 3 + rng.normal(0, 2.5, (9, 3)), rng.uniform(1, 4, 9))
            return
        length = rng.uniform(22, 46)
        stalk = spot - across * length * (rng.uniform(0.6, 1.0) if kind > 0.35 else -0.6)
        t = np.linspace(0, 1, 14)[:, None]
        top = self.keypoints[0]
        knee = top + self.tangent[-1] * 35 if kind > 0.35 else 2 * spot - (top + stalk) / 2
        path = (1 - t) ** 2 * top + 2 * t * (1 - t) * knee + t**2 * stalk
        self.tubes.append(
            Tubes(path[None], np.array(rng.uniform(0.8, 1.5)), varied(rng, self.look.petiole))
        )
        self._add_leaflet(textures.leaflet(rng), self._leaf_tint(), stalk, across, front, length)
