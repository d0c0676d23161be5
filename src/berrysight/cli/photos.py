"""`scout` and `orient`."""

from collections import Counter
from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from berrysight.cli.common import Device, Json, Model, print_json, print_table, progress_bar, warn
from berrysight.core.errors import BerrysightError
from berrysight.media.batch import load_each
from berrysight.media.find import find_photos
from berrysight.media.photos import Photo
from berrysight.runtime.detector import Detector
from berrysight.scouting.scout import Scout
from berrysight.seedlings.orienter import Orienter
from berrysight.seedlings.report import OrientReport

if TYPE_CHECKING:
    from berrysight.scouting.report import ScoutReport

Paths = Annotated[list[Path], typer.Argument(help="Photos, folders or wildcards.", readable=False)]
Out = Annotated[Path | None, typer.Option(help="A folder for marked pictures and tables.")]


class _Photos:
    """Gives the photos that can be read, and reports the others."""

    def __init__(self, paths: list[Path], as_json: bool) -> None:
        self.found, self.as_json, self.failed = find_photos(paths), as_json, 0

    def read(
        self, detector: Detector, report: "ScoutReport | OrientReport | None"
    ) -> Iterator[tuple[Path, Photo]]:
        with progress_bar() as progress:
            for done, (path, photo) in enumerate(load_each(self.found, detector.load), 1):
                if isinstance(photo, BerrysightError):
                    self.failed += 1
                    warn(f"{path}: {photo}")
                    if self.as_json:
                        print_json({"source": str(path), "error": str(photo)})
                    if report:
                        report.add_failure(path, str(photo))
                else:
                    yield path, photo
                progress("Reading photos", done / len(self.found))

    def finish(self, report: "ScoutReport | OrientReport | None") -> None:
        if report:
            (warn if self.as_json else print)(f"Saved in {report.path}")
        if self.failed:
            warn(f"{self.failed} of {len(self.found)} inputs failed")
            raise typer.Exit(1)


def scout(
    paths: Paths,
    out: Out = None,
    model: Model = "sgsnet-lite",
    conf: Annotated[float | None, typer.Option(help="One lowest score for all stages.")] = None,
    device: Device = "auto",
    as_json: Json = False,
) -> None:
    """Mark and count flowers and fruit by growth stage."""
    finder, photos, report = Scout(model, conf, device), _Photos(paths, as_json), None
    if out:
        from berrysight.scouting.report import ScoutReport

        report = ScoutReport(out, finder.stages)
    totals: Counter[str] = Counter()
    with report or nullcontext():
        for path, photo in photos.read(finder.detector, report):
            result = finder(photo)
            totals.update(result.counts)
            if report:
                report.add(path, photo, result)
            if as_json:
                print_json({"source": str(path), **result.to_dict()})
            else:
                found = ", ".join(f"{n} {stage}" for stage, n in result.counts.items() if n)
                print(f"{path}: {found or 'nothing found'}")
    if totals and not as_json:
        print()
        print_table([["photos", *totals], [len(photos.found) - photos.failed, *totals.values()]])
    photos.finish(report)


def orient(
    paths: Paths,
    outward: Annotated[
        str,
        typer.Option(help="The ridge's outside in the picture: left, right, up, down or degrees."),
    ],
    out: Out = None,
    model: Model = "stem-lite",
    device: Device = "auto",
    as_json: Json = False,
) -> None:
    """Say which way each bare-root seedling's arch-back faces: keep, flip or unsure."""
    orienter, photos = Orienter(outward, model, device), _Photos(paths, as_json)
    report = OrientReport(out) if out else None
    with report or nullcontext():
        for path, photo in photos.read(orienter.detector, report):
            seedlings = orienter(photo)
            if report:
                report.add(path, photo, seedlings)
            if as_json:
                print_json({"source": str(path), "seedlings": [s.to_dict() for s in seedlings]})
                continue
            for s in seedlings:
                turn = (
                    ""
                    if s.decision == "unsure"
                    else f"; bend {s.bend_deg:.0f}°, turn {s.turn_deg:+.0f}°"
                )
                print(f"{path}: {s.decision} ({s.reason}){turn}")
            if not seedlings:
                print(f"{path}: no seedling found")
    if not as_json:
        print(
            "A photo shows the side, not the azimuth. Turns are anticlockwise within the picture."
        )
    photos.finish(report)
