"""The running station: cycles on request, with faults that stop the table and stay latched."""

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

from berrysight.core.errors import BerrysightError
from berrysight.media.cameras import LiveCamera, opencv_frames, realsense_frames
from berrysight.station.cycle import Outcome, run_cycle
from berrysight.station.devices import Fault, FaultCode, Table
from berrysight.station.dynamixel import DynamixelTable
from berrysight.station.link import Link, PlcTable, id_after
from berrysight.station.log import CycleLog
from berrysight.station.modbus import modbus_server
from berrysight.station.rig import Rig, Side
from berrysight.station.watcher import Watcher, model_finder

_PLC_WAIT_S = 10.0


class Station:
    def __init__(
        self,
        watcher: Watcher,
        link: Link,
        log: CycleLog,
        announce: Callable[[dict[str, Any]], None],
    ) -> None:
        self.watcher, self.link, self.log, self.announce = watcher, link, log, announce
        self._in_cycle = False
        watcher.guard = link.require_plc
        link.set_state(warm=False, fault=log.fault)

    @contextmanager
    def guarded(self) -> Iterator[None]:
        """Whatever goes wrong inside, Ctrl-C included, stops the table and latches a fault."""
        try:
            yield
        except Fault as fault:
            self._latch(fault)
            raise
        except BerrysightError:  # a refusal, such as a calibration that did not fit
            self.watcher.stop()
            raise
        except (KeyboardInterrupt, SystemExit):
            self._latch(Fault(FaultCode.INTERRUPTED, "the station was interrupted"))
            raise
        except Exception as error:
            self._latch(Fault(FaultCode.INTERNAL, repr(error)))
            raise

    def _latch(self, fault: Fault) -> None:
        with suppress(Fault):  # a table that cannot be told to stop has its own watchdog
            self.watcher.stop()
        self.log.fault = self.log.fault or fault.code
        self.link.set_state(warm=False, fault=self.log.fault)
        if request := self.link.take_request():  # accepted in the instant before the fault
            self.log.last_id, self._in_cycle = request[0], True
        if self._in_cycle:
            self._report(Outcome("fault", str(fault)))
        else:
            self.announce(self.log.append("fault", reason=str(fault)))

    def _report(self, outcome: Outcome, **details: object) -> None:
        self._in_cycle = False
        record = self.log.append("result", **asdict(outcome), **details)
        self.link.publish(self.log.last_id, outcome)
        self.announce(record)

    def warm_up(self) -> None:
        """Moves nothing."""
        if self.log.fault:
            name = self.log.fault.name.lower().replace("_", " ")
            raise BerrysightError(f"a fault is latched ({name}): mend it, then run `station reset`")
        self.watcher.warm_up()
        end = time.monotonic() + _PLC_WAIT_S
        while self._awaits_plc() and time.monotonic() < end:
            self.watcher.warm_up()
        self.watcher.begin()

    def _awaits_plc(self) -> bool:
        return isinstance(self.watcher.table, PlcTable) and not self.link.table_angle()

    def inspect(self, inspection_id: int, side: Side | None) -> None:
        target_deg = self.watcher.rig.target_deg(side)
        self.log.last_id, self._in_cycle = inspection_id, True
        self.log.append("start")
        self._report(run_cycle(self.watcher, target_deg), target_deg=target_deg)

    def serve(self, running: Callable[[], bool] = lambda: True) -> None:
        warm = False
        while running():
            with suppress(Fault), self.guarded():
                if self.log.fault or self._awaits_plc():
                    warm = False
                    self.link.beat()
                    time.sleep(0.02)
                    if self.log.fault and self.link.take_reset():
                        self.announce(reset(self.log))
                        self.link.set_state(warm=False, fault=None)
                elif not warm:
                    self.warm_up()
                    self.watcher.idle()
                    self.link.set_state(warm := True, fault=None)
                    self.announce({"event": "warm"})
                elif request := self.link.take_request():
                    self.inspect(*request)
                else:
                    self.watcher.idle()


def reset(log: CycleLog) -> dict[str, Any]:
    log.fault = None
    return log.append("reset")


@contextmanager
def open_station(rig: Rig, announce: Callable[[dict[str, Any]], None]) -> Iterator[Station]:
    """Opens the rig's real devices. Holding the Modbus port keeps a second station off them."""
    finder = model_finder(rig.model, rig.device)
    size = (rig.camera.width, rig.camera.height)
    source = partial(opencv_frames, rig.camera.source, size)
    if rig.camera.source == "realsense":
        source = partial(realsense_frames, size)
    with ExitStack() as stack:
        link = Link(rig.modbus.heartbeat_timeout_s)
        stack.enter_context(modbus_server(link, rig.modbus))
        log = CycleLog(Path(rig.log))
        link.offer(id_after(log.last_id))
        table: Table = PlcTable(link)
        if rig.table.kind == "dynamixel":
            table = servo = DynamixelTable(rig.table)
            stack.callback(servo.close)
        camera = LiveCamera(source)
        stack.callback(camera.close)
        yield Station(Watcher(rig, camera, table, finder, time.monotonic), link, log, announce)
