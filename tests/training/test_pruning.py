from dataclasses import asdict

import pytest
import torch
from torch import nn

from berrysight import BerrysightError
from berrysight.nets.archs import find_arch
from berrysight.nets.blocks.kwconv import KWConv, set_temperature
from berrysight.nets.widths import narrow, widths_of
from berrysight.runtime.modelfile import ModelFile, ModelInfo
from berrysight.training.freeze import freeze_kwconv, settle_norms
from berrysight.training.lamp import Pruner
from berrysight.training.weights import load_network, regrown


def pictures(count, side=64):
    return torch.randint(0, 256, (count, side, side, 3), dtype=torch.uint8)


def build(name, **switches):
    torch.manual_seed(0)
    arch = find_arch(name, switches)
    return arch, arch.config.build(1, 3 * arch.finds_keypoints, False).eval()


@pytest.mark.parametrize("name", ["sgsnet-lite", "stem-lite", "sgsnet", "pose-n"])
def test_pruning_dead_channels_changes_no_output_and_the_widths_rebuild_the_network(name):
    arch, network = build(name)
    settle_norms(network, [pictures(4)])
    sample, whole = pictures(1), widths_of(network)
    with torch.no_grad():  # a norm with no weight or bias silences its channel wherever it goes
        for layer in network.modules():
            if isinstance(layer, nn.BatchNorm2d) and layer.num_features > 32:
                layer.weight[3:11] = layer.bias[3:11] = 0
    before, pruner = network.maps(sample), Pruner(network, (64,))
    for tied in {id(tied): tied for _, tied, _ in pruner._queue}.values():
        if len(tied.left) > 32:
            pruner._remove(tied, list(range(3, 11)))
    assert sum(whole[name] != width for name, width in widths_of(network).items()) > len(whole) / 3
    pairs = zip(before, network.maps(sample), strict=True)
    assert all(torch.allclose(a, b, atol=0.01) for a, b in pairs)
    rebuilt = build(name)[1]
    narrow(rebuilt, widths_of(network))
    rebuilt.load_state_dict(network.state_dict())
    assert torch.equal(rebuilt.maps(sample)[0], network.maps(sample)[0])


@pytest.mark.parametrize("name", ["sgsnet-lite", "stem-lite"])
def test_a_regrown_model_has_its_whole_widths_and_the_same_outputs(name):
    file, sample = ModelFile.load(name, with_weights=True), pictures(1)
    pruned, whole = load_network(file), regrown(file)
    fresh = find_arch(name).config.build(len(file.info.classes), len(file.info.keypoints), False)
    assert widths_of(pruned) != widths_of(whole) == widths_of(fresh)
    pairs = zip(pruned.maps(sample), whole.maps(sample), strict=True)
    assert all(torch.allclose(a, b, atol=0.01) for a, b in pairs)


def test_group_norms_keep_equal_groups_and_an_impossible_target_is_refused():
    _, network = build("stem-yolo", kwconv=False)
    with pytest.raises(BerrysightError, match="at most"):
        Pruner(network, (64,)).prune_to(20)
    norms = [m for m in network.modules() if isinstance(m, nn.GroupNorm)]
    assert all(len(m.weight) % m.num_groups == 0 for m in norms)
    assert min(len(m.weight) for m in norms) == 32


def test_freezing_kwconv_is_exact_when_attention_ignores_the_picture():
    arch, network = build("stem-yolo")
    set_temperature(network, 0)
    with torch.no_grad():
        for layer in network.modules():
            if isinstance(layer, KWConv):
                layer.excite.weight.zero_()
                layer.excite.bias.normal_()
    views = [pictures(8, 96)]
    settle_norms(network, views)
    info = ModelInfo("stem-yolo", asdict(arch.config), ("a",), ("1", "2", "3"), 64, (0.3,))
    static, info = freeze_kwconv(network, info, views)
    assert not info.config["kwconv"] and not any(isinstance(m, KWConv) for m in static.modules())
    pairs = zip(static.maps(views[0]), network.maps(views[0]), strict=True)
    assert all(torch.allclose(a, b, atol=0.02) for a, b in pairs)
