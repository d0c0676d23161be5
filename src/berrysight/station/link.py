"""The handshake with the machine's PLC, as registers. docs/modbus.md is the contract."""

import threading
import time
from collections.abc import Sequence
from enum import IntEnum

from berrysight.core.geometry import wrap_deg
from berrysight.station.cycle import Outcome
from berrysight.station.devices import Fault, FaultCode
from berrysight.station.rig import Side

MAP_VERSION = 1
SIZE = 32
_SIDES: tuple[Side | None, ...] = (None, "left", "right")
_DECISIONS = {"done": 1, "unsure": 2, "fault": 3}
_ANGLE_MAX_AGE_S = 0.25


class Register(IntEnum):
    # Written by the PLC.
    PLC_HEARTBEAT = 0
    TARGET = 1
    TRIGGER = 2
    ACKNOWLEDGE = 3
    RESET = 4
    TABLE_ANGLE = 6  # and 7
    # Written by the station.
    MAP_VERSION = 16
    HEARTBEAT = 17
    READY = 18
    NEXT_ID = 19
    BUSY = 20
    FAULT = 21
    RESULT_VALID = 22
    RESULT_ID = 23
    DECISION = 24
    AZIMUTH = 25
    BEND = 26
    CYCLE_MS = 27
    TABLE_RUN = 28
    TABLE_GOAL = 30  # and 31


def id_after(inspection_id: int) -> int:
    """From 65535 back to 1: 0 means none."""
    return inspection_id % 0xFFFF + 1


class Link:
    """Each read and write is whole under one lock, so the PLC never sees half a result."""

    def __init__(self, heartbeat_timeout_s: float) -> None:
        self._lock, self._timeout_s = threading.RLock(), heartbeat_timeout_s
        self._registers = [0] * SIZE
        self._registers[Register.MAP_VERSION] = MAP_VERSION
        self._beat_s: float | None = None
        self._warm = self._armed = self._reset_asked = self._reset_armed = False
        self._request: tuple[int, Side | None] | None = None
        self._angle: tuple[float, float] | None = None

    def read(self) -> list[int]:
        with self._lock:
            self._registers[Register.READY] = int(self._ready())
            return list(self._registers)

    def write(self, address: int, values: Sequence[int]) -> bool:
        """A write from the PLC. Returns False, changing nothing, if a value is out of range."""
        written = dict(enumerate(values, address))
        half_an_angle = (Register.TABLE_ANGLE in written) != (Register.TABLE_ANGLE + 1 in written)
        if written.get(Register.TARGET, 0) >= len(_SIDES) or half_an_angle:
            return False
        with self._lock:
            registers = self._registers
            if (
                written.get(Register.PLC_HEARTBEAT, registers[0])
                != registers[Register.PLC_HEARTBEAT]
            ):
                self._beat_s = time.monotonic()
            registers[address : address + len(values)] = values
            if Register.TABLE_ANGLE in written:
                self._note_angle()
            if written.get(Register.ACKNOWLEDGE) == registers[Register.RESULT_ID]:
                self._set(Register.RESULT_VALID, [0] * 6)
            if Register.RESET in written:  # on a rising edge only, so a stuck bit resets nothing
                self._reset_asked |= self._reset_armed and bool(written[Register.RESET])
                self._reset_armed = not written[Register.RESET]
            if Register.TRIGGER in written:
                self._trigger(written[Register.TRIGGER])
        return True

    def _trigger(self, value: int) -> None:
        """Only a change from 0 to the id on offer, made while ready, starts a cycle."""
        if value == self._registers[Register.NEXT_ID] and self._ready():
            self._request = (value, _SIDES[self._registers[Register.TARGET]])
            self._registers[Register.BUSY], self._registers[Register.NEXT_ID] = 1, id_after(value)
        self._armed = value == 0

    def _ready(self) -> bool:
        blocked = any(
            self._registers[r] for r in (Register.BUSY, Register.FAULT, Register.RESULT_VALID)
        )
        return self._warm and self._armed and self._alive() and not blocked

    def _alive(self) -> bool:
        return self._beat_s is not None and time.monotonic() - self._beat_s <= self._timeout_s

    def _set(self, first: Register, values: Sequence[int]) -> None:
        with self._lock:
            self._registers[first : first + len(values)] = [value & 0xFFFF for value in values]

    def _note_angle(self) -> None:
        high, low = self._registers[Register.TABLE_ANGLE : Register.TABLE_ANGLE + 2]
        angle = ((high << 16 | low) - (high >> 15 << 32)) / 100
        before = self._angle[1] if self._angle else angle
        self._angle = (time.monotonic(), before + wrap_deg(angle - before))

    def offer(self, next_id: int) -> None:
        self._set(Register.NEXT_ID, [next_id])

    def beat(self) -> None:
        self._set(Register.HEARTBEAT, [int(time.monotonic() * 10)])

    def require_plc(self) -> None:
        """Until a PLC has been heard there is none to lose; the station is then just not ready."""
        self.beat()
        if self._beat_s is not None and not self._alive():
            raise Fault(FaultCode.HEARTBEAT_LOST, "the PLC's heartbeat stopped")

    def set_state(self, warm: bool, fault: FaultCode | None) -> None:
        with self._lock:
            self._warm, self._reset_asked = warm, False
            self._registers[Register.FAULT] = fault or 0

    def take_request(self) -> tuple[int, Side | None] | None:
        with self._lock:
            request, self._request = self._request, None
            return request

    def take_reset(self) -> bool:
        with self._lock:
            asked, self._reset_asked = self._reset_asked, False
            return asked

    def publish(self, inspection_id: int, outcome: Outcome) -> None:
        measures = [
            0xFFFF if v is None else round(v * 100) for v in (outcome.azimuth_deg, outcome.bend_deg)
        ]
        cycle_ms = min(round(outcome.cycle_s * 1000), 0xFFFF)
        with self._lock:
            self._set(
                Register.RESULT_VALID,
                [1, inspection_id, _DECISIONS[outcome.decision], *measures, cycle_ms],
            )
            self._registers[Register.BUSY] = 0

    def table_angle(self) -> tuple[float, float] | None:
        """When the PLC last gave the angle, and the angle, unwrapped."""
        return self._angle

    def command_table(self, goal_deg: float | None) -> None:
        """None stops the table, and ends the move."""
        goal = round((goal_deg or 0) * 100)
        self._set(Register.TABLE_RUN, [goal_deg is not None, 0, goal >> 16, goal])


class PlcTable:
    """A table that the PLC moves: it reads the goal, and writes the angle."""

    def __init__(self, link: Link) -> None:
        self._link, self._zero_deg = link, 0.0

    def begin(self) -> None:
        self._zero_deg += self.read()[1]

    def read(self) -> tuple[float, float]:
        reading = self._link.table_angle()
        if reading is None or time.monotonic() - reading[0] > _ANGLE_MAX_AGE_S:
            raise Fault(FaultCode.TABLE, "the PLC does not report the table's angle")
        return reading[0], reading[1] - self._zero_deg

    def move_to(self, angle_deg: float) -> None:
        self._link.command_table(angle_deg)

    def stop(self) -> None:
        self._link.command_table(None)
