"""Input sets for the user's model, from a sweep of its dynamic dimensions."""

import functools
import math
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import onnx
from onnx import helper

from ....oracles.tensor.case import DTYPES, Array, dtype_name
from ...errors import BadInput
from .graph import Graph

DEFAULT_RANGE = range(1, 18)
MAX_BYTES = 1 << 30  # of one input set

Dims = list[int | str]
Sizes = dict[str, int]  # of the dynamic dimensions


class InputSet(NamedTuple):
    label: str
    nbytes: int
    feed: Callable[[], dict[str, Any]]  # Only one is in memory at a time.


def declared_tensor(value: onnx.ValueInfoProto) -> tuple[np.dtype, Dims | None]:
    """A dimension without a name is called INPUT.AXIS."""
    tensor = value.type.tensor_type
    known = value.type.HasField("tensor_type") and tensor.elem_type in helper.get_all_tensor_dtypes()
    dtype = helper.tensor_dtype_to_np_dtype(tensor.elem_type) if known else None
    if dtype is None or dtype_name(np.zeros(0, dtype)) not in DTYPES:
        raise BadInput(f"input {value.name!r} is not a tensor of a type that NumPy can pass to ONNX Runtime")
    dims: Dims = [
        dim.dim_value if dim.HasField("dim_value") and dim.dim_value >= 0 else dim.dim_param or f"{value.name}.{axis}"
        for axis, dim in enumerate(tensor.shape.dim)
    ]
    return dtype, dims if tensor.HasField("shape") else None


def ranges(options: Sequence[str]) -> dict[str, range]:
    """From `--dim NAME=LO:HI` or `--dim NAME=N`."""
    parsed = {}
    for option in options:
        match = re.fullmatch(r"(.+)=\s*(\d{1,18})(?:\s*:\s*(\d{1,18}))?\s*", option)
        if not match or int(match[2]) > int(match[3] or match[2]):
            raise BadInput(f"--dim {option!r}: write it as NAME=LO:HI with LO <= HI, or as NAME=N")
        parsed[match[1]] = range(int(match[2]), int(match[3] or match[2]) + 1)
    return parsed


def _sizes(span: range) -> list[int]:
    """The ends first, then their neighbours, then those of the powers of two."""
    powers = [2**exponent + step for exponent in range(span[-1].bit_length() + 1) for step in (0, 1, -1)]
    return [size for size in dict.fromkeys((span[0], span[-1], span[0] + 1, span[-1] - 1, *powers)) if size in span]


def sweep(graph: Graph, bounds: Mapping[str, range], count: int, seed: int) -> list[InputSet]:
    """Up to `count` input sets, each labelled with its sizes."""
    declared = {}
    for name, value in graph.inputs.items():
        if value.type.HasField("sequence_type") or value.type.HasField("optional_type"):
            raise BadInput(f"input {name!r} is a sequence or an optional, so pass --inputs with a folder of .pb files")
        dtype, dims = declared_tensor(value)
        if dims is None:
            raise BadInput(f"input {name!r} has no declared rank, so pass --inputs")
        declared[name] = dtype, dims
    symbols = {
        dim: _sizes(bounds.get(dim, DEFAULT_RANGE))
        for _, dims in declared.values()
        for dim in dims
        if isinstance(dim, str)
    }
    if unknown := bounds.keys() - symbols.keys():
        raise BadInput(f"--dim {min(unknown)}: the model's dynamic dimensions are {list(symbols) or 'none'}")
    rng = np.random.default_rng(abs(seed))
    input_sets = []
    for sizes in _combinations(symbols, count, rng):
        shapes = {
            name: [sizes[dim] if isinstance(dim, str) else dim for dim in dims] for name, (_, dims) in declared.items()
        }
        types = {name: (shapes[name], dtype) for name, (dtype, _) in declared.items()}
        nbytes = sum(dtype.itemsize * math.prod(extent or 1 for extent in shape) for shape, dtype in types.values())
        if nbytes > MAX_BYTES:
            advice = "; narrow them with --dim" if symbols else ""
            raise BadInput(f"inputs of shapes {shapes} are over the limit of {MAX_BYTES >> 30} GiB{advice}")
        label = ", ".join(f"{name}={size}" for name, size in sizes.items()) or "static shapes"
        input_sets.append(InputSet(label, nbytes, functools.partial(_feed, types, int(rng.integers(2**63)))))
    return input_sets


def _combinations(symbols: Mapping[str, list[int]], count: int, rng: np.random.Generator) -> list[Sizes]:
    """All lowest, all highest, and then each dimension at its own pace. A static model gets two sets of values."""
    lowest = {name: sizes[0] for name, sizes in symbols.items()}
    highest = {name: max(sizes) for name, sizes in symbols.items()}
    combinations = [lowest, highest]
    orders = {name: rng.permutation(sizes).tolist() for name, sizes in symbols.items()}
    for turn in range(count):
        combination = {name: order[turn % len(order)] for name, order in orders.items()}
        if combination not in combinations:
            combinations.append(combination)
    return combinations[:count]


def _feed(types: Mapping[str, tuple[list[int], np.dtype]], seed: int) -> dict[str, Array]:
    rng = np.random.default_rng(seed)
    return {name: _contents(rng, shape, dtype) for name, (shape, dtype) in types.items()}


def _contents(rng: np.random.Generator, shape: list[int], dtype: np.dtype) -> Array:
    """Integers are 0 or 1, which serves as a token, a mask or an index. Floats are eighths between -1 and 1."""
    if dtype.kind != "f":
        return np.asarray(rng.integers(0, 2, shape, np.int8)).astype("U1" if dtype.kind == "O" else dtype)
    eighths = np.asarray(rng.integers(-8, 9, shape, np.int8)).astype(dtype)
    eighths /= 8
    return eighths
