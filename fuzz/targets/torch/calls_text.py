"""An ATen call in its other forms: for the worker, in a stored file, and as Python."""

import math
import re
from collections.abc import Callable
from typing import Any, get_args

import numpy as np

from ....oracles.aten import LAYOUTS, Argument, AtenCall, Check, Named, Operand
from ....oracles.tensor.case import Array, Change, Tensor
from ..tensor.literals import elements_source

_WORD = r"[A-Za-z_][A-Za-z0-9_]*"
_HOLDERS = "bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 float32 float64 complex64 complex128".split()  # noqa: SIM905
_SETTINGS = {"check": get_args(Check), "extra_layout": ("", "resized", "widened", *LAYOUTS), "guard": ("end", "start")}


def plain(argument: Argument, of_array: Callable[[Array], Any] = lambda array: array) -> Any:
    """As `CallProgram` has it."""
    match argument:
        case tuple():
            return [plain(item, of_array) for item in argument]
        case Operand(values, dtype, layout):
            return {"values": of_array(values.array), "dtype": dtype, "layout": layout}
        case Named(name):
            return {"torch": name}
        case complex():
            return {"complex": [argument.real, argument.imag]}
        case _:
            return argument


def argument_of(data: Any, to_array: Callable[[Any], Array] = lambda array: array) -> Argument:
    """The inverse of `plain`."""
    match data:
        case list():
            return tuple(argument_of(item, to_array) for item in data)
        case {"values": values, "dtype": dtype, "layout": layout} if layout in LAYOUTS:
            return Operand(Tensor(to_array(values)), _word(dtype), layout)
        case {"torch": name}:
            return Named(_word(name))
        case {"complex": [real, imaginary]}:
            return complex(argument_of(real), argument_of(imaginary))  # pyright: ignore[reportArgumentType, reportCallIssue]
        case {"number": "nan" | "inf" | "-inf" as number}:
            return float(number)
        case bool() | int() | float() | str() | None:
            return data
        case _:
            raise ValueError(f"{str(data)[:60]} is no argument of an ATen operator")


def _word(text: Any, pattern: str = _WORD) -> str:
    """Names are written into a reproducer, so they are held to what needs no quoting."""
    if not isinstance(text, str) or not re.fullmatch(pattern, text):
        raise ValueError(f"{str(text)[:60]!r} is no name")
    return text


def _parts(array: Array) -> list[Any]:
    """The elements, with as few digits as their type needs. A complex one has two parts."""
    flat = array.reshape(-1)
    if array.dtype.kind == "c":
        flat = flat.view(np.real(flat).dtype)
    return [float(str(number)) for number in flat] if flat.dtype.kind == "f" else flat.tolist()


def _stored_array(array: Array) -> dict[str, Any]:
    return {"type": array.dtype.name, "shape": list(array.shape), "elements": _parts(array)}


def _array_of(stored: Any) -> Array:
    dtype = np.dtype(_word(stored["type"], "|".join(_HOLDERS)))
    if not all(type(extent) is int and extent >= 0 for extent in stored["shape"]):
        raise ValueError(f"{stored['shape']} is no shape")
    if dtype.kind in "iub" and not all(isinstance(element, int) for element in stored["elements"]):
        raise ValueError(f"a tensor of {dtype} holds a value that is no integer")
    parts = np.array(argument_of(list(stored["elements"])), np.real(np.zeros(0, dtype)).dtype)
    return parts.view(dtype).reshape(stored["shape"])


def _for_json(data: Any) -> Any:
    """It has no NaN or infinity."""
    if isinstance(data, dict):
        return {key: _for_json(value) for key, value in data.items()}
    if isinstance(data, list):
        return list(map(_for_json, data))
    return {"number": str(data)} if isinstance(data, float) and not math.isfinite(data) else data


def encode(call: AtenCall) -> dict[str, Any]:
    arguments = {name: plain(argument, _stored_array) for name, argument in call.arguments.items()}
    return {**vars(call), "arguments": _for_json(arguments), "changes": list(map(list, call.changes))}


def decode(data: Any) -> AtenCall:
    try:
        arguments = {_word(name): argument_of(value, _array_of) for name, value in data["arguments"].items()}
        changes = tuple(Change(_word(operand), _word(aspect)) for operand, aspect in data.get("changes", ()))
        call = AtenCall(**{**data, "arguments": arguments, "changes": changes})
    except (TypeError, LookupError, AttributeError, OverflowError) as error:
        raise ValueError(f"this is no call of an ATen operator ({error!r})") from None
    for name, allowed in _SETTINGS.items():
        if getattr(call, name) not in allowed:
            raise ValueError(f"{name} must be one of {', '.join(filter(None, allowed))}")
    has_twin, has_layout = call.check in ("out", "in-place"), call.check in ("out", "backward")
    if has_twin != bool(call.twin) or has_layout != bool(call.extra_layout) or type(call.has_values) is not bool:
        raise ValueError(f"the check {call.check} needs another twin, extra_layout or has_values")
    for overload in (call.op, *[call.twin] * has_twin):
        _word(overload, rf"{_WORD}(\.{_WORD})?")
    return call


def _array(array: Array) -> str:
    parts = _parts(array)
    if len(parts) > 8 and array.dtype.kind != "c" and len(set(map(str, parts))) == 1:
        return f"np.full({list(array.shape)}, {elements_source(parts[0])}, np.{array.dtype.type.__name__})"
    text = f"np.array([{', '.join(map(elements_source, parts))}], {np.real(array).dtype.name!r})"
    if array.dtype.kind == "c":
        text += f".view({array.dtype.name!r})"
    return text if array.ndim == 1 else f"{text}.reshape({list(array.shape)})"


def source(argument: Argument) -> str:
    """An operand is a call of the reproducer's own `tensor`."""
    match argument:
        case tuple():
            return f"[{', '.join(map(source, argument))}]"
        case Operand(values, dtype, layout):
            laid_out = "" if layout == "contiguous" else f", {layout!r}"
            return f"tensor({_array(values.array)}, torch.{dtype}{laid_out})"
        case Named(name):
            return f"torch.{name}"
        case complex():
            return f"complex({elements_source(argument.real)}, {elements_source(argument.imag)})"
        case _:
            return elements_source(argument)


def summary(call: AtenCall) -> str:
    """In one line, with the shapes of its tensors and not their values."""

    def brief(argument: Argument) -> str:
        if isinstance(argument, Operand):
            layout = "" if argument.layout == "contiguous" else f" {argument.layout}"
            return f"{argument.dtype}{list(argument.values.shape)}{layout}"
        return f"[{', '.join(map(brief, argument))}]" if isinstance(argument, tuple) else source(argument)

    given = ", ".join(f"{name}={brief(value)}" for name, value in call.arguments.items() if value is not None)
    return f"aten.{call.op}({given})"
