"""The `station` commands."""

import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from berrysight.cli.common import (
    Device,
    Json,
    Model,
    Seed,
    print_json,
    print_table,
    progress_bar,
    require_extra,
    warn,
)
from berrysight.cli.data import Out, report_written
from berrysight.core.errors import UsageError
from berrysight.media.outputs import claim_folder

if TYPE_CHECKING:
    from berrysight.station.rig import Rig
    from berrysight.station.service import Station

app = typer.Typer()

RigFile = Annotated[Path, typer.Argument(help="The rig's TOML file.")]
Plots = Annotated[Path | None, typer.Option(help="A folder for the plots.")]


def _print_summary(summary: dict[str, Any], title: str, as_json: bool) -> None:
    if as_json:
        print_json(summary)
        return
    low, high = summary["compliant_interval_95"]
    print_table(
        [[title, ""], *(summary | {"compliant_interval_95": f"{low:.3f} to {high:.3f}"}).items()]
    )


@app.callback(invoke_without_command=True)
def station(
    context: typer.Context,
    sim: Annotated[
        bool, typer.Option("--sim", help="Run drawn plants through a simulated rig.")
    ] = False,
    plants: Annotated[int, typer.Option(min=1, help="How many, all inside the gate.")] = 20,
    seed: Seed = 0,
    method: Annotated[str, typer.Option(help="fit, or the paper's best-view.")] = "fit",
    look: Annotated[str, typer.Option(help="evaluation, wide or thermal.")] = "evaluation",
    slip_rate: Annotated[float, typer.Option(min=0, max=1, help="The share that slip 20°.")] = 0.01,
    model: Model = "stem-lite",
    device: Device = "auto",
    out: Annotated[Path | None, typer.Option(help="A folder for plots and an animation.")] = None,
    as_json: Json = False,
) -> None:
    """Turn seedlings to a target azimuth. Nothing real moves without a rig file."""
    if sim == bool(context.invoked_subcommand):
        raise UsageError("use either `station --sim`, or a command such as `station run RIG.toml`")
    if not sim:
        return
    if method not in ("fit", "best-view"):
        raise UsageError(f"the method is fit or best-view, not {method!r}")
    from berrysight.station.animation import save_animation
    from berrysight.station.trial import Trial, TrialOptions
    from berrysight.station.validation import plot_errors, summarise
    from berrysight.station.watcher import model_finder

    finder, records, frames = model_finder(model, device), [], []  # type: ignore[var-annotated]
    options = TrialOptions(
        seed, look, "fit" if method == "fit" else "best-view", slip_rate=slip_rate
    )
    with progress_bar() as progress:
        for record in Trial(finder, options).run(plants, frames):
            records.append(record)
            if as_json:
                print_json(record)
            progress("Simulating", len(records) / plants)
    _print_summary(summarise(records), "simulated", as_json)
    if out:
        folder = claim_folder(out)
        plot_errors(records, folder / "errors.png", "Simulated")
        save_animation(frames, finder, records[0], folder / "cycle.gif")
        warn(f"Saved in {folder}")


@contextmanager
def _opened(rig: "Rig", as_json: bool) -> Iterator["Station"]:
    from berrysight.station.service import open_station

    require_extra("station", "pymodbus", "dynamixel_sdk")
    if rig.camera.source == "realsense":
        require_extra("realsense", "pyrealsense2")

    def announce(event: dict[str, Any]) -> None:
        shown = [f"{k}={v}" for k, v in event.items() if k not in ("format", "event") and v]
        print_json(event) if as_json else print(event["event"], *shown, flush=True)

    before = signal.signal(
        signal.SIGTERM, lambda *_: sys.exit(143)
    )  # stops the table, as Ctrl-C does
    try:
        with open_station(rig, announce) as opened:
            yield opened
    finally:
        signal.signal(signal.SIGTERM, before)


@contextmanager
def _by_hand(rig: "Rig", as_json: bool) -> Iterator["Station"]:
    with _opened(rig, as_json) as opened, opened.guarded():
        opened.warm_up()
        yield opened


@app.command()
def run(rig_file: RigFile, as_json: Json = False) -> None:
    """Serve a PLC over Modbus TCP until interrupted. This is not an emergency stop."""
    from berrysight.station.rig import load_rig

    rig = load_rig(rig_file)
    rig.view()
    with _opened(rig, as_json) as opened:
        warn(f"Listening on {rig.modbus.host}:{rig.modbus.port}")
        if opened.log.fault:
            warn(f"The fault {opened.log.fault.name} is latched, and awaits a reset")
        opened.serve()


@app.command()
def once(
    rig_file: RigFile,
    target: Annotated[str | None, typer.Option(help="left or right.")] = None,
    as_json: Json = False,
) -> None:
    """Turn the plant that is on the table, with no PLC trigger."""
    from berrysight.station.link import id_after
    from berrysight.station.rig import load_rig

    if target not in (None, "left", "right"):
        raise UsageError(f"the target is left or right, not {target!r}")
    rig = load_rig(rig_file)
    rig.view()
    with _by_hand(rig, as_json) as opened:
        opened.inspect(id_after(opened.log.last_id), target)  # type: ignore[arg-type]


@app.command()
def reset(rig_file: RigFile, as_json: Json = False) -> None:
    """Clear a latched fault while the station is not running. Nothing moves."""
    from berrysight.station import service
    from berrysight.station.rig import load_rig

    with _opened(load_rig(rig_file), as_json) as opened:
        opened.announce(service.reset(opened.log))


@app.command()
def calibrate(rig_file: RigFile, as_json: Json = False) -> None:
    """Find the axis, direction of turn, mirroring and lag, and save them in the rig file.

    First load a clearly arched plant. Seen from behind the camera, its arch-back must face halfway
    between right and away.
    """
    from berrysight.station import calibrate as calibrating
    from berrysight.station.rig import load_rig, save_calibration

    with _by_hand(load_rig(rig_file).model_copy(update={"calibration": None}), as_json) as opened:
        calibration, miss_px = calibrating.calibrate(opened.watcher)
    save_calibration(rig_file, calibration)
    found = calibration.model_dump() | {"median_miss_px": miss_px}
    print_json(found) if as_json else print_table([[f"saved in {rig_file}", ""], *found.items()])


@app.command()
def record(
    rig_file: RigFile,
    out: Annotated[Path, typer.Argument(help="A folder that gains a sweep with each call.")],
    as_json: Json = False,
) -> None:
    """Photograph the plant on the table every 10°, for `station label`."""
    from berrysight.station.rig import load_rig
    from berrysight.station.sweeps import record_sweep

    with _by_hand(load_rig(rig_file), as_json) as opened:
        folder = record_sweep(opened.watcher, out)
    print_json({"out": str(folder)}) if as_json else print(f"Saved in {folder}")


@app.command()
def label(
    sweeps: Annotated[Path, typer.Argument(help="Sweeps, each marked in two or three frames.")],
    out: Out,
    as_json: Json = False,
) -> None:
    """Carry the marks into every frame of their sweep, and write a dataset to train on."""
    from berrysight.station.sweeps import label_sweeps

    dataset, problems = label_sweeps(sweeps, out)
    for problem in problems:
        warn(f"Left out {problem}")
        if as_json:
            print_json({"source": str(problem.file), "error": problem.message})
    report_written(dataset, out, as_json)
    raise typer.Exit(int(bool(problems)))


@app.command()
def validate(
    log: Annotated[Path, typer.Argument(help="The station's log.")],
    readings: Annotated[Path, typer.Argument(help="A CSV of id, error_deg and bend_deg.")],
    tolerance: Annotated[float, typer.Option(min=0, help="In degrees.")] = 11.05,
    out: Plots = None,
    as_json: Json = False,
) -> None:
    """The paper's validation, from a real log and protractor readings."""
    from berrysight.station.validation import join_readings, plot_errors, summarise

    records = join_readings(log, readings)
    _print_summary(summarise(records, tolerance), "measured", as_json)
    if out:
        plot_errors(records, (folder := claim_folder(out)) / "errors.png", "Measured", tolerance)
        warn(f"Saved in {folder}")
