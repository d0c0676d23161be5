"""Calibration from one plant, turned once round and back."""

from dataclasses import replace

import numpy as np

from berrysight.core.errors import BerrysightError
from berrysight.core.geometry import spans, wrap_deg
from berrysight.seedlings.calibration import adjust
from berrysight.seedlings.sweep import fit_sweep
from berrysight.station.rig import Calibration
from berrysight.station.watcher import Watcher

# Pictures alone cannot tell a mirror from a table that turns the other way. A plant that faces
# neither along nor across the line of sight can: each of the four cases puts it in its own quarter.
LOADED_AZIMUTH_DEG = 45.0
_LOADING_SLACK_DEG = 32.0
_MIN_FRAMES, _MAX_MISS = 30, 0.04  # the miss is a share of the stem's span


def calibrate(watcher: Watcher) -> tuple[Calibration, float]:
    """Returns the calibration, and its median miss in pixels."""
    watcher.begin()
    # Going back is what shows the lag: it shifts the two passes in opposite directions.
    for goal in (360, 0):
        watcher.move_to(goal)
        height, width = watcher.finish_move(then_s=0.2).rgb.shape[:2]
    watcher.stop()
    track, keypoints = watcher.track, np.array(watcher.track.keypoints)
    if len(keypoints) < _MIN_FRAMES:
        raise BerrysightError(
            f"the seedling was found in only {len(keypoints)} frames. Check the view and light, "
            "or teach the model this rig first (docs/commissioning.md)"
        )
    results = []
    for mirrored, clockwise in np.ndindex(2, 2):
        start = replace(
            watcher.rig.nominal_view(width, height),
            mirrored=bool(mirrored),
            clockwise=bool(clockwise),
        )
        view, lag_s, miss_px = adjust(start, [(track.angles, keypoints)], find_lag=True)
        if (fit := fit_sweep(view, track.angles(lag_s), keypoints)) and -0.5 <= lag_s <= 1:
            results.append(
                (abs(wrap_deg(fit.azimuth_deg - LOADED_AZIMUTH_DEG)), view, lag_s, miss_px)
            )
    if not results:
        raise BerrysightError("the seedling does not seem to turn with the table")
    off_deg, view, lag_s, miss_px = min(results, key=lambda result: result[0])
    if miss_px > _MAX_MISS * np.median(spans(keypoints)):
        raise BerrysightError(
            f"the keypoints stray {miss_px:.1f} px from their circles. Use a firmly held, clearly "
            "arched plant, or teach the model this rig first (docs/commissioning.md)"
        )
    if off_deg > _LOADING_SLACK_DEG:
        raise BerrysightError(
            "seen from behind the camera, the arch-back must face halfway between right and away"
        )
    found = {k: round(v, 2) if isinstance(v, float) else v for k, v in vars(view).items()}
    del found["focal_px"]
    return Calibration.model_validate(found | {"lag_s": round(lag_s, 4)}), miss_px
