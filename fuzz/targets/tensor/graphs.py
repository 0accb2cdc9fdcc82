"""Simpler graphs: with fewer nodes, or with a plain one where any would do."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from ....oracles.tensor import Case, Node, evaluate
from ....oracles.tensor.operator import Dialect
from .editing import changed, put, tidy, with_values


def fewer_nodes(case: Case, dialect: Dialect) -> Iterator[Case]:
    program = case.program
    if len(program.nodes) == 1:
        return
    known = evaluate(program, case.feeds[0], dialect).values
    arrays = {name: value for name, value in known.items() if isinstance(value, np.ndarray)}
    produced = {name for node in program.nodes for name in node.outputs}
    for node in program.nodes:  # One node alone, and then with all that feeds it.
        needed = produced.intersection(node.inputs)
        if needed <= arrays.keys():
            alone = changed(case, outputs=node.outputs)
            yield tidy(with_values(alone, {name: arrays[name] for name in sorted(needed)}, constant=False))
    yield from (tidy(changed(case, outputs=node.outputs)) for node in program.nodes)
    if len(program.outputs) > 1:
        for name in program.outputs:
            yield tidy(changed(case, outputs=tuple(other for other in program.outputs if other != name)))
    for node in program.nodes:
        outputs = tuple(name for name in program.outputs if name not in node.outputs)
        exposed = tuple(dict.fromkeys((*outputs, *(name for name in node.inputs if name in produced))))
        if exposed:
            yield tidy(changed(case, outputs=exposed))
        if outputs and set(node.outputs) <= arrays.keys():
            for constant in (False, True):
                values = {name: arrays[name] for name in node.outputs}
                yield tidy(with_values(changed(case, outputs=outputs), values, constant=constant))
    for node in program.nodes:
        for operand in dict.fromkeys(filter(None, node.inputs)):
            if operand in produced or node.outputs[0] not in program.outputs:
                yield _bypassing(case, node, operand)


def _bypassing(case: Case, skipped: Node, operand: str) -> Case:
    """Without one node, whose operand takes the place of its first result."""

    def renamed(names: Sequence[str]) -> tuple[str, ...]:
        return tuple(operand if name == skipped.outputs[0] else name for name in names)

    nodes = tuple(replace(node, inputs=renamed(node.inputs)) for node in case.program.nodes)
    return tidy(changed(case, nodes=nodes, outputs=tuple(dict.fromkeys(renamed(case.program.outputs)))))


def with_stand_ins(case: Case, dialect: Dialect, stand_ins: Sequence[str]) -> Iterator[Case]:
    """One node is exchanged for an operator of one operand: its own first, or else the value that it gave."""
    program = case.program
    if len(program.nodes) == 1:
        return
    values = evaluate(program, case.feeds[0], dialect).values
    for index, node in enumerate(program.nodes):
        result = node.outputs[0]
        for op in stand_ins[: stand_ins.index(node.op)] if node.op in stand_ins else stand_ins:
            if len(node.outputs) == 1 and node.inputs:
                yield tidy(changed(case, nodes=put(program.nodes, index, Node(op, node.inputs[:1], (result,)))))
            if len(node.outputs) == 1 and isinstance(value := values.get(result), np.ndarray):
                fed = with_values(case, {f"{result}_in": value}, constant=False)
                yield tidy(changed(fed, nodes=put(program.nodes, index, Node(op, (f"{result}_in",), (result,)))))
