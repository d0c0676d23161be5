"""The station's append-only log: JSON Lines, each on disk before the station acts on it."""

import json
import os
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import Any

from berrysight.core.errors import UsageError
from berrysight.station.devices import FaultCode

FORMAT_VERSION = 1
_TAIL_BYTES = 65536


def read_events(path: Path, tail_only: bool = False) -> Iterator[dict[str, Any]]:
    """A line that a kill or a power cut left unfinished is passed over."""
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - _TAIL_BYTES) if tail_only else 0)
        for line in file:
            try:
                event = json.loads(line)
                newer = event["format"] > FORMAT_VERSION
            except (ValueError, KeyError, TypeError):
                continue
            if newer:
                raise UsageError(f"{path} has a newer log format: upgrade berrysight")
            yield event


class CycleLog:
    """Also the station's memory over a restart: the last id used, and any fault not yet reset."""

    def __init__(self, path: Path) -> None:
        self._path = path
        with path.open("ab+") as file:
            file.seek(max(0, path.stat().st_size - 1))
            if file.read() not in (b"", b"\n"):
                file.write(b"\n")
        last: dict[str, Any] = {"event": None, "id": 0, "fault": 0}
        for last in read_events(path, tail_only=True):  # noqa: B007
            pass
        self.last_id: int = last["id"]
        self.fault = FaultCode(last["fault"]) if last["fault"] else None
        if last["event"] == "start":
            self.fault = FaultCode.INTERRUPTED
            self.append("result", decision="fault", reason="the station died in mid-cycle")

    def append(self, event: str, **details: object) -> dict[str, Any]:
        now = datetime.now().astimezone().isoformat(timespec="milliseconds")
        record = {"format": FORMAT_VERSION, "time": now, "event": event, "id": self.last_id}
        record |= {"fault": self.fault or 0, **details}
        record = {k: round(v, 3) if isinstance(v, float) else v for k, v in record.items()}
        with self._path.open("a", encoding="utf-8") as file:
            file.write(json.dumps(record) + "\n")
            file.flush()
            os.fsync(file.fileno())
        return record
