"""Input sets for the user's model, from the files that `--inputs` names."""

import functools
import re
import zipfile
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from onnx import external_data_helper

from ....oracles.tensor.case import Array, dtype_name
from ....oracles.tensor.onnx.protos import read_tensor
from ...errors import BadInput, explain
from .graph import Graph
from .inputs import MAX_BYTES, Dims, InputSet, declared_tensor
from .values import Contained

_FORMS = "a file that numpy.savez or numpy.save wrote, a .pb tensor, or a folder of .npy or input_N.pb files"
_POSITIONAL = re.compile(r"(?:arr|input)_(\d+)")  # as numpy.savez and ONNX's tests name what has no name
_UNREADABLE = (OSError, ValueError, TypeError, KeyError, EOFError, DecodeError, zipfile.BadZipFile, zlib.error)


def given(graph: Graph, path: Path) -> list[InputSet]:
    """One, unless `path` is a folder of `test_data_set_N` folders. All are read now, so that none fails later."""
    sources = sorted(path.glob("test_data_set_*/"), key=lambda folder: (len(folder.name), folder.name)) or [path]
    input_sets = []
    for source in sources:
        input_set = InputSet(str(source), _size(source), functools.partial(_feed, graph, source))
        input_set.feed()
        input_sets.append(input_set)
    return input_sets


def _files(source: Path) -> list[Path]:
    if not source.is_dir():
        return [source]
    files = sorted(source.glob("input_*.pb")) or sorted(source.glob("*.npy"))
    return [file for file in files if not file.name.startswith(".")]


def _size(source: Path) -> int:
    try:
        size = sum(file.stat().st_size for file in _files(source))
        if source.is_file() and zipfile.is_zipfile(source):
            with zipfile.ZipFile(source) as archive:
                size = sum(member.file_size for member in archive.infolist())
    except _UNREADABLE as error:
        raise BadInput(f"--inputs {source}: {explain(error)}") from None
    if size > MAX_BYTES + (1 << 20):  # with room for the headers
        raise BadInput(f"--inputs {source}: more than the limit of {MAX_BYTES >> 30} GiB")
    return size


def _feed(graph: Graph, source: Path) -> dict[str, Any]:
    declared = {value.name: value for value in graph.proto.input}  # An initializer among them may be overridden.
    feed = {}
    for file in _files(source):
        try:
            for name, value in _read(graph, file, is_alone=file == source).items():
                if name in feed:
                    raise BadInput(f"--inputs {source}: it has {name!r} twice")
                feed[name] = value
        except (*_UNREADABLE, MemoryError) as error:
            why = "it holds Python objects, or no array" if "pickle" in str(error) else explain(error)
            raise BadInput(f"--inputs {file}: not {_FORMS}: {why}") from None
    if not graph.inputs.keys() <= feed.keys() <= declared.keys():
        advice = "" if feed else f"; give {_FORMS}"
        raise BadInput(f"--inputs {source}: it has {list(feed)}, and the model takes {list(graph.inputs)}{advice}")
    return {name: _checked(feed[name], declared[name], source) for name in declared if name in feed}


def _read(graph: Graph, file: Path, *, is_alone: bool) -> dict[str, Any]:
    """By the names of the model's inputs, as far as they can be told."""
    is_the_one = is_alone and len(graph.inputs) == 1
    name = next(iter(graph.inputs)) if is_the_one else _input_named(graph, file.stem)
    if file.suffix.lower() == ".pb":
        own_name, value = _from_proto(file.read_bytes(), graph.inputs.get(name))
        return {own_name if any(own_name == declared.name for declared in graph.proto.input) else name: value}
    loaded = np.load(file, allow_pickle=False)
    if isinstance(loaded, np.ndarray):
        return {name: loaded}
    with loaded:
        return {_input_named(graph, key): np.asarray(array) for key, array in loaded.items()}


def _input_named(graph: Graph, key: str) -> str:
    position = _POSITIONAL.fullmatch(key)
    if key in graph.inputs or position is None or int(position[1]) >= len(graph.inputs):
        return key
    return list(graph.inputs)[int(position[1])]


def _from_proto(content: bytes, declared: onnx.ValueInfoProto | None) -> tuple[str, Any]:
    """Its own name, and its value. Which message a file holds can be told only from the model."""
    if declared and declared.type.HasField("sequence_type"):
        sequence = onnx.SequenceProto.FromString(content)
        return sequence.name, Contained(list(map(_array, sequence.tensor_values)), declared.type)
    if declared and declared.type.HasField("optional_type"):
        optional = onnx.OptionalProto.FromString(content)
        held: Any = _array(optional.tensor_value) if optional.HasField("tensor_value") else None
        if optional.HasField("sequence_value"):
            held = list(map(_array, optional.sequence_value.tensor_values))
        return optional.name, Contained(held, declared.type)
    tensor = onnx.TensorProto.FromString(content)
    return tensor.name, _array(tensor)


def _array(tensor: onnx.TensorProto) -> Array:
    if external_data_helper.uses_external_data(tensor):
        raise ValueError("its data is in another file")
    return read_tensor(tensor)


def _checked(value: Array | Contained, declared: onnx.ValueInfoProto, source: Path) -> Array | Contained:
    if isinstance(value, Contained):
        return value
    dtype, dims = declared_tensor(declared)
    if value.dtype.kind == "S":
        value = np.char.decode(value, errors="replace")
    array = value.astype(value.dtype.newbyteorder("="), order="C", copy=False)
    if dtype_name(array) != dtype_name(np.zeros(0, dtype)) or not _fits(array.shape, dims):
        seen = f"{array.dtype}{list(array.shape)}"
        raise BadInput(f"--inputs {source}: {declared.name!r} is {seen}, not {dtype}{'' if dims is None else dims}")
    return array


def _fits(shape: Sequence[int], dims: Dims | None) -> bool:
    if dims is None:
        return True
    pairs = zip(dims, shape, strict=False)
    return len(dims) == len(shape) and all(isinstance(dim, str) or dim == extent for dim, extent in pairs)
