import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from berrysight.core.detections import Detections
from berrysight.runtime.scales import blended


def finds(*rows):
    """Each row is x, side, class and score."""
    x, side, class_ids, scores = np.array(rows, np.float32).reshape(-1, 4).T
    boxes = np.column_stack([x, 0 * x, x + side, side])
    return Detections(boxes, class_ids.astype(int), scores, np.empty((len(x), 0, 3), np.float32))


def test_two_looks_are_averaged_except_in_what_only_the_finer_can_see():
    fine = finds((0, 12, 1, 0.7), (100, 80, 1, 0.2), (300, 80, 4, 0.4))
    found = blended(fine, finds((108, 80, 2, 0.6), (500, 300, 4, 0.3)))
    assert found.scores == pytest.approx([0.7, 0.4, 0.24, 0.2])
    assert found.class_ids.tolist() == [1, 2, 4, 4]
    assert found.xyxy[:, 0] == pytest.approx([0, 106, 500, 300])


@given(st.lists(st.tuples(st.integers(4, 400), st.integers(0, 4), st.floats(0.01, 1)), max_size=8))
def test_looks_that_agree_change_nothing(objects):
    best_first = sorted(objects, key=lambda row: -row[2])
    same = finds(*((500 * i, *row) for i, row in enumerate(best_first)))
    found = blended(same, same)
    assert found.scores == pytest.approx(same.scores, abs=1e-6)
    assert np.sort(found.xyxy, 0) == pytest.approx(np.sort(same.xyxy, 0))
