"""A real Modbus client plays the PLC, by docs/modbus.md. Addresses are literal on purpose."""

import threading
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import pytest
from pymodbus.client import ModbusTcpClient
from rigs import StickRig

from berrysight.core.geometry import wrap_deg
from berrysight.media.cameras import CameraLost, Frame
from berrysight.station.devices import Fault, FaultCode
from berrysight.station.link import Link, PlcTable, id_after
from berrysight.station.log import CycleLog, read_events
from berrysight.station.modbus import modbus_server
from berrysight.station.service import Station

TRIGGER, ACKNOWLEDGE, RESET = 2, 3, 4
READY, NEXT_ID, BUSY, FAULT, VALID, RESULT_ID, DECISION, AZIMUTH = 18, 19, 20, 21, 22, 23, 24, 25


class Plc:
    def __init__(self, port):
        self.client, self.beat = ModbusTcpClient("127.0.0.1", port=port), 0

    def scan(self):
        self.beat = (self.beat + 1) % 65536
        self.client.write_register(0, self.beat)
        return self.client.read_holding_registers(0, count=32).registers

    def until(self, register, value=1):
        end = time.monotonic() + 30
        while (registers := self.scan())[register] != value:
            assert time.monotonic() < end, registers
            time.sleep(0.002)
        return registers

    def start(self, target=0):
        self.client.write_register(TRIGGER, 0)
        inspection = self.until(READY)[NEXT_ID]
        self.client.write_registers(1, [target, inspection])
        return inspection

    def finish(self):
        registers = self.until(VALID)
        self.client.write_registers(TRIGGER, [0, registers[RESULT_ID]])
        return registers


class Bench(StickRig):
    """Idles in real time, and calls `mishap` once the table is turning."""

    moves, mishap = 0, None

    def newest(self, wait_s):
        if self._speed == 0:
            time.sleep(0.0005)
        elif self.mishap and self._speed > 100:
            return self.mishap(super().newest(wait_s))
        return super().newest(wait_s)

    def move_to(self, angle_deg):
        self.moves += 1
        super().move_to(angle_deg)


@contextmanager
def running(rig, devices, heartbeat_s=30):
    link, log, alive = Link(heartbeat_s), CycleLog(Path(rig.log)), [True]
    link.offer(id_after(log.last_id))
    station = Station(devices.watcher(rig), link, log, lambda event: None)

    def serve():
        with suppress(KeyboardInterrupt):
            station.serve(lambda: alive[0])

    thread, plc = threading.Thread(target=serve), Plc(rig.modbus.port)
    with modbus_server(link, rig.modbus):
        thread.start()
        try:
            yield plc
        finally:
            alive[0] = False
            thread.join()
            plc.client.close()


def test_1000_cycles_lose_and_repeat_no_id_through_rollover_and_disconnects(rig):
    log = CycleLog(Path(rig.log))
    log.last_id = 65_000
    log.append("reset")
    devices, ids, midway, reconnected = Bench(), [], threading.Event(), threading.Event()

    def hold(frame):
        midway.set()
        reconnected.wait()
        return frame

    with running(rig, devices) as plc:
        for cycle in range(1000):
            devices.mishap = hold if cycle == 500 else None
            inspection = plc.start(target=1 + cycle % 2)
            if cycle == 500:
                assert midway.wait(30)
                plc.client.close()
                assert plc.scan()[BUSY] == 1
                reconnected.set()
            result = plc.finish()
            assert (result[RESULT_ID], result[DECISION]) == (inspection, 1)
            assert abs(wrap_deg(result[AZIMUTH] / 100 - (0 if cycle % 2 else 180))) < 5
            ids.append(inspection)
    assert ids == [*range(65_001, 65_536), *range(1, 466)]
    assert [e["id"] for e in read_events(Path(rig.log)) if e["event"] == "result"] == ids


def raising(error):
    def mishap(frame):
        raise error

    return mishap


FROZEN = np.zeros((480, 640, 3), np.uint8)


@pytest.mark.parametrize(
    ("mishap", "code"),
    [
        (lambda frame: frame and Frame(frame.rgb, frame.time_s - 1), FaultCode.STALE_FRAME),
        (lambda frame: None, FaultCode.STALE_FRAME),
        (lambda frame: frame and Frame(FROZEN, frame.time_s), FaultCode.STALE_FRAME),
        (raising(CameraLost("unplugged")), FaultCode.CAMERA_LOST),
        (lambda frame: frame and Frame(FROZEN[:240], frame.time_s), FaultCode.CAMERA_LOST),
        (raising(Fault(FaultCode.TABLE, "no status packet")), FaultCode.TABLE),
    ],
)
def test_a_fault_stops_the_table_and_stays_until_reset(rig, mishap, code):
    devices = Bench()
    devices.mishap = mishap
    with running(rig, devices) as plc:
        inspection = plc.start()
        result = plc.finish()
        assert (result[RESULT_ID], result[DECISION], result[FAULT]) == (inspection, 3, code)
        assert devices.settle() < 150
        devices.mishap, moves = None, devices.moves
        plc.client.write_register(TRIGGER, result[NEXT_ID])
        time.sleep(0.1)
        assert (plc.scan()[READY], plc.scan()[BUSY], devices.moves) == (0, 0, moves)
        for level in (0, 1):
            plc.client.write_register(RESET, level)
        plc.until(FAULT, 0)
        time.sleep(0.1)
        assert devices.moves == moves  # the trigger that was written meanwhile is stale
        plc.start()
        assert plc.finish()[DECISION] == 1


def test_a_lost_heartbeat_stops_the_table(rig):
    devices = Bench()
    devices.mishap = lambda frame: time.sleep(0.3) or frame
    with running(rig, devices, heartbeat_s=0.5) as plc:
        plc.start()
        while not (registers := plc.client.read_holding_registers(0, count=32).registers)[VALID]:
            time.sleep(0.02)
    assert (registers[FAULT], registers[DECISION]) == (FaultCode.HEARTBEAT_LOST, 3)
    assert devices.settle() < 150


def test_ctrl_c_stops_the_table_and_its_fault_survives_a_restart(rig):
    devices = Bench()
    devices.mishap = raising(KeyboardInterrupt())
    with running(rig, devices) as plc:
        plc.start()
        plc.until(FAULT, FaultCode.INTERRUPTED)
    assert devices.settle() < 50
    with running(rig, Bench()) as plc:
        plc.client.write_registers(TRIGGER, [0, 0, 1])  # a reset bit that was already on
        time.sleep(0.1)
        registers = plc.scan()
    assert [registers[r] for r in (FAULT, READY, VALID, NEXT_ID)] == [
        FaultCode.INTERRUPTED,
        0,
        0,
        2,
    ]


def test_a_trigger_left_standing_over_a_restart_moves_nothing(rig):
    devices = Bench()
    with running(rig, devices) as plc:
        for _ in range(50):
            plc.client.write_register(TRIGGER, plc.scan()[NEXT_ID])
            time.sleep(0.002)
        assert (devices.moves, plc.scan()[READY]) == (0, 0)


def test_a_result_stays_until_its_own_id_is_acknowledged(rig):
    with running(rig, Bench()) as plc:
        inspection = plc.start()
        plc.until(VALID)
        plc.client.write_registers(TRIGGER, [0, inspection + 1])
        assert (plc.scan()[VALID], plc.scan()[READY]) == (1, 0)
        plc.client.write_register(ACKNOWLEDGE, inspection)
        assert plc.scan()[VALID : AZIMUTH + 1] == [0] * 4
        refused = [plc.client.write_register(VALID, 1), plc.client.write_register(1, 7)]
        assert [response.exception_code for response in refused] == [2, 3]


def test_it_is_not_ready_before_warm_up(rig):
    devices, warming = Bench(), threading.Event()
    devices.find = lambda rgb: warming.wait() and None
    with running(rig, devices) as plc:
        plc.client.write_register(TRIGGER, 0)
        cold = plc.scan()[READY]
        warming.set()
        assert (cold, plc.until(READY)[READY]) == (0, 1)


def test_a_kill_in_mid_cycle_is_a_fault_and_the_torn_line_is_passed_over(tmp_path):
    log = CycleLog(path := tmp_path / "log.jsonl")
    log.last_id = 7
    log.append("start")
    with path.open("a") as file:
        file.write('{"format": 1, "event": "res')
    assert (CycleLog(path).last_id, CycleLog(path).fault) == (7, FaultCode.INTERRUPTED)
    assert [event.get("decision") for event in read_events(path)] == [None, "fault"]


def test_a_plc_table_speaks_signed_hundredths_high_word_first_and_may_wrap():
    link = Link(1)
    table = PlcTable(link)
    with pytest.raises(Fault, match="does not report"):
        table.begin()
    link.write(6, [0, 35_000])
    table.begin()
    link.write(6, [0, 1_000])
    assert table.read()[1] == pytest.approx(20)
    link.write(6, [0xFFFF, 0x10000 - 4_000])
    assert table.read()[1] == pytest.approx(-30) and not link.write(7, [5])
    table.move_to(-700)
    assert link.read()[28:] == [1, 0, 0xFFFE, 0xEE90]
    table.stop()
    assert link.read()[28] == 0


def test_a_table_that_does_not_move_is_a_fault(rig):
    devices = Bench()
    devices.move_to = lambda angle_deg: None
    with running(rig, devices) as plc:
        plc.start()
        assert plc.finish()[FAULT] == FaultCode.TABLE
