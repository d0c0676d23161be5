import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from berrysight.core.detections import Detections
from berrysight.core.files import written_aside
from berrysight.core.geometry import iou_matrix, wrap_deg

corner, side = st.integers(0, 20), st.integers(1, 12)
boxes = st.builds(lambda x, y, w, h: (x, y, x + w, y + h), corner, corner, side, side)


@given(boxes, boxes)
def test_iou_equals_a_count_of_pixels(a, b):
    masks = np.zeros((2, 40, 40), bool)
    for mask, (x0, y0, x1, y1) in zip(masks, (a, b), strict=True):
        mask[y0:y1, x0:x1] = True
    expected = masks.all(0).sum() / masks.any(0).sum()
    assert iou_matrix(np.array([a]), np.array([b]))[0, 0] == pytest.approx(expected)


@pytest.mark.parametrize(("angle", "wrapped"), [(190, -170), (-190, 170), (720, 0), (180, -180)])
def test_wrap(angle, wrapped):
    assert wrap_deg(angle) == wrapped


def test_a_mirror_moves_the_box_and_swaps_paired_keypoints():
    labels = Detections.labels([10, 20, 40, 30], [0], [12, 22, 2, 38, 28, 1], k=2)
    mirrored = labels.warped(np.array([[-1, 0, 100], [0, 1, 0]]), flip_idx=(1, 0))
    assert mirrored.xyxy.tolist() == [[60, 20, 90, 30]]
    assert mirrored.keypoints.tolist() == [[[62, 28, 1], [88, 22, 2]]]


def test_a_failed_write_leaves_the_old_file_and_no_litter(tmp_path):
    path = tmp_path / "model.berry"
    path.write_text("old")
    with pytest.raises(RuntimeError), written_aside(path) as aside:
        aside.write_text("half")
        raise RuntimeError
    assert [(p.name, p.read_text()) for p in tmp_path.iterdir()] == [("model.berry", "old")]
