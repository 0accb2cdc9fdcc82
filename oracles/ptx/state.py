"""A block's state, and how an instruction's operands read and write it."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .errors import Unknown
from .memory import GlobalMemory, SharedMemory
from .parser import Kernel, Operand
from .values import BITS, TYPES, Array, literal, width

Mask = Array | None  # the threads that take part; None for all


@dataclass
class Block:
    """What the threads of one block share, and their registers."""

    registers: dict[str, Array]
    parameters: dict[str, Array]
    global_memory: GlobalMemory
    shared: SharedMemory
    copies: list[list[tuple[Array, Array, Array]]] = field(default_factory=lambda: [[]])  # cp.async, by group


Reader = Callable[[Block], Array]
Writer = Callable[[Block, Array, Mask], None]
Action = Callable[[Block, Mask], None]

_SPECIAL = re.compile(r"%(n?tid|n?ctaid|n?clusterid|cluster_n?ctaid)\.[xyz]|%(laneid|warpid|cluster_ctarank)")
_ADDRESS = re.compile(r"\[([%\w$]+)(?:\+?(-?\w+))?\]")


class Operands:
    """Readers and writers for the operands of one kernel at one block size."""

    def __init__(self, kernel: Kernel, threads: int) -> None:
        self.kernel, self.threads = kernel, threads
        self.warp_bits = np.uint32(1) << (np.arange(threads, dtype=np.uint32) >> 5)
        self._readers: dict[tuple[str, str], Reader] = {}
        self._unset = {dtype: np.full(threads, 0xCDCDCDCDCDCDCDCD % (1 << bits), dtype) for bits, dtype in BITS.items()}
        self._unset[TYPES["pred"]] = np.zeros(threads, bool)

    def _storage(self, name: str) -> np.dtype[Any] | None:
        declared = self.kernel.registers.get(name) or self.kernel.registers.get(name.rstrip("0123456789"))
        if declared is None:
            return BITS[32] if _SPECIAL.fullmatch(name) else None
        if declared not in TYPES:
            raise Unknown(f"a register of type {declared}")
        return TYPES["pred"] if declared == "pred" else BITS[width(declared)]

    def reader(self, operand: Operand, type_: str) -> Reader:
        if not isinstance(operand, str):
            if len(operand) != 1:
                raise Unknown("a vector in place of a scalar")
            operand = operand[0]
        if (operand, type_) not in self._readers:
            self._readers[operand, type_] = self._reader(operand, type_)
        return self._readers[operand, type_]

    def _reader(self, name: str, type_: str) -> Reader:
        dtype, stored = TYPES[type_], self._storage(name)
        if name.startswith("!"):
            positive = self.reader(name[1:], type_)
            return lambda block: ~positive(block)
        if stored is None:
            constant = np.full(self.threads, literal("0" if name == self.kernel.shared_symbol else name, dtype))
            return lambda block: constant
        unset = self._unset[stored]
        if stored == dtype:
            return lambda block: block.registers.get(name, unset)
        if stored.itemsize == dtype.itemsize:
            return lambda block: block.registers.get(name, unset).view(dtype)
        bits = BITS[width(type_)]
        return lambda block: block.registers.get(name, unset).astype(bits).view(dtype)

    def writer(self, operand: Operand) -> Writer:
        """A value narrower than its register is extended by its own sign."""
        name = operand if isinstance(operand, str) else operand[0]
        if name == "_":
            return lambda block, value, mask: None
        stored = self._storage(name)
        if stored is None:
            raise Unknown(f"register {name}")
        unset = self._unset[stored]

        def write(block: Block, value: Array, mask: Mask) -> None:
            if value.itemsize != stored.itemsize:
                value = (value.view(BITS[8 * value.itemsize]) if value.dtype.kind == "f" else value).astype(stored)
            elif value.dtype != stored:
                value = value.view(stored)
            block.registers[name] = value if mask is None else np.where(mask, value, block.registers.get(name, unset))

        return write

    def readers(self, operand: Operand, type_: str) -> list[Reader]:
        return [self.reader(each, type_) for each in vector(operand)]

    def writers(self, operand: Operand) -> list[Writer]:
        return [self.writer(each) for each in vector(operand)]

    def address(self, operand: Operand, space: str) -> Reader:
        parts = _ADDRESS.fullmatch(operand) if isinstance(operand, str) else None
        if parts is None:
            raise Unknown(f"address {operand}")
        type_ = "u32" if space == "shared" else "u64"
        base, offset = self.reader(parts[1], type_), literal(parts[2] or "0", TYPES[type_])
        return (lambda block: base(block) + offset) if offset else base


def vector(operand: Operand) -> tuple[str, ...]:
    return tuple(operand.split("|")) if isinstance(operand, str) else operand


def active(values: Array, mask: Mask) -> Array:
    return values if mask is None else values[mask]


def spread(values: Array, mask: Mask) -> Array:
    """The inverse of `active`."""
    if mask is None:
        return values
    full = np.zeros((len(mask), *values.shape[1:]), values.dtype)
    full[mask] = values
    return full
