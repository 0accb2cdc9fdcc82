"""Damages to what a model holds: attributes, tensors, sparse tensors and declared types."""

import math
from typing import Any

import numpy as np
from onnx import (
    AttributeProto,
    GraphProto,
    NodeProto,
    SparseTensorProto,
    TensorProto,
    TypeProto,
    ValueInfoProto,
    helper,
    numpy_helper,
)

from .parts import Site, position
from .steps import DAMAGES, Draft, registrar
from .wiring import INTEGERS, NOWHERE

attributes = registrar(DAMAGES, "attributes")
tensors = registrar(DAMAGES, "tensors")
sparse_tensors = registrar(DAMAGES, "sparse")
declarations = registrar(DAMAGES, "declarations")

_CODES = (*range(1, 27), 0, 99, -1)  # `TensorProto.DataType`, and three that name no type
_EXTENTS = (*INTEGERS, 2**20, 2**24, 2**61, 2**62)  # Those in the middle leave a heap block, yet can be allocated.
_DATA_FIELDS = ("raw_data", "float_data", "int32_data", "int64_data", "double_data", "uint64_data", "string_data")
_KINDS = ("INT", "FLOAT", "STRING", "INTS", "FLOATS", "STRINGS", "TENSOR", "GRAPH", "SPARSE_TENSOR", "TYPE_PROTO")
_SPARSE = ("sparse",)
_DECLARED = ("declared", "declared", "in-loop", "in-scan")


def _attribute_of(kind: str, name: str) -> AttributeProto:
    one = helper.make_tensor("", TensorProto.INT64, [1], [1])
    values = {
        "INT": 1,
        "FLOAT": 1.0,
        "STRING": NOWHERE,
        "INTS": [1],
        "FLOATS": [1.0],
        "STRINGS": [NOWHERE],
        "TENSOR": one,
        "GRAPH": GraphProto(name=NOWHERE),
        "SPARSE_TENSOR": helper.make_sparse_tensor(one, one, [2]),
        "TYPE_PROTO": helper.make_tensor_type_proto(TensorProto.FLOAT, [1]),
    }
    return helper.make_attribute(name, values[kind])


def _other_kinds(attribute: AttributeProto) -> list[str]:
    return [kind for kind in _KINDS if getattr(AttributeProto, kind) != attribute.type]


@attributes(AttributeProto, may_add_work=True)
def missing_attribute(draft: Draft, at: Site[AttributeProto]) -> None:
    entries = at.nodes[-1].attribute
    del entries[position(entries, at.part)]


@attributes(AttributeProto)
def repeated_attribute(draft: Draft, at: Site[AttributeProto]) -> None:
    kind = draft.pick(("same", *_KINDS))
    second = at.part if kind == "same" else _attribute_of(kind, at.part.name)
    entries = at.nodes[-1].attribute
    entries.insert(draft.pick((0, len(entries))), second)


@attributes(AttributeProto)
def attribute_kind(draft: Draft, at: Site[AttributeProto]) -> None:
    """Its tag, its content or both are of another kind."""
    wrong = draft.pick(("both", "tag", "content"))
    if wrong == "tag":
        at.part.type = getattr(AttributeProto, draft.pick([*_other_kinds(at.part), "UNDEFINED", "GRAPHS", "TENSORS"]))
        return
    other = _attribute_of(draft.pick(_other_kinds(at.part)), at.part.name)
    if wrong == "content":
        other.type = at.part.type
    at.part.CopyFrom(other)


@attributes(AttributeProto, may_add_work=True)
def empty_attribute(draft: Draft, at: Site[AttributeProto]) -> None:
    """It has a tag and no content, and perhaps refers to an attribute that no function has."""
    empty = AttributeProto(name=at.part.name, type=at.part.type)
    if reference := draft.pick(("", NOWHERE)):
        empty.ref_attr_name = reference
    at.part.CopyFrom(empty)


@attributes(AttributeProto, may_add_work=True)
def attribute_length(draft: Draft, at: Site[AttributeProto]) -> None:
    entries = getattr(
        at.part, draft.pick([field for field in ("ints", "floats", "strings") if getattr(at.part, field)])
    )
    length = draft.pick((len(entries) - 1, len(entries) + 1, 4 * len(entries) + 5))
    entries[:] = [entries[index % len(entries)] for index in range(length)]


@attributes(AttributeProto, needs=("in-scan",), may_add_work=True)
def attribute_number(draft: Draft, at: Site[AttributeProto]) -> None:
    """Only in a node with a subgraph, where numbers count and place its inputs and outputs."""
    draft.require(any(attribute.HasField("g") for attribute in at.nodes[-1].attribute))
    if at.part.type == AttributeProto.INT:
        at.part.i = draft.pick([number for number in (*INTEGERS, 3) if number != at.part.i])
        return
    index = draft.index(at.part.ints)
    at.part.ints[index] = draft.pick([number for number in (*INTEGERS, 3) if number != at.part.ints[index]])


@attributes(NodeProto)
def stray_attribute(draft: Draft, at: Site[NodeProto]) -> None:
    """ONNX's checker lets a name pass that starts with two underscores."""
    name = draft.pick((NOWHERE, "", f"__{NOWHERE}"))
    at.part.attribute.append(_attribute_of(draft.pick(_KINDS), name))


def _data_field(draft: Draft, tensor: TensorProto) -> str:
    return draft.pick([field for field in _DATA_FIELDS if len(getattr(tensor, field))])


@tensors(TensorProto, needs=("raw-bytes", "constant-node", "sparse", "overridable"), may_add_work=True)
def data_length(draft: Draft, at: Site[TensorProto]) -> None:
    field = _data_field(draft, at.part)
    data = getattr(at.part, field)
    length = {
        "none": 0,
        "short": len(data) - 1,
        "half": len(data) // 2,
        "long": len(data) + 1,
        "page": len(data) + 4096,
    }
    repeated = [data[index % len(data)] for index in range(length[draft.pick(list(length))])]
    if field == "raw_data":
        at.part.raw_data = bytes(repeated)
    else:
        data[:] = repeated


@tensors(TensorProto, needs=("raw-bytes", "constant-node", "sparse", "overridable"), may_add_work=True)
def data_type(draft: Draft, at: Site[TensorProto]) -> None:
    at.part.data_type = draft.pick([code for code in _CODES if code != at.part.data_type])


def _damage_dims(draft: Draft, dims: Any) -> None:
    match draft.pick(("extent", "longer", "shorter", "wrapping", "negated") if dims else ("longer", "wrapping")):
        case "extent":
            index = draft.index(dims)
            dims[index] = draft.pick(
                [extent for extent in (*_EXTENTS, min(dims[index], 2**62) + 1) if extent != dims[index]]
            )
        case "longer":
            dims.append(draft.pick([extent for extent in _EXTENTS if extent != 1]))
        case "shorter":
            del dims[-1]
        case "wrapping":  # The product is as it was, in 32 or 64 bits: (2^k + 1)(2^k - 1) = -1, twice over.
            half = 2 ** draft.pick((16, 32))
            dims.extend([half + 1, half - 1] * 2)
        case _:  # The product is as it was.
            dims.extend([-1, -1])


@tensors(TensorProto, needs=("raw-bytes", "constant-node", "sparse", "overridable"), may_add_work=True)
def data_dims(draft: Draft, at: Site[TensorProto]) -> None:
    _damage_dims(draft, at.part.dims)


@tensors(TensorProto, needs=("raw-bytes", "constant-node", "sparse"), may_add_work=True)
def data_storage(draft: Draft, at: Site[TensorProto]) -> None:
    """The data is in a second field or another one, is said to be external and names no file, or is a segment."""
    tensor = at.part
    way = draft.pick(("second-field", "other-field", "external", "segment"))
    if way == "external":
        tensor.data_location = TensorProto.EXTERNAL
    elif way == "segment":
        tensor.segment.begin, tensor.segment.end = draft.pick(INTEGERS), draft.pick(INTEGERS)
    else:
        own = _data_field(draft, tensor)
        other = draft.pick([field for field in _DATA_FIELDS if field != own])
        count = min(max(math.prod(tensor.dims), 1), 4096)
        if other == "raw_data":
            tensor.raw_data = b"\1" * count
        else:
            getattr(tensor, other).extend([b"1" if other == "string_data" else 1] * count)
        if way == "other-field":
            tensor.ClearField(own)  # pyright: ignore[reportArgumentType]


def _indices(draft: Draft, sparse: SparseTensorProto) -> np.ndarray[Any, Any]:
    """As the form `sparse` wrote them. An earlier damage may have left them unreadable."""
    tensor = sparse.indices
    draft.require(tensor.data_type == TensorProto.INT64 and min(tensor.dims, default=0) > 0)
    draft.require(len(tensor.raw_data) == 8 * math.prod(tensor.dims))
    return np.frombuffer(tensor.raw_data, "<i8").reshape(tensor.dims).copy()


@sparse_tensors(SparseTensorProto, needs=_SPARSE, may_add_work=True)
def sparse_index(draft: Draft, at: Site[SparseTensorProto]) -> None:
    """One is out of range, repeated or out of order."""
    indices = _indices(draft, at.part)
    flat = indices.reshape(-1)
    ends = [end for end in (math.prod(at.part.dims), *at.part.dims) if abs(end) < 2**63]
    index = draft.pick((0, flat.size - 1))
    flat[index] = draft.pick([number for number in (*ends, *_EXTENTS) if number != flat[index]])
    at.part.indices.CopyFrom(numpy_helper.from_array(indices))


@sparse_tensors(SparseTensorProto, needs=_SPARSE, may_add_work=True)
def sparse_layout(draft: Draft, at: Site[SparseTensorProto]) -> None:
    """The indices are a sound tensor, whose type, rank or length does not go with the values."""
    indices = _indices(draft, at.part)
    others = {
        "fewer": indices[:-1],
        "more": np.concatenate([indices] * 64),
        "wider": np.column_stack([indices, indices]),
        "deeper": indices[..., None],
        "scalar": indices.reshape(-1)[0],
        **{dtype: indices.astype(dtype) for dtype in ("int32", "int16", "int8", "uint8", "float32")},
    }
    way = draft.pick([*others, "no-indices", "no-values"])
    if way in others:
        at.part.indices.CopyFrom(numpy_helper.from_array(np.asarray(others[way])))
    else:
        at.part.ClearField("indices" if way == "no-indices" else "values")


@sparse_tensors(SparseTensorProto, needs=_SPARSE, may_add_work=True)
def sparse_dims(draft: Draft, at: Site[SparseTensorProto]) -> None:
    _damage_dims(draft, at.part.dims)


@declarations(ValueInfoProto, needs=_DECLARED)
def untrue_type(draft: Draft, at: Site[ValueInfoProto]) -> None:
    tensor_type = at.part.type.tensor_type
    tensor_type.elem_type = draft.pick([code for code in _CODES if code != tensor_type.elem_type])


@declarations(ValueInfoProto, needs=_DECLARED, may_add_work=True)
def untrue_shape(draft: Draft, at: Site[ValueInfoProto]) -> None:
    tensor_type = at.part.type.tensor_type
    draft.require(tensor_type.HasField("shape"))
    dims = [dim.dim_value if dim.HasField("dim_value") else 1 for dim in tensor_type.shape.dim]
    match draft.pick(("dims", "dims", "ones", "symbol", "reversed") if dims else ("dims",)):
        case "dims":
            _damage_dims(draft, dims)
            untrue = dims
        case "ones":
            untrue = [1] * len(dims)
        case "symbol":  # It says that all extents are equal.
            untrue = ["same"] * len(dims)
        case _:
            untrue = dims[::-1]
    shape = helper.make_tensor_type_proto(tensor_type.elem_type, untrue).tensor_type.shape
    draft.require(shape != tensor_type.shape)
    tensor_type.shape.CopyFrom(shape)


@declarations(ValueInfoProto, needs=_DECLARED)
def untrue_container(draft: Draft, at: Site[ValueInfoProto]) -> None:
    """A tensor is declared as another kind of value, whose own description may be missing."""
    kind = draft.pick(("none", "tensor", "sequence", "optional", "map", "sparse_tensor", "opaque"))
    is_whole = kind not in ("none", "tensor", "opaque") and draft.pick(("whole", "hollow")) == "whole"
    old, new = at.part.type, TypeProto()
    if kind != "none":
        getattr(new, f"{kind}_type").SetInParent()
    if is_whole and kind == "map":
        new.map_type.key_type = draft.pick((TensorProto.INT64, TensorProto.STRING, TensorProto.FLOAT, 0))
        new.map_type.value_type.CopyFrom(old)
    elif is_whole and kind == "sparse_tensor":
        new.sparse_tensor_type.ParseFromString(old.tensor_type.SerializeToString())
    elif is_whole:
        getattr(new, f"{kind}_type").elem_type.CopyFrom(old)
    draft.require(new != old)
    old.CopyFrom(new)
