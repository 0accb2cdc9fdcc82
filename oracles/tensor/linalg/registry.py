"""The table that the operator modules fill, and what they all need."""

from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np

from ...expectation import Undecided
from ..case import Array
from ..numeric import quantum
from ..onnx.types import TYPE_NAMES
from ..operator import Call, Operator, Stop, table

OPERATORS: dict[str, Operator] = {}
operator = table(OPERATORS)

ARITHMETIC: dict[str, np.ufunc] = {
    "Add": np.add,
    "Sub": np.subtract,
    "Mul": np.multiply,
    "Max": np.maximum,
    "Min": np.minimum,
}


def refuse(c: Call, needed: str) -> NoReturn:
    raise Stop(Undecided(f"{c.operator.name} needs {needed}"))


def expect(c: Call, holds: object, what: str) -> None:
    if not holds:
        refuse(c, what)


def element_type(c: Call, code: int) -> np.dtype[Any]:
    expect(c, TYPE_NAMES.get(code, "").startswith(("int", "float")), "a signed or floating type")
    return np.dtype(TYPE_NAMES[code])


def arithmetic(c: Call, name: str) -> np.ufunc:
    expect(c, name in ARITHMETIC, f"one of {', '.join(ARITHMETIC)}")
    return ARITHMETIC[name]


def exactly(c: Call, compute: Callable[..., Array], *operands: Array, dtype: np.dtype[Any], bound: float) -> Array:
    """`compute` on doubles. No partial result exceeds `bound`, so no order of computing rounds or overflows."""
    if dtype.kind == "f":
        unit = np.prod([quantum(operand) for operand in operands])
        most = unit * 2.0 ** (np.finfo(dtype).nmant + 1)
    else:
        most = min(np.iinfo(dtype).max, 2**53)
    expect(c, bound < most, "values that stay exact")
    return np.asarray(compute(*(operand.astype(np.float64) for operand in operands))).astype(dtype)


def peak(x: Array) -> float:
    return float(abs(x.astype(np.float64)).max(initial=0))


def combined(c: Call, name: str, a: Array, b: Array) -> Array:
    """Elementwise, of two tensors of one type and shape."""
    expect(c, a.shape == b.shape and a.dtype == b.dtype, "two tensors of one type")
    bound = peak(a) * peak(b) if name == "Mul" else peak(a) + peak(b)
    return exactly(c, arithmetic(c, name), a, b, dtype=a.dtype, bound=bound)
