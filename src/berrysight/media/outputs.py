"""The folder that `scout` and `orient` write to, a photo at a time."""

import csv
import json
import os
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, TextIO

import numpy as np

from berrysight.core.files import spreadsheet_text
from berrysight.media.find import OUTPUT_MARK
from berrysight.media.photos import save_jpeg

FORMAT_VERSION = 1


def claim_folder(wanted: Path) -> Path:
    """`wanted` if it is new or empty; otherwise a new `run-N` folder inside it.

    So an earlier result is never overwritten, and one that is open in Excel is never in the way.
    """
    wanted.mkdir(parents=True, exist_ok=True)
    folder, run = wanted, 1
    while True:
        if folder.is_dir() and not any(folder.iterdir()):
            try:
                with (folder / OUTPUT_MARK).open("x") as mark:
                    json.dump({"format": FORMAT_VERSION}, mark)
                return folder
            except FileExistsError:  # another run got there first
                pass
        run += 1
        folder = wanted / f"run-{run}"
        if not folder.exists():
            folder.mkdir(exist_ok=True)


class OutputFolder(ExitStack):
    """A table, a JSON Lines file and marked pictures, each flushed as it comes."""

    def __init__(self, wanted: Path, table: str, columns: Sequence[str], lines: str) -> None:
        super().__init__()
        self.path = claim_folder(wanted)
        self._pictures: set[str] = set()
        # Excel needs the byte-order mark to read UTF-8.
        self._table = csv.writer(self._open(table, "utf-8-sig"))
        self._lines = self._open(lines, "utf-8")
        self.write_rows([columns])

    def _open(self, name: str, encoding: str) -> TextIO:
        file = (self.path / name).open("x", 1, encoding, errors="backslashreplace", newline="")
        return self.enter_context(file)  # type: ignore[return-value]

    def write_rows(self, rows: Iterable[Sequence[object]]) -> None:
        self._table.writerows(
            [spreadsheet_text(c) if isinstance(c, str) else c for c in row] for row in rows
        )

    def write_line(self, record: dict[str, Any]) -> None:
        self._lines.write(json.dumps(record) + "\n")

    def _reserve_picture(self, source: Path) -> Path:
        """A place under `pictures`, in a folder named like the photo's own, that no other has."""
        stem = Path("pictures", Path(os.path.abspath(source)).parent.name, source.stem)
        name, copy = f"{stem}.jpg", 1
        while name.casefold() in self._pictures:
            copy += 1
            name = f"{stem}-{copy}.jpg"
        self._pictures.add(name.casefold())
        return Path(name)

    def write_picture(self, source: Path, rgb: np.ndarray) -> Path:
        name = self._reserve_picture(source)
        (self.path / name).parent.mkdir(parents=True, exist_ok=True)
        save_jpeg(rgb, self.path / name)
        return name
