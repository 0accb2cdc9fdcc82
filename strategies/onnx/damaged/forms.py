"""Other ways to write a model, which keep it valid and keep its results. They give the damages more to work on."""

import copy
from collections.abc import Sequence

import numpy as np
from onnx import (
    AttributeProto,
    FunctionProto,
    GraphProto,
    NodeProto,
    SparseTensorProto,
    TensorProto,
    ValueInfoProto,
    helper,
    numpy_helper,
)

from ....oracles.tensor import Tensor
from ....oracles.tensor.case import dtype_name
from ....oracles.tensor.onnx.types import ALL_CODES
from .parts import Body, Site, free_names, position, results_of, subgraphs_of
from .steps import FORMS, Draft, registrar

form = registrar(FORMS)

SUBGRAPHS = ("in-branch", "in-loop", "in-scan")
LOCAL_DOMAIN = "local"
_SPANS = (1, 2, 64)  # nodes that move together
_ROUNDS = 2


def _span(draft: Draft, at: Site[NodeProto], tag: str) -> list[NodeProto]:
    """This node and some after it. `tag` names what will hold them, which a node gets only once."""
    draft.require(f"{tag}_{at.address}".encode() not in at.model.SerializeToString())
    start = position(at.body.node, at.part)
    return list(at.body.node[start : start + draft.pick(_SPANS)])


def _exchange(body: Body, span: Sequence[NodeProto], nodes: Sequence[NodeProto]) -> None:
    start = position(body.node, span[0])
    del body.node[start : start + len(span)]
    for offset, node in enumerate(nodes):
        body.node.insert(start + offset, node)


def _node(op: str, inputs: Sequence[str], outputs: Sequence[str], name: str = "", **attributes: object) -> NodeProto:
    return helper.make_node(op, inputs, outputs, name or outputs[0], None, None, None, **attributes)


def _constant(name: str, value: object) -> NodeProto:
    return _node("Constant", [], [name], value=numpy_helper.from_array(np.array(value)))


def _control(draft: Draft, at: Site[NodeProto], name: str, value: object) -> list[NodeProto]:
    """The nodes that define a condition or a count: none if it is an input, which no optimizer can fold."""
    is_in_function = isinstance(at.bodies[0], FunctionProto)
    if draft.pick(["constant"] if is_in_function else ["input", "constant"]) == "constant":
        return [_constant(name, value)]
    tensor = draft.feed[name] = Tensor(np.array(value))
    at.model.graph.input.append(helper.make_tensor_value_info(name, ALL_CODES[tensor.dtype], tensor.shape))
    return []


def _rename(nodes: Sequence[NodeProto], names: dict[str, str]) -> None:
    for node in nodes:
        node.input[:] = [names.get(name, name) for name in node.input]
        node.output[:] = [names.get(name, name) for name in node.output]
        for graph in subgraphs_of(node):
            _rename(graph.node, names)


def _subgraph(name: str, span: Sequence[NodeProto]) -> GraphProto:
    """A copy of the nodes, which reads the outer scope and returns all their results, under new names."""
    names = {result: f"{name}_{result}" for result in results_of(*span)}
    graph = helper.make_graph(span, name, [], [ValueInfoProto(name=inner) for inner in names.values()])
    _rename(graph.node, names)
    return graph


def _first_round(tag: str, results: Sequence[str]) -> tuple[list[str], list[NodeProto]]:
    """Names for results that are stacked round by round, and the nodes that take those of the first round."""
    stacked = [f"{tag}_all_{name}" for name in results]
    takers = [
        _node("Gather", [whole, f"{tag}_zero"], [name], whole) for whole, name in zip(stacked, results, strict=True)
    ]
    return stacked, [_constant(f"{tag}_zero", 0), *takers]


@form(NodeProto)
def in_branch(draft: Draft, at: Site[NodeProto]) -> None:
    span, tag = _span(draft, at, "if"), f"if_{at.address}"
    before = _control(draft, at, f"{tag}_flag", True)
    taken, other = _subgraph(f"{tag}_then", span), _subgraph(f"{tag}_else", span)
    for node in other.node:
        node.name = f"{tag}_else_{node.name}"
    branch = _node("If", [f"{tag}_flag"], results_of(*span), tag, then_branch=taken, else_branch=other)
    _exchange(at.body, span, [*before, branch])


@form(NodeProto)
def in_loop(draft: Draft, at: Site[NodeProto]) -> None:
    """The count and the condition each end it, so that no single damage makes it endless."""
    span, tag = _span(draft, at, "loop"), f"loop_{at.address}"
    before = _control(draft, at, f"{tag}_count", _ROUNDS)
    before += [_constant(f"{tag}_start", True), _constant(f"{tag}_state", [1, 2, 3])]
    body = _subgraph(f"{tag}_body", span)
    inputs = [("round", TensorProto.INT64, []), ("go", TensorProto.BOOL, []), ("old", TensorProto.INT64, [3])]
    body.input.extend(helper.make_tensor_value_info(f"{tag}_{name}", code, dims) for name, code, dims in inputs)
    body.node.append(_constant(f"{tag}_last", _ROUNDS - 1))
    body.node.append(_node("Less", [f"{tag}_round", f"{tag}_last"], [f"{tag}_again"]))
    body.node.append(_node("Add", [f"{tag}_old", f"{tag}_round"], [f"{tag}_new"]))
    body.output.insert(0, helper.make_tensor_value_info(f"{tag}_again", TensorProto.BOOL, []))
    body.output.insert(1, helper.make_tensor_value_info(f"{tag}_new", TensorProto.INT64, [3]))
    stacked, after = _first_round(tag, results_of(*span))
    loop = _node("Loop", [f"{tag}_count", f"{tag}_start", f"{tag}_state"], [f"{tag}_end", *stacked], tag, body=body)
    _exchange(at.body, span, [*before, loop, *after])


@form(NodeProto)
def in_scan(draft: Draft, at: Site[NodeProto]) -> None:
    span, tag = _span(draft, at, "scan"), f"scan_{at.address}"
    before = _control(draft, at, f"{tag}_rows", [[1, 2, 3]] * _ROUNDS)
    before.append(_constant(f"{tag}_state", [1, 2, 3]))
    body = _subgraph(f"{tag}_body", span)
    body.input.extend(helper.make_tensor_value_info(f"{tag}_{name}", TensorProto.INT64, [3]) for name in ("old", "row"))
    body.node.append(_node("Add", [f"{tag}_old", f"{tag}_row"], [f"{tag}_new"]))
    body.output.insert(0, helper.make_tensor_value_info(f"{tag}_new", TensorProto.INT64, [3]))
    stacked, after = _first_round(tag, results_of(*span))
    lists = {"scan_input_axes": [0], "scan_input_directions": [0], "scan_output_axes": [0] * len(stacked)}
    operands, results = [f"{tag}_state", f"{tag}_rows"], [f"{tag}_end", *stacked]
    scan = _node("Scan", operands, results, tag, body=body, num_scan_inputs=1, **lists)
    _exchange(at.body, span, [*before, scan, *after])


@form(NodeProto)
def in_function(draft: Draft, at: Site[NodeProto]) -> None:
    """The first node's attributes stay, or become the function's own: given by the call, or by default."""
    span, tag = _span(draft, at, "call"), f"call_{at.address}"
    movable = [each for each in at.part.attribute if not each.HasField("g") and not each.ref_attr_name]
    passing = draft.pick(("kept", "given", "default") if movable else ("kept",))
    for imports in (at.model.opset_import, *(function.opset_import for function in at.model.functions)):
        if all(entry.domain != LOCAL_DOMAIN for entry in imports):
            imports.append(helper.make_opsetid(LOCAL_DOMAIN, 1))
    call = NodeProto(name=tag, op_type=tag, domain=LOCAL_DOMAIN, input=free_names(*span), output=results_of(*span))
    function = FunctionProto(name=tag, domain=LOCAL_DOMAIN, input=call.input, output=call.output)
    function.opset_import.extend(at.model.opset_import)
    for attribute in movable if passing != "kept" else ():
        if passing == "given":
            function.attribute.append(attribute.name)
            call.attribute.append(attribute)
        else:
            function.attribute_proto.append(attribute)
        attribute.CopyFrom(AttributeProto(name=attribute.name, type=attribute.type, ref_attr_name=attribute.name))
    function.node.extend(span)
    _exchange(at.body, span, [call])
    at.model.functions.append(function)


def _holder(draft: Draft, at: Site[TensorProto]) -> GraphProto:
    """The graph that has this tensor as an initializer which no input overrides."""
    graph = at.body
    if not isinstance(graph, GraphProto) or not any(tensor is at.part for tensor in graph.initializer):
        draft.require(False)
    assert isinstance(graph, GraphProto)
    draft.require(all(declared.name != at.part.name for declared in graph.input))
    return graph


def _remove(graph: GraphProto, tensor: TensorProto) -> None:
    del graph.initializer[position(graph.initializer, tensor)]


@form(TensorProto)
def raw_bytes(draft: Draft, at: Site[TensorProto]) -> None:
    draft.require(at.part.data_type != TensorProto.STRING and not at.part.HasField("raw_data"))
    at.part.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(at.part), at.part.name))


@form(TensorProto)
def constant_node(draft: Draft, at: Site[TensorProto]) -> None:
    graph = _holder(draft, at)
    graph.node.insert(0, _node("Constant", [], [at.part.name], value=at.part))
    _remove(graph, at.part)


@form(TensorProto)
def overridable(draft: Draft, at: Site[TensorProto]) -> None:
    graph = _holder(draft, at)
    draft.require(len(at.bodies) == 1)
    graph.input.append(helper.make_tensor_value_info(at.part.name, at.part.data_type, list(at.part.dims)))


@form(TensorProto)
def sparse(draft: Draft, at: Site[TensorProto]) -> None:
    graph = _holder(draft, at)
    array = numpy_helper.to_array(at.part)
    draft.require(array.ndim > 0 and array.dtype.kind in "iufb" and array.any())
    draft.require(all(declared.name != at.part.name for declared in graph.output))
    kept = (array != 0) | np.signbit(array)
    indices = np.flatnonzero(kept) if draft.pick(("linear", "coordinates")) == "linear" else np.argwhere(kept)
    holder = draft.pick(("initializer", "constant"))
    tensor = SparseTensorProto(dims=array.shape, values=numpy_helper.from_array(array[kept], at.part.name))
    tensor.indices.CopyFrom(numpy_helper.from_array(indices.astype(np.int64)))
    if holder == "initializer":
        graph.sparse_initializer.append(tensor)
    else:
        graph.node.insert(0, _node("Constant", [], [at.part.name], sparse_value=tensor))
    _remove(graph, at.part)


@form(GraphProto)
def own_initializers(draft: Draft, at: Site[GraphProto]) -> None:
    """A subgraph gets copies of the outer initializers that it reads."""
    draft.require(at.bodies)
    read = free_names(*at.part.node)
    tensors = [copy.deepcopy(tensor) for tensor in at.model.graph.initializer if tensor.name in read]
    draft.require(tensors and isinstance(at.bodies[0], GraphProto))
    names = {tensor.name: f"{at.address}_{tensor.name}" for tensor in tensors}
    for tensor in tensors:
        tensor.name = names[tensor.name]
    at.part.initializer.extend(tensors)
    _rename(at.part.node, names)


@form(NodeProto)
def declared(draft: Draft, at: Site[NodeProto]) -> None:
    """A result's true type and shape are written down."""
    graph = at.model.graph
    draft.require(at.body is graph)
    name = draft.pick([name for name in results_of(at.part) if name in draft.values])
    array = draft.values[name]
    truth = helper.make_tensor_value_info(name, ALL_CODES[dtype_name(array)], array.shape)
    entries = [entry for entry in (*graph.output, *graph.value_info) if entry.name == name]
    (entries[0] if entries else graph.value_info.add()).CopyFrom(truth)


@form(GraphProto)
def open_inputs(draft: Draft, at: Site[GraphProto]) -> None:
    """With nothing to infer shapes from, a runtime has only the declarations to go by."""
    draft.require(not at.bodies)
    shaped = [entry.type.tensor_type for entry in at.part.input if entry.type.tensor_type.HasField("shape")]
    draft.require(shaped)
    unknown = draft.pick(("extents", "rank"))
    for tensor_type in shaped:
        if unknown == "rank":
            tensor_type.ClearField("shape")
        else:
            for dim in tensor_type.shape.dim:
                dim.Clear()
