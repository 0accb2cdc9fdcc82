"""The GPUs that the stand-in pretends to be."""

from __future__ import annotations

from typing import NamedTuple

MULTIPROCESSORS = 4  # A persistent kernel makes a block for each, and fewer blocks go round their loops more often.
REGISTERS = 65536
MILLISECONDS = 1.0  # that everything takes


class Device(NamedTuple):
    name: str
    memory: int
    shared: int  # the most bytes for one block
    threads: int  # on one multiprocessor


DEVICES = {
    80: Device("NVIDIA A100", 80 << 30, 163 << 10, 2048),
    86: Device("NVIDIA A10", 24 << 30, 99 << 10, 1536),
    89: Device("NVIDIA L40S", 48 << 30, 99 << 10, 1536),
    90: Device("NVIDIA H100", 80 << 30, 227 << 10, 2048),
}
