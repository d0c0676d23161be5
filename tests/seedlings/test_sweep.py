import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from rigs import FOCAL_PX, HEIGHT, WIDTH, seen, stick_plant

from berrysight.core.geometry import wrap_deg
from berrysight.seedlings.sweep import best_view, fit_sweep
from berrysight.seedlings.turntable_view import TurntableView

LEVEL = TurntableView(WIDTH, HEIGHT, FOCAL_PX, WIDTH / 2)


def frames(plant, angles, noise_px=0.0, seed=0):
    keypoints = np.array([seen(plant, angle) for angle in angles])
    keypoints[..., :2] += np.random.default_rng(seed).normal(0, noise_px, (len(angles), 3, 2))
    return keypoints


@given(st.floats(100, 160), st.floats(0, 360), st.floats(-10, 35), st.booleans(), st.booleans())
def test_exact_points_give_the_exact_arch(bend, azimuth, tilt, mirrored, clockwise):
    axis_x = WIDTH / 2 + 20 * FOCAL_PX / 300 * (-1 if mirrored else 1)
    view = TurntableView(WIDTH, HEIGHT, FOCAL_PX, axis_x, tilt, 0, mirrored, clockwise)
    angles, plant = np.arange(0, 90, 12.0), stick_plant(bend, azimuth)
    points = [seen(plant, -a if clockwise else a, tilt, mirrored, 20) for a in angles]
    fit = fit_sweep(view, angles, np.array(points))
    assert (wrap_deg(fit.azimuth_deg - azimuth), fit.bend_deg) == pytest.approx((0, bend), abs=0.01)
    assert fit.slip_deg == 0


def test_wild_frames_and_hidden_points_do_not_move_the_fit():
    angles = np.arange(0, 160, 12.0)
    keypoints = frames(stick_plant(130, 70), angles, 0.5)
    keypoints[3, :, :2] += 90
    keypoints[8] = keypoints[8, ::-1]
    keypoints[10:12, 1] += (25, 0, -0.95)
    fit = fit_sweep(LEVEL, angles, keypoints)
    assert (fit.azimuth_deg, fit.bend_deg, fit.slip_deg) == pytest.approx((70, 130, 0), abs=2.5)


def test_under_noise_a_quarter_turn_beats_the_best_view_and_knows_its_error():
    fitted, chosen, sigmas = [], [], []
    for seed in range(150):
        azimuth, angles = seed * 37.0, np.arange(0, 360, 6.0)
        keypoints = frames(stick_plant(100 + seed % 50, azimuth), angles, 2, seed)
        fit = fit_sweep(LEVEL, angles[:16], keypoints[:16])
        fitted.append(abs(wrap_deg(fit.azimuth_deg - azimuth)))
        sigmas.append(fit.sigma_deg)
        chosen.append(abs(wrap_deg(best_view(LEVEL, angles, keypoints)[0] - azimuth)))
    assert np.mean(np.less(fitted, 11.05)) > 0.95 > 0.8 > np.mean(np.less(chosen, 11.05))
    assert np.mean(np.less(fitted, 2 * np.array(sigmas))) > 0.95


def test_the_best_view_rule_is_right_without_noise():
    angles = np.arange(0, 360, 3.0)
    found = best_view(LEVEL, angles, frames(stick_plant(130, 200, offset=(0, 0)), angles))
    assert (wrap_deg(found[0] - 200), found[1]) == pytest.approx((0, 130), abs=3)


@pytest.mark.parametrize("azimuth", range(0, 360, 45))
def test_a_slip_is_measured(azimuth):
    angles = np.arange(0, 240, 12.0)
    keypoints = frames(stick_plant(130, azimuth), angles - 20 * (angles > 130), 0.5)
    assert fit_sweep(LEVEL, angles, keypoints).slip_deg == pytest.approx(-20, abs=6)
