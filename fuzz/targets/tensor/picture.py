"""The picture of a tensor case: the size that overflows, or how an axis is split."""

import numpy as np

from ....oracles.expectation import Rejects
from ....oracles.tensor import Case, evaluate
from ....oracles.tensor.operator import Dialect
from ...pictures import Picture, Segments

_SPLITS = ("Split", "SplitToSequence", "split_with_sizes", "split_with_sizes_copy", "unsafe_split_with_sizes")


def picture(case: Case, dialect: Dialect) -> Picture | None:
    evaluation = evaluate(case.program, case.feeds[-1], dialect)
    if isinstance(evaluation.expectation, Rejects) and evaluation.expectation.overflow:
        return evaluation.expectation.overflow
    for node in case.program.nodes:
        if node.op not in _SPLITS:
            continue
        data = evaluation.values.get(node.inputs[0])
        sizes_operand = evaluation.values.get(node.inputs[1]) if len(node.inputs) > 1 else None
        sizes = node.attributes.get("split", node.attributes.get("sizes", sizes_operand))
        axis = node.attributes.get("axis", node.attributes.get("dim", 0))
        if not isinstance(data, np.ndarray) or not isinstance(sizes, tuple | np.ndarray):
            continue
        if np.ndim(sizes) == 1 and isinstance(axis, int) and -data.ndim <= axis < data.ndim:
            return Segments(data.shape[axis], tuple(map(int, sizes)))
    return None
