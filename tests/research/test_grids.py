import json
from dataclasses import asdict

import pytest

from berrysight import Scout
from berrysight.datasets.dataset import digest
from berrysight.datasets.formats import read_dataset, write_dataset
from berrysight.nets import parts
from berrysight.nets.archs import find_arch
from berrysight.research import resplit
from berrysight.research.bench import count_parameters, gflops
from berrysight.research.presets import PRESETS
from berrysight.research.tables import Results
from berrysight.runtime.modelfile import ModelFile, ModelInfo
from berrysight.training.packaging import float_model
from berrysight.training.weights import build_network

OWN_CODE = """
from torch import nn

def smooth(channels):
    return nn.Conv2d(channels, channels, 3, padding=1)

class Tiny(nn.ModuleList):
    channels = (8, 16, 32)

    def __init__(self):
        super().__init__([nn.Conv2d(3, c, s, s) for c, s in zip(self.channels, (8, 16, 32))])

    def forward(self, x):
        return [layer(x) for layer in self]
"""


@pytest.mark.parametrize(
    ("name", "switches", "parameters", "expected"),
    [
        ("pose-n", {}, 2_662_110, 6.62),
        ("pose-n", {"kwconv": True}, 2_747_660, 6.64),
        ("stem-yolo", {}, 2_444_596, 4.67),
    ],
)
def test_costs_are_those_worked_out_from_the_layers(name, switches, parameters, expected):
    config = asdict(find_arch(name, switches).config)
    info = ModelInfo(name, config, ("a",), ("1", "2", "3"), 64, (0.3,))
    file = float_model(build_network(info), info, None)
    assert count_parameters(file) == parameters - 16  # the bin values are not stored
    assert gflops(file, 640) == pytest.approx(expected, abs=0.05)


def test_bench_splits_the_latency(cli):
    cost = cli("bench", "stem-lite", "--calls", 3, "--json").lines[0]
    assert list(cost["latency_ms"]) == ["resize", "network", "decode", "total"]
    assert cost["parameters"] == 1_181_457 and cost["gflops_640"] > 2 * cost["gflops"] > 0


def test_a_grid_with_own_parts_resumes_and_can_grow(cli, tmp_path, beds, monkeypatch):
    (tmp_path / "mine.py").write_text(OWN_CODE)
    out, common = tmp_path / "grid", ("--code", tmp_path / "mine.py", "--size", 64, "--batch", 2)
    rows = ("--row", "tiny sgsnet-lite backbone=own:Tiny", "--steps", 2, "--out", out, *common)
    first = cli("ablate", beds, *rows, "--json").lines
    model = out / "runs/tiny/seed-0/model.berry"
    made = model.stat().st_mtime_ns
    more = ("--row", "smooth sgsnet-lite backbone=own:Tiny block=own:smooth", "--seeds", 2)
    assert "--resume" in cli("ablate", beds, *rows, *more).err
    tiny, smooth = cli("ablate", beds, *rows, *more, "--resume", "--json").lines
    assert model.stat().st_mtime_ns == made and (first[0]["seeds"], tiny["seeds"]) == (1, 2)
    assert smooth["parameters"] - tiny["parameters"] == sum(9 * c * c + c for c in (48, 64, 64))
    assert smooth["steps"] == tiny["steps"] == 2 and smooth["verdict"] == "cannot tell"
    assert json.loads((out / "results.json").read_text())["data"] == digest(
        read_dataset(beds).samples
    )
    assert {"table.md", "table.csv", "curves.png", "trade-off.png"} < {
        f.name for f in out.iterdir()
    }
    assert "steps=2" in cli("ablate", beds, *rows, "--steps", 3, "--resume").err

    monkeypatch.setattr(parts, "_own_code", {})  # the model runs, but never loads code by itself
    assert Scout(model).stages[0] == "flower"
    assert "--code" in cli("export", model, "--out", tmp_path / "m.onnx").err


def test_a_timm_backbone_with_unpadded_layers_fits_and_an_address_is_refused(cli, tmp_path, beds):
    def costs(backbone):
        row = ("--row", f"r sgsnet-lite backbone={backbone}", "--size", 96, "--json")
        return cli("ablate", beds, *row, "--steps", 0, "--out", tmp_path / backbone[:2])

    assert "map50" not in costs("mobilenetv3_small_050").lines[0]
    assert "timm has no model" in costs("hf-hub:someone/model").err
    assert len({tuple(row.switches.values()) for row in PRESETS["stem-yolo-modules"]}) == 8


def test_a_pruned_model_is_smaller_and_fine_tunes_like_any_other(cli, tmp_path, sticks):
    data, quick = tmp_path / "data", ("--steps", 2, "--batch", 2)
    write_dataset(sticks, data)
    cli("train", data, "--arch", "stem-yolo", "--size", 64, "--out", tmp_path / "a", *quick)
    _, control, pruned = cli(
        "prune", tmp_path / "a/model.berry", data, "--out", tmp_path / "p", *quick, "--json"
    ).lines
    assert control["steps"] == pruned["steps"] == 2
    assert min(control[key] / pruned[key] for key in ("gflops", "gflops_640")) >= 1.6
    model = tmp_path / "p/runs/x1.6/seed-0/model.berry"
    assert cli("train", data, "--from", model, "--out", tmp_path / "b", *quick).status == 0
    assert (
        count_parameters(ModelFile.load(tmp_path / "b/model.berry", True)) == pruned["parameters"]
    )


def test_only_augmenting_first_leaks_and_both_ways_score_the_same_pictures(tmp_path, beds):
    honest, leaky = (
        make(read_dataset(beds), tmp_path)
        for make in (resplit.split_then_augment, resplit.augment_then_split)
    )

    def origins(dataset, split):
        return {sample.path.name.split(".")[0] for sample in dataset.split(split)}

    assert [s.path for s in honest.split("val")] == [s.path for s in leaky.split("val")] != []
    assert not origins(honest, "val") & origins(honest, "train")
    assert origins(leaky, "val") <= origins(leaky, "train")
    assert not {s.path for s in leaky.split("val")} & {s.path for s in leaky.split("train")}


@pytest.mark.parametrize(
    ("key", "other", "verdict"),
    [
        ("map50", [0.60, 0.61, 0.62], "better"),
        ("bend_mae_deg", [0.60, 0.61, 0.62], "worse"),
        ("map50", [0.49, 0.52, 0.56], "cannot tell"),
        ("map50", [0.9], "cannot tell"),
    ],
)
def test_a_difference_within_seed_noise_is_no_verdict(key, other, verdict):
    rows = {"base": [0.50, 0.51, 0.52], "other": other}
    runs = {name: [{"after": {key: value}} for value in values] for name, values in rows.items()}
    assert Results(runs, {}).verdict("other") == verdict
