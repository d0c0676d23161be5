"""One simulated cycle as an animated GIF."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from berrysight.media.draw import Sketch
from berrysight.media.photos import load_photo
from berrysight.seedlings.report import COLOURS
from berrysight.station.simulator import FRAME_S
from berrysight.station.watcher import Finder

_SLOWED, _LAST_FRAME_MS, _SIDE = 3, 2000, 400


def save_animation(
    frames: Sequence[np.ndarray], finder: Finder, record: dict[str, Any], path: Path
) -> None:
    pictures = []
    for i, rgb in enumerate(frames):
        sketch, last = Sketch(load_photo(rgb), _SIDE), i == len(frames) - 1
        colour = COLOURS["keep" if last and record["decision"] == "done" else "unsure"]
        if (keypoints := finder(rgb)) is not None:
            sketch.line(keypoints[:, :2], colour)
            for point in keypoints[:, :2]:
                sketch.dot(point, colour)
        result = f", {record['decision']}, {record['final_error_deg']:+.1f}° off" if last else ""
        sketch.text(f"simulated, {i * FRAME_S:.2f} s{result}", np.zeros(2), colour)
        pictures.append(Image.fromarray(sketch.rgb).quantize(64, Image.Quantize.FASTOCTREE))
    durations = [round(FRAME_S * _SLOWED * 1000)] * (len(pictures) - 1) + [_LAST_FRAME_MS]
    pictures[0].save(path, save_all=True, append_images=pictures[1:], duration=durations, loop=0)
