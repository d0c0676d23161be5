import socket

import pytest
from rigs import FIELD_OF_VIEW_DEG, HEIGHT, WIDTH

from berrysight.station.rig import Rig


@pytest.fixture
def rig_settings(tmp_path):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    calibration = {"width": WIDTH, "height": HEIGHT, "axis_x_px": WIDTH / 2, "lag_s": 0.05}
    calibration |= {"tilt_deg": 0.0, "roll_deg": 0.0, "mirrored": False, "clockwise": False}
    return {
        "format": 1,
        "log": str(tmp_path / "log.jsonl"),
        "camera": {"source": "unused", "field_of_view_deg": FIELD_OF_VIEW_DEG},
        "table": {"kind": "plc", "speed_deg_s": 360.0, "acceleration_deg_s2": 3600.0},
        "modbus": {"port": port, "heartbeat_timeout_s": 10.0},
        "calibration": calibration,
    }


@pytest.fixture
def rig(rig_settings):
    return Rig.model_validate(rig_settings)
