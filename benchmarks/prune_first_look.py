"""Prunes and retrains a keypoint model's first look, and leaves its second look as it is.

python benchmarks/prune_first_look.py MODEL DATA OUT STEPS

The first look only frames the second, so it can be small, and alone it trains three times as fast.
Run it again to resume.
"""

import sys
from dataclasses import replace
from pathlib import Path

from berrysight.datasets.formats import read_dataset
from berrysight.runtime.modelfile import ModelFile
from berrysight.training.options import TrainOptions
from berrysight.training.packaging import float_model
from berrysight.training.pruning import pruned_models
from berrysight.training.run import train
from berrysight.training.weights import load_network

SPEED_UP = 3.0


def main(model: str, data: str, out: Path, steps: int) -> None:
    whole, dataset = ModelFile.load(model, with_weights=True), read_dataset(Path(data))
    if not (start := out / "pruned.berry").exists():
        _, pruned = next(pruned_models(whole, dataset, TrainOptions(), [SPEED_UP]))
        network, config = load_network(pruned), pruned.info.config | {"second_look": False}
        network.second_look = None
        out.mkdir(parents=True, exist_ok=True)
        float_model(network, replace(pruned.info, config=config, crop_size=0), None).save(start)
    options = TrainOptions(start_from=str(start), steps=steps, rate=0.002, precision="fp32")
    train(dataset, out / "first", options, resume=True)
    first = ModelFile.load(out / "first" / "model.berry", with_weights=True)
    network = load_network(first)
    network.second_look = load_network(whole).second_look
    info = replace(first.info, config=whole.info.config, crop_size=whole.info.crop_size)
    float_model(network, info, None).save(out / "model.berry")


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], Path(sys.argv[3]), int(sys.argv[4]))
