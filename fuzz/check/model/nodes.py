"""Questions about ONNX's nodes, as protocol buffers."""

import copy
import graphlib
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import onnx
from onnx import helper, numpy_helper

STANDARD = ("", "ai.onnx")  # the names of its domain

_CONSTANT_TYPES = {"float": np.float32, "int": np.int64, "string": object}


def subgraphs(node: onnx.NodeProto) -> dict[str, onnx.GraphProto]:
    """By the name of their attribute."""
    return {attribute.name: attribute.g for attribute in node.attribute if attribute.HasField("g")}


def graphs_in(nodes: Iterable[onnx.NodeProto]) -> Iterator[onnx.GraphProto]:
    """At every depth."""
    for node in nodes:
        for graph in subgraphs(node).values():
            yield graph
            yield from graphs_in(graph.node)


def with_inner(nodes: Sequence[onnx.NodeProto]) -> list[onnx.NodeProto]:
    return [*nodes, *(node for graph in graphs_in(nodes) for node in graph.node)]


def own_names(graph: onnx.GraphProto) -> set[str]:
    """Those that it defines, and so hides of the graphs around it."""
    names = {value.name for value in (*graph.input, *graph.initializer)}
    names |= {tensor.values.name for tensor in graph.sparse_initializer}
    return names | {name for node in graph.node for name in node.output}


def reads(node: onnx.NodeProto) -> list[str]:
    """Its inputs, and what its subgraphs take from outside."""
    names = [name for name in node.input if name]
    for graph in subgraphs(node).values():
        own = own_names(graph)
        used = [name for inner in graph.node for name in reads(inner)] + [value.name for value in graph.output]
        names += [name for name in used if name not in own]
    return list(dict.fromkeys(names))


def in_order(nodes: Sequence[onnx.NodeProto]) -> list[onnx.NodeProto]:
    """ONNX requires this order, but ONNX Runtime does not. A graph with a cycle stays as it is."""
    maker = {name: index for index, node in enumerate(nodes) for name in node.output}
    before = {index: [maker[name] for name in reads(node) if name in maker] for index, node in enumerate(nodes)}
    if all(earlier < index for index, makers in before.items() for earlier in makers):
        return list(nodes)
    try:
        return [nodes[index] for index in graphlib.TopologicalSorter(before).static_order()]
    except graphlib.CycleError:
        return list(nodes)


def as_initializer(node: onnx.NodeProto) -> onnx.TensorProto | None:
    """A dense Constant has no kernel: ONNX Runtime, too, makes an initializer of it as it loads the model."""
    if node.op_type != "Constant" or node.domain not in STANDARD or not len(node.attribute) == len(node.output) == 1:
        return None
    (attribute,) = node.attribute
    if attribute.HasField("t"):
        tensor = copy.deepcopy(attribute.t)
        tensor.name = node.output[0]
        return tensor
    dtype = _CONSTANT_TYPES.get(attribute.name.removeprefix("value_").removesuffix("s"))
    try:
        return dtype and numpy_helper.from_array(np.array(helper.get_attribute_value(attribute), dtype), node.output[0])
    except (ValueError, TypeError, NotImplementedError):
        return None


def instance(function: onnx.FunctionProto, call: onnx.NodeProto) -> onnx.GraphProto:
    """The function's body with the attributes of this call, and without the inputs that it omits."""
    graph = onnx.GraphProto(name=function.name, node=function.node, value_info=function.value_info)
    given = [name for name, argument in zip(function.input, call.input, strict=False) if argument]
    omitted = set(function.input).difference(given)
    graph.input.extend(onnx.ValueInfoProto(name=name) for name in given)
    graph.output.extend(onnx.ValueInfoProto(name=name) for name in function.output)
    attributes = {attribute.name: attribute for attribute in (*function.attribute_proto, *call.attribute)}
    for node in with_inner(graph.node):
        node.input[:] = ["" if name in omitted else name for name in node.input]
        for attribute in [attribute for attribute in node.attribute if attribute.ref_attr_name]:
            name = attribute.name
            if attribute.ref_attr_name in attributes:
                attribute.CopyFrom(attributes[attribute.ref_attr_name])
                attribute.name = name
            else:
                node.attribute.remove(attribute)
    return graph
