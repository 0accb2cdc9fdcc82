"""A tensor Case as JSON and back. This is a stored format: extend it, never change it.

A key that the first release lacked is written only where it is needed, so that it can read the other cases.
"""

import math
from collections.abc import Set
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, StrictBool, StrictFloat, StrictInt, StrictStr

from ..checked import INT64
from .case import (
    ALL_DTYPES,
    Attribute,
    Case,
    Change,
    Container,
    Feed,
    Floats,
    Input,
    Node,
    Program,
    Strings,
    Tensor,
    members,
    numpy_dtype,
    unusual_part,
)

_Int64 = Annotated[StrictInt, Field(ge=INT64.min, le=INT64.max)]
_Extent = Annotated[_Int64, Field(ge=0)]
_Float = StrictFloat | Literal["inf", "-inf", "nan"]
# Names are written into program text, so they are held to what needs no quoting.
_Name = Annotated[StrictStr, Field(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")]
_Word = Annotated[StrictStr, Field(pattern=r"^[A-Za-z0-9_]*$")]
_Dotted = Annotated[StrictStr, Field(pattern=r"^[A-Za-z_][A-Za-z0-9_]*(\.[A-Za-z0-9_]+)*$")]
_MEMBERS = {"int64-map": {"keys", "values"}, "string-map": {"keys", "values"}, "sparse": {"shape", "indices", "values"}}


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class _Tensor(_Strict):
    dtype: str
    shape: list[_Extent]
    values: list[StrictBool | StrictInt | StrictFloat | StrictStr]


class _Input(_Strict):
    name: _Name
    dtype: str
    dims: list[_Extent | _Name | None] | None
    container: Container = ""


class _NonFinite(_Strict):
    number: _Float


class _Text(_Strict):
    text: StrictStr


class _Floats(_Strict):
    floats: list[_Float]


class _Strings(_Strict):
    strings: list[StrictStr]


class _Node(_Strict):
    op: _Name
    inputs: list[_Word]
    outputs: list[_Word]
    attributes: "dict[_Name, _Attribute]" = {}
    domain: _Dotted | Literal[""] = ""


class _Program(_Strict):
    opset: _Extent
    inputs: list[_Input]
    constants: dict[_Name, _Tensor]
    nodes: list[_Node]
    outputs: list[_Name]
    domains: dict[_Dotted, _Extent] = {}
    declared: list[_Input] = []


_Attribute = (
    _Int64 | StrictFloat | _Word | list[_Int64] | _Tensor | _NonFinite | _Text | _Floats | _Strings | _Program | _Input
)


class _Case(_Program):
    nodes: list[_Node] = Field(min_length=1)
    outputs: list[_Name] = Field(min_length=1)
    feeds: list[dict[_Dotted, _Tensor]] = Field(min_length=1)
    options: dict[str, str] = {}
    changes: list[tuple[_Dotted, _Name]] | None = None


def _encode_float(value: float) -> float | str:
    """JSON has no NaN or infinity."""
    return value if math.isfinite(value) else str(value)


def encode_tensor(tensor: Tensor) -> dict[str, Any]:
    values = tensor.array.reshape(-1).tolist()
    if "float" in tensor.dtype:
        values = list(map(_encode_float, values))
    return {"dtype": tensor.dtype, "shape": list(tensor.shape), "values": values}


def _given(**keys: object) -> dict[str, object]:
    return {key: value for key, value in keys.items() if value}


def _encode_input(declared: Input) -> dict[str, Any]:
    dims = None if declared.dims is None else list(declared.dims)
    return {"name": declared.name, "dtype": declared.dtype, "dims": dims, **_given(container=declared.container)}


def _encode_attribute(value: Attribute) -> object:
    match value:
        case Tensor():
            return encode_tensor(value)
        case tuple():
            return list(value)
        case Floats(values):
            return {"floats": [_encode_float(float(number)) for number in values]}
        case Strings(values):
            return {"strings": list(values)}
        case Program():
            return _encode_program(value)
        case Input():
            return _encode_input(value)
        case float() if not math.isfinite(value):
            return {"number": str(value)}
        case str() if not (value.isascii() and f"_{value}".isidentifier()):
            return {"text": value}
        case _:
            return value


def _encode_program(program: Program) -> dict[str, Any]:
    return {
        "opset": program.opset,
        "inputs": list(map(_encode_input, program.inputs)),
        "constants": {name: encode_tensor(tensor) for name, tensor in program.constants.items()},
        "nodes": [
            {
                "op": node.op,
                "inputs": list(node.inputs),
                "outputs": list(node.outputs),
                "attributes": {name: _encode_attribute(value) for name, value in node.attributes.items()},
                **_given(domain=node.domain),
            }
            for node in program.nodes
        ],
        "outputs": list(program.outputs),
        **_given(domains=dict(program.domains), declared=list(map(_encode_input, program.declared))),
    }


def encode(case: Case) -> dict[str, Any]:
    data = _encode_program(case.program)
    data["feeds"] = [{name: encode_tensor(tensor) for name, tensor in feed.items()} for feed in case.feeds]
    data["options"] = dict(case.options)
    if case.changes is not None:
        data["changes"] = list(map(list, case.changes))
    return data


def decode(data: object) -> Case:
    """As `decode_any`, for a target that takes only what the oracles compute with."""
    case = decode_any(data)
    if part := unusual_part(case.program):
        raise ValueError(f"this target does not take {part}")
    return case


def decode_any(data: object) -> Case:
    """Raises `ValueError` for anything that is not a well-formed Case."""
    raw = _Case.model_validate(data)
    program = _program(raw)
    _check_wiring(program, frozenset())
    feeds = tuple({name: _tensor(tensor) for name, tensor in feed.items()} for feed in raw.feeds)
    for feed in feeds:
        _check_feed(program, feed)
    changes = None if raw.changes is None else tuple(Change(*change) for change in raw.changes)
    return Case(program, feeds, raw.options, changes)


def decode_tensor(data: object) -> Tensor:
    return _tensor(_Tensor.model_validate(data))


def _program(raw: _Program) -> Program:
    nodes = []
    for node in raw.nodes:
        attributes = {name: _attribute(value) for name, value in node.attributes.items()}
        nodes.append(Node(node.op, tuple(node.inputs), tuple(node.outputs), attributes, node.domain))
    return Program(
        opset=raw.opset,
        inputs=tuple(map(_input, raw.inputs)),
        constants={name: _tensor(tensor) for name, tensor in raw.constants.items()},
        nodes=tuple(nodes),
        outputs=tuple(raw.outputs),
        domains=raw.domains,
        declared=tuple(map(_input, raw.declared)),
    )


def _input(raw: _Input) -> Input:
    if raw.dtype and raw.dtype not in ALL_DTYPES:
        raise ValueError(f"unknown element type {raw.dtype!r}")
    return Input(raw.name, raw.dtype, None if raw.dims is None else tuple(raw.dims), raw.container)


def _attribute(raw: Any) -> Attribute:
    match raw:
        case _Tensor():
            return _tensor(raw)
        case list():
            return tuple(raw)
        case _NonFinite():
            return float(raw.number)
        case _Text():
            return raw.text
        case _Floats():
            return Floats(tuple(map(float, raw.floats)))
        case _Strings():
            return Strings(tuple(raw.strings))
        case _Program():
            return _program(raw)
        case _Input():
            return _input(raw)
        case _:
            return raw


def _tensor(raw: _Tensor) -> Tensor:
    if raw.dtype not in ALL_DTYPES:
        raise ValueError(f"unknown element type {raw.dtype!r}")
    if math.prod(raw.shape) != len(raw.values):
        raise ValueError(f"a tensor of shape {raw.shape} has {len(raw.values)} values")
    if "int" in raw.dtype and not all(type(value) is int for value in raw.values):
        raise ValueError(f"a tensor of {raw.dtype} holds a value that is no integer")
    values = list(map(float, raw.values)) if "float" in raw.dtype else raw.values
    try:
        array = np.array(values, numpy_dtype(raw.dtype))
    except OverflowError as error:
        raise ValueError(f"a value does not fit {raw.dtype}") from error
    if "int" in raw.dtype and array.tolist() != values:  # The narrow types wrap in silence.
        raise ValueError(f"a value does not fit {raw.dtype}")
    return Tensor(array.reshape(raw.shape))


def _check_wiring(program: Program, outer: Set[str]) -> None:
    defined = {"", *outer, *program.constants, *(declared.name for declared in program.inputs)}
    for node in program.nodes:
        if missing := set(node.inputs) - defined:
            raise ValueError(f"{node.op} reads {min(missing)!r}, which nothing defines before it")
        for value in node.attributes.values():
            if isinstance(value, Program):
                _check_wiring(value, defined)
        defined.update(node.outputs)
    if missing := set(program.outputs) - defined:
        raise ValueError(f"nothing defines the output {min(missing)!r}")


def _check_feed(program: Program, feed: Feed) -> None:
    names = set()
    for declared in program.inputs:
        if declared.container:
            held = members(feed, declared.name)
            _check_members(declared, held)
            names.update(f"{declared.name}.{member}" for member in held)
        elif declared.name in feed:
            _check_tensor(declared, feed[declared.name])
            names.add(declared.name)
        else:
            raise ValueError("an input set does not match the program's inputs")
    if names != feed.keys():
        raise ValueError("an input set does not match the program's inputs")


def _check_members(declared: Input, held: Feed) -> None:
    numbered = [str(number) for number in range(1 if held and declared.container == "optional" else len(held))]
    if held.keys() != _MEMBERS.get(declared.container, set(numbered)):
        raise ValueError(f"the {declared.container} {declared.name!r} cannot have the members {sorted(held)}")
    if any(tensor.dtype != declared.dtype for name, tensor in held.items() if name in ("values", *numbered)):
        raise ValueError("an input set does not match the program's inputs")


def _check_tensor(declared: Input, tensor: Tensor) -> None:
    if tensor.dtype != declared.dtype:
        raise ValueError("an input set does not match the program's inputs")
    dims = declared.dims
    if dims is not None and (
        len(dims) != len(tensor.shape)
        or any(isinstance(dim, int) and dim != extent for dim, extent in zip(dims, tensor.shape, strict=True))
    ):
        raise ValueError(f"input {declared.name!r} is declared {list(dims)} and fed {list(tensor.shape)}")
