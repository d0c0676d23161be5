"""This process's device, and its place among those that torchrun or Accelerate started."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TypeVar

import torch
from torch import distributed, nn

Value = TypeVar("Value")


@dataclass(frozen=True)
class Process:
    device: torch.device
    rank: int
    count: int

    @property
    def dtype(self) -> torch.dtype:
        """bfloat16 where the hardware has it; emulated, it is slower than float32."""
        if self.device.type == "cuda":
            native = torch.cuda.is_bf16_supported(including_emulation=False)
        else:
            native = torch.cpu._is_avx512_bf16_supported()
        return torch.bfloat16 if native else torch.float32

    def wrap(self, network: nn.Module) -> nn.Module:
        return nn.parallel.DistributedDataParallel(network) if self.count > 1 else network

    def from_first(self, value: Value) -> Value:
        """The first process's value, in every process."""
        box = [value]
        if self.count > 1:
            distributed.broadcast_object_list(box)
        return box[0]


@contextmanager
def joined() -> Iterator[Process]:
    count, device = int(os.environ.get("WORLD_SIZE", 1)), torch.device("cpu")
    if torch.cuda.is_available():
        device = torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0)))
        torch.cuda.set_device(device)
    if count == 1:
        yield Process(device, 0, 1)
        return
    nccl = device.type == "cuda" and distributed.is_nccl_available()
    distributed.init_process_group("nccl" if nccl else "gloo")
    try:
        yield Process(device, distributed.get_rank(), count)
    finally:
        distributed.destroy_process_group()
