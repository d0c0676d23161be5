"""The commissioning guide on a simulated rig, in a look that the shipped model fails on.

    python benchmarks/commissioning.py NEW_FOLDER

The marks that a person would make are the true keypoints with a pixel of noise.
"""

import json
import sys
from pathlib import Path

from berrysight.core.errors import BerrysightError
from berrysight.core.names import STEM_POINTS
from berrysight.station.sweeps import label_sweeps, record_sweep
from berrysight.station.trial import Trial, TrialOptions
from berrysight.station.validation import summarise
from berrysight.station.watcher import model_finder
from berrysight.training.options import TrainOptions
from berrysight.training.run import train

OPTIONS = TrialOptions(seed=21, look="thermal")
MARKED, FIRST_MARKED = 20, 10_000  # the marked plants are not among those tried


def report(model: str, plants: int) -> None:
    try:
        print(model, summarise(list(Trial(model_finder(model), OPTIONS).run(plants))), flush=True)
    except BerrysightError as error:
        print(model, "fails:", error, flush=True)


def main(out: Path) -> None:
    report("stem-lite", 30)
    trial = Trial(model_finder("stem-lite"), OPTIONS)
    for number in range(FIRST_MARKED, FIRST_MARKED + MARKED):
        plant = trial.load(number)
        folder = record_sweep(trial.watcher, out / "sweeps")
        for angle in (0, 120, 240):
            pose = trial.booth.pose(plant.standing, plant.azimuth_deg(angle))
            points = pose.project(plant.standing.plant.keypoints) + plant.rng.normal(0, 1, (3, 2))
            shapes = [
                {"label": name, "shape_type": "point", "points": [point]}
                for name, point in zip(STEM_POINTS, points.tolist(), strict=True)
            ]
            (folder / f"{folder.name}_frame_{angle:03}.json").write_text(
                json.dumps({"shapes": shapes})
            )
    dataset, problems = label_sweeps(out / "sweeps", out / "data")
    print(f"{len(dataset.samples)} frames labelled, {len(problems)} sweeps left out", flush=True)
    train(dataset, out / "run", TrainOptions(start_from="stem-lite", minutes=10, rate=2e-4))
    report(str(out / "run/model.berry"), 200)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
