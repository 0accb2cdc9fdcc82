"""Operators that ONNX Runtime builds from one template, so that one defect shows in several.

A finding shrinks to the first of a family that fails in the same way, and lists the others in its subject.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import onnx.defs

from ....oracles.tensor import Case, Program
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
        "Max Min Sum",
        "Less Greater LessOrEqual GreaterOrEqual Equal",
        "And Or",
    )
]
FAMILY_OF: dict[str, tuple[str, ...]] = {op: family for family in _FAMILIES for op in family}


NEUTRAL = ("Identity", "Neg")
STAND_INS = (*NEUTRAL, "Transpose")
"""In a graph, these take the place of a node for which any would do, or any that only moves elements."""


def kin(case: Case) -> Mapping[str, Sequence[str]]:
    """For each operator of the case, those that shrinking may put in its place."""
    stand_ins = STAND_INS if len(case.program.nodes) > 1 else ()
    return {node.op: (*FAMILY_OF.get(node.op, ()), *stand_ins) for node in case.program.nodes}


def particularity(case: Case) -> int:
    """For the order of "simpler": how far a graph's nodes are from being stand-ins."""
    ops = [node.op for node in case.program.nodes]
    return sum(STAND_INS.index(op) if op in STAND_INS else len(STAND_INS) for op in ops)


def rank(case: Case) -> int:
    """For the order of "simpler": how far down their families the operators are."""
    return sum(FAMILY_OF[node.op].index(node.op) for node in case.program.nodes if node.op in FAMILY_OF)


def substituted(case: Case) -> Iterator[Case]:
    """The case with one operator exchanged for another of its family, in the first opset that can say it."""
    for index, node in enumerate(case.program.nodes):
        for op in FAMILY_OF.get(node.op, ()):
            program = _with_operator(case.program, index, op) if op != node.op else None
            if program:
                yield replace(case, program=program)


def _with_operator(program: Program, index: int, op: str) -> Program | None:
    node = program.nodes[index]
    opsets = (program.opset, 11, 19) if len(program.nodes) == 1 else (program.opset,)
    for opset in opsets:
        if not onnx.defs.has(op, opset):
            continue
        lost = signature(node.op, program.opset).attributes - signature(op, 19).attributes - {"axes"}
        attributes = {name: value for name, value in node.attributes.items() if name not in lost}
        nodes = list(program.nodes)
        nodes[index] = replace(node, op=op, attributes=attributes)
        changed = replace(program, opset=opset, nodes=tuple(nodes))
        if not program_fault(changed):
            return changed
    return None
