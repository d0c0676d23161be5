"""One plant: sweep, fit, turn to the target, confirm."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from berrysight.core.geometry import wrap_deg
from berrysight.seedlings.arch import outside_gate
from berrysight.seedlings.sweep import SweepFit, best_view, fit_sweep
from berrysight.station.watcher import Watcher

_FULL_SWEEP_DEG = 380.0
# The azimuth's deviation, as a share of the tolerance, at which the target is chosen, by the turn
# seen so far. It loosens because the last turn adds views too, and a late turn back is slow.
_SEEN_DEG, _SIGMA_TO_TURN = (90.0, 130.0, 150.0), (0.17, 0.35, 1.5)
_SIGMA_TO_PASS = 0.7
_GATE_MARGIN_DEG = 7.0  # about three of the fit's errors, so a plant inside the gate is not refused
# Side on, the bulge changes 2% across the tolerance, so a view there confirms nothing. The last
# turn is made at least this long, so that its frames show whether the plant came along.
_CONFIRMING_TURN_DEG = 50.0
_REGOAL_DEG, _LAST_REGOAL_DEG = 0.5, 3.0


@dataclass(frozen=True)
class Outcome:
    decision: Literal["done", "unsure", "fault"]
    reason: str
    azimuth_deg: float | None = None  # where the arch-back now faces, in the machine's frame
    sigma_deg: float | None = None
    bend_deg: float | None = None
    sweep_deg: float = 0.0  # turned before the target was chosen
    cycle_s: float = 0.0


class _Unsure(Exception):
    pass


def run_cycle(watcher: Watcher, target_deg: float) -> Outcome:
    """Leaves the table stopped, unless it raises a `Fault`: whoever handles that stops it."""
    return _Cycle(watcher, target_deg).run()


class _Cycle:
    def __init__(self, watcher: Watcher, target_deg: float) -> None:
        self.watcher, self.rig, self.view = watcher, watcher.rig, watcher.rig.view()
        assert self.rig.calibration
        self.lag_s = self.rig.calibration.lag_s
        self.target_deg = target_deg - self.rig.camera.right_azimuth_deg
        self.start_s, self.sweep_deg = watcher.clock(), 0.0
        self.fit: SweepFit | None = None
        self.found: tuple[float, float] | None = None  # the azimuth at table angle 0, and the bend

    def run(self) -> Outcome:
        self.watcher.begin()
        decision: Literal["done", "unsure"] = "done"
        reason = "on target"
        try:
            if self.rig.cycle.method == "fit":
                self._sweep()
                self._turn()
                if self._doubt(_SIGMA_TO_PASS) and not self._doubt(np.inf):
                    self._sweep_further()
                self._confirm()
            else:
                self._by_best_view()
        except _Unsure as doubt:
            decision, reason = "unsure", str(doubt)
        self.watcher.stop()
        azimuth = bend = None
        if self.found:
            turned = self.view.sense * self.watcher.angle_deg + self.rig.camera.right_azimuth_deg
            azimuth, bend = (self.found[0] + turned) % 360, self.found[1]
        sigma = self.fit.sigma_deg if self.fit else None
        cycle_s = round(self.watcher.clock() - self.start_s, 3)
        return Outcome(decision, reason, azimuth, sigma, bend, self.sweep_deg, cycle_s)

    def _poll(self) -> None:
        if self.watcher.poll() and self.rig.cycle.method == "fit":
            self.fit = fit_sweep(self.view, *self.watcher.track.matched(self.lag_s))
            self.found = (self.fit.azimuth_deg, self.fit.bend_deg) if self.fit else None
        if self.watcher.clock() - self.start_s > self.rig.cycle.deadline_s:
            raise _Unsure("the deadline passed")

    def _finish_move(self) -> None:
        while not self.watcher.arrived:
            self._poll()

    def _goal_near(self, table_deg: float) -> float:
        """The table angle nearest to `table_deg` that puts the plant on target."""
        assert self.found
        return table_deg + wrap_deg(self.view.sense * (self.target_deg - self.found[0]) - table_deg)

    def _doubt(self, sigma_share: float) -> str | None:
        if not self.fit:
            return "no seedling was seen"
        if self.fit.slip_deg:
            return f"the plant slipped about {abs(self.fit.slip_deg):.0f}°"
        if doubt := outside_gate(self.fit.bend_deg, _GATE_MARGIN_DEG):
            return doubt
        if self.fit.sigma_deg > sigma_share * self.rig.cycle.tolerance_deg:
            return f"the azimuth is uncertain by {self.fit.sigma_deg:.0f}°"
        return None

    def _sweep(self) -> None:
        watcher = self.watcher
        watcher.move_to(_FULL_SWEEP_DEG)
        while not watcher.arrived:
            self._poll()
            self.sweep_deg = watcher.angle_deg
            seen = watcher.track.matched(self.lag_s)[0]
            seen_deg = seen[-1] - seen[0] if len(seen) else 0
            if not self._doubt(np.interp(seen_deg, _SEEN_DEG, _SIGMA_TO_TURN, left=0)):
                return
        if doubt := self._doubt(_SIGMA_TO_PASS):
            raise _Unsure(doubt)

    def _turn(self) -> None:
        watcher, table = self.watcher, self.rig.table
        braking_deg = 0 if watcher.arrived else table.speed_deg_s**2 / 2 / table.acceleration_deg_s2
        rest_deg = watcher.angle_deg + braking_deg
        # The short way, in time: turning back costs a stop and a start, worth one braking distance
        # more each.
        goal = self._goal_near(rest_deg + braking_deg)
        if 0 < rest_deg - goal < _CONFIRMING_TURN_DEG:
            watcher.move_to(goal + _CONFIRMING_TURN_DEG)
            self._finish_move()
        watcher.move_to(goal)
        arrived_s = None
        # Each frame of the turn refines the goal. The last must show the plant at rest.
        while arrived_s is None or watcher.clock() < arrived_s + self.lag_s:
            self._poll()
            near = abs(watcher.angle_deg - goal) <= max(braking_deg, 2 * _LAST_REGOAL_DEG)
            if abs(self._goal_near(goal) - goal) > (_LAST_REGOAL_DEG if near else _REGOAL_DEG):
                watcher.move_to(goal := self._goal_near(goal))
            arrived_s = (arrived_s or watcher.clock()) if watcher.arrived else None
            if self.fit and self.fit.slip_deg and arrived_s:
                return

    def _sweep_further(self) -> None:
        """Half a turn shows every side once more."""
        self.sweep_deg += 180
        self.watcher.move_to(self.watcher.angle_deg + 180)
        self._finish_move()
        self._turn()

    def _confirm(self) -> None:
        if doubt := self._doubt(_SIGMA_TO_PASS):
            raise _Unsure(doubt)
        angles = self.watcher.track.matched(self.lag_s)[0]
        if (abs(angles[-3:] - self.watcher.angle_deg) > _CONFIRMING_TURN_DEG).any():
            raise _Unsure("the plant was lost from view in the last turn")

    def _by_best_view(self) -> None:
        self.watcher.move_to(360)
        self._finish_move()
        self.sweep_deg = 360.0
        self.found = best_view(self.view, *self.watcher.track.matched(self.lag_s))
        if not self.found:
            raise _Unsure("no view was inside the gate")
        self.watcher.move_to(self._goal_near(360))
        self._finish_move()
