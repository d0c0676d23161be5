"""Views for box networks, with objects of other photos pasted in, so that neither the background
nor an object's size gives it away (Ghiasi et al., 2021)."""

import math
from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from berrysight.core.detections import Detections
from berrysight.core.geometry import areas, shared_areas
from berrysight.core.names import STAGES, name_key
from berrysight.datasets.dataset import Sample
from berrysight.media import effects
from berrysight.media.resize import warp
from berrysight.sim.beds import stage_sprite
from berrysight.sim.grounds import ground
from berrysight.sim.paint import Layer, composite
from berrysight.sim.textures import Textures, noise, varied
from berrysight.training.cut_outs import clarity, cut_out, is_red, rounded, trimmed, unripened
from berrysight.training.views import Views, linear_map, log_uniform

_Rng = np.random.Generator
_MOST_PHOTOS, _MOST_CUT_OUTS, _LEAST_SIDE_PX = 1000, 2500, 20
_PASTED_SHARE, _DRAWN_GROUND_SHARE, _UNRIPENED_SHARE = 0.55, 0.1, 0.3
_DRAWN_SHARE, _DRAWN_VARIANTS = 0.18, 300
_DRAWN_STAGES = (0.04, 0.3, 0.38, 0.16, 0.12)  # the chance of each
_MOST_HIDDEN = 0.45  # of a box
_GROUNDS = ("soil", "mulch", "belt", "table", "plain")
_GREEN_SKINS = ((190, 215, 120), (220, 230, 160), (238, 238, 200), (150, 195, 90), (225, 225, 140))
_DECOY_COLOURS = ((200, 45, 35), (150, 40, 40), (225, 160, 130), (235, 235, 225), (200, 205, 90))
_STALKS = ((130, 160, 70), (170, 180, 95), (150, 95, 65), (85, 125, 55))


class CollageViews(Views):
    def __init__(self, samples: Sequence[Sample], classes: Sequence[str], input_size: int) -> None:
        super().__init__(samples, len(classes), input_size, None)
        keys = list(map(name_key, classes))
        self._stage = (
            {name: keys.index(name) for name in STAGES} if set(keys) >= set(STAGES) else {}
        )
        rng = np.random.default_rng(0)
        rows = [
            (index, row, side, samples[index].labels.class_ids[row])
            for index in rng.permutation(len(samples))[:_MOST_PHOTOS]
            for row, side in _whole_objects(samples[index], 2 * input_size)
        ]
        self._sources = rng.permutation(np.reshape(rows, (-1, 4)).astype(int))[:_MOST_CUT_OUTS]
        # Every class is pasted about as often, and a sharp object more often than a small one.
        detail, class_ids = self._sources[:, 2].clip(max=80) ** 2.0, self._sources[:, 3]
        self._chances = (detail / np.bincount(class_ids, detail)[class_ids] ** 0.8).cumsum()
        self._cut_outs: dict[int, tuple[np.ndarray, float]] = {}

    def _dress(
        self, rgb: np.ndarray, labels: Detections, rng: _Rng
    ) -> tuple[np.ndarray, Detections]:
        if self._stage and rng.random() < _UNRIPENED_SHARE:
            labels = self._unripen_in_place(rgb, labels, rng)
        if len(self._sources) and (chance := rng.random()) < _PASTED_SHARE:
            if chance < _DRAWN_GROUND_SHARE:
                rgb = ground(str(rng.choice(_GROUNDS)), (rgb.shape[1], rgb.shape[0]), rng)
                labels = labels[:0]
            labels = self._paste_cluster(rgb, labels, rng)
        return _under_other_light(rgb, rng), labels

    def _unripen_in_place(self, rgb: np.ndarray, labels: Detections, rng: _Rng) -> Detections:
        ripe = labels.class_ids == self._stage["ripe"]
        regions = [np.s_[y0:y1, x0:x1] for x0, y0, x1, y1 in labels.xyxy[ripe].astype(int)]
        if not regions or self._stage["turning"] in labels.class_ids:
            return labels
        if not all(is_red(rgb[region]) for region in regions):  # as in a white cultivar
            return labels
        side = float(np.sqrt(areas(labels.xyxy[ripe]).mean()))
        x0, y0 = (labels.xyxy[ripe, :2].min(0) - side / 5).clip(0).astype(int)
        x1, y1 = (labels.xyxy[ripe, 2:].max(0) + side / 5).astype(int)
        rgb[y0:y1, x0:x1] = unripened(rgb[y0:y1, x0:x1], varied(rng, _GREEN_SKINS), side)
        return replace(labels, class_ids=np.where(ripe, self._stage["expanding"], labels.class_ids))

    def _paste_cluster(self, rgb: np.ndarray, labels: Detections, rng: _Rng) -> Detections:
        """Objects of about one size, with things that are none, half of them touching the last."""
        size, scale = np.array(rgb.shape[1::-1]), self.input_size / 640
        side = min(log_uniform(rng, 14, 110) * scale, size.min() / 2)
        boxes, class_ids, spot = labels.xyxy, labels.class_ids.tolist(), rng.random(2) * size
        hidden = np.zeros(len(boxes))
        for _ in range(int(rng.uniform(0.4, 1) * min(13, 1.5 + size.prod() / side**2 / 2.5))):
            touching = spot + linear_map(rng.uniform(0, 360))[0] * side * rng.uniform(0.5, 1)
            spot = touching if rng.random() < 0.5 else rng.random(2) * size
            is_object, wanted = rng.random() < 0.62, side * log_uniform(rng, 0.65, 1.4)
            sprite, class_id = (
                self._object(wanted, rng) if is_object else (self._decoy(wanted, rng), 0)
            )
            layer, box, in_view = _placed(sprite, spot, wanted, size, rng)
            covered = hidden + shared_areas(boxes, box[None])[:, 0] / areas(boxes)
            if in_view < 0.5 or (covered > _MOST_HIDDEN).any():
                continue
            _lay(rgb, layer, rng)
            hidden = covered
            if is_object:
                boxes, hidden = np.vstack([boxes, box]), np.append(hidden, 0)
                class_ids.append(class_id)
        for _ in range(rng.integers(4)):
            _draw_stalk(rgb, side, rng)
        return Detections.labels(boxes, class_ids)

    def _cut_out(self, side: float, rng: _Rng) -> tuple[np.ndarray, int]:
        """Of a few of one class, the clearest that need not be enlarged much; and that class."""
        tries = self._chances.searchsorted(rng.random(8) * self._chances[-1])
        class_id = int(self._sources[tries[0], 3])
        tries = tries[self._sources[tries, 3] == class_id][:3]
        for source in set(tries) - self._cut_outs.keys():
            rgb, labels = self.photo(self._sources[source, 0])
            sprite = cut_out(rgb, labels.xyxy[self._sources[source, 1]])
            self._cut_outs[source] = sprite, clarity(sprite)
        worth = [self._cut_outs[i][1] * min(self._sources[i, 2], side / 1.3) for i in tries]
        return self._cut_outs[tries[np.argmax(worth)]][0], class_id

    def _object(self, side: float, rng: _Rng) -> tuple[np.ndarray, int]:
        if self._stage and rng.random() < _DRAWN_SHARE:
            stage = STAGES[rng.choice(len(STAGES), p=_DRAWN_STAGES)]
            sprite = stage_sprite(stage, int(rng.integers(_DRAWN_VARIANTS)))
            return trimmed(sprite), self._stage[stage]
        sprite, class_id = self._cut_out(side, rng)
        if class_id == self._stage.get("ripe") and rng.random() < 0.4 and is_red(sprite):
            stage, share = "expanding", np.ones(sprite.shape[:2], np.float32)
            if rng.random() < 0.35:  # pale at the shoulder only
                stage, ripple = "turning", 0.06 * noise(rng, sprite.shape[:2], 16)
                down = np.linspace(0, 1, len(sprite))[:, None] + ripple
                share = ((rng.uniform(0.6, 0.8) - down) * 2.2 + 0.35).clip(0.15, 1)
            skin = unripened(sprite[..., :3], varied(rng, _GREEN_SKINS), len(sprite), share)
            return np.dstack([skin, sprite[..., 3]]), self._stage[stage]
        return sprite, class_id

    def _decoy(self, side: float, rng: _Rng) -> np.ndarray:
        """A leaf, or a scrap of background in an object's outline, so that a seam says nothing.

        Large ones may have a fruit's colour, as red leaves, tags, stones and fingers do.
        """
        sprite = Textures().leaflet(rng)
        if rng.random() < 0.65:
            rgb, labels = self.photo(self.pick(rng))
            reach = int(min(side * log_uniform(rng, 1, 3), min(rgb.shape[:2]) / 2)) + 1
            x, y = (rng.random(2) * (np.array(rgb.shape[1::-1]) - reach)).astype(int)
            if not shared_areas(labels.xyxy, np.array([[x, y, x + reach, y + reach]])).any():
                outlines = (
                    sprite[..., 3],
                    self._cut_out(side, rng)[0][..., 3],
                    rounded((48, 48), 0.98, rng.uniform(2, 9)).astype(np.uint8) * 255,
                )
                alpha = outlines[rng.integers(3)]
                scrap = cv2.resize(rgb[y : y + reach, x : x + reach], alpha.shape[::-1])
                sprite = np.dstack([scrap, alpha])
        if side > 26 and rng.random() < 0.35:
            grey = sprite[..., 1].astype(np.float32)
            shade = (grey / (grey.mean() + 1)) ** rng.uniform(0.2, 0.9)
            tinted = (shade[..., None] * varied(rng, _DECOY_COLOURS)).clip(0, 255)
            sprite = np.dstack([tinted.astype(np.uint8), sprite[..., 3]])
        return sprite


def _whole_objects(sample: Sample, most_side: int) -> list[tuple[int, float]]:
    """The row and size of each that is clear of the photo's edge and of the others."""
    boxes, size = sample.labels.xyxy, (sample.width, sample.height)
    sides = (boxes[:, 2:] - boxes[:, :2]) * min(1, most_side / max(size))
    rows = np.flatnonzero(
        (np.hstack([boxes[:, :2], size - boxes[:, 2:]]).min(1) > 2)
        & (sides.min(1) >= np.maximum(_LEAST_SIDE_PX, sides.max(1) / 2.2))
    )[:100]
    rows = rows[shared_areas(boxes[rows], boxes).sum(1) < 1.15 * areas(boxes[rows])]
    return list(zip(rows, np.sqrt(sides[rows].prod(1)), strict=True))


def _placed(
    sprite: np.ndarray, spot: np.ndarray, side: float, size: np.ndarray, rng: _Rng
) -> tuple[Layer, np.ndarray, float]:
    """The sprite turned and scaled to lie at `spot`, its box, and how much of it is in view."""
    sprite_wh = np.array(sprite.shape[1::-1])
    turn_deg = rng.normal(0, 25) if rng.random() < 0.5 else rng.uniform(0, 360)
    linear = linear_map(turn_deg, log_uniform(rng, 0.8, 1.25), rng.random() < 0.5)
    linear *= side / math.sqrt(sprite_wh.prod())
    reach = np.abs(linear) @ sprite_wh / 2 + side / 6  # with room for its shadow
    corner = (spot - reach).clip(0, size - 2).astype(int)
    width, height = np.maximum(np.minimum(spot + reach, size) - corner, 2).astype(int)
    matrix = np.column_stack([linear, spot - corner - linear @ sprite_wh / 2])
    rgba = warp(cv2.cvtColor(sprite, cv2.COLOR_RGBA2mRGBA), matrix, (width, height))
    x, y, width, height = cv2.boundingRect((rgba[..., 3] > 110).astype(np.uint8))
    box = np.array([x, y, x + width, y + height], np.float32) + np.tile(corner, 2)
    whole = sprite[..., 3].sum() * abs(np.linalg.det(linear))
    return Layer(rgba, *corner), box, float(rgba[..., 3].sum() / whole) * (min(width, height) > 3)


def _lay(rgb: np.ndarray, layer: Layer, rng: _Rng) -> None:
    """Lit partly as its new surroundings are."""
    height, width = layer.rgba.shape[:2]
    region = rgb[layer.y : layer.y + height, layer.x : layer.x + width]
    light = np.clip((np.array(cv2.mean(region)[:3]).mean() + 20) / 120, 0.35, 1.5) ** 0.5
    gains = light * np.exp(rng.normal(0, 0.15) + rng.normal(0, 0.045, 3))
    rgba = cv2.transform(layer.rgba, np.diag([*gains, 1]))
    if rng.random() < 0.25:
        rgba = cv2.GaussianBlur(rgba, (0, 0), rng.uniform(0.005, 0.025) * width)
    shift = rng.normal(0, 0.04 * width, 2)
    composite(region, Layer(rgba, 0, 0), max(0, rng.uniform(-0.3, 0.6)), (shift[0], shift[1]))


def _draw_stalk(rgb: np.ndarray, side: float, rng: _Rng) -> None:
    steps = linear_map(rng.uniform(0, 360))[0] + rng.normal(0, 0.1, (10, 2)).cumsum(0)
    line = rng.random(2) * rgb.shape[1::-1] + (steps * side * 0.4).cumsum(0) - steps[0] * side * 2
    width, colour = max(1, round(side * rng.uniform(0.03, 0.09))), varied(rng, _STALKS)
    for tone, thickness in ((0.7, width), (1.0, width // 2 + 1)):
        points = [(line * 16).astype(np.int32)]
        cv2.polylines(rgb, points, False, (colour * tone).tolist(), thickness, cv2.LINE_AA, 4)


def _under_other_light(rgb: np.ndarray, rng: _Rng) -> np.ndarray:
    """Dappled sun, grow lights, a wrong white balance, dusk or glare, and soft focus."""
    if rng.random() < 0.2:
        rgb = effects.dapple(rgb, np.tanh(3 * noise(rng, (24, 24), rng.uniform(2, 10))) * 0.35)
    if (light := rng.random()) < 0.05:
        rgb = effects.expose(rgb, np.array([1.15, rng.uniform(0.5, 0.9), rng.uniform(0.85, 1.3)]))
    elif light < 0.22:
        rgb = effects.expose(rgb, np.exp(rng.normal(0, 0.16) * np.array([0.7, 0, -1.3])))
    elif light < 0.34:
        rgb = effects.expose(rgb, log_uniform(rng, 0.5, 1.7), log_uniform(rng, 0.7, 1.4))
    if rng.random() < 0.25:
        rgb = effects.recolour(rgb, log_uniform(rng, 0.65, 1.4), rng.normal(0, 5))
    if rng.random() < 0.06:
        rgb = cv2.GaussianBlur(rgb, (0, 0), rng.uniform(1, 1.8))
    return rgb
