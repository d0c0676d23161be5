from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from berrysight.runtime.crops import refine

INFO = SimpleNamespace(crop_size=128, flip_idx=(0, 1, 2))
TRUTH = np.array([[300.5, 100.5], [330.5, 160.5], [280.5, 210.5]])


@pytest.mark.parametrize(
    ("hurries", "presence", "confidence", "looks"),
    [(True, 0.99, 0.9, 1), (False, 0.99, 0.9, 2), (True, 0.5, 0.9, 2), (True, 0.99, 0.02, 2)],
)
def test_only_a_sure_look_in_a_hurry_goes_unrepeated(hurries, presence, confidence, looks):
    planes, crops = np.zeros((3, 480, 640), np.uint8), []
    for plane, point in zip(planes, TRUTH.astype(int), strict=True):
        cv2.circle(plane, point.tolist(), 5, 255, -1)

    def find_the_dots(pixels):
        crops.append(pixels)
        dots = [cv2.moments(pixels[0, ..., i]) for i in range(3)]
        points = [(m["m10"] / m["m00"] + 0.5, m["m01"] / m["m00"] + 0.5, confidence) for m in dots]
        return [np.array([presence]), np.array([points], np.float32)]

    first = TRUTH + np.random.default_rng(0).uniform(-6, 6, (3, 2))
    _, points = refine(find_the_dots, np.dstack(planes), first, INFO, hurries)
    assert len(crops) == looks
    assert points[:, :2] == pytest.approx(TRUTH, abs=0.3)
