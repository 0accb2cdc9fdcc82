"""A tensor Case as JSON and back. This is a stored format: extend it, never change it."""

import math
from typing import Annotated, Any

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, StrictBool, StrictFloat, StrictInt, StrictStr

from ..checked import INT64
from .case import DTYPES, FLOATS, Attribute, Case, Input, Node, Program, Tensor, numpy_dtype

_Int64 = Annotated[StrictInt, Field(ge=INT64.min, le=INT64.max)]
_Extent = Annotated[_Int64, Field(ge=0)]
# Names and string attributes are written into program text, so they are held to what needs no quoting.
_Name = Annotated[StrictStr, Field(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")]
_Word = Annotated[StrictStr, Field(pattern=r"^[A-Za-z0-9_]*$")]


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


class _Node(_Strict):
    op: _Name
    inputs: list[_Word]
    outputs: list[_Word]
    attributes: dict[_Name, _Int64 | StrictFloat | _Word | list[_Int64] | _Tensor] = {}


class _Case(_Strict):
    opset: _Extent
    inputs: list[_Input]
    constants: dict[_Name, _Tensor]
    nodes: list[_Node] = Field(min_length=1)
    outputs: list[_Name] = Field(min_length=1)
    feeds: list[dict[_Name, _Tensor]] = Field(min_length=1)
    options: dict[str, str] = {}


def encode_tensor(tensor: Tensor) -> dict[str, Any]:
    values = tensor.array.reshape(-1).tolist()
    if tensor.dtype in FLOATS:  # JSON has no NaN or infinity.
        values = [value if math.isfinite(value) else str(value) for value in values]
    return {"dtype": tensor.dtype, "shape": list(tensor.shape), "values": values}


def encode(case: Case) -> dict[str, Any]:
    def attribute(value: Attribute) -> object:
        return encode_tensor(value) if isinstance(value, Tensor) else list(value) if isinstance(value, tuple) else value

    program = case.program
    return {
        "opset": program.opset,
        "inputs": [
            {"name": each.name, "dtype": each.dtype, "dims": None if each.dims is None else list(each.dims)}
            for each in program.inputs
        ],
        "constants": {name: encode_tensor(tensor) for name, tensor in program.constants.items()},
        "nodes": [
            {
                "op": node.op,
                "inputs": list(node.inputs),
                "outputs": list(node.outputs),
                "attributes": {name: attribute(value) for name, value in node.attributes.items()},
            }
            for node in program.nodes
        ],
        "outputs": list(program.outputs),
        "feeds": [{name: encode_tensor(tensor) for name, tensor in feed.items()} for feed in case.feeds],
        "options": dict(case.options),
    }


def decode(data: object) -> Case:
    """Raises `ValueError` for anything that is not a well-formed Case."""

    def attribute(value: int | float | str | list[int] | _Tensor) -> Attribute:
        return _tensor(value) if isinstance(value, _Tensor) else tuple(value) if isinstance(value, list) else value

    raw = _Case.model_validate(data)
    program = Program(
        raw.opset,
        tuple(Input(i.name, i.dtype, None if i.dims is None else tuple(i.dims)) for i in raw.inputs),
        {name: _tensor(tensor) for name, tensor in raw.constants.items()},
        tuple(
            Node(n.op, tuple(n.inputs), tuple(n.outputs), {k: attribute(v) for k, v in n.attributes.items()})
            for n in raw.nodes
        ),
        tuple(raw.outputs),
    )
    case = Case(program, tuple({name: _tensor(t) for name, t in feed.items()} for feed in raw.feeds), raw.options)
    _check_wiring(case)
    return case


def decode_tensor(data: object) -> Tensor:
    return _tensor(_Tensor.model_validate(data))


def _tensor(raw: _Tensor) -> Tensor:
    if raw.dtype not in DTYPES:
        raise ValueError(f"unknown element type {raw.dtype!r}")
    if math.prod(raw.shape) != len(raw.values):
        raise ValueError(f"a tensor of shape {raw.shape} has {len(raw.values)} values")
    if "int" in raw.dtype and not all(type(value) is int for value in raw.values):
        raise ValueError(f"a tensor of {raw.dtype} holds a value that is no integer")
    try:
        return Tensor(np.array(raw.values, numpy_dtype(raw.dtype)).reshape(raw.shape))
    except OverflowError as error:
        raise ValueError(f"a value does not fit {raw.dtype}") from error


def _check_wiring(case: Case) -> None:
    program = case.program
    defined = {"", *program.constants, *(each.name for each in program.inputs)}
    for node in program.nodes:
        if missing := set(node.inputs) - defined:
            raise ValueError(f"{node.op} reads {min(missing)!r}, which nothing defines before it")
        defined.update(node.outputs)
    if missing := set(program.outputs) - defined:
        raise ValueError(f"nothing defines the output {min(missing)!r}")
    for feed in case.feeds:
        if {name: tensor.dtype for name, tensor in feed.items()} != {i.name: i.dtype for i in program.inputs}:
            raise ValueError("an input set does not match the program's inputs")
        for each in program.inputs:
            shape = feed[each.name].shape
            if each.dims is not None and (
                len(each.dims) != len(shape)
                or any(isinstance(dim, int) and dim != extent for dim, extent in zip(each.dims, shape, strict=True))
            ):
                raise ValueError(f"input {each.name!r} is declared {list(each.dims)} and fed {list(shape)}")
