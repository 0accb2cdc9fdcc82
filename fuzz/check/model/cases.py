"""Nodes of the user's model as a tensor Case, which the oracles can read. It has none of the user's names."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ....oracles.expectation import Undecided, Unspecified
from ....oracles.tensor import Case, Evaluation, Input, Node, Program, Tensor, evaluate
from ....oracles.tensor.onnx import old_opsets
from ....oracles.tensor.onnx.protos import read_node
from ....oracles.tensor.onnx.schema import OPSETS
from ....oracles.tensor.onnx.scope import has_oracles
from ...targets.ort.dialect import DIALECT, dialect
from .graph import Scope

MOST_ELEMENTS = 1 << 25
"""Of the operands and results of what an oracle judges. It computes in float64, with several arrays for each."""

NO_ORACLE = "no oracle"
TOO_LARGE = "too large for the oracle"

_NEWEST_OPSET = 29  # A later one may mean something else.


class Restated(NamedTuple):
    case: Case
    names: dict[str, str]  # the model's name for each of the case's


def size_of(scope: Scope, indices: Sequence[int]) -> int:
    """The elements that an oracle would compute with. It reads only some rows of a table that is gathered from."""
    graph, values = scope
    nodes = [graph.nodes[index] for index in indices]
    operands = [name for node in nodes for name in (node.input[1:] if node.op_type == "Gather" else node.input)]
    return sum(graph.size(name, values) for name in {*operands, *(name for node in nodes for name in node.output)})


def restated(scope: Scope, indices: Sequence[int], *, lift: bool = True) -> Restated | None:
    """None if a Case cannot say these nodes. To `lift` is to say those of an old opset in the oracles' first one."""
    graph, values = scope
    arrays = {name: graph.value(name, values) for name in graph.needs(indices)}
    if any(graph.bodies[index] for index in indices) or not all(isinstance(x, np.ndarray) for x in arrays.values()):
        return None
    try:
        nodes = [read_node(graph.nodes[index]) for index in indices]
    except (ValueError, KeyError, TypeError):
        return None
    outputs = [name for node in nodes for name in node.outputs if name]
    if len(set(outputs)) < len(outputs):  # The oracles would take such a node for valid.
        return None
    if "" not in graph.opsets and not all(node.domain for node in nodes):  # Nothing says what its operator means.
        return None
    tensors = {name: Tensor(array) for name, array in arrays.items()}
    fed = [name for name in tensors if name not in graph.fixed]
    opset = graph.opsets.get("", OPSETS.start)
    if lift and opset < OPSETS.start:
        for position, node in enumerate(nodes):
            operands: dict[str, Any] = {name: arrays.get(name, values.get(name)) for name in node.inputs if name}
            is_known = all(isinstance(operand, np.ndarray) for operand in operands.values())
            lifted = old_opsets.lifted(node, opset, operands) if is_known else None
            if lifted is None:
                return None
            nodes[position], added = lifted
            tensors |= added
        opset = OPSETS.start
    made = {name for node in nodes for name in node.outputs}
    program = Program(
        opset,
        inputs=tuple(Input(name, tensors[name].dtype, tensors[name].shape) for name in fed),
        constants={name: tensor for name, tensor in tensors.items() if name not in fed},
        nodes=tuple(nodes),
        outputs=tuple(name for name in graph.results(indices) if name in made),
        domains={node.domain: graph.opsets.get(node.domain, 1) for node in nodes if node.domain},
    )
    return _renamed(program, {name: tensors[name] for name in fed})


def _renamed(program: Program, feed: Mapping[str, Tensor]) -> Restated:
    order = [*program.constants, *feed, *(name for node in program.nodes for name in node.outputs if name)]
    new = {name: f"v{number}" for number, name in enumerate(dict.fromkeys(order), 1)} | {"": ""}

    def renamed(node: Node) -> Node:
        return replace(node, inputs=tuple(new[x] for x in node.inputs), outputs=tuple(new[x] for x in node.outputs))

    program = replace(
        program,
        inputs=tuple(replace(declared, name=new[declared.name]) for declared in program.inputs),
        constants={new[name]: tensor for name, tensor in program.constants.items()},
        nodes=tuple(map(renamed, program.nodes)),
        outputs=tuple(new[name] for name in program.outputs),
    )
    case = Case(program, ({new[name]: tensor for name, tensor in feed.items()},))
    return Restated(case, {ours: theirs for theirs, ours in new.items()})


def is_modelled(case: Case) -> bool:
    return case.program.opset <= _NEWEST_OPSET and has_oracles(case.program)


def expected_of(scope: Scope, index: int, provider: str) -> tuple[Restated | None, Evaluation]:
    """What one node must do. If no oracle can say, the reason is that of an `Undecided`, and there is no case."""

    def undecided(reason: str) -> tuple[None, Evaluation]:
        return None, Evaluation(Undecided(reason), {}, ())

    if scope.graph.nodes[index].op_type not in {*DIALECT.operators, *old_opsets.RENAMED}:
        return undecided(NO_ORACLE)
    if size_of(scope, [index]) > MOST_ELEMENTS:
        return undecided(TOO_LARGE)
    found = restated(scope, [index])
    if found is None or not is_modelled(found.case):
        return undecided(f"{NO_ORACLE} for its types, attributes or opset")
    try:
        roomy = replace(dialect(provider), max_elements=MOST_ELEMENTS)
        evaluation = evaluate(found.case.program, found.case.feeds[0], roomy)
    except MemoryError:
        return undecided(TOO_LARGE)
    except (TypeError, ValueError, LookupError, ArithmeticError, AttributeError):
        return undecided("an attribute or operand of the wrong form")
    is_old = scope.graph.opsets.get("", OPSETS.start) < OPSETS.start
    if is_old and old_opsets.is_newer(scope.graph.nodes[index].op_type, evaluation.classes[0]):
        evaluation = replace(evaluation, expectation=Unspecified("its opset has no negative axes or indices"))
    return found, evaluation
