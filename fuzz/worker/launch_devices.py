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


DEVICES = {
    80: Device("NVIDIA A100", 80 << 30, 163 << 10, 2048, 108),
    86: Device("NVIDIA A10", 24 << 30, 99 << 10, 1536, 72),
    89: Device("NVIDIA L40S", 48 << 30, 99 << 10, 1536, 142),
    90: Device("NVIDIA H100", 80 << 30, 227 << 10, 2048, 132),
}
