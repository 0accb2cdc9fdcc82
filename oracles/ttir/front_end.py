"""Defects of Triton's front end. They leave wrong TTIR, which the compiled code then follows faithfully.

Only a function of Triton's own library can show one, since only it has a meaning apart from its TTIR.
"""

import re
from collections.abc import Iterator, Sequence

import numpy as np

from .domain import Value
from .syntax import Block, Module, Op, walk

# A callee's name spells its constant arguments: `tl.int1` by its name, or in later releases as `cu1`.
_ONE_BIT_DTYPE = re.compile(r"(int1|_cu1)(?![0-9])")


def _with_callees(module: Module, blocks: Sequence[Block]) -> Iterator[Op]:
    for op in walk(blocks):
        yield op
        if op.name == "tt.call":
            yield from walk(list(module.functions[op.attrs["callee"]].blocks.values()))


def loses_count(module: Module, site: Op, op: Op, operand: Value) -> bool:
    """Whether the library adds up flags in a single bit, unasked, and two are true. It has `xor_sum` for a parity.

    `site` is the operation of the kernel's own source that led to `op`.
    """
    if op.name not in ("tt.reduce", "tt.scan") or operand.type.bits != 1 or np.any(operand.undefined):
        return False
    if site.name != "tt.call" or _ONE_BIT_DTYPE.search(site.attrs["callee"]):
        return False
    adds = any(each.name == "arith.addi" for each in _with_callees(module, op.regions))
    return adds and bool(np.any(np.sum(operand.data, axis=op.attrs["axis"]) > 1))
