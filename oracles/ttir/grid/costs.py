"""What one pass through a block costs those who compute all its values."""

import functools
from typing import NamedTuple

from .. import rules
from ..flow import flow_of
from ..syntax import Block, Module, Op, walk
from .tiles import PRODUCTS_PER_UNIT

_LANES_PER_UNIT = 2048  # of the careful interpreter
_ACCESS = 4  # An access costs so many elementwise operations.
_COMBINER = 6  # operations in each round of a reduction


class Cost(NamedTuple):
    careful: int
    plain: int  # Only what the plain executor cannot leave unexpanded.


def _cost_of(module: Module, op: Op) -> Cost:
    types = [module.types[each] for each in (*op.operands, *op.results)]
    lanes = max((each.lanes for each in types), default=1)
    careful = 1 + lanes // _LANES_PER_UNIT
    if op.name in rules.LOADS or op.name in rules.WRITES:
        return Cost(careful * (1 + _ACCESS), lanes * _ACCESS)
    if op.name in ("tt.reduce", "tt.scan"):
        return Cost(careful + _COMBINER * lanes.bit_length(), 2 * lanes)
    if op.name == "tt.dot":
        return Cost(careful, lanes + types[-1].lanes * types[0].shape[-1] // PRODUCTS_PER_UNIT)
    is_arithmetic = rules.is_elementwise(op.name) and types[-1].kind == "float"
    return Cost(careful, lanes if is_arithmetic else 0)


@functools.lru_cache(maxsize=16)
def block_costs(module: Module) -> dict[Op, Cost]:
    """By the operation that ends each block. Blocks inside it are counted on their own."""
    live = flow_of(module).live
    blocks: list[Block] = []
    for function in module.functions.values():
        outermost = list(function.blocks.values())
        blocks += [*outermost, *(region for op in walk(outermost) for region in op.regions)]
    costs = {}
    for block in blocks:
        each = [_cost_of(module, op) for op in block.ops if not op.results or not live.isdisjoint(op.results)]
        costs[block.ops[-1]] = Cost(sum(cost.careful for cost in each), sum(cost.plain for cost in each))
    return costs
