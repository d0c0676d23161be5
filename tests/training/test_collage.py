import cv2
import numpy as np
import pytest

from berrysight.core.detections import Detections
from berrysight.core.names import STAGES
from berrysight.datasets.dataset import Sample
from berrysight.media.photos import save_jpeg
from berrysight.training import collage
from berrysight.training.cut_outs import cut_out, unripened

RED, WHITE, BOX = (210, 30, 30), (235, 235, 225), [70, 50, 130, 130]


def berry(colour):
    rgb = np.full((200, 200, 3), (30, 60, 90), np.uint8)
    return cv2.ellipse(rgb, (100, 90), (30, 40), 0, 0, 360, colour, -1)


def views_of(folder, colour, classes=STAGES):
    save_jpeg(berry(colour), folder / "a.jpg", 98)
    labels = Detections.labels(BOX, [len(classes) - 1])
    return collage.CollageViews([Sample(folder / "a.jpg", 200, 200, labels)], classes, 200)


def test_a_cut_out_follows_the_outline_inside_a_loose_box():
    sprite = cut_out(berry(RED), np.array([62.0, 42, 138, 138]))
    assert sprite.shape[:2] == pytest.approx((80, 60), abs=6)
    assert (sprite[sprite[..., 3] > 200][:, 0] > 150).mean() > 0.9  # the box: 0.5


def test_unripening_turns_red_skin_green_and_leaves_the_rest():
    before = berry(RED)
    after = unripened(before, np.array([190, 215, 120]), 70)
    assert after[90, 100, 1] > after[90, 100, 0] > after[90, 100, 2]
    assert (after[:30] == before[:30]).all()


def test_pasted_boxes_lie_on_their_objects(tmp_path):
    views, shares = views_of(tmp_path, RED, ("berry",)), []
    views._decoy = lambda side, rng: np.full((9, 9, 4), 255, np.uint8) * np.uint8([0, 0, 1, 1])
    for seed in range(30):
        rgb = np.full((160, 160, 3), (20, 20, 140), np.uint8)
        labels = views._paste_cluster(rgb, Detections.labels(), np.random.default_rng(seed))
        red = rgb[..., 0] > 2.5 * rgb[..., 1:].max(2)
        for x0, y0, x1, y1 in labels.xyxy.astype(int):
            shares.append(red[y0:y1, x0:x1].mean())
        for x0, y0, x1, y1 in labels.xyxy.astype(int):
            red[max(y0 - 1, 0) : y1 + 1, max(x0 - 1, 0) : x1 + 1] = False
        assert red.sum() < 10
    assert len(shares) > 60 and np.median(shares) > 0.4


@pytest.mark.parametrize(("colour", "stages"), [(RED, {2, 3, 4}), (WHITE, {4})])
def test_only_red_fruit_is_repainted_as_an_earlier_stage(tmp_path, monkeypatch, colour, stages):
    monkeypatch.setattr(collage, "_DRAWN_SHARE", 0)
    views, rng = views_of(tmp_path, colour), np.random.default_rng(0)
    assert {i for _ in range(40) for i in views.canvas(128, rng)[1].class_ids} == stages
