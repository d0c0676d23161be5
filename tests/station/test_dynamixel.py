"""The driver and the real SDK, against a servo that speaks Protocol 2.0 on a pseudo-terminal."""

import os
import signal
import struct
import subprocess
import sys
import threading
import time
from contextlib import suppress

import cv2
import pytest
import tomlkit

from berrysight.station.devices import Fault, FaultCode
from berrysight.station.dynamixel import DynamixelTable
from berrysight.station.log import CycleLog
from berrysight.station.rig import TableSettings

tty = pytest.importorskip("tty", reason="needs a pseudo-terminal")
HEADER = b"\xff\xff\xfd\x00"


def crc(data):
    value = 0
    for byte in data:
        value ^= byte << 8
        for _ in range(8):
            value = (value << 1 ^ 0x8005 * (value >> 15)) & 0xFFFF
    return struct.pack("<H", value)


class Servo:
    def __init__(self):
        self.master, self.slave = os.openpty()
        tty.setraw(self.slave)
        self.port, self.table = os.ttyname(self.slave), bytearray(256)
        self.table[11] = 3
        self.position, self.travel, self.silent, self.alert = 1000.0, 0.0, False, 0
        self.heard, self.ticked = time.monotonic(), time.monotonic()
        self.put(116, 3000)  # a goal that an earlier run left
        threading.Thread(target=self.listen, daemon=True).start()

    def get(self, address):
        return struct.unpack_from("<i", self.table, address)[0]

    def put(self, address, value):
        struct.pack_into("<i", self.table, address, round(value))

    def advance(self):
        now, allowed = time.monotonic(), self.table[98] * 0.02
        barks = self.table[64] and 0 < self.table[98] < 128 and now - self.heard > allowed
        if self.table[64] and self.table[98] != 255:
            seconds = max(0, (self.heard + allowed if barks else now) - self.ticked)
            most = seconds * self.get(112) * 0.229 / 60 * 4096
            step = min(max(self.get(116) - self.position, -most), most)
            self.position, self.travel = self.position + step, self.travel + abs(step)
        self.table[98], self.ticked = 255 if barks else self.table[98], now
        self.put(132, self.position)

    def obey(self, instruction, parameters):
        self.advance()
        self.heard = time.monotonic()
        if instruction == 0x10 and parameters == b"\x01DXL\x22":
            self.position %= 4096
            return b"\0"
        address, data = struct.unpack_from("<H", parameters)[0], parameters[2:]
        if instruction == 2:
            return bytes([self.alert]) + self.table[address : address + data[0]]
        if (address < 64 and self.table[64]) or (address == 116 and self.table[98] == 255):
            return b"\x07"
        self.table[address : address + len(data)] = data
        return b"\0"

    def listen(self):
        with suppress(OSError, struct.error), open(self.master, "rb", closefd=False) as line:
            while (head := line.read(7)).startswith(HEADER):
                rest = line.read(struct.unpack("<H", head[5:])[0])
                if head[4] == 1 and crc(head + rest[:-2]) == rest[-2:] and not self.silent:
                    body = b"\x55" + self.obey(
                        rest[0], rest[1:-2].replace(b"\xff\xff\xfd\xfd", b"\xff\xff\xfd")
                    )
                    body = body.replace(b"\xff\xff\xfd", b"\xff\xff\xfd\xfd")
                    packet = HEADER + b"\x01" + struct.pack("<H", len(body) + 2) + body
                    os.write(self.master, packet + crc(packet))


@pytest.fixture
def servo(monkeypatch):
    # The SDK allows a reply 34 ms, which a fake on a busy machine cannot promise.
    monkeypatch.setattr("dynamixel_sdk.port_handler.LATENCY_TIMER", 150)
    servo = Servo()
    yield servo
    os.close(servo.slave)


@pytest.fixture
def table(servo):
    table = DynamixelTable(TableSettings(kind="dynamixel", port=servo.port, speed_deg_s=360.0))
    yield table
    table.close()


def arrive(table, angle_deg):
    table.move_to(angle_deg)
    end = time.monotonic() + 10
    while abs(table.read()[1] - angle_deg) > 0.1:
        assert time.monotonic() < end
        time.sleep(0.01)


def test_the_fakes_checksum_matches_the_manuals_ping_example():
    assert crc(bytes.fromhex("FFFFFD0001030001")) == bytes.fromhex("194E")


def test_starting_sets_limits_and_moves_nothing(servo, table):
    table.begin()
    time.sleep(0.05)
    assert (table.read()[1], servo.travel) == (0, 0)
    assert [servo.table[a] for a in (11, 64, 98)] == [4, 1, 25]
    assert (servo.get(108), servo.get(112)) == (84, 262)  # 1800°/s² and 60 rpm


def test_it_turns_through_zero_and_stops_where_it_is(servo, table):
    table.begin()
    arrive(table, -135)
    assert servo.position == 1000 - 1536
    table.move_to(3600)
    table.stop()
    assert abs(servo.get(116) - servo.position) < 1500


def test_the_watchdog_stops_an_abandoned_servo_and_begin_recovers(servo, table):
    table.begin()
    table.move_to(3600)
    time.sleep(0.9)
    assert table.read()[1] == pytest.approx(180, abs=2)
    table.begin()
    arrive(table, 10)
    assert servo.travel == pytest.approx(190 / 360 * 4096, abs=30)


def test_the_turn_count_is_cleared_before_it_overflows(servo, table):
    servo.position = 200 * 4096 + 7.0
    table.begin()
    assert (servo.position, servo.get(116), servo.travel) == (7, 7, 0)


@pytest.mark.parametrize("trouble", [{"silent": True}, {"alert": 0x80}])
def test_a_time_out_or_a_hardware_alert_is_a_fault(servo, table, trouble):
    table.begin()
    vars(servo).update(trouble)
    with pytest.raises(Fault) as caught:
        table.read()
    assert caught.value.code == FaultCode.TABLE


def test_ctrl_c_on_the_real_command_stops_the_servo_and_latches(
    tmp_path, servo, rig_settings, cli, bed
):
    video = cv2.VideoWriter(
        str(tmp_path / "a.avi"), cv2.VideoWriter.fourcc(*"MJPG"), 10, (640, 480)
    )
    for i in range(150):
        video.write(bed.rgb[:480, i : i + 640].copy())
    video.release()
    rig_settings["camera"] |= {"source": "a.avi", "max_age_s": 2.0}
    rig_settings["table"] = {"kind": "dynamixel", "port": servo.port, "speed_deg_s": 20.0}
    (path := tmp_path / "rig.toml").write_text(tomlkit.dumps(rig_settings))
    script = (
        "import signal, dynamixel_sdk.port_handler as p; p.LATENCY_TIMER = 150;"
        "signal.signal(signal.SIGINT, signal.default_int_handler);"
        "from berrysight.cli.main import main; main()"
    )
    with subprocess.Popen([sys.executable, "-c", script, "station", "once", path]) as process:
        while servo.travel < 20 and process.poll() is None:
            time.sleep(0.01)
        process.send_signal(signal.SIGINT)
    assert process.returncode == 130 and abs(servo.get(116) - servo.position) < 60
    assert CycleLog(tmp_path / "log.jsonl").fault == FaultCode.INTERRUPTED
    assert "latched" in cli("station", "once", path).err
    assert cli("station", "reset", path).status == 0 and not CycleLog(tmp_path / "log.jsonl").fault
