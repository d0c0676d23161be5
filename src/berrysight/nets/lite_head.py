"""The lite networks' head: "is there an object" and "which class" are asked apart.

Every box teaches the first question, so a rare stage is found as surely as a common one, and
neighbouring stages compete only in the second. Boxes are regressed directly, without bins.
"""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from berrysight.nets.blocks.conv import Conv
from berrysight.nets.network import Decoded, Head
from berrysight.nets.targets import Batch, Positives, assign, complete_iou, flatten_levels

_PRIOR_SIDE = 3.0  # in strides
_POINT_REACH = 4.0  # in strides
_SMOOTHING = 0.02


class LiteHead(Head):
    """Channels: centre (2), log size (2), object, classes, then x and y of each keypoint."""

    def __init__(self, channels: tuple[int, ...], num_classes: int, num_keypoints: int) -> None:
        super().__init__()
        self.sizes = [4, 1, num_classes, 2 * num_keypoints]
        self.towers = nn.ModuleList(Conv(c, 64, act=nn.ReLU) for c in channels)
        self.outputs = nn.ModuleList(nn.Conv2d(64, sum(self.sizes), 1) for _ in channels)
        with torch.no_grad():
            for output in self.outputs:
                output.get_parameter("weight").mul_(0.1)
                output.get_parameter("bias").zero_()[4] = math.log(0.01)

    def forward(self, levels: list[Tensor]) -> list[Tensor]:
        return [
            out(tower(x)) for x, tower, out in zip(levels, self.towers, self.outputs, strict=True)
        ]

    def class_layers(self) -> list[tuple[nn.Conv2d, int]]:
        return [(layer, 5) for layer in self.outputs if isinstance(layer, nn.Conv2d)]

    def _parts(self, maps: list[Tensor]) -> tuple[Tensor, Tensor, Tensor, Tensor | None, Tensor]:
        outputs, anchors, strides = flatten_levels(maps)
        end = 5 + self.sizes[2]
        centres = anchors + outputs[:, :2] * strides
        halves = outputs[:, 2:4].clamp(max=6).exp() * (strides * _PRIOR_SIDE / 2)
        points = None
        if k := self.sizes[3] // 2:
            steps = outputs[:, end:].reshape(outputs.shape[0], k, 2, -1)
            points = anchors + steps * (strides * _POINT_REACH)
        boxes = torch.cat([centres - halves, centres + halves], 1)
        return boxes, outputs[:, 4:5], outputs[:, 5:end], points, anchors

    def decode(self, maps: list[Tensor]) -> Decoded:
        boxes, found, classes, points, _ = self._parts(maps)
        if points is not None:
            points = torch.cat([points, torch.ones_like(points[:, :, :1])], 2)
        return Decoded(boxes, found.sigmoid() * classes.softmax(1), points)

    def loss(self, maps: list[Tensor], batch: Batch) -> dict[str, Tensor]:
        boxes, found, classes, points, anchors = self._parts(maps)
        found = found[:, 0]

        def overlap(rows: Positives) -> Tensor:
            return complete_iou(rows.pick(boxes), batch.xyxy[rows.object_ids])

        def point_error(rows: Positives, points: Tensor) -> Tensor:
            """The mean distance of the labelled keypoints, as a share of their span."""
            truth, squares = batch.keypoints[rows.object_ids], batch.squares[rows.object_ids]
            labelled = truth[..., 2] > 0
            misses = ((rows.pick(points) - truth[..., :2]).square().sum(2) + 1e-4).sqrt()
            span = (squares[:, 2] - squares[:, 0]).clamp(min=8)
            return (misses * labelled).sum(1) / labelled.sum(1).clamp(min=1) / span

        def judge(rows: Positives) -> tuple[Tensor, Tensor]:
            fit = overlap(rows) if points is None else (-1.5 * point_error(rows, points)).exp()
            return rows.pick(found).sigmoid(), fit

        rows = assign(batch.squares, batch.image_ids, anchors, judge)
        place = (rows.image_ids, rows.anchor_ids)
        target = torch.zeros_like(found).index_put_(place, rows.quality)
        excused = batch.excused(found.sigmoid()[:, None] * classes.softmax(1), anchors).any(1)
        weight = (~excused | (target > 0)).float()
        chances = rows.pick(classes).log_softmax(1)
        right = chances.masked_fill(~batch.allowed[rows.object_ids], -1e4).logsumexp(1)
        confusion = -(1 - _SMOOTHING) * right - _SMOOTHING * chances.mean(1)
        share = rows.quality / rows.total
        losses = {
            "object": F.binary_cross_entropy_with_logits(found, target, weight, reduction="sum")
            / rows.total,
            "class": (confusion * batch.weights[rows.object_ids] * share).sum() * 1.5,
            "box": ((1 - overlap(rows)) * share).sum() * (4.0 if points is None else 1.5),
        }
        if points is not None:
            losses["keypoints"] = (point_error(rows, points) * share).sum() * 8
        return losses
