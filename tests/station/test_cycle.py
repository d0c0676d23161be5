import itertools

import pytest
from rigs import StickRig

from berrysight import BerrysightError
from berrysight.core.geometry import wrap_deg
from berrysight.station.calibrate import calibrate
from berrysight.station.cycle import run_cycle
from berrysight.station.rig import Rig


@pytest.mark.parametrize("azimuth", range(0, 360, 20))
def test_any_plant_ends_on_target_without_a_full_turn(rig, azimuth):
    devices = StickRig()
    devices.put(135, azimuth)
    outcome = run_cycle(devices.watcher(rig), target_deg=180)
    assert outcome.decision == "done" and outcome.sweep_deg < 150 and outcome.cycle_s <= 1.2
    assert wrap_deg(devices.facing_deg() - 180) == pytest.approx(0, abs=4)
    assert (outcome.azimuth_deg, outcome.bend_deg) == pytest.approx((180, 135), abs=3)


@pytest.mark.parametrize("azimuth", range(0, 360, 30))
@pytest.mark.parametrize("when_s", [0.25, 0.5])
def test_a_plant_that_slips_fails(request, rig, azimuth, when_s):
    if (azimuth, when_s) == (210, 0.5):
        reason = "a slip in the last frames, side on, cannot be seen (docs/station.md)"
        request.applymarker(pytest.mark.xfail(reason=reason, strict=True))
    devices = StickRig()
    devices.put(130, azimuth, slips_at_s=when_s)
    outcome = run_cycle(devices.watcher(rig), 0)
    assert outcome.decision == "unsure" and "slipped" in outcome.reason


@pytest.mark.parametrize(
    ("bend", "reason"), [(179, "straight"), (172, "straight"), (80, "over-bent")]
)
def test_a_plant_outside_the_gate_is_unsure(rig, bend, reason):
    devices = StickRig()
    devices.put(bend, 50)
    outcome = run_cycle(devices.watcher(rig), 0)
    assert outcome.decision == "unsure" and reason in outcome.reason


def test_noise_makes_it_sweep_further_and_then_give_up(rig):
    outcomes = []
    for noise_px in (0.5, 4, 12):
        devices = StickRig(noise_px=noise_px)
        devices.put(150, 10)
        outcomes.append(run_cycle(devices.watcher(rig), 0))
    assert outcomes[0].sweep_deg < outcomes[1].sweep_deg and outcomes[2].decision == "unsure"


def test_an_empty_table_is_unsure(rig):
    devices = StickRig()
    devices.find = lambda rgb: None
    assert run_cycle(devices.watcher(rig), 0).reason == "no seedling was seen"


def test_a_missed_deadline_is_unsure_and_stops_the_table(rig_settings):
    devices = StickRig()
    rig = Rig.model_validate(rig_settings | {"cycle": {"deadline_s": 0.2}})
    outcome = run_cycle(devices.watcher(rig), 0)
    assert (outcome.decision, outcome.reason) == ("unsure", "the deadline passed")
    assert devices.settle() == pytest.approx(outcome.sweep_deg, abs=15)


def test_the_best_view_method_turns_all_the_way_round(rig_settings):
    devices = StickRig(noise_px=0)
    devices.put(130, 70)
    rig = Rig.model_validate(rig_settings | {"cycle": {"method": "best-view"}})
    assert run_cycle(devices.watcher(rig), 0).sweep_deg == 360
    assert wrap_deg(devices.facing_deg()) == pytest.approx(0, abs=11)


@pytest.mark.parametrize(("sense", "mirrored"), list(itertools.product((1, -1), (False, True))))
def test_calibration_finds_the_rig_and_targets_are_then_in_the_machines_frame(
    rig_settings, sense, mirrored
):
    rig_settings["camera"]["right_azimuth_deg"] = 30.0
    rig = Rig.model_validate(rig_settings | {"calibration": None})
    devices = StickRig(sense, tilt_deg=15, mirrored=mirrored, axis_mm=12)
    devices.put(120, 60)
    found, _ = calibrate(devices.watcher(rig))
    assert (found.mirrored, found.clockwise) == (mirrored, sense < 0)
    assert (found.axis_x_px, found.tilt_deg) == pytest.approx((292 if mirrored else 348, 15), abs=1)
    assert found.lag_s == pytest.approx(0.05, abs=0.004)
    devices.put(140, 200)
    assert (
        run_cycle(devices.watcher(rig.model_copy(update={"calibration": found})), 100).decision
        == "done"
    )
    assert wrap_deg(devices.facing_deg() + 30 - 100) == pytest.approx(0, abs=4)


def test_calibration_refuses_a_plant_that_cannot_reveal_a_mirror(rig):
    devices = StickRig()
    devices.put(120, 2)
    with pytest.raises(BerrysightError, match="halfway"):
        calibrate(devices.watcher(rig))
