"""A table on a Dynamixel X-series servo (Protocol 2.0), through ROBOTIS's SDK.

Addresses and units are those of the XM430's control table in the ROBOTIS e-Manual.
"""

import time
from collections.abc import Callable
from typing import Any

from berrysight.station.devices import Fault, FaultCode
from berrysight.station.rig import TableSettings

# (address, bytes)
_DRIVE_MODE, _OPERATING_MODE, _TORQUE, _WATCHDOG = (10, 1), (11, 1), (64, 1), (98, 1)
_ACCELERATION, _VELOCITY, _GOAL, _POSITION = (108, 4), (112, 4), (116, 4), (132, 4)
_EXTENDED_POSITION_MODE = 4
_TIME_BASED_PROFILE = 0b100  # in the drive mode; it would make the speed limit a duration
_TICK_DEG = 360 / 4096
_VELOCITY_UNIT_DEG_S, _ACCELERATION_UNIT_DEG_S2 = 0.229 * 6, 214.577 / 10
_WATCHDOG_UNITS = 25  # of 20 ms: the servo stops by itself after this long without a packet
_REZERO_DEG = 100 * 360  # extended position mode ends at 256 turns


class DynamixelTable:
    def __init__(self, settings: TableSettings) -> None:
        import dynamixel_sdk

        self._settings, self._zero = settings, 0
        self._port = dynamixel_sdk.PortHandler(settings.port)
        self._packets = dynamixel_sdk.PacketHandler(2.0)
        self._powered = False

    def begin(self) -> None:
        if (
            not self._powered
            or self._read(_WATCHDOG) < 0
            or abs(self._read(_POSITION)) * _TICK_DEG > _REZERO_DEG
        ):
            self._power_up()
        self._zero = self._read(_POSITION)

    def read(self) -> tuple[float, float]:
        before = time.monotonic()
        ticks = self._read(_POSITION)
        return (before + time.monotonic()) / 2, (ticks - self._zero) * _TICK_DEG

    def move_to(self, angle_deg: float) -> None:
        self._write(_GOAL, self._zero + round(angle_deg / _TICK_DEG))

    def stop(self) -> None:
        """Holds where it is. If the bus has failed, the servo's watchdog does this instead."""
        if self._powered:
            self._write(_GOAL, self._read(_POSITION))

    def close(self) -> None:
        if self._port.is_open:
            self._port.closePort()

    def _power_up(self) -> None:
        """Leaves the servo holding where it stands, whatever goal an earlier run left in it."""
        settings = self._settings
        self._write(_TORQUE, 0)
        self._write(_WATCHDOG, 0)  # which also clears its error
        drive_mode = self._read(_DRIVE_MODE) & ~_TIME_BASED_PROFILE
        for field, value in ((_DRIVE_MODE, drive_mode), (_OPERATING_MODE, _EXTENDED_POSITION_MODE)):
            if self._read(field) != value:  # these are in EEPROM, which wears
                self._write(field, value)
        if abs(self._read(_POSITION)) * _TICK_DEG > _REZERO_DEG:
            self._call(self._packets.clearMultiTurn)
        # A profile of 0 means no limit, so neither may round down to it.
        self._write(
            _ACCELERATION, max(1, round(settings.acceleration_deg_s2 / _ACCELERATION_UNIT_DEG_S2))
        )
        self._write(_VELOCITY, max(1, round(settings.speed_deg_s / _VELOCITY_UNIT_DEG_S)))
        self._write(_GOAL, self._read(_POSITION))
        self._write(_WATCHDOG, _WATCHDOG_UNITS)
        self._write(_TORQUE, 1)
        self._write(_GOAL, self._read(_POSITION))  # switching torque on can reset the position
        self._powered = True

    def _read(self, field: tuple[int, int]) -> int:
        (data,) = self._call(self._packets.readTxRx, *field)
        return int.from_bytes(bytes(data), "little", signed=True)

    def _write(self, field: tuple[int, int], value: int) -> None:
        self._call(
            self._packets.writeTxRx, *field, list(value.to_bytes(field[1], "little", signed=True))
        )

    def _call(self, instruction: Callable[..., tuple[Any, ...]], *arguments: object) -> list[Any]:
        settings = self._settings
        try:
            if not self._port.is_open and not self._port.setBaudRate(settings.baud):
                raise OSError(f"{settings.baud} baud is not a rate that the SDK offers")
            self._port.is_using = False  # Ctrl-C in mid-packet leaves this set, barring the stop
            *data, result, error = instruction(self._port, settings.servo_id, *arguments)
        except Exception as error:  # pyserial lets the operating system's own errors through
            self._powered = False
            self.close()
            raise Fault(
                FaultCode.TABLE, f"the servo's port {settings.port} failed: {error}"
            ) from error
        if result or error:
            self._powered = self._powered and not error
            reason = (
                self._packets.getTxRxResult(result)
                if result
                else self._packets.getRxPacketError(error)
            )
            raise Fault(FaultCode.TABLE, f"servo {settings.servo_id}: {reason}")
        return data
