import json
from pathlib import Path

import numpy as np
import pytest
import tomlkit
from rigs import StickRig, seen

from berrysight.core.errors import UsageError
from berrysight.datasets.formats import read_dataset
from berrysight.station.log import CycleLog
from berrysight.station.rig import load_rig, save_calibration
from berrysight.station.sweeps import record_sweep
from berrysight.station.trial import Trial, TrialOptions
from berrysight.station.watcher import model_finder

EXAMPLE = Path(__file__).parents[2] / "docs" / "rig.toml"


def test_without_a_rig_file_or_sim_nothing_runs(cli):
    assert cli("station").status == cli("station", "run").status == 2


def test_the_simulation_turns_drawn_plants(cli, tmp_path):
    result = cli("station", "--sim", "--plants", 8, "--seed", 3, "--json", "--out", tmp_path)
    *plants, summary = result.lines
    good = [p["decision"] == "done" and abs(p["final_error_deg"]) <= 11.05 for p in plants]
    assert summary["compliant_rate"] == np.mean(good) >= 7 / 8 and summary["plants"] == 8
    assert (tmp_path / "cycle.gif").exists() and (tmp_path / "errors.png").exists()


def test_straight_drawn_plants_are_unsure():
    trial = Trial(model_finder("stem-lite"), TrialOptions(seed=3, bends_deg=(174, 180)))
    assert [record["decision"] for record in trial.run(4)] == ["unsure"] * 4


def test_the_example_rig_is_safe_and_calibration_keeps_its_comments(tmp_path, rig, cli):
    (path := tmp_path / "rig.toml").write_text(EXAMPLE.read_text("utf-8"), "utf-8-sig")
    assert load_rig(path).modbus.host == "127.0.0.1"
    assert "not calibrated" in cli("station", "run", path).err
    save_calibration(path, rig.calibration)
    assert load_rig(path).calibration == rig.calibration
    assert path.read_text("utf-8").startswith(EXAMPLE.read_text("utf-8"))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format": 2}, "newer rig format"),
        ({"cycle": {"deadlin_s": 1.0}}, "cycle.deadlin_s"),
        ({"table": {"kind": "plc", "speed_deg_s": 9000}}, "table.speed_deg_s"),
        ({"table": {"kind": "dynamixel"}}, "needs a port"),
    ],
)
def test_a_wrong_rig_file_names_the_setting(tmp_path, rig_settings, change, message):
    (path := tmp_path / "rig.toml").write_text(tomlkit.dumps(rig_settings | change))
    with pytest.raises(UsageError, match=message):
        load_rig(path)


@pytest.mark.parametrize(
    "readings",
    [
        "id,error_deg,bend_deg\n1,2.5,130\n3,-14,120\n4,0,\n",
        "\ufeffTrial 1\r\n\r\nID;Error deg;Bend deg\r\n1;2,5;130\r\n;;\r\n3;346°;120\r\n4;0;\r\n",
    ],
)
def test_validate_counts_the_unsure_plants_between_the_readings(cli, tmp_path, readings):
    log = CycleLog(tmp_path / "log.jsonl")
    for log.last_id, decision in enumerate(["done", "unsure", "done", "done", "done"], 1):
        log.append("result", decision=decision, bend_deg=126.0, sweep_deg=100.0, cycle_s=1.0)
    (tmp_path / "r.csv").write_bytes(readings.encode())
    summary = cli(
        "station", "validate", tmp_path / "log.jsonl", tmp_path / "r.csv", "--json"
    ).lines[0]
    expected = {"plants": 4, "compliant_rate": 0.5, "unsure_rate": 0.25, "wrong_rate": 0.25}
    expected |= {"azimuth_mae_deg": 5.5, "bend_mae_deg": 5, "bend_sd_deg": 50**0.5}
    assert {key: summary[key] for key in expected} == pytest.approx(expected)


@pytest.mark.parametrize("calibrated", [True, False])
def test_marks_in_a_few_frames_label_every_frame_and_bad_marks_are_flagged(
    cli, tmp_path, rig, calibrated
):
    camera = {} if calibrated else {"tilt_deg": 14, "axis_mm": 9}
    devices, plants = StickRig(**camera), []
    for number in range(5):
        devices.put(110 + 10 * number, 70 * number)
        plants.append(devices.plant)
        watcher = devices.watcher(
            rig if calibrated else rig.model_copy(update={"calibration": None})
        )
        folder = record_sweep(watcher, tmp_path / "sweeps")
        for angle in (0, 90) if calibrated else (0, 120, 240):
            points = seen(devices.plant, angle, **camera)[:, :2] + 25 * (number == 1 and angle == 0)
            shapes = [
                {"label": f"P{i + 1}", "shape_type": "point", "points": [p]}
                for i, p in enumerate(points.tolist())
            ]
            (folder / f"{folder.name}_frame_{angle:03}.json").write_text(
                json.dumps({"shapes": shapes})
            )
    result = cli("station", "label", tmp_path / "sweeps", tmp_path / "data")
    assert result.status == 1 and "plant-002" in result.err and "disagree" in result.err
    samples = read_dataset(tmp_path / "data").require_sound().samples
    assert len(samples) == 4 * 36
    for sample in samples:
        truth = seen(plants[int(sample.path.stem[6:9]) - 1], int(sample.path.stem[-3:]), **camera)
        assert np.abs(sample.labels.keypoints[0, :, :2] - truth[:, :2]).max() < 1.5
