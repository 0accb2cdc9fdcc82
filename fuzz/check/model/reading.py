"""A model file, in any of ONNX's formats, with its external data."""

import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path

import onnx
import onnx.parser
from google.protobuf import json_format, text_format
from google.protobuf.message import DecodeError
from onnx import external_data_helper

from ...errors import BadInput, explain
from .nodes import graphs_in, with_inner

_MAX_BYTES = 2**31 - 1  # What a protocol buffer can hold. External data does not count.
_QUOTED = 200  # characters of a parser's error, which may hold a whole line of weights

_TEXT_FORMATS: dict[tuple[str, ...], Callable[[str], onnx.ModelProto]] = {
    (".onnxtxt", ".onnxtext"): onnx.parser.parse_model,
    (".textproto", ".txtpb", ".prototxt", ".pbtxt"): lambda text: text_format.Parse(text, onnx.ModelProto()),
    (".json", ".onnxjson"): lambda text: json_format.Parse(text, onnx.ModelProto()),
}
_TEXT_ERRORS = (onnx.parser.ParseError, text_format.ParseError, json_format.ParseError, ValueError, IndexError)


def is_ort_format(path: Path) -> bool:
    """ONNX Runtime's own format is a FlatBuffer, whose identifier follows one offset."""
    return _content(path, 8)[4:] == b"ORTM"


def read_model(path: Path, say: Callable[[str], None]) -> onnx.ModelProto:
    model = _parsed(path)
    if not model.graph.node:
        raise BadInput(f"{path}: not an ONNX model: it has no graph with nodes")
    if name := next((name for name in _names(model) if isinstance(name, bytes)), None):
        raise BadInput(f"{path}: a damaged ONNX model: the name {name[:_QUOTED]!r} is not UTF-8")
    folder = path.absolute().parent
    external = [tensor for tensor in _tensors(model) if external_data_helper.uses_external_data(tensor)]
    try:
        files = {_read_external(tensor, folder) for tensor in external}
    except (OSError, ValueError) as error:
        raise BadInput(f"{path}: cannot read its external data: {error}") from None
    for file in sorted(files):
        if not file.is_relative_to(folder.resolve()):
            say(f"following a link to the external data in {file}")
    return model


def _content(path: Path, count: int = -1) -> bytes:
    try:
        if path.stat().st_size > _MAX_BYTES:
            raise BadInput(f"{path}: larger than the 2 GiB that an ONNX file can be")
        with path.open("rb") as file:
            return file.read(count)
    except OSError as error:
        raise BadInput(f"cannot read {path}: {explain(error)}") from None


def _parsed(path: Path) -> onnx.ModelProto:
    """The binary format is read under any name."""
    content = _content(path)
    parse = next((parse for suffixes, parse in _TEXT_FORMATS.items() if path.suffix.lower() in suffixes), None)
    try:
        model = onnx.load_model_from_string(content)
        if model.graph.node or parse is None:
            return model
    except DecodeError:
        if parse is None:
            texts = ", ".join(suffixes[0] for suffixes in _TEXT_FORMATS)
            raise BadInput(f"{path}: not an ONNX model, or a truncated one; one in text is named {texts}") from None
    try:
        return parse(content.decode("utf-8-sig"))
    except _TEXT_ERRORS as error:
        raise BadInput(f"{path}: not an ONNX model in UTF-8 text: {_briefly(error)}") from None


def _briefly(error: Exception) -> str:
    first = error.args[0] if error.args else ""
    text = first.decode(errors="replace") if isinstance(first, bytes) else str(error)
    lines = re.sub(r"Failed to parse (\w+) field: ", r"\1: ", text).splitlines()
    return " ".join(line.strip()[:_QUOTED] for line in lines[:3])


def _names(model: onnx.ModelProto) -> Iterator[str | bytes]:
    """Protobuf gives bytes for a string that it cannot decode."""
    outermost = [*model.graph.node, *(node for function in model.functions for node in function.node)]
    for node in with_inner(outermost):
        yield from (node.op_type, node.domain, *node.input, *node.output)


def _tensors(model: onnx.ModelProto) -> Iterator[onnx.TensorProto]:
    outermost = [*model.graph.node, *(node for function in model.functions for node in function.node)]
    bodies = list(graphs_in(outermost))
    for graph in (model.graph, *bodies):
        yield from graph.initializer
        for sparse in graph.sparse_initializer:
            yield from (sparse.values, sparse.indices)
    for node in (*outermost, *(node for body in bodies for node in body.node)):
        for attribute in node.attribute:
            yield from [attribute.t] if attribute.HasField("t") else attribute.tensors


def _read_external(tensor: onnx.TensorProto, folder: Path) -> Path:
    """Into the tensor. A model may name only what is in its folder, but that may be a link, as caches make them."""
    entries = {entry.key: entry.value for entry in tensor.external_data}
    location = Path(entries.get("location", ""))
    if location.is_absolute() or ".." in location.parts:
        raise ValueError(f"{location} is outside the model's folder")
    if not (folder / location).is_file():
        raise ValueError(f"there is no file {folder / location}")
    with (folder / location).open("rb") as file:
        size = os.fstat(file.fileno()).st_size
        offset = int(entries.get("offset", 0))
        length = int(entries.get("length", 0)) or size - offset
        if not 0 <= offset <= offset + length <= size:
            raise ValueError(f"{location} has {size} bytes, and is too short for {tensor.name!r}")
        file.seek(offset)
        tensor.raw_data = file.read(length)
    tensor.ClearField("external_data")
    tensor.ClearField("data_location")
    return (folder / location).resolve()
