"""What 10 photos and 10 minutes teach a model about a source that it never saw.

python benchmarks/fine_tuning.py STAGES NEW_FOLDER
"""

import sys
from dataclasses import replace
from pathlib import Path

from berrysight.datasets.formats import read_dataset
from berrysight.training.options import TrainOptions
from berrysight.training.run import train


def main(data: str, out: Path) -> None:
    dataset = read_dataset(data)
    beds = replace(dataset, samples=[s for s in dataset.samples if s.path.name.startswith("beds_")])
    others = replace(dataset, samples=[s for s in dataset.samples if s not in beds.samples])
    train(others, out / "without", TrainOptions(epochs=40, group_pattern=r"luke_g\d+"))
    ten = replace(beds, samples=beds.split("train")[::5] + beds.split("val"))
    options = TrainOptions(start_from=str(out / "without/model.berry"), minutes=10)
    result = train(ten, out / "with", options)
    assert result
    scores = [f"{when} {result[when]['map50']:.3f}" for when in ("before", "after")]
    print(f"{len(ten.split('train'))} photos, mAP50", *scores)


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
