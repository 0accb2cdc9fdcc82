"""Arrays and expected results as Python source, for reproducers."""

import math
from typing import Any

import numpy as np

from ....oracles.expectation import Expectation, Huge, Rejects, Returns
from ....oracles.tensor.case import Array, dtype_name
from ....oracles.tensor.values import Inexact, Value

_SPELL_OUT = 8
_NEAR = [
    "def near(a, b, slack):",
    "    a, b = a.astype(object), b.astype(object)",
    "    return np.all((a == b) | (a != a) & (b != b) | (abs(a - b) <= slack) | np.isinf(slack))",
]


def literal(array: Array) -> str:
    name = dtype_name(array)
    flat = array.reshape(-1)
    shape = list(array.shape)
    dtype = {"string": "object", "bool": "bool"}.get(name, f"np.{name}")
    if array.size == 0:
        return f"np.zeros({shape}, {dtype})"
    if array.size > _SPELL_OUT and array.dtype.kind in "iuf":
        if np.array_equal(flat, np.arange(1, array.size + 1)):
            return f"np.arange(1, {array.size + 1}).astype({dtype}).reshape({shape})"
        if flat.tobytes() == flat[:1].tobytes() * array.size:
            return f"np.full({shape}, {elements_source(flat.item(0))}, {dtype})"
    return f"np.array({elements_source(array.tolist())}, {dtype})"


def elements_source(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(elements_source, value))}]"
    if isinstance(value, float) and not math.isfinite(value):
        return str(value).replace("inf", "np.inf").replace("nan", "np.nan")
    return ascii(value)


def _equals(name: str, value: Value) -> str:
    if isinstance(value, list):
        items = [_equals(f"{name}[{index}]", item) for index, item in enumerate(value)]
        return " and ".join([f"len({name}) == {len(value)}", *items])
    if isinstance(value, Inexact):
        has_shape = f'getattr({name}, "shape", None) == {value.array.shape}'  # A result that was lost is None.
        return f"{has_shape} and near({name}, {literal(value.array)}, {literal(value.slack)})"
    nan = ", equal_nan=True" if value.dtype.kind == "f" and np.isnan(value).any() else ""
    return f"np.array_equal({name}, {literal(value)}{nan})"


def _comparison(values: tuple[Value, ...]) -> list[str]:
    lines = []
    if any(isinstance(value, Inexact) for value in values):
        lines += _NEAR
    for index, value in enumerate(values):
        assignment = "&=" if index else "="
        lines.append(f"right {assignment} {_equals(f'results[{index}]', value)}")
    return [*lines, 'return "right" if right else "wrong"']


def ending(expectation: Expectation[tuple[Value, ...]]) -> tuple[list[str], list[str]]:
    """The lines that end `attempt()` once it has `results`, and the words that mean that the system was right."""
    match expectation:
        case Rejects():
            return ['return "accepted"'], ["refused"]
        case Huge(shape):
            return [f'return "right" if results[0].shape == {shape} else "wrong"'], ["right", "refused"]
        case Returns(values, may_refuse):
            return _comparison(values), ["right", "refused"] if may_refuse else ["right"]
        case _:
            return ['return "returned"'], ["returned", "refused"]


WORDS = {"accepted-invalid": "accepted", "rejected-valid": "refused"}
"""What `attempt()` returns for each kind of finding. For any other it is "wrong"."""
