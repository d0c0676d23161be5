import math

import pytest
import torch
from torch.nn import functional as F
from torch.utils.flop_counter import FlopCounterMode

from berrysight.nets.archs import find_arch
from berrysight.nets.backbones import growthnet
from berrysight.nets.blocks.conv import RepConv, fuse
from berrysight.nets.blocks.dysample import DySample
from berrysight.nets.blocks.irmb import IRMB
from berrysight.nets.blocks.kwconv import Warehouse, set_temperature
from berrysight.nets.targets import assign, complete_iou

BINS = 16  # the published counts include the bin values, which are not parameters here
FUSION = 256  # and leave out the iRMB fusion's two weights a channel


def count(module):
    return sum(parameter.numel() for parameter in module.parameters())


def build(name, **switches):
    arch = find_arch(name, switches)
    return arch.config.build(*((1, 3) if arch.finds_keypoints else (5, 0)), pretrained=False)


@pytest.mark.parametrize(
    ("name", "switches", "trained", "fused", "gflops"),
    [
        ("pose-n", {}, 2_662_110, 2_654_326, 6.62),
        ("pose-n", {"kwconv": True}, 2_747_660, 2_741_516, 6.64),
        ("pose-n", {"ela_hsfpn": True}, 2_558_718, 2_552_934, 5.47),
        ("pose-n", {"lscd_lqe": True}, 2_445_730, 2_439_354, 5.73),
        ("stem-yolo", {}, 2_444_596, 2_440_916, 4.67),
        ("gelan-s", {}, 7_289_343, 7_169_023, None),
        ("sgsnet", {}, 5_067_647 + FUSION, None, 15.3),
    ],
)
def test_check_values(name, switches, trained, fused, gflops):
    network = build(name, **switches)
    assert count(network) + BINS == trained
    fuse(network)
    assert fused is None or count(network) + BINS == fused
    with FlopCounterMode(display=False) as counter, torch.no_grad():
        network.maps(torch.zeros(1, 640, 640, 3, dtype=torch.uint8))
    assert gflops is None or counter.get_total_flops() / 1e9 == pytest.approx(gflops, rel=0.02)


def test_block_sizes():
    stem_yolo = build("stem-yolo")
    assert count(stem_yolo.backbone) == 1_415_762
    assert count(stem_yolo.head) + BINS == 135_010
    assert count(growthnet(False, widened=True)) == 1_261_664
    assert count(DySample(192)) == 32 * 193
    assert count(IRMB(128)) == 4 * 128**2 + 13 * 128


@pytest.mark.parametrize("switch", ["growthnet", "dysample", "irmb"])
def test_sgsnet_runs_at_any_size_without_each_part(switch):
    network = build("sgsnet", **{switch: False}).eval()
    decoded = network.head.decode(network.maps(torch.zeros(1, 50, 70, 3, dtype=torch.uint8)))
    assert decoded.scores.shape == (1, 5, 96 + 24 + 6) and count(network) != count(build("sgsnet"))


def test_repconv_fuses_exactly():
    block, x = RepConv(8, 8), torch.randn(4, 8, 9, 9)
    block(x * 3 + 1)
    before = block.eval()(x)
    fuse(block)
    assert count(block) == 8 * 8 * 9 + 8 and torch.allclose(block(x), before, atol=1e-5)


def test_dysample_is_bilinear_without_offsets_and_shifts_with_them():
    block, x = DySample(8), torch.randn(2, 8, 5, 7)
    block.offsets.weight.data.zero_()
    bilinear = F.interpolate(x, scale_factor=2, mode="bilinear")
    assert torch.allclose(block(x), bilinear, atol=1e-5)
    block.offsets.bias.data.view(4, 2, 4)[:, 0] = 4  # one input pixel to the right
    assert torch.allclose(block(x)[..., :-2], bilinear[..., 2:], atol=1e-5)


def test_irmb_attends_along_strided_grids():
    block, x = IRMB(64).eval(), torch.randn(1, 64, 28, 28, requires_grad=True)
    block.local.norm.weight.data.zero_()
    block(x)[0, :, 1, 2].sum().backward()
    expected = torch.zeros(28, 28, dtype=torch.bool)
    expected[1::4, 2::4] = True
    assert torch.equal(x.grad[0].abs().sum(0) > 0, expected)


def test_kwconv_starts_as_its_own_cells_and_ends_up_depending_on_the_picture():
    warehouse, x = Warehouse(layers=2), torch.randn(2, 4, 6, 6)
    _, second = warehouse.make(4, 5), warehouse.make(4, 5).eval()
    kernel = warehouse.cells[9:].permute(1, 2, 0).reshape(5, 4, 3, 3)
    assert torch.allclose(second(x), F.silu(second.norm(F.conv2d(x, kernel, padding=1))), atol=1e-5)
    set_temperature(second, 0)
    mixture = second.mixture(x)
    assert not torch.allclose(mixture[0], mixture[1]) and mixture.abs().sum(2).max() <= 1


@pytest.mark.parametrize(
    ("other", "ratio", "expected"),
    [
        ([5, 0, 15, 10], 1.0, 1 / 3 - 25 / 325),
        ([5, 0, 15, 10], 0.7, 14 / 84 - 25 / 325),
        ([8, 8, 18, 18], 0.7, 0 - 128 / 648),  # both overlaps are negative, and must not multiply
        (
            [0, 2.5, 10, 7.5],
            1.0,
            0.5 - (v := 4 / math.pi**2 * (math.atan(2) - math.pi / 4) ** 2) ** 2 / (0.5 + v),
        ),
    ],
)
def test_inner_iou(other, ratio, expected):
    boxes = torch.tensor([[0, 0, 10, 10], other], dtype=torch.float32)
    assert complete_iou(boxes[:1], boxes[1:], ratio).item() == pytest.approx(expected, abs=1e-4)


def test_assignment_by_hand():
    anchors = torch.tensor([[4.0, 12, 20, 28, 90], [4, 4, 4, 4, 4]])
    regions = torch.tensor([[0.0, 0, 24, 8], [16, 0, 32, 8]])
    fits = torch.tensor([[0.8, 0.4, 0.5, 1, 1], [1, 1, 0.6, 0.6, 1]])

    def judge(rows):
        return torch.ones(len(rows.object_ids)), fits[rows.object_ids, rows.anchor_ids]

    rows = assign(regions, torch.zeros(2, dtype=torch.long), anchors, judge)
    assert (rows.anchor_ids.tolist(), rows.object_ids.tolist()) == ([0, 1, 2, 3], [0, 0, 1, 1])
    assert rows.quality.tolist() == pytest.approx([0.8, 0.8 / 64, 0.6, 0.6])
