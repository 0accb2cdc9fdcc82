"""The graph of a function's blocks: which come before which, and where the arms of a branch meet again."""

import functools
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from .syntax import Function, Unreadable, walk

_EXIT = "exit"  # No label is spelled so.
Edges = Mapping[str, Sequence[str]]


def _ordered(edges: Edges, start: str) -> list[str]:
    """What `start` reaches, in reverse postorder: only an edge that closes a cycle points backwards."""
    order = []
    seen = {start}
    stack = [(start, iter(edges[start]))]
    while stack:
        node, successors = stack[-1]
        unseen = next((successor for successor in successors if successor not in seen), None)
        if unseen is None:
            order.append(node)
            stack.pop()
        else:
            seen.add(unseen)
            stack.append((unseen, iter(edges[unseen])))
    return order[::-1]


def _reversed(edges: Edges) -> Edges:
    sources: dict[str, list[str]] = {node: [] for node in edges}
    for node, successors in edges.items():
        for successor in successors:
            sources[successor].append(node)
    return sources


def _dominators(edges: Edges, start: str) -> dict[str, str]:
    """For each node that `start` reaches, the last other node that is on every path to it."""
    order = _ordered(edges, start)
    position = {node: at for at, node in enumerate(order)}
    sources = _reversed(edges)
    nearest = {start: start}

    def common(a: str, b: str) -> str:
        while a != b:
            if position[a] > position[b]:
                a = nearest[a]
            else:
                b = nearest[b]
        return a

    changed = True
    while changed:
        changed = False
        for node in order[1:]:
            found = functools.reduce(common, (source for source in sources[node] if source in nearest))
            changed |= nearest.get(node) != found
            nearest[node] = found
    return nearest


def _edges(function: Function) -> Edges:
    edges = {label: [to for to, _ in block.ops[-1].jumps] or [_EXIT] for label, block in function.blocks.items()}
    return edges | {_EXIT: []}


def drop_unreachable(function: Function) -> None:
    """The front end ends most functions with a block that nothing jumps to, and that returns poison."""
    reachable = set(_ordered(_edges(function), ""))
    function.blocks = {label: block for label, block in function.blocks.items() if label in reachable}


def check_dominance(function: Function) -> None:
    """Raises `Unreadable` if a value is used on a path that does not define it."""
    nearest = _dominators(_edges(function), "")
    homes = {}
    for label, block in function.blocks.items():
        homes |= dict.fromkeys(block.arguments, label)
        homes |= {result: label for op in block.ops for result in op.results}
    for label in nearest.keys() - {"", _EXIT}:
        above = {label}
        node = label
        while node:
            node = nearest[node]
            above.add(node)
        for op in walk([function.blocks[label]]):
            used = [*op.operands, *(value for _, passed in op.jumps for value in passed)]
            if any(homes.get(value, label) not in above for value in used):
                raise Unreadable(op.line, "an operand is not defined on every path")


class Graph(NamedTuple):
    joins: Mapping[str, str]  # for a block, the first that every path from it comes to, if there is one
    has_loop: bool


@functools.lru_cache(maxsize=256)
def graph_of(function: Function) -> Graph:
    edges = _edges(function)
    position = {node: at for at, node in enumerate(_ordered(edges, ""))}
    has_loop = any(position[successor] <= at for node, at in position.items() for successor in edges[node])
    joins = {label: join for label, join in _dominators(_reversed(edges), _EXIT).items() if join != _EXIT}
    return Graph(joins, has_loop)
