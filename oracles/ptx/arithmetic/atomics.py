"""What `atom` and `red` make of the value in memory and their operands."""

import numpy as np

from ..simt.errors import Unknown
from .bits import LOGIC
from .floats import SYNTAX as _FLOAT_SYNTAX
from .syntax import Function, table, take

_FLOATS = table(tuple(_FLOAT_SYNTAX))
_UNTYPED = ("b32", "b64")
_INTEGERS = ("u32", "s32", "u64", "s64")
_OPERATIONS: dict[str, tuple[tuple[str, ...], Function]] = {
    **{name: (_UNTYPED, function) for name, function in LOGIC.items()},
    "exch": (_UNTYPED, lambda old, new: new),
    "cas": (("b16", *_UNTYPED), lambda old, expected, new: np.where(old == expected, new, old)),
    "add": ((*_INTEGERS, "f32", "f64"), np.add),
    "min": (_INTEGERS, np.minimum),
    "max": (_INTEGERS, np.maximum),
    "inc": (("u32",), lambda old, limit: np.where(old >= limit, 0, old + 1)),
    "dec": (("u32",), lambda old, limit: np.where((old == 0) | (old > limit), limit, old - 1)),
}


def atomic(operation: str, type_: str, modifiers: set[str], space: str) -> Function:
    """The new value, from the old one and the operands. For a packed type it takes single elements."""
    element = type_.removesuffix("x2")
    if element in ("f16", "bf16") and operation in ("add", "min", "max") and take(modifiers, "noftz"):
        return _FLOATS[operation]([element], set())[2]
    if (operation, type_, space) == ("add", "f32", "global"):  # Unlike shared memory, it flushes subnormal numbers.
        return _FLOATS["add"](["f32"], {"ftz"})[2]
    if operation not in _OPERATIONS or type_ not in _OPERATIONS[operation][0]:
        raise Unknown(f"atomic {operation}.{type_}")
    return _OPERATIONS[operation][1]
