"""A Case's tensors as the worker and a reproducer take them: see `ort_types.Feed`."""

from typing import Any

from ....oracles.tensor.case import NARROW_BITS, Feed, Input, Program, Tensor, members
from ....oracles.tensor.onnx.text import packed
from ....oracles.tensor.onnx.types import ALL_CODES
from ...worker.calls.ort_types import Packed


def sent_feed(program: Program, feed: Feed) -> dict[str, Any]:
    return {declared.name: _sent_input(declared, feed) for declared in program.inputs}


def guarded_constants(program: Program, provider: str) -> dict[str, Any]:
    """The initializers that a session can read in place, and so next to a guard. Only with its optimizer off."""
    if provider != "CPU":
        return {}
    return {name: _sent(tensor) for name, tensor in program.constants.items() if tensor.dtype != "string"}


def _sent_input(declared: Input, feed: Feed) -> Any:
    if not declared.container:
        return _sent(feed[declared.name])
    held = {name: _sent(tensor) for name, tensor in members(feed, declared.name).items()}
    if declared.container == "optional":
        return held.get("0")
    if declared.container.endswith("sequence"):
        return [held[str(number)] for number in range(len(held))]
    return held


def _sent(tensor: Tensor) -> Any:
    if tensor.dtype in NARROW_BITS:
        return Packed(bytes=packed(tensor), type=ALL_CODES[tensor.dtype], shape=list(tensor.shape))
    return tensor.array
