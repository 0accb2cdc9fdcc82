"""A graph one node at a time, so that an inexact result can be an operand."""

import functools
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from ..expectation import Expectation
from .case import Node, Program
from .evaluate import apply
from .operator import Dialect
from .values import Inexact, Value


def exposed(program: Program) -> Program:
    """With every result of every node among its outputs."""
    results = (name for node in program.nodes for name in node.outputs if name)
    return replace(program, outputs=tuple(dict.fromkeys((*results, *program.outputs))))


class Judged(NamedTuple):
    node: Node
    expectation: Expectation[tuple[Value, ...]]
    classes: frozenset[str]


def node_by_node(program: Program, seen: Mapping[str, Any], dialect: Dialect) -> Iterator[Judged]:
    """What each node had to do with the operands that it really got. `seen` has the inputs and all the results."""
    values = {**{name: tensor.array for name, tensor in program.constants.items()}, **seen}
    for node in program.nodes:
        operands = [values[name] if name else None for name in node.inputs]
        yield Judged(node, *apply(dialect, program.opset, node, operands))


def approximating(dialect: Dialect) -> Dialect:
    """Its operators give their best value as if it were exact. That shows validity and shapes, but judges no value."""
    operators = {
        name: replace(operator, meaning=functools.partial(_without_slack, operator.meaning))
        for name, operator in dialect.operators.items()
    }
    return replace(dialect, operators=operators)


def _without_slack(meaning: Callable[..., Any], /, *operands: Any, **attributes: Any) -> tuple[Any, ...]:
    result = meaning(*operands, **attributes)
    results = result if isinstance(result, tuple) else (result,)
    return tuple(value.array if isinstance(value, Inexact) else value for value in results)
