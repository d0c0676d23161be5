import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from berrysight.core.detections import Detections
from berrysight.datasets.formats import read_dataset
from berrysight.evaluation.matching import match_boxes
from berrysight.media.photos import jpeg_bytes, load_photo
from berrysight.media.resize import fit, warp
from berrysight.runtime.modelfile import ModelInfo
from berrysight.runtime.tiles import TilingDetector


def white_spots(pixels):
    """A network that finds white patches and, like the real ones, doubts the small ones."""
    _, _, stats, _ = cv2.connectedComponentsWithStats((pixels[0, ..., 0] > 60).astype(np.uint8))
    xy, wh = stats[1:, :2], stats[1:, 2:4]
    scores = np.where(wh.min(1) > 10, 0.9, 0.25)
    return [np.hstack([xy, xy + wh]).T[None].astype("f4"), scores[None, None].astype("f4")]


@given(st.integers(0, 10**6), st.integers(700, 1100), st.integers(400, 900))
def test_every_object_is_found_once_whatever_the_seams_cut(seed, width, height):
    rng, rgb = np.random.default_rng(seed), np.zeros((height, width, 3), np.uint8)
    corners = np.mgrid[200 : width - 40 : 45, 0 : height - 40 : 45].reshape(2, -1).T
    corners = corners + rng.integers(0, 20, corners.shape)
    boxes = np.vstack(
        [np.hstack([corners, corners + 14]), [[20, 150, 180, 330]]]
    )  # and a large one
    for x0, y0, x1, y1 in boxes:
        rgb[y0:y1, x0:x1] = 255
    detector = TilingDetector(ModelInfo("test", {}, ("a",), (), 224, (0.3,)), white_spots)
    looked = detector.look(load_photo(rgb))
    matches = match_boxes(Detections.labels(boxes, [0] * len(boxes)), looked.detections, True)
    assert looked.tiles > 1 and looked.countable and sorted(matches) == list(range(len(boxes)))


def test_objects_too_small_at_the_photos_own_size_are_found_enlarged():
    corners = np.mgrid[10:200:31, 10:140:29].reshape(2, -1).T
    boxes = np.hstack([corners, corners + np.where(np.arange(len(corners)) % 2, 8, 14)[:, None]])
    rgb = np.zeros((160, 224, 3), np.uint8)
    for x0, y0, x1, y1 in boxes:
        rgb[y0:y1, x0:x1] = 255

    def unsure_of_all(pixels):
        found, scores = white_spots(pixels)
        return [found, np.minimum(scores, 0.4)]

    detector = TilingDetector(ModelInfo("test", {}, ("a",), (), 224, (0.3,)), unsure_of_all)
    looked = detector.look(load_photo(rgb))
    matches = match_boxes(Detections.labels(boxes, [0] * len(boxes)), looked.detections, True)
    assert looked.countable and sorted(matches) == list(range(len(boxes)))


def test_a_close_up_takes_one_pass_at_any_size(scout, bed):
    large = scout(jpeg_bytes(cv2.resize(bed.rgb, (4242, 2828))))
    assert large.tiles == 1 and large.counts["ripe"] == scout(bed.rgb).counts["ripe"] == 2
    blank = scout(np.full((3000, 4000, 3), 90, np.uint8))
    assert blank.tiles == 1 and sum(blank.counts.values()) == 0


@pytest.fixture(scope="module")
def real_beds(shared_data):
    samples = read_dataset(shared_data / "stages").select("val", "beds_*")
    photos = [load_photo(samples[i % len(samples)].path).rgb for i in range(16)]
    return photos, np.vstack([np.hstack(photos[i : i + 4]) for i in range(0, 16, 4)])


def test_a_mosaic_counts_what_its_photos_do(scout, real_beds):
    photos, mosaic = real_beds
    one_by_one = sum(sum(scout(photo).counts.values()) for photo in photos)
    assert sum(scout(jpeg_bytes(mosaic, 95)).counts.values()) == pytest.approx(one_by_one, rel=0.1)


@pytest.mark.parametrize("side", [640, 160])
def test_fruit_that_is_too_small_is_not_countable(scout, real_beds, side):
    far = np.tile(cv2.resize(real_beds[1], (side, side), interpolation=cv2.INTER_AREA), (5, 5, 1))
    record = scout(far[:800, :800]).to_dict()
    assert record["counts"] is None and not record["countable"]


@pytest.mark.parametrize("side", [400, 600])
def test_a_berry_that_fills_the_frame_counts_once(scout, shared_data, side):
    right, near = 0, read_dataset(shared_data / "stages").select("val", "luke_*")
    near = [s for s in near if s.labels.class_ids.tolist() == [4]][:12]
    for sample in near:
        box = sample.labels.xyxy[0]
        zoom = side / (box[2:] - box[:2]).max()
        matrix = np.column_stack([np.eye(2) * zoom, 320 - (box[:2] + box[2:]) / 2 * zoom])
        found = scout(warp(load_photo(sample.path).rgb, matrix, (640, 640))).detections
        right += len(found) == 1 and match_boxes(sample.labels.warped(matrix), found, False)[0] == 0
    assert right >= 0.7 * len(near) > 5


@pytest.mark.parametrize("across", [3, 4, 6])
def test_distant_plants_are_not_counted_as_fruit(scout, real_beds, across):
    field = np.tile(fit(real_beds[1], 640 // across), (across, across, 1))
    assert not scout(field).countable


def test_a_field_that_shows_no_fruit_at_first_is_searched(scout, real_beds):
    mosaic = real_beds[1]
    strip = scout(np.tile(mosaic[:1280], (1, 6, 1)))
    assert len(strip.detections) == pytest.approx(6 * len(scout(mosaic[:1280]).detections), rel=0.1)
