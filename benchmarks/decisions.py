"""How often `orient` decides, and how often wrongly, on a dataset with true keypoints."""

import argparse

import numpy as np

from berrysight import Orienter
from berrysight.datasets.formats import read_dataset
from berrysight.seedlings.arch import judge

CLEARLY_INSIDE_DEG = (105, 155)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("--model", default="stem-lite")
    arguments = parser.parse_args()
    orienter, rng = Orienter(0, arguments.model), np.random.default_rng(0)
    outcomes = []
    for sample in read_dataset(arguments.data).select(None):
        for points in sample.labels.keypoints[..., :2]:
            truth = judge(points, 1, 0)
            if CLEARLY_INSIDE_DEG[0] <= truth.bend_deg <= CLEARLY_INSIDE_DEG[1]:
                # The ridge runs across the true arch, give or take 45°, with either side outward.
                inward = rng.random() < 0.5
                orienter.outward_deg = truth.arch_deg + 180 * inward + rng.uniform(-45, 45)
                found = orienter(sample.path)
                nearest = min(found, key=lambda s: np.abs(s.keypoints - points).sum(), default=None)
                decision = nearest.decision if nearest else "unsure"
                outcomes.append((decision != "unsure", decision == ("keep" if inward else "flip")))
    decided, wrong = np.sum(outcomes, 0)
    print(
        f"{len(outcomes)} inside the gate: {decided / len(outcomes):.1%} decided, {wrong} wrongly"
    )


if __name__ == "__main__":
    main()
