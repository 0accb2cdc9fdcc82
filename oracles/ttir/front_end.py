"""Defects of Triton's front end. They leave wrong TTIR, which the compiled code then follows faithfully.

Only a function of Triton's own library can show one, since only it has a meaning apart from its TTIR.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from .domain import Value
from .syntax import Block, Module, Op, walk


def _with_callees(module: Module, blocks: Sequence[Block]) -> Iterator[Op]:
    for op in walk(blocks):
        yield op
        if op.name == "tt.call":
            yield from walk(list(module.functions[op.attrs["callee"]].blocks.values()))


def loses_count(module: Module, op: Op, operand: Value) -> bool:
    """Whether the library adds up flags in a single bit, and two are true. It has `xor_sum` for a parity."""
    if op.name not in ("tt.reduce", "tt.scan") or operand.type.bits != 1 or np.any(operand.undefined):
        return False
    if not any(each.source for each in module.ops()):
        return False  # Where a text has locations, only the library's operations have no `source`.
    adds = any(each.name == "arith.addi" and not each.source for each in _with_callees(module, op.regions))
    return adds and bool(np.any(np.sum(operand.data, axis=op.attrs["axis"]) > 1))
