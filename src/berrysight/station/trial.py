"""Drawn plants through the simulated rig. The truth stays here: the cycle sees only pixels."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from berrysight.core.errors import BerrysightError
from berrysight.core.geometry import bend_deg as bend_of
from berrysight.core.geometry import wrap_deg
from berrysight.media import effects
from berrysight.seedlings.arch import GATE_DEG
from berrysight.sim.looks import find_look
from berrysight.sim.scenes import Booth, Standing
from berrysight.sim.textures import Textures
from berrysight.station.calibrate import LOADED_AZIMUTH_DEG, calibrate
from berrysight.station.cycle import run_cycle
from berrysight.station.rig import CameraSettings, CycleSettings, Rig, Side, TableSettings
from berrysight.station.simulator import INFERENCE_S, SimulatedRig
from berrysight.station.watcher import Finder, Watcher

SLIP_DEG, LOAD_ERROR_DEG = 20.0, 2.0
_SIZE_WH, _VIEW_MM = (480, 360), 135.0
_BLUR_MM_PER_DEG_S = math.radians(1 / 200) * 15  # a 5 ms exposure, 15 mm from the axis
_CALIBRATION_BEND_DEG, _CALIBRATION_PLANTS = 120.0, (0, 10**9, 10**9 + 1)


@dataclass(frozen=True)
class TrialOptions:
    seed: int = 0
    look: str = "evaluation"
    method: Literal["fit", "best-view"] = "fit"
    bends_deg: tuple[float, float] = GATE_DEG
    slip_rate: float = 0.01


@dataclass
class DrawnPlant:
    """A scene for the simulated rig. It may slip back once, `slips_after_deg` into its travel."""

    booth: Booth
    standing: Standing
    loaded_deg: float
    rng: np.random.Generator
    slips_after_deg: float = math.inf
    slip_deg: float = 0.0
    _travel_deg: float = 0.0
    _turn_deg: float = 0.0
    _picture: tuple[float, np.ndarray] | None = None
    frames: list[np.ndarray] | None = None  # kept if this is a list

    def azimuth_deg(self, turn_deg: float) -> float:
        return self.loaded_deg + turn_deg + self.slip_deg

    def __call__(self, turn_deg: float, speed_deg_s: float) -> np.ndarray:
        self._travel_deg += abs(turn_deg - self._turn_deg)
        self._turn_deg = turn_deg
        if self._travel_deg > self.slips_after_deg and not self.slip_deg:
            self.slip_deg = -math.copysign(SLIP_DEG, speed_deg_s)
        azimuth_deg = round(self.azimuth_deg(turn_deg), 1)
        if self._picture is None or self._picture[0] != azimuth_deg:
            self._picture = azimuth_deg, self.booth.picture(self.standing, azimuth_deg)
        smear_px = abs(speed_deg_s) * _BLUR_MM_PER_DEG_S * _SIZE_WH[1] / _VIEW_MM
        rgb = effects.add_noise(effects.motion_blur(self._picture[1], smear_px, 0), 3, self.rng)
        if self.frames is not None:
            self.frames.append(rgb)
        return rgb


class Trial:
    """One drawn booth, and a rig that knows of it only what a datasheet would say."""

    def __init__(self, finder: Finder, options: TrialOptions) -> None:
        self.options, self._look = options, find_look(options.look)
        rng = np.random.default_rng([options.seed, 4])
        self.booth = Booth.build(
            rng, self._look, Textures(), _SIZE_WH, _VIEW_MM, rng.uniform(0, 20)
        )
        field_deg = 2 * math.degrees(math.atan(_SIZE_WH[0] / 2 / self.booth.camera.focal_px))
        rig = Rig(
            format=1,
            camera=CameraSettings(
                source="simulated", field_of_view_deg=field_deg * rng.uniform(0.95, 1.05)
            ),
            table=TableSettings(kind="plc", speed_deg_s=360.0, acceleration_deg_s2=3600.0),
            cycle=CycleSettings(method=options.method),
        )
        self.devices = SimulatedRig(rig.table.speed_deg_s, rig.table.acceleration_deg_s2)

        def timed_finder(rgb: np.ndarray) -> np.ndarray | None:
            self.devices.wait(INFERENCE_S)
            return finder(rgb)

        self.watcher = Watcher(rig, self.devices, self.devices, timed_finder, self.devices.clock)

    def load(
        self, number: int, bend_deg: float | None = None, azimuth_deg: float | None = None
    ) -> DrawnPlant:
        rng = np.random.default_rng([self.options.seed, 5, number])
        standing = Standing.load(
            rng, self._look, Textures(), bend_deg or rng.uniform(*self.options.bends_deg)
        )
        plant = DrawnPlant(self.booth, standing, azimuth_deg or rng.uniform(0, 360), rng)
        self.devices.load(plant)
        return plant

    def calibrate(self) -> None:
        """Tries another plant if one is refused, as an operator would."""
        for number in _CALIBRATION_PLANTS:
            self.load(number, _CALIBRATION_BEND_DEG, LOADED_AZIMUTH_DEG + 10)
            try:
                calibration, _ = calibrate(self.watcher)
            except BerrysightError:
                if number == _CALIBRATION_PLANTS[-1]:
                    raise
            else:
                self.watcher.rig = self.watcher.rig.model_copy(update={"calibration": calibration})
                return

    def run(
        self, plants: int, first_frames: list[np.ndarray] | None = None
    ) -> Iterator[dict[str, Any]]:
        """A record for each plant. `first_frames` is filled with the first cycle's frames."""
        self.calibrate()
        for number in range(1, plants + 1):
            plant = self.load(number)
            plant.frames = first_frames if number == 1 else None
            side: Side = "left" if plant.rng.random() < 0.5 else "right"
            load_error_deg = plant.rng.uniform(-LOAD_ERROR_DEG, LOAD_ERROR_DEG)
            if plant.rng.random() < self.options.slip_rate:
                plant.slips_after_deg = plant.rng.uniform(40, 200)
            target_deg = self.watcher.rig.target_deg(side)
            outcome = run_cycle(self.watcher, target_deg)
            final_deg = plant.azimuth_deg(self.devices.settle()) + load_error_deg
            yield {
                "plant": number,
                "decision": outcome.decision,
                "final_error_deg": wrap_deg(final_deg - target_deg),
                "true_bend_deg": float(bend_of(plant.standing.plant.keypoints)),
                "bend_deg": outcome.bend_deg,
                "sweep_deg": outcome.sweep_deg,
                "cycle_s": outcome.cycle_s,
                "sigma_deg": outcome.sigma_deg,
                "slipped": bool(plant.slip_deg),
                "reason": outcome.reason,
            }
