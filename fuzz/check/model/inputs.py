"""Input sets for the user's model: given ones, or a sweep of its dynamic dimensions."""

import math
import re
import zipfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnx
from onnx import helper

from ....oracles.tensor.case import DTYPES, Array, dtype_name
from ...errors import BadInput, explain
from .graph import Graph

DEFAULT_RANGE = range(1, 18)
_MAX_BYTES = 1 << 30  # of one input set

Dims = list[int | str]
Sizes = dict[str, int]  # of the dynamic dimensions


class InputSet(NamedTuple):
    label: str
    feed: dict[str, Array]


def _declared(value: onnx.ValueInfoProto) -> tuple[np.dtype, Dims | None]:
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


def given(graph: Graph, path: Path) -> dict[str, Array]:
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > _MAX_BYTES:
                raise BadInput(f"--inputs {path}: more than the limit of {_MAX_BYTES >> 30} GiB")
        with np.load(path, allow_pickle=False) as arrays:
            feed = {name: np.asarray(array) for name, array in arrays.items()}
    except (OSError, ValueError, EOFError, MemoryError, zipfile.BadZipFile) as error:
        raise BadInput(
            f"--inputs {path}: not a file that numpy.savez wrote, without objects: {explain(error)}"
        ) from None
    overridable = {value.name: value for value in graph.model.graph.input}
    if not graph.inputs.keys() <= feed.keys() <= overridable.keys():
        raise BadInput(f"--inputs {path}: it has {list(feed)}, and the model takes {list(graph.inputs)}")
    for name, array in feed.items():
        feed[name] = array = array.astype(array.dtype.newbyteorder("="), order="C")
        dtype, dims = _declared(overridable[name])
        if dtype_name(array) != dtype_name(np.zeros(0, dtype)) or not _fits(array.shape, dims):
            raise BadInput(f"--inputs {path}: {name!r} is {array.dtype}{list(array.shape)}, not {dtype}{dims or ''}")
    return feed


def _fits(shape: Sequence[int], dims: Dims | None) -> bool:
    if dims is None:
        return True
    pairs = zip(dims, shape, strict=False)
    return len(dims) == len(shape) and all(isinstance(dim, str) or dim == extent for dim, extent in pairs)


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
        dtype, dims = _declared(value)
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
        if sum(8 * math.prod(extent or 1 for extent in shape) for shape in shapes.values()) > _MAX_BYTES:
            raise BadInput(
                f"inputs of shapes {shapes} are over the limit of {_MAX_BYTES >> 30} GiB; narrow them with --dim"
            )
        feed = {name: _contents(rng, shapes[name], dtype) for name, (dtype, _) in declared.items()}
        label = ", ".join(f"{name}={size}" for name, size in sizes.items()) or "static shapes"
        input_sets.append(InputSet(label, feed))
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


def _contents(rng: np.random.Generator, shape: list[int], dtype: np.dtype) -> Array:
    """Integers are 0 or 1, which serves as a token, a mask or an index. Floats are eighths between -1 and 1."""
    if dtype.kind == "f":
        return np.asarray(rng.integers(-8, 9, shape) / 8, dtype)
    return np.asarray(rng.integers(0, 2, shape)).astype(str if dtype.kind == "O" else dtype)
