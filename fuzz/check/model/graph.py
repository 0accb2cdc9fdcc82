"""The graphs of the user's model, and models made of some of their nodes."""

import copy
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnx
from onnx import helper, numpy_helper

from ....oracles.tensor.onnx.protos import storable
from ...errors import BadInput
from . import nodes
from .nodes import STANDARD
from .values import Contained, Values, is_narrow

CALLED = "function"
"""Among a node's bodies, that of the local function that it calls."""

_BUILT_IN = (*STANDARD, "ai.onnx.ml", "com.microsoft")  # A kernel goes before a local function of the same name.
_RANDOM = ("Random", "Bernoulli", "Multinomial", "Sampling")
_MOST_FED = 1 << 22  # elements of a constant that is made an input


class Form(NamedTuple):
    """How nodes are given their operands."""

    guard: str = "end"  # the side of each input that touches an inaccessible page
    has_shapes: bool = True  # Without them, shape inference cannot refuse what the kernel would have been given.
    feeds_constants: bool = False  # so that they are guarded too


AS_IN_MODEL = Form()


@dataclass(frozen=True)
class Piece:
    """Some nodes, or all, as a model of their own, with the values that reach them."""

    model: onnx.ModelProto
    feed: dict[str, Any]
    guard: str = "end"

    @property
    def outputs(self) -> list[str]:
        return [value.name for value in self.model.graph.output]


class Graph:
    """The main graph, a subgraph, or a local function as one node calls it. It sees the constants `around` it."""

    def __init__(
        self,
        model: onnx.ModelProto,
        folder: Path,
        proto: onnx.GraphProto,
        around: "Graph | None" = None,
        fixed: Iterable[str] = (),
        callers: tuple[onnx.FunctionProto, ...] = (),
    ) -> None:
        self.model = model
        self.folder = folder
        self.proto = proto
        self._callers = callers
        self._functions = {(each.domain, each.name, each.overload): each for each in model.functions}
        imports = [opset for source in (*callers, model) for opset in source.opset_import]
        self.opsets = {"" if opset.domain in STANDARD else opset.domain: opset.version for opset in imports}
        self.own_names = nodes.own_names(proto)
        outer = around._stored if around else {}
        self._stored: dict[str, onnx.TensorProto | onnx.SparseTensorProto] = {
            name: tensor for name, tensor in outer.items() if name not in self.own_names
        }
        self._stored |= {tensor.name: tensor for tensor in proto.initializer}
        self._stored |= {tensor.values.name: tensor for tensor in proto.sparse_initializer}
        self.inputs = {value.name: value for value in proto.input if value.name not in self._stored}
        self.outputs = [value.name for value in proto.output]
        self.nodes: list[onnx.NodeProto] = []
        for node in nodes.in_order(proto.node):
            if constant := nodes.as_initializer(node):
                self._stored[constant.name] = constant
            else:
                self.nodes.append(node)
        self.reads = [nodes.reads(node) for node in self.nodes]
        # What does not depend on the model's inputs.
        self.fixed: set[str] = {*self._stored, *fixed, *(around.fixed - self.own_names if around else ())}
        self.bodies: list[dict[str, Graph]] = []
        for index, node in enumerate(self.nodes):
            self.bodies.append(self._bodies_of(node))
            if self.fixed.issuperset(self.reads[index]) and not self.is_random([index]):
                self.fixed.update(node.output)

    @classmethod
    def of(cls, model: onnx.ModelProto, folder: Path) -> "Graph":
        """Large weights are written once into `folder`, and every piece refers to them there."""
        onnx.save(model, folder / "model.onnx", save_as_external_data=True, location="weights", size_threshold=4096)
        return cls(model, folder, model.graph)

    def _bodies_of(self, node: onnx.NodeProto) -> "dict[str, Graph]":
        function = self._functions.get((node.domain, node.op_type, node.overload))
        if function is None or node.domain in _BUILT_IN:
            inner = nodes.subgraphs(node).items()
            return {name: Graph(self.model, self.folder, body, self, callers=self._callers) for name, body in inner}
        if function in self._callers:
            raise BadInput(f"the model's function {function.name!r} calls itself, which ONNX forbids")
        fixed = [name for name, argument in zip(function.input, node.input, strict=False) if argument in self.fixed]
        body = nodes.instance(function, node)
        return {CALLED: Graph(self.model, self.folder, body, fixed=fixed, callers=(*self._callers, function))}

    def every_node(self, indices: Iterable[int] | None = None) -> "Iterator[tuple[Graph, int]]":
        """These or all, and those in their bodies at every depth."""
        for index in range(len(self.nodes)) if indices is None else indices:
            yield self, index
            for body in self.bodies[index].values():
                yield from body.every_node()

    def operators(self, indices: Iterable[int]) -> set[str]:
        return {graph.nodes[index].op_type for graph, index in self.every_node(indices)}

    def is_random(self, indices: Iterable[int]) -> bool:
        return any(_is_random(graph.nodes[index]) for graph, index in self.every_node(indices))

    def knows(self, name: str, values: Values) -> bool:
        return name in values or name in self._stored

    def value(self, name: str, values: Values) -> Any:
        """None if it is not known, or is sparse, or its bytes do not fit its shape."""
        stored = self._stored.get(name)
        if name in values or not isinstance(stored, onnx.TensorProto):
            return values.get(name)
        try:
            array = numpy_helper.to_array(copy.deepcopy(stored), str(self.folder))  # It may load into its argument.
        except (ValueError, TypeError, KeyError):
            return None
        return array.astype(str) if array.dtype.kind == "O" else array

    def size(self, name: str, values: Values) -> int:
        """In elements, without loading it."""
        value = values.get(name, self._stored.get(name))
        return math.prod(value.dims) if isinstance(value, onnx.TensorProto) else getattr(value, "size", 0)

    def needs(self, indices: Sequence[int]) -> list[str]:
        made = {name for index in indices for name in self.nodes[index].output}
        return list(dict.fromkeys(name for index in indices for name in self.reads[index] if name not in made))

    def results(self, indices: Sequence[int]) -> list[str]:
        """What these nodes compute, but for what they alone use."""
        inner = {name for index in indices for name in self.reads[index]}.difference(self.outputs)
        return [name for index in indices for name in self.nodes[index].output if name and name not in inner]

    def piece(self, indices: Sequence[int], values: Values, form: Form = AS_IN_MODEL) -> Piece | None:
        """None if a value that these nodes need is not known, or cannot be given to them."""
        model = onnx.ModelProto(ir_version=max(self.model.ir_version, 4))
        model.opset_import.extend(helper.make_opsetid(*entry) for entry in self.opsets.items())
        if any(CALLED in graph.bodies[index] for graph, index in self.every_node(indices)):
            model.functions.extend(self.model.functions)
        graph = model.graph
        graph.name = "piece"
        graph.node.extend(self.nodes[index] for index in indices)
        graph.output.extend(onnx.ValueInfoProto(name=name) for name in self.results(indices))
        feed = {}
        for name in self.needs(indices):
            is_fed = name not in self.fixed or (form.feeds_constants and self.size(name, values) <= _MOST_FED)
            value = self.value(name, values) if is_fed else values.get(name)
            stored = self._stored.get(name)
            if value is None and isinstance(stored, onnx.SparseTensorProto):
                graph.sparse_initializer.append(stored)
            elif value is None and isinstance(stored, onnx.TensorProto):
                graph.initializer.append(stored)
            elif isinstance(value, np.ndarray) and (is_narrow(value) or not is_fed):
                graph.initializer.append(numpy_helper.from_array(storable(value), name))
            elif declared := self._declared(name, value, form, is_alone=len(indices) == 1):
                graph.input.append(declared)
                feed[name] = value
            else:
                return None
        return Piece(model, feed, form.guard)

    def _declared(self, name: str, value: object, form: Form, *, is_alone: bool) -> onnx.ValueInfoProto | None:
        """What the optimizer does to several nodes depends on which of the model's dimensions are dynamic."""
        if isinstance(value, Contained):
            return value.type and helper.make_value_info(name, value.type)
        if not isinstance(value, np.ndarray):
            return None
        if form.has_shapes and not is_alone and name in self.inputs and self.proto is self.model.graph:
            return self.inputs[name]
        code = helper.np_dtype_to_tensor_dtype(storable(value).dtype)
        return helper.make_tensor_value_info(name, code, value.shape if form.has_shapes else None)


class Scope(NamedTuple):
    """A graph, with the values of one run of it."""

    graph: Graph
    values: dict[str, Any]


def _is_random(node: onnx.NodeProto) -> bool:
    may_train = node.op_type == "Dropout" and any(node.input[2:])
    return may_train or node.op_type.startswith(_RANDOM)
