"""What `scout --out` writes: marked pictures, counts.csv, detections.jsonl and report.html."""

import base64
import io
import os
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

from jinja2 import Environment, PackageLoader

from berrysight.media.draw import class_colours, draw_counts
from berrysight.media.outputs import OutputFolder
from berrysight.media.photos import Photo, save_jpeg
from berrysight.media.resize import fit
from berrysight.scouting.scout import ScoutResult

_THUMBNAILS, _THUMBNAIL_SIDE = 120, 480  # the first photos are shown in the page; all are listed


class ScoutReport(OutputFolder):
    """The page is written on leaving, so an interrupted run still has one for what it did."""

    def __init__(self, wanted: Path, stages: Sequence[str]) -> None:
        super().__init__(wanted, "counts.csv", ["source", *stages, "error"], "detections.jsonl")
        self._stages = stages
        self._photos: list[dict[str, Any]] = []
        self._failures: list[tuple[Path, str]] = []
        self._folders: dict[str, Counter[str]] = defaultdict(Counter)
        self.callback(self._write_page)

    def add(self, source: Path, photo: Photo, result: ScoutResult) -> None:
        counts = result.counts
        marked = draw_counts(photo, result.detections, self._stages)
        picture = self.write_picture(source, marked)
        self.write_line({"source": str(source), **result.to_dict()})
        self.write_rows([[str(source), *counts.values(), ""]])
        thumbnail = io.BytesIO()
        if len(self._photos) < _THUMBNAILS:
            save_jpeg(fit(marked, _THUMBNAIL_SIDE), thumbnail, quality=72)
        self._folders[str(source.parent)].update({**counts, "": 1})
        self._photos.append(
            {
                "source": source,
                "counts": counts,
                "link": quote(os.fsencode(picture.as_posix())),
                "thumbnail": base64.b64encode(thumbnail.getvalue()).decode(),
            }
        )

    def add_failure(self, source: Path, error: str) -> None:
        self.write_line({"source": str(source), "error": error})
        self.write_rows([[str(source), *[""] * len(self._stages), error]])
        self._failures.append((source, error))

    def _write_page(self) -> None:
        pages = Environment(loader=PackageLoader("berrysight.scouting", "."), autoescape=True)
        page = pages.get_template("report.html").stream(
            stages=dict(zip(self._stages, class_colours(self._stages), strict=True)),
            totals=sum(self._folders.values(), Counter()),
            folders=self._folders,
            photos=self._photos,
            failures=self._failures,
        )
        page.dump(str(self.path / "report.html"), "utf-8", errors="backslashreplace")
