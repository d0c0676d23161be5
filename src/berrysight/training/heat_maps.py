"""Grad-CAM (Selvaraju et al., 2017) and Grad-CAM++ (Chattopadhay et al., 2018) for a detector."""

import cv2
import numpy as np
import torch

from berrysight.core.detections import Detections
from berrysight.core.errors import UsageError
from berrysight.core.geometry import areas, iou_matrix
from berrysight.media.photos import Photo
from berrysight.media.resize import fit
from berrysight.nets.network import Network
from berrysight.nets.targets import STRIDES

METHODS = ("gradcam", "gradcam++")


def heat_map(
    network: Network,
    photo: Photo,
    input_size: int,
    chosen: Detections,
    method: str = "gradcam",
    local: bool = False,
) -> np.ndarray:
    """What in the photo raises the chosen detections' class logits, from 0 to 1, at `input_size`.

    Both methods pool the gradient over the whole map, so they light up everything of the same kind.
    `local` pools it only over a neighbourhood of the objects' size, which tells them from others.
    """
    if method not in METHODS:
        raise UsageError(f"unknown method {method!r}: choose from {', '.join(METHODS)}")
    rgb = fit(photo.rgb, input_size)
    height, width = rgb.shape[:2]
    heat = np.zeros((height, width), np.float32)
    if not len(chosen):
        return heat
    chosen = chosen.scaled(width / photo.width, height / photo.height)
    with torch.no_grad():
        levels = [level.clone() for level in network.levels(torch.tensor(rgb[None]))]
        # Padding makes the edges glow in any picture, so what a plain one gives is taken off.
        plains = network.levels(torch.tensor(np.full_like(rgb, np.median(rgb, (0, 1)))[None]))
    boxes, scores, _ = network.head.decode(network.head([x.requires_grad_() for x in levels]))
    by_object = scores[0, chosen.class_ids]
    overlap = iou_matrix(chosen.xyxy, boxes[0].detach().numpy().T)
    support = by_object.detach().numpy() * overlap**4
    anchors = torch.from_numpy(support >= 0.5 * support.max(1, keepdims=True))
    gradients = torch.autograd.grad(by_object[anchors].logit(1e-6).sum(), levels)
    side = float(np.sqrt(areas(chosen.xyxy)).mean())
    for *maps, stride in zip(levels, gradients, plains, STRIDES, strict=True):
        features, g, plain = (x[0].detach().permute(1, 2, 0).numpy() for x in maps)
        if method == "gradcam++":
            # Sums of magnitudes, since features after SiLU can be negative and cancel the 2.
            g = np.maximum(g, 0) / (2 + np.maximum(g, 0) * np.abs(features).sum((0, 1)))
        weights = _nearby(g, side / stride / 3) if local else g.sum((0, 1))
        cells, glow = (weights * features).sum(2), (weights * plain).sum(2)
        # Grad-CAM++ has no negative weights, so the background glows unless its level is taken off.
        cells = np.maximum(cells - np.maximum(glow, max(np.median(cells), 0)), 0)
        whole = cv2.resize(cells, None, fx=stride, fy=stride, interpolation=cv2.INTER_LINEAR)
        heat += whole[:height, :width]
    return heat / max(float(heat.max()), 1e-12)


def _nearby(maps: np.ndarray, reach: float) -> np.ndarray:
    blurred = [cv2.GaussianBlur(one, (0, 0), max(reach, 0.5)) for one in maps.transpose(2, 0, 1)]
    return np.dstack(blurred)
