"""Operators that ONNX Runtime builds from one template, so that one defect shows in several.

A finding shrinks to the first of a family that fails in the same way, and lists the others in its subject.
"""

from collections.abc import Iterator
from dataclasses import replace

import onnx.defs

from ....oracles.tensor import Case
from ....oracles.tensor.onnx.schema import program_fault, signature

_FAMILIES: list[tuple[str, ...]] = [
    tuple(family.split())
    for family in (
        "ReduceSum ReduceMean ReduceMax ReduceMin ReduceProd ReduceL1 ReduceSumSquare ReduceL2 ReduceLogSum "
        "ReduceLogSumExp",
        "ArgMax ArgMin",
        "MaxPool AveragePool LpPool",
        "GlobalMaxPool GlobalAveragePool GlobalLpPool",
        "Conv ConvTranspose",
        "Add Sub Mul",
        "Div Mod",
        "Max Min Sum",
        "Less Greater LessOrEqual GreaterOrEqual Equal",
        "And Or",
    )
]
KIN: dict[str, tuple[str, ...]] = {op: family for family in _FAMILIES for op in family}


def seniority(case: Case) -> int:
    return sum(KIN[node.op].index(node.op) for node in case.program.nodes if node.op in KIN)


def substituted(case: Case) -> Iterator[Case]:
    """The case with one operator exchanged for another of its family, in the first opset that can say it."""
    program = case.program
    for index, node in enumerate(program.nodes):
        for op in KIN.get(node.op, ()):
            for opset in (program.opset, 11, 19) if len(program.nodes) == 1 else (program.opset,):
                if op == node.op or not onnx.defs.has(op, opset):
                    continue
                own = signature(node.op, program.opset).attributes - signature(op, 19).attributes - {"axes"}
                attributes = {name: value for name, value in node.attributes.items() if name not in own}
                nodes = (
                    *program.nodes[:index],
                    replace(node, op=op, attributes=attributes),
                    *program.nodes[index + 1 :],
                )
                if not program_fault(changed := replace(program, opset=opset, nodes=nodes)):
                    yield replace(case, program=changed)
                    break
