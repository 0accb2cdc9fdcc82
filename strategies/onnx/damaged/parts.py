"""The parts of a ModelProto, each under an address made of names, which stays the same when other parts go."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Generic, TypeAlias, TypeVar

from onnx import FunctionProto, GraphProto, ModelProto, NodeProto

P = TypeVar("P", covariant=True)
Body: TypeAlias = GraphProto | FunctionProto


@dataclass(frozen=True)
class Site(Generic[P]):
    """One part, and what is around it."""

    part: P
    address: str
    model: ModelProto
    bodies: tuple[Body, ...] = ()  # the graphs or the function that it is in, outermost first
    nodes: tuple[NodeProto, ...] = ()  # likewise, the nodes that it belongs to

    @property
    def body(self) -> Body:
        return self.bodies[-1]


def sites(model: ModelProto, kind: type[P]) -> list[Site[P]]:
    """Those of one kind of message. Of two with one address, only the first."""
    found: dict[str, Site[P]] = {}
    for site in _walk(Site(model, "model", model)):
        if isinstance(site.part, kind):
            found.setdefault(site.address, site)
    return list(found.values())


def _walk(top: Site[ModelProto]) -> Iterator[Site[Any]]:
    yield top
    for body in (top.part.graph, *top.part.functions):
        yield from _body(top, body)


def _body(outer: Site[Any], body: Body) -> Iterator[Site[Any]]:
    model, bodies, nodes = outer.model, (*outer.bodies, body), outer.nodes
    yield Site(body, body.name, model, outer.bodies, nodes)
    if isinstance(body, GraphProto):
        for field in ("input", "output", "value_info"):
            for declared in getattr(body, field):
                yield Site(declared, f"{body.name}.{field}.{declared.name}", model, bodies, nodes)
        for tensor in body.initializer:
            yield Site(tensor, tensor.name, model, bodies, nodes)
        for sparse in body.sparse_initializer:
            yield from _sparse(Site(sparse, sparse.values.name, model, bodies, nodes))
    for node in body.node:
        yield Site(node, node.name, model, bodies, nodes)
        for attribute in node.attribute:
            site = Site(attribute, f"{node.name}.{attribute.name}", model, bodies, (*nodes, node))
            yield site
            if attribute.HasField("t"):
                yield replace(site, part=attribute.t)
            if attribute.HasField("sparse_tensor"):
                yield from _sparse(replace(site, part=attribute.sparse_tensor))
            if attribute.HasField("g"):
                yield from _body(site, attribute.g)


def _sparse(site: Site[Any]) -> Iterator[Site[Any]]:
    yield site
    for field in ("values", "indices"):
        yield replace(site, part=getattr(site.part, field), address=f"{site.address}.{field}")


def subgraphs_of(node: NodeProto) -> list[GraphProto]:
    return [attribute.g for attribute in node.attribute if attribute.HasField("g")]


def given_names(body: Body) -> list[str]:
    """The values that it has before its first node."""
    if isinstance(body, FunctionProto):
        return list(body.input)
    tensors = [*body.initializer, *(sparse.values for sparse in body.sparse_initializer)]
    return list(dict.fromkeys(entry.name for entry in (*body.input, *tensors)))


def results_of(*nodes: NodeProto) -> list[str]:
    return [name for node in nodes for name in node.output if name]


def defined_names(body: Body) -> list[str]:
    return [*given_names(body), *results_of(*body.node)]


def free_names(*nodes: NodeProto) -> list[str]:
    """What these nodes and their subgraphs read, and do not define."""
    read: list[str] = []
    for node in nodes:
        read += node.input
        for graph in subgraphs_of(node):
            given = given_names(graph)
            read += [name for name in free_names(*graph.node) if name not in given]
    own = {"", *results_of(*nodes)}
    return [name for name in dict.fromkeys(read) if name not in own]


def position(entries: Any, entry: object) -> int:
    """By identity, since messages compare by content."""
    return next(index for index, other in enumerate(entries) if other is entry)
