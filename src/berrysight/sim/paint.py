"""Paints a 3-D plant through a perspective camera, with a depth buffer and no display.

Camera axes are x right, y down and z away. Tubes are splatted as points under a pixel apart, and
each half of a leaflet is a textured plane.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from berrysight.sim import bark
from berrysight.sim.plant import Leaflet, Plant, Tubes, unit
from berrysight.sim.textures import LEAFLET_PX

_STEP_PX = 0.68  # under 1 / sqrt(2), so that a grid at any angle leaves no pixel out
_FAR, _NEAR_MM = np.float32(1e6), 25.0
_FINE_SPAN_PX = 130  # a stem smaller than this is painted larger and scaled down


@dataclass(frozen=True)
class Pose:
    """Where a plant is before a pinhole camera."""

    rotation: np.ndarray  # (3, 3) from plant to camera
    offset_mm: np.ndarray
    focal_px: float
    size_wh: tuple[int, int]

    def place(self, points: np.ndarray) -> np.ndarray:
        return points @ self.rotation.T + self.offset_mm

    def project(self, points: np.ndarray) -> np.ndarray:
        placed = self.place(points)
        depth = np.maximum(placed[..., 2:], _NEAR_MM)
        return placed[..., :2] / depth * self.focal_px + np.divide(self.size_wh, 2)


@dataclass(frozen=True)
class Light:
    direction: np.ndarray  # towards the lamp
    contrast: float  # 0 is shadowless
    gloss: float
    rim: float  # how much a tube darkens towards its outline


@dataclass(frozen=True)
class Layer:
    """A painted plant: colour already multiplied by alpha, and where its corner lies."""

    rgba: np.ndarray
    x: int
    y: int


def paint(plant: Plant, pose: Pose, light: Light) -> Layer | None:
    """None if the plant is out of view."""
    outline = [t.points.reshape(-1, 3) for t in (plant.body, *plant.tubes)]
    outline += [
        np.vstack([f.corners, f.corners[2:] + f.corners[1] - f.corners[0]]) for f in plant.leaflets
    ]
    seen = pose.project(np.vstack(outline))
    px_per_mm = pose.focal_px / pose.offset_mm[2]
    low = np.maximum(seen.min(0) - 10 * px_per_mm, 0).astype(int)
    size = np.minimum(seen.max(0) + 10 * px_per_mm, pose.size_wh).astype(int) - low
    if size.min() < 2:
        return None
    span_px = np.linalg.norm(plant.keypoints[0] - plant.keypoints[2]) * px_per_mm
    canvas = _Canvas(pose, light, low, size, float(np.clip(_FINE_SPAN_PX / span_px, 1, 2)))
    canvas.splat(plant)
    for leaflet in plant.leaflets:
        canvas.lay(leaflet)
    return Layer(canvas.finish(tuple(size)), *map(int, low))


class _Canvas:
    def __init__(
        self, pose: Pose, light: Light, low: np.ndarray, size: np.ndarray, zoom: float
    ) -> None:
        self.pose, self.light, self.low = pose, light, low
        self.width, self.height = map(int, size * zoom)
        self.zoom = np.array([self.width, self.height]) / size
        self.focal = pose.focal_px * zoom
        self.depth = np.full((self.height, self.width), _FAR)
        self.rgba = np.zeros((self.height, self.width, 4), np.uint8)

    def _pixels(self, points: np.ndarray) -> np.ndarray:
        return (self.pose.project(points) - self.low) * self.zoom

    def _nodes(self, tubes: Tubes, is_body: bool) -> np.ndarray:
        """(n, m, 12): x, y, depth, radius in pixels, tangent, colour, skin row, is-body."""
        points = tubes.points
        nodes = np.empty((*points.shape[:2], 12), np.float32)
        nodes[..., :2] = self._pixels(points)
        nodes[..., 2] = np.maximum(self.pose.place(points)[..., 2], _NEAR_MM)
        nodes[..., 3] = tubes.radii * self.focal / nodes[..., 2]
        nodes[..., 4:7] = unit(np.gradient(points, axis=1)) @ self.pose.rotation.T
        nodes[..., 7:10] = tubes.colours
        nodes[..., 10] = np.linspace(0, bark.ROWS - 1, points.shape[1])
        nodes[..., 11] = is_body
        return nodes

    def _rings(self, plant: Plant) -> np.ndarray:
        """The tubes in view, cut into slices under a pixel apart, as (12, slices)."""
        bundles = [self._nodes(t, t is plant.body) for t in (plant.body, *plant.tubes)]
        a = np.vstack([nodes[:, :-1].reshape(-1, 12) for nodes in bundles])
        b = np.vstack([nodes[:, 1:].reshape(-1, 12) for nodes in bundles])
        shown = (np.maximum(a, b)[:, :2] > -a[:, 3:4]) & (
            np.minimum(a, b)[:, :2] < a[:, 3:4] + (self.width, self.height)
        )
        shown = shown.all(1) & (np.minimum(a[:, 2], b[:, 2]) > 2 * _NEAR_MM)
        a, step = a[shown], (b - a)[shown]
        # The outside of a bend, and the slope of a taper, are longer than the centre line.
        length = (
            np.hypot(step[:, 0], step[:, 1])
            + np.abs(step[:, 3])
            + a[:, 3] * np.abs(step[:, 4:7]).sum(1)
        )
        counts = np.ceil(length / _STEP_PX * (1 + a[:, 11])).astype(int).clip(1)
        return a.T.repeat(counts, 1) + step.T.repeat(counts, 1) * _shares(counts)

    def splat(self, plant: Plant) -> None:
        rings = self._rings(plant)
        # A hair thinner than a pixel is drawn in only that share of its slices.
        rings = rings[:, np.arange(rings.shape[1]) * 0.618034 % 1 < 2.2 * rings[3]]
        x, y, z, radius, tx, ty, tz = rings[:7]
        flat = np.hypot(tx, ty) + 1e-6
        sx, sy = -ty / flat, tx / flat  # sideways on screen
        fx, fy, fz = sy * tz, -sx * tz, -flat  # across the tube, towards the camera
        counts = np.ceil(
            radius * np.where(radius > 3, np.pi, 2.2) / _STEP_PX * (1 + 0.2 * rings[11])
        ).astype(int)
        ring = np.arange(len(counts)).repeat(counts)
        angle = (_shares(counts) - 0.5) * np.float32(np.pi)
        across, towards = np.sin(angle), np.cos(angle)
        nx, ny = across * sx[ring] + towards * fx[ring], across * sy[ring] + towards * fy[ring]

        wx, wy, wz = self.pose.rotation[:, 1]  # the body lies in a plane, so this fixes its skin
        twist = np.arctan2(wx * sx + wy * sy, wx * fx + wy * fy + wz * fz).astype(np.float32)
        column = (
            (angle - twist[ring]) * np.float32(bark.COLUMNS / 2 / np.pi) + 2 * bark.COLUMNS
        ).astype(np.int32) % bark.COLUMNS
        texel = rings[10].astype(np.int32)[ring] * bark.COLUMNS + column
        body = int(counts[rings[11] > 0].sum())  # the body's points come first
        reach = radius[ring]
        reach[:body] *= plant.skin[1].ravel()[texel[:body]]
        px, py = (
            np.floor(x[ring] + nx * reach).astype(np.int32),
            np.floor(y[ring] + ny * reach).astype(np.int32),
        )
        nz = towards * fz[ring]
        depth = z[ring] * (1 + nz * reach / np.float32(self.focal))
        inside = np.flatnonzero((px >= 0) & (px < self.width) & (py >= 0) & (py < self.height))
        pixel = py[inside] * self.width + px[inside]
        np.minimum.at(self.depth.ravel(), pixel, depth[inside])
        front = self.depth.ravel()[pixel] == depth[inside]
        won, pixel = inside[front], pixel[front]

        colour = rings[7:10, ring[won]].T
        skin, on_body = plant.skin[0].reshape(-1, 3)[texel[won]], won < body
        colour[on_body] = skin[on_body]
        lit = self._lit(colour, np.column_stack([nx[won], ny[won], nz[won]]), towards[won])
        self.rgba.reshape(-1, 4)[pixel] = np.column_stack(
            [lit.clip(0, 255), np.full(len(lit), 255)]
        )

    def _lit(self, colour: np.ndarray, normals: np.ndarray, towards: np.ndarray) -> np.ndarray:
        light = self.light
        diffuse = 1 + light.contrast * (1.5 * np.maximum(normals @ light.direction, 0) - 0.9)
        gleam = np.maximum(normals @ unit(light.direction - (0, 0, 1)), 0) ** 24 * light.gloss
        shade = diffuse * (1 - light.rim * (1 - towards) ** 2)
        return colour * shade[:, None] + (gleam * (40 + colour[:, 1]))[:, None]

    def lay(self, leaflet: Leaflet) -> None:
        placed, pixels = self.pose.place(leaflet.corners), self._pixels(leaflet.corners)
        if placed[:, 2].min() < 3 * _NEAR_MM:
            return
        half = LEAFLET_PX // 2
        for edge, texture in (
            (2, leaflet.rgba[::-1, half - 1 :: -1]),
            (3, leaflet.rgba[::-1, half:]),
        ):
            sides = np.array([pixels[edge] - pixels[0], pixels[1] - pixels[0]])
            quad = pixels[0] + np.array([[0, 0], [1, 0], [0, 1], [1, 1]]) @ sides
            x0, y0 = np.maximum(quad.min(0), 0).astype(int)
            x1, y1 = np.minimum(quad.max(0) + 2, (self.width, self.height)).astype(int)
            if x1 <= x0 or y1 <= y0 or abs(np.linalg.det(sides)) < 4:
                continue
            origin = pixels[0] - (x0, y0) - sides[0] / half / 2  # the halves overlap at the midrib
            matrix = np.column_stack([sides[0] / half, sides[1] / LEAFLET_PX, origin])
            normal = unit(np.cross(placed[edge] - placed[0], placed[1] - placed[0]))
            shade = 1 + self.light.contrast * (1.1 * abs(normal @ self.light.direction) - 0.7)
            patch = cv2.warpAffine(
                cv2.transform(np.ascontiguousarray(texture), np.diag([shade] * 3 + [1])),
                matrix,
                (x1 - x0, y1 - y0),
            )
            slope = np.linalg.solve(sides, placed[[edge, 1], 2] - placed[0, 2]).astype(np.float32)
            xs, ys = (
                np.arange(a, b, dtype=np.float32) - np.float32(c)
                for a, b, c in ((x0, x1, pixels[0, 0]), (y0, y1, pixels[0, 1]))
            )
            depth = xs * slope[0] + (ys * slope[1] + np.float32(placed[0, 2]))[:, None]
            behind = self.depth[y0:y1, x0:x1]
            nearer = (patch[..., 3] > 120) & (depth < behind)
            patch[..., 3] = 255
            np.copyto(behind, depth, where=nearer)
            np.copyto(
                self.rgba.view(np.uint32)[y0:y1, x0:x1, 0],
                patch.view(np.uint32)[..., 0],
                where=nearer,
            )

    def finish(self, size_wh: tuple[int, ...]) -> np.ndarray:
        """Darkens what lies just behind something else, then scales down and softens edges."""
        distance = np.float32(self.pose.offset_mm[2])
        depth = np.clip(self.depth - distance, -25, 9)
        window = (int(4 * self.focal / distance) | 1,) * 2
        sunk = np.clip(
            (depth - cv2.blur(depth, window)) * np.float32(0.22 * self.light.contrast), 0, 0.55
        )
        shade = cv2.convertScaleAbs(1 - sunk, alpha=255)
        rgba = cv2.multiply(
            self.rgba, cv2.merge([shade, shade, shade, np.full_like(shade, 255)]), scale=1 / 255
        )
        return cv2.resize(cv2.GaussianBlur(rgba, (3, 3), 0.55), size_wh)


def _shares(counts: np.ndarray) -> np.ndarray:
    """For counts of 2 and 1: 1/4, 3/4, 1/2."""
    ranks = np.arange(counts.sum()) - (counts.cumsum() - counts).repeat(counts)
    return (ranks.astype(np.float32) + 0.5) / counts.astype(np.float32).repeat(counts)


def composite(
    rgb: np.ndarray, layer: Layer, shadow: float = 0.0, shadow_px: tuple[float, float] = (0, 0)
) -> None:
    """Lays a plant, and its shadow, on a picture in place."""
    height, width = layer.rgba.shape[:2]
    alpha = np.ascontiguousarray(layer.rgba[..., 3])
    if shadow:
        shift = np.array([[1, 0, layer.x + shadow_px[0]], [0, 1, layer.y + shadow_px[1]]])
        softness = (int(np.hypot(*shadow_px)) | 3,) * 2
        cast = cv2.blur(
            cv2.warpAffine(alpha, shift, rgb.shape[1::-1], flags=cv2.INTER_NEAREST), softness
        )
        lit = 255 - cv2.convertScaleAbs(cv2.blur(cast, (3, 3)), alpha=shadow)
        rgb[:] = cv2.multiply(rgb, cv2.merge([lit] * 3), scale=1 / 255)
    region = rgb[layer.y : layer.y + height, layer.x : layer.x + width]
    showing = cv2.multiply(region, cv2.merge([255 - alpha] * 3), scale=1 / 255)
    region[:] = cv2.add(showing, cv2.cvtColor(layer.rgba, cv2.COLOR_RGBA2RGB))
