"""The GPUs that the stand-in pretends to be."""

from __future__ import annotations

from typing import NamedTuple

REGISTERS = 65536
MILLISECONDS = 1.0  # that everything takes


class Device(NamedTuple):
    name: str
    memory: int
    shared: int  # the most bytes for one block
    threads: int  # on one multiprocessor
    multiprocessors: int
    capability: tuple[int, int]
    warp: int = 32
    backend: str = "cuda"


DEVICES: dict[int | str, Device] = {
    80: Device("NVIDIA A100", 80 << 30, 163 << 10, 2048, 108, (8, 0)),
    86: Device("NVIDIA A10", 24 << 30, 99 << 10, 1536, 72, (8, 6)),
    89: Device("NVIDIA L40S", 48 << 30, 99 << 10, 1536, 142, (8, 9)),
    90: Device("NVIDIA H100", 80 << 30, 227 << 10, 2048, 132, (9, 0)),
    "gfx942": Device("AMD Instinct MI300X", 192 << 30, 64 << 10, 2048, 304, (9, 4), 64, "hip"),
}


def arch_of(text: str) -> int | str:
    """NVIDIA's are numbers, and AMD's are names."""
    return int(text) if text.isdecimal() else text
