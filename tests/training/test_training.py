import copy
import subprocess
import sys
import time
from dataclasses import replace

import numpy as np
import pytest
import torch

from berrysight import BerrysightError, Scout
from berrysight.core.detections import Detections
from berrysight.datasets.dataset import Dataset
from berrysight.datasets.formats import read_dataset, write_dataset
from berrysight.media.photos import load_photo
from berrysight.nets.lite_head import LiteHead
from berrysight.runtime.detector import Detector
from berrysight.runtime.modelfile import WEIGHTS, ModelFile
from berrysight.sim.beds import write_beds
from berrysight.training.checkpoint import load_checkpoint
from berrysight.training.depthwise import speed_up_depthwise
from berrysight.training.export import torch_engines
from berrysight.training.options import TrainOptions
from berrysight.training.plan import divide
from berrysight.training.run import train
from berrysight.training.views import Views
from berrysight.training.weights import load_network

QUICK = ["--no-pretrained", "--size", "64", "--batch", "4", "--precision", "fp32"]


def berrysight(*arguments, launcher=()):
    return [sys.executable, *launcher, "-m", "berrysight", *map(str, arguments)]


@pytest.mark.parametrize("arch", ["sgsnet", "gelan-s"])
def test_the_box_networks_learn_and_export(tmp_path, beds, arch):
    options = TrainOptions(
        arch, pretrained=False, epochs=200, input_size=64, batch_size=12, rate=4e-3
    )
    assert train(read_dataset(beds), tmp_path, options)["after"]["map50"] > 0.5
    assert (tmp_path / "curves.png").exists()
    file = ModelFile.load(tmp_path / "model.berry", with_weights=True)
    wide = load_photo(load_photo(beds / "val/images/bed_3.jpg").rgb[40:148])  # 16:9
    direct = Detector(file.info, *torch_engines(load_network(file)).values())(wide, 0.02)
    exported = Detector.open(file)(wide, 0.02)
    assert len(direct) and exported.xyxy == pytest.approx(direct.xyxy, abs=0.1)


@pytest.mark.parametrize("arch", ["stem-yolo", "pose-n"])
def test_the_keypoint_networks_learn_and_export(tmp_path, sticks, arch):
    options = TrainOptions(arch, epochs=150, input_size=64, batch_size=8, rate=6e-3)
    after = train(sticks, tmp_path, options)["after"]
    losses = [row["keypoints"] for row in load_checkpoint(tmp_path)["position"]["history"]]
    # Putting every point at the object's centre would leave the loss at two thirds of its start.
    assert after["map50"] > 0.3 and losses[-1] < 0.5 * losses[0]


def test_a_killed_run_resumes_to_the_same_weights(tmp_path, beds):
    def command(out):
        return berrysight("train", beds, "--out", tmp_path / out, "--epochs", 12, *QUICK)

    subprocess.run(command("whole"), check=True)
    with subprocess.Popen(command("broken")) as run:
        while not (tmp_path / "broken/checkpoint.pt").exists() and run.poll() is None:
            time.sleep(0.01)
        run.kill()
    assert load_checkpoint(tmp_path / "broken")["position"]["share"] < 1
    subprocess.run(berrysight("train", beds, "--out", tmp_path / "broken", "--resume"), check=True)
    whole, broken = (
        ModelFile.load(tmp_path / n / "model.berry", True) for n in ("whole", "broken")
    )
    assert whole.parts[WEIGHTS] == broken.parts[WEIGHTS]


def test_a_format_1_checkpoint_resumes_though_the_shipped_model_is_now_pruned(tmp_path, beds):
    whole = {"start_from": "sgsnet-lite", "switches": {"block": ""}}  # a switch regrows it
    options = TrainOptions(**whole, steps=2, input_size=64, batch_size=4, precision="fp32")
    first = ModelFile.load(train(read_dataset(beds), tmp_path, options)["model"], True)
    state = load_checkpoint(tmp_path)
    del state["widths"]
    state["options"]["switches"] = {}
    torch.save(state | {"format": 1}, tmp_path / "checkpoint.pt")
    resumed = train(read_dataset(beds), tmp_path, TrainOptions(), resume=True)
    assert ModelFile.load("sgsnet-lite").info.widths
    assert ModelFile.load(resumed["model"], True).parts[WEIGHTS] == first.parts[WEIGHTS]


def test_two_processes_train_together(tmp_path, beds):
    launcher = (
        "-m",
        "torch.distributed.run",
        "--nproc-per-node",
        "2",
        "--master-addr",
        "127.0.0.1",
    )
    launcher += ("--master-port", "29617")
    command = berrysight("train", beds, "--out", tmp_path, "--epochs", 4, *QUICK, launcher=launcher)
    subprocess.run(command, check=True, timeout=600)
    assert ModelFile.load(tmp_path / "model.berry").info.provenance["steps"] == 4 * 12 // (2 * 4)


def test_an_earlier_run_is_kept_and_a_resume_cannot_change_it(cli, tmp_path, beds):
    assert cli("train", beds, "--out", tmp_path, "--epochs", 1, *QUICK).status == 0
    model = (tmp_path / "model.berry").read_bytes()
    assert "--resume" in cli("train", beds, "--out", tmp_path, "--epochs", 1).err
    assert "cannot change" in cli("train", beds, "--out", tmp_path, "--epochs", 5, "--resume").err
    assert (tmp_path / "model.berry").read_bytes() == model


def test_a_non_finite_loss_stops_and_keeps_the_checkpoint(tmp_path, beds, monkeypatch):
    loss, calls = LiteHead.loss, iter(range(99))
    monkeypatch.setattr(
        LiteHead,
        "loss",
        lambda *a: {k: v * (np.nan if next(calls) > 8 else 1) for k, v in loss(*a).items()},
    )
    with pytest.raises(BerrysightError, match="not finite at step 3"):
        train(read_dataset(beds), tmp_path, TrainOptions(pretrained=False, epochs=9, input_size=64))
    stored = load_checkpoint(tmp_path)["optimiser"]["network"]
    assert all(tensor.isfinite().all() for tensor in stored.values())


def test_fine_tuning_keeps_known_classes_in_any_order_and_takes_coarse_labels(cli, tmp_path, bed):
    drawn = write_beds(tmp_path / "drawn", 8, (480, 480), objects=6)
    relabel = np.array([2, 1, 1, 1, 0])
    samples = [
        replace(s, labels=replace(s.labels, class_ids=relabel[s.labels.class_ids]))
        for s in drawn.samples
    ]
    write_dataset(Dataset(("Ripe", "unripe", "flower"), samples), tmp_path / "data", "voc")
    result = cli(
        *("train", tmp_path / "data", "--from", "sgsnet-lite", "--out", tmp_path / "run", "--json"),
        *("--map", "unripe=young,expanding,turning", "--epochs", 2, "--batch", 4, "--rate", 1e-4),
    ).lines[0]
    assert result["before"]["per_class"]["Ripe"]["map50"] > 0.9
    assert result["after"]["per_class"]["Ripe"]["map50"] > 0.9
    assert Scout(result["model"])(bed.rgb).counts["turning"] > 0


def test_a_new_class_list_and_an_unsplit_dataset(cli, tmp_path, beds):
    drawn = read_dataset(beds)
    samples = [replace(s, split="", labels=s.labels[s.labels.class_ids < 2]) for s in drawn.samples]
    write_dataset(Dataset(("apple", "pear"), samples), tmp_path / "data", "labelme")
    run = cli(
        "train",
        tmp_path / "data",
        "--from",
        "sgsnet-lite",
        "--out",
        tmp_path / "run",
        "--epochs",
        1,
        "--json",
        *QUICK[1:],
    )
    assert Scout(run.lines[0]["model"]).stages == ("apple", "pear")
    scored = cli("eval", run.lines[0]["model"], tmp_path / "data", "--json").lines[0]
    assert scored["images"] == run.lines[0]["after"]["images"] <= 5


def test_a_shipped_model_fine_tunes_with_other_switches(tmp_path, sticks):
    switches = {"second_look": False, "neck_widths": (16, 32, 32)}
    options = TrainOptions(None, switches, "stem-lite", steps=1, batch_size=2, precision="fp32")
    network = load_network(ModelFile.load(train(sticks, tmp_path, options)["model"], True))
    assert network.second_look is None
    assert [x.shape[1] for x in network.levels(torch.zeros(1, 64, 64, 3))] == [16, 32, 32]


def test_stem_lite_fine_tunes_into_int8_or_says_why_not(tmp_path, sticks):
    result = train(sticks, tmp_path, TrainOptions(start_from="stem-lite", epochs=1, batch_size=4))
    info = ModelFile.load(result["model"]).info
    assert info.crop_size == 128 and ("int8_cost" in info.provenance) == (not result["notes"])


@pytest.mark.parametrize("flip_idx", [None, (0, 1, 2)])
def test_keypoints_are_mirrored_only_with_flip_idx(sticks, flip_idx):
    views, rng = Views(sticks.samples[:1], 1, 64, flip_idx), np.random.default_rng(0)
    points = [views.canvas(64, rng)[1].keypoints[0] for _ in range(20)]
    points += [p for p in (views.crop(*views.photo(0), 64, rng)[1] for _ in range(20)) if p.any()]
    hands = {np.sign(np.linalg.det(p[1:, :2] - p[0, :2])) for p in points}
    assert len(hands) == (2 if flip_idx else 1)


@pytest.mark.parametrize(("kernel", "stride", "side"), [(5, 1, 9), (5, 2, 9), (5, 2, 8), (3, 2, 8)])
def test_the_fast_depthwise_gradients_equal_pytorchs(kernel, stride, side):
    plain = torch.nn.Conv2d(6, 6, kernel, stride, kernel // 2, groups=6, bias=False)
    fast, x = copy.deepcopy(plain), torch.randn(2, 6, side, side + 3, requires_grad=True)
    speed_up_depthwise(fast)
    expected, actual = (
        torch.autograd.grad(m(x).square().sum(), (x, m.weight)) for m in (plain, fast)
    )
    assert type(fast) is not type(plain)
    assert all(torch.allclose(a, b, atol=1e-4) for a, b in zip(expected, actual, strict=True))


def test_extra_photos_are_learnt_from_under_the_main_class_ids(tmp_path, beds):
    main = read_dataset(beds)
    ripe = replace(main.samples[0], labels=Detections.labels([5, 5, 30, 30], [0]))
    write_dataset(Dataset(("ripe",), [ripe]), tmp_path / "more", "yolo")
    plain, more = (divide(main, TrainOptions(extra=x)) for x in (None, str(tmp_path / "more")))
    assert more.train[:-1] == plain.train and more.val == plain.val
    assert more.train[-1].labels.class_ids.tolist() == [main.classes.index("ripe")]
    with pytest.raises(BerrysightError, match="main dataset lacks"):
        divide(replace(main, classes=tuple("abcde")), TrainOptions(extra=str(tmp_path / "more")))
