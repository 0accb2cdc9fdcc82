"""Offsets that wrap: what an address would have been, had its 32-bit arithmetic been done in 64 bits.

The true value is followed only through sums, products, selections and changes of shape. A remainder, a mask of bits or
a right shift ends the trail, since that is how a hash that wraps on purpose becomes an index.
"""

import operator
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .domain import Value
from .intervals import Array
from .syntax import Op

INT32_REACH = 1 << 31  # In a buffer of no more bytes than this, every true offset fits in 32 bits.
_LINEAR = {"arith.addi": operator.add, "arith.subi": operator.sub, "arith.muli": operator.mul}
_LINEAR |= {"arith.shli": operator.lshift}
_SPREADING = ("tt.splat", "tt.broadcast")
_RESHAPING = ("tt.expand_dims", "tt.reshape", "arith.extsi", "tt.bitcast")


class Wrapped(NamedTuple):
    data: Array  # as the kernel has it. Holding it keeps its `id` from being used again.
    true: Array
    origin: Op  # where it first wrapped


class Wraps:
    """Those values of one program that differ from their true ones."""

    def __init__(self) -> None:
        self._by_id: dict[int, Wrapped] = {}

    def of(self, x: Value) -> Wrapped | None:
        return self._by_id.get(id(x.data))

    def follow(self, op: Op, operands: Sequence[Value], result: Value) -> None:
        if result.type.kind == "float" or result.type.bits < 32 or result.type.window:
            return
        earlier = next(filter(None, map(self.of, operands)), None)
        if earlier is None and op.name not in (*_LINEAR, "arith.trunci"):
            return
        true = self._true_result(op, operands, result)
        if true is not None and np.any(true != result.data):
            self._by_id[id(result.data)] = Wrapped(result.data, true, earlier.origin if earlier else op)

    def _true(self, x: Value) -> Array:
        wrapped = self.of(x)
        return np.asarray(wrapped.true if wrapped else x.data, np.int64)

    def _true_result(self, op: Op, operands: Sequence[Value], result: Value) -> Array | None:
        true = [self._true(each) for each in operands]
        if op.name in _LINEAR:
            return _LINEAR[op.name](*true)
        if op.name in _SPREADING:
            return np.broadcast_to(true[0], result.type.shape)
        if op.name in _RESHAPING:
            return true[0].reshape(np.shape(result.data))
        match op.name:
            case "tt.addptr":
                return true[0] + true[1] * result.type.pointee.bytes
            case "tt.trans":
                return true[0].transpose([int(axis) for axis in op.attrs["order"]])
            case "arith.select":
                return np.where(*true)
            case "arith.trunci":
                return true[0]
            case "arith.extui":  # Unsigned arithmetic wraps only at 2^32.
                return np.where(true[0] >= 1 << 32, true[0], result.data)
        return None
