"""Serves the link's registers over Modbus TCP, on a thread of its own."""

import asyncio
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from berrysight.core.errors import BerrysightError
from berrysight.station.link import SIZE, Link, Register
from berrysight.station.rig import ModbusSettings

_REGISTER_FUNCTIONS = (3, 4, 6, 16, 23)


async def _listen(link: Link, settings: ModbusSettings) -> Any:
    from pymodbus.constants import ExcCodes
    from pymodbus.server import ModbusTcpServer
    from pymodbus.simulator import DataType, SimData, SimDevice

    async def on_request(
        function: int, _first: int, address: int, count: int, registers: list[int], values: Any
    ) -> ExcCodes | None:
        if function not in _REGISTER_FUNCTIONS:
            return ExcCodes.ILLEGAL_FUNCTION
        if values and address + count > Register.MAP_VERSION:
            return ExcCodes.ILLEGAL_ADDRESS
        if values and not link.write(address, values):
            return ExcCodes.ILLEGAL_VALUE
        registers[:SIZE] = link.read()
        return None

    block = SimData(0, count=SIZE, datatype=DataType.REGISTERS)
    device = SimDevice(0, block, action=on_request)  # 0 answers to every unit id
    server = ModbusTcpServer(device, address=(settings.host, settings.port))
    await server.serve_forever(background=True)
    return server


@contextmanager
def modbus_server(link: Link, settings: ModbusSettings) -> Iterator[None]:
    loop = asyncio.new_event_loop()
    thread = threading.Thread(target=loop.run_forever, daemon=True)
    thread.start()
    try:
        try:
            server = asyncio.run_coroutine_threadsafe(_listen(link, settings), loop).result()
        except RuntimeError:
            address = f"{settings.host}:{settings.port}"
            raise BerrysightError(
                f"cannot listen on {address}: is another station running?"
            ) from None
        try:
            yield
        finally:
            asyncio.run_coroutine_threadsafe(server.shutdown(), loop).result()
    finally:
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()
