import math

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from berrysight.core.errors import UsageError
from berrysight.core.geometry import wrap_deg
from berrysight.seedlings.arch import bezier, judge, parse_direction

BULGING_RIGHT = np.array([[0, 0], [1, 2], [0, 4]], float)
bends, turns, arms = st.floats(101, 159), st.floats(0, 360), st.floats(20, 60)


def stem(bend_deg, upper, lower):
    """A vertical chord with P2 to its right, by the law of cosines."""
    chord = math.sqrt(upper**2 + lower**2 - 2 * upper * lower * math.cos(math.radians(bend_deg)))
    down = (upper**2 - lower**2 + chord**2) / (2 * chord)
    return np.array([[0, 0], [math.sqrt(upper**2 - down**2), down], [0, chord]])


def turned(points, anticlockwise_deg):
    z = (points[:, 0] + 1j * points[:, 1]) * np.exp(-1j * math.radians(anticlockwise_deg))
    return np.column_stack([z.real, z.imag])


def test_the_papers_score_keeps_its_sign_upside_down_but_the_decision_does_not():
    upright, inverted = judge(BULGING_RIGHT, 1, 0), judge(-BULGING_RIGHT, 1, 0)
    assert upright.bend_deg == pytest.approx(126.87, abs=0.01)
    assert [upright.lateral_score, inverted.lateral_score] == pytest.approx([1.789] * 2, abs=0.001)
    assert (upright.decision, inverted.decision) == ("keep", "flip")


@given(bends, arms, arms, turns, st.floats(0.05, 50))
def test_rotation_and_scale(bend, upper, lower, turn, scale):
    seedling = judge(turned(stem(bend, upper, lower), turn) * scale + 300, 1, outward_deg=turn + 30)
    assert seedling.bend_deg == pytest.approx(bend)
    assert wrap_deg(seedling.arch_deg - turn) == pytest.approx(0, abs=1e-6)
    assert (seedling.decision, seedling.turn_deg) == ("keep", pytest.approx(30))


@given(bends, arms, arms, turns)
def test_a_mirror_swaps_keep_and_flip(bend, upper, lower, turn):
    assume(abs(math.cos(math.radians(turn))) > 0.3)
    points = turned(stem(bend, upper, lower), turn)
    a, b = judge(points, 1, 180), judge(points * (-1, 1), 1, 180)
    assert {a.decision, b.decision} == {"keep", "flip"}
    assert a.lateral_score == pytest.approx(-b.lateral_score)


@pytest.mark.parametrize(
    ("points", "score", "outward", "reason"),
    [
        (stem(165, 30, 30), 1, 0, "too straight"),
        (stem(95, 30, 30), 1, 0, "over-bent"),
        (stem(130, 30, 30), 0.4, 0, "low score"),
        (stem(130, 30, 30), 1, 85, "along the ridge"),
        (np.array([[5, 5], [5, 5], [9, 30]]), 1, 0, "coincide"),
        (np.zeros((3, 2)), 1, 0, "coincide"),
    ],
)
def test_unsure_gives_its_reason(points, score, outward, reason):
    seedling = judge(points, score, outward)
    assert seedling.decision == "unsure" and reason in seedling.reason
    assert math.isfinite(seedling.bend_deg + seedling.arch_deg + seedling.lateral_score)


def test_the_curve_has_weights_that_sum_to_one():
    assert bezier(BULGING_RIGHT + 10, 3).tolist() == [[10, 10], [10.5, 12], [10, 14]]


def test_directions():
    assert [parse_direction(d) for d in ("Left", "up", "down", "-45", 370)] == [
        180,
        90,
        270,
        315,
        10,
    ]
    for wrong in ("north", "nan"):
        with pytest.raises(UsageError):
            parse_direction(wrong)
