"""The user's model, and models made of some of its nodes."""

import graphlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from onnx import external_data_helper, helper, numpy_helper

from ....oracles.tensor import Case, Input, Node, Program, Tensor
from ....oracles.tensor.case import DTYPES, dtype_name
from ....oracles.tensor.onnx.protos import read_node, read_tensor, storable
from ....oracles.tensor.onnx.schema import program_fault
from ...errors import BadInput, explain

_MAX_BYTES = 2**31 - 1  # What a protocol buffer can hold. External data does not count.
_NEWEST_OPSET = 29  # A later one may mean something else.
_STANDARD = ("", "ai.onnx")  # the names of its domain

Values = Mapping[str, Any]


@dataclass(frozen=True)
class Piece:
    """Some nodes as a model of their own, with the values that reach them."""

    model: onnx.ModelProto
    feed: dict[str, Any]

    @property
    def outputs(self) -> list[str]:
        return [value.name for value in self.model.graph.output]


def _subgraphs(node: onnx.NodeProto) -> Iterator[onnx.GraphProto]:
    for attribute in node.attribute:
        yield from [attribute.g] if attribute.HasField("g") else attribute.graphs


def _reads(node: onnx.NodeProto) -> list[str]:
    """Its inputs, and what its subgraphs take from outside."""
    names = [name for name in node.input if name]
    for graph in _subgraphs(node):
        own = {value.name for value in (*graph.input, *graph.initializer)}
        own |= {name for inner in graph.node for name in inner.output}
        used = [name for inner in graph.node for name in _reads(inner)] + [value.name for value in graph.output]
        names += [name for name in used if name not in own]
    return list(dict.fromkeys(names))


def operators(node: onnx.NodeProto) -> set[str]:
    return {node.op_type}.union(*(operators(inner) for graph in _subgraphs(node) for inner in graph.node))


def _load(path: Path) -> onnx.ModelProto:
    try:
        if path.stat().st_size > _MAX_BYTES:
            raise BadInput(f"{path}: larger than the 2 GiB that an ONNX file can be")
        model = onnx.load(path, "protobuf", load_external_data=False)
    except OSError as error:
        raise BadInput(f"cannot read {path}: {explain(error)}") from None
    except DecodeError:
        raise BadInput(f"{path}: not an ONNX model, or a truncated one") from None
    if not model.graph.node:
        raise BadInput(f"{path}: not an ONNX model: it has no graph with nodes")
    try:
        onnx.load_external_data_for_model(model, str(path.absolute().parent))
    except (OSError, ValueError, onnx.checker.ValidationError) as error:
        raise BadInput(f"{path}: cannot read its external data: {explain(error)}") from None
    return model


class Graph:
    """Large weights are written once into `folder`, and every piece refers to them there."""

    def __init__(self, path: Path, folder: Path) -> None:
        self.model = _load(path)
        self.folder = folder
        onnx.save(
            self.model, folder / "model.onnx", save_as_external_data=True, location="weights", size_threshold=4096
        )
        graph = self.model.graph
        self.initializers = {tensor.name: tensor for tensor in graph.initializer}
        self._sparse = {tensor.values.name: tensor for tensor in graph.sparse_initializer}
        self.inputs = {value.name: value for value in graph.input if not self.is_stored(value.name)}
        self.opset = next((opset.version for opset in self.model.opset_import if opset.domain in _STANDARD), 0)
        self.nodes = _in_order(graph.node)
        self.reads = [_reads(node) for node in self.nodes]
        self._fixed = {*self.initializers, *self._sparse}  # what does not depend on the inputs
        for node, reads in zip(self.nodes, self.reads, strict=True):
            if self._fixed.issuperset(reads) and "Random" not in node.op_type:
                self._fixed.update(node.output)

    def is_stored(self, name: str) -> bool:
        return name in self.initializers or name in self._sparse

    def _inline(self, tensor: onnx.TensorProto) -> onnx.TensorProto:
        copy = onnx.TensorProto()
        copy.CopyFrom(tensor)
        if external_data_helper.uses_external_data(copy):
            external_data_helper.load_external_data_for_tensor(copy, str(self.folder))
            copy.ClearField("external_data")
            copy.ClearField("data_location")
        return copy

    def value(self, name: str, values: Values) -> Any:
        return values[name] if name in values else read_tensor(self._inline(self.initializers[name]))

    def needs(self, indices: Sequence[int]) -> list[str]:
        made = {name for index in indices for name in self.nodes[index].output}
        return list(dict.fromkeys(name for index in indices for name in self.reads[index] if name not in made))

    def piece(self, indices: Sequence[int], values: Values, *, inline: bool = False) -> Piece | None:
        """None if a value that these nodes need is not known. A single node keeps all its outputs."""
        model = onnx.ModelProto(ir_version=max(self.model.ir_version, 4), opset_import=self.model.opset_import)
        model.functions.extend(self.model.functions)
        graph = model.graph
        feed = {}
        graph.name = "piece"
        graph.node.extend(self.nodes[index] for index in indices)
        for name in self.needs(indices):
            value = values.get(name)
            if name in self._sparse:
                graph.sparse_initializer.append(self._sparse[name])
            elif value is None and name in self.initializers:
                graph.initializer.append(self._inline(self.initializers[name]) if inline else self.initializers[name])
            elif isinstance(value, np.ndarray) and name in self._fixed:
                graph.initializer.append(numpy_helper.from_array(storable(value), name))
            elif declared := self._declared(name, value, as_in_model=len(indices) > 1):
                graph.input.append(declared)
                feed[name] = value
            else:
                return None
        inner = {name for index in indices for name in self.reads[index]}
        inner -= {value.name for value in self.model.graph.output}
        outputs = [name for node in graph.node for name in node.output if name and name not in inner]
        graph.output.extend(onnx.ValueInfoProto(name=name) for name in outputs)
        return Piece(model, feed)

    def _declared(self, name: str, value: object, *, as_in_model: bool) -> onnx.ValueInfoProto | None:
        """What the optimizer does to several nodes depends on which of the model's dimensions are dynamic."""
        if as_in_model and value is not None and name in self.inputs:
            return self.inputs[name]
        return _declaration(name, value)

    def staged(self, piece: Piece | None = None) -> str:
        """The path of a piece, or of the whole model, beside the weights."""
        if piece is None:
            return str(self.folder / "model.onnx")
        (self.folder / "piece.onnx").write_bytes(piece.model.SerializeToString())
        return str(self.folder / "piece.onnx")

    def as_case(self, indices: Sequence[int], values: Values, outputs: Sequence[str]) -> Case | None:
        """These nodes as a tensor Case without the user's names, if the oracles' vocabulary can say them."""
        names = {"": ""}

        def renamed(name: str) -> str:
            return names.setdefault(name, f"v{len(names)}")

        try:
            arrays = {name: self.value(name, values) for name in self.needs(indices)}
            nodes = [read_node(self.nodes[index]) for index in indices]
        except (ValueError, KeyError, TypeError):
            return None
        plain = all(isinstance(array, np.ndarray) and dtype_name(array) in DTYPES for array in arrays.values())
        if not plain or self.opset > _NEWEST_OPSET or any(self.nodes[i].domain not in _STANDARD for i in indices):
            return None
        constants = {renamed(name): Tensor(array) for name, array in arrays.items() if name in self._fixed}
        feed = {renamed(name): Tensor(array) for name, array in arrays.items() if name not in self._fixed}
        program = Program(
            self.opset,
            tuple(Input(name, tensor.dtype, tensor.shape) for name, tensor in feed.items()),
            constants,
            tuple(
                Node(node.op, tuple(map(renamed, node.inputs)), tuple(map(renamed, node.outputs)), node.attributes)
                for node in nodes
            ),
            tuple(map(renamed, outputs)),
        )
        complete = all(all(node.outputs) and node.outputs for node in nodes)
        return Case(program, (feed,)) if complete and not program_fault(program) else None


def _declaration(name: str, value: object) -> onnx.ValueInfoProto | None:
    if isinstance(value, np.ndarray):
        return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(storable(value).dtype), value.shape)
    if isinstance(value, list) and value and isinstance(value[0], np.ndarray):
        return helper.make_tensor_sequence_value_info(
            name, helper.np_dtype_to_tensor_dtype(storable(value[0]).dtype), None
        )
    return None


def _in_order(nodes: Sequence[onnx.NodeProto]) -> list[onnx.NodeProto]:
    """ONNX requires this order, but ONNX Runtime does not. A graph with a cycle stays as it is."""
    maker = {name: index for index, node in enumerate(nodes) for name in node.output}
    before = {index: [maker[name] for name in _reads(node) if name in maker] for index, node in enumerate(nodes)}
    if all(earlier < index for index, makers in before.items() for earlier in makers):
        return list(nodes)
    try:
        return [nodes[index] for index in graphlib.TopologicalSorter(before).static_order()]
    except graphlib.CycleError:
        return list(nodes)
