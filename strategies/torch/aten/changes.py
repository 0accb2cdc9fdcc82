"""The steps away from a valid call. An argument's type and name say which role it has."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from ....oracles.aten import EVERY_OPERAND, Argument, Named, Operand, all_operands, mapped
from ....oracles.checked import INT64
from ....oracles.tensor.case import Array, Change, Tensor
from ...chooser import Chooser
from ...roles import Axis, Data, Indices, Role, Scalar, Sizes, as_type
from ...shapes import with_other_extent, with_other_rank
from ...tensors import scattered

Arguments = dict[str, Argument]

DAMAGE = "damage"
"""The aspect of a value that is meant to be wrong."""

# PyTorch's types, and those of NumPy's that hold their values.
_HELD_AS = {
    **{name: name for name in ("float32", "float64", "float16", "complex64", "complex128", "bool")},
    **{name: name for name in ("int64", "int32", "int16", "int8", "uint8")},
    "bfloat16": "float32",
}
QUANTIZED = {"quint8": "uint8", "qint8": "int8", "qint32": "int32"}
DTYPES = (*_HELD_AS, "float64", "float16", "bfloat16", "int64")
_EXTENTS = (0, 1, 0, 1, 2, 3, 7, 8, 9, 16, 17, 33, 65, 130)  # around the widths of vectors
_MODES = ("mode", "reduction", "normalization")  # how the names of integers that stand for a mode end
_MOST_ELEMENTS = 1 << 13
_NON_FINITE = np.array([0, 1, math.nan, -1, math.inf, -0.0, -math.inf, 2.5])
_FLOATS = (0.0, 1.0, -1.0, 0.5, 2.0, -2.5, 3.0)
_SCALARS = (*_FLOATS, 0, 1, 2, -1, 300, math.inf, -math.inf, math.nan, 1 + 2j)


def _held(values: Array, dtype: str) -> Tensor:
    """Floats become integers by rounding, without their sign where the type has none."""
    held = _HELD_AS.get(dtype) or QUANTIZED[dtype]
    if values.dtype.kind == "c" and not held.startswith("complex"):
        values = np.real(values)
    if held.startswith("complex") and values.dtype.kind != "c":
        values = np.nan_to_num(values.astype(float)) * (1 + 0.5j)
    if held == "bool":
        return Tensor(values > 0)
    if "int" in held and values.dtype.kind == "f":
        values = np.rint(np.nan_to_num(abs(values) if held == "uint8" else values).clip(-100, 100))
    return Tensor(as_type(values, held))


def retype(choose: Chooser, arguments: Arguments, choices: Sequence[str]) -> bool:
    """Everything of the first operand's type gets another. False if that changes nothing."""
    named = [value.name for value in arguments.values() if isinstance(value, Named) and value.name in _HELD_AS]
    dtypes = [operand.dtype for operand in all_operands(arguments)]
    old = next((dtype for dtype in (*dtypes, *named) if "float" in dtype), next(iter((*dtypes, *named)), None))
    new = choose.steered("type", choices)

    def retyped(argument: Argument) -> Argument:
        if isinstance(argument, Operand) and argument.dtype == old:
            return Operand(_held(argument.values.array, new), new)
        return Named(new) if argument == Named(str(old)) else argument

    arguments.update({name: mapped(retyped, argument) for name, argument in arguments.items()})
    return old not in (None, new)


def _resized(operand: Operand, shape: Sequence[int]) -> Operand:
    """Its elements repeat, so that they stay as valid as they were."""
    if math.prod(extent or 1 for extent in shape) > _MOST_ELEMENTS:
        return operand
    array = operand.values.array
    return replace(operand, values=Tensor(np.resize(array, shape).astype(array.dtype)))


def _rename_extent(choose: Chooser, arguments: Arguments) -> None:
    """Wherever it stands, which often keeps the operands in step."""
    old = choose.pick([extent for operand in all_operands(arguments) for extent in operand.values.shape] or [1])
    new = choose.pick(_EXTENTS)
    with_sizes = choose.one_in(2) and old > 1

    def renamed(argument: Argument) -> Argument:
        if isinstance(argument, Operand):
            return _resized(argument, [new if extent == old else extent for extent in argument.values.shape])
        return new if with_sizes and type(argument) is int and argument == old else argument

    names = [name for name in arguments if "dim" not in name and not name.endswith(_MODES)]
    arguments.update({name: mapped(renamed, arguments[name]) for name in names})


def _other_data(choose: Chooser, operand: Operand) -> Operand:
    """With ties, zeros, the limits of its type, or numbers that are not finite."""
    array = operand.values.array
    if operand.dtype not in _HELD_AS:
        return operand
    if array.dtype.kind == "f" and choose.one_in(3):
        return replace(operand, values=_held(scattered(choose.integer(0, 63), array.shape, _NON_FINITE), operand.dtype))
    drawn = Data(array.shape).valid(choose, "float32" if array.dtype.kind == "c" else array.dtype.name)
    return replace(operand, values=_held(drawn, operand.dtype))


def _changed_operand(choose: Chooser, operand: Operand, aspect: str) -> Operand:
    array = operand.values.array
    match aspect:
        case "data":
            return _other_data(choose, operand)
        case "damage" if array.size and array.dtype.kind == "i":
            role = Indices(array.shape, min(int(array.max()), 2**30) + 1) if choose.one_in(2) else Sizes(array)
            return replace(operand, values=Tensor(role.damaged(choose, array)))
        case "extent":
            return _resized(operand, with_other_extent(choose, array.shape))
        case "rank":
            shapes = [with_other_rank(choose, array.shape), [1, *array.shape], array.shape[1:], [array.size], []]
            return _resized(operand, choose.pick(shapes))
        case "type":
            dtype = choose.pick(DTYPES)
            return Operand(_held(array, dtype), dtype)
    return operand


def _role(name: str, value: float, rank: int) -> Role:
    if isinstance(value, float):
        return Scalar()
    return Axis(max(rank, 1)) if "dim" in name or "axis" in name else Sizes(value)


def _changed_number(choose: Chooser, name: str, value: float, rank: int, *, is_scalar: bool) -> tuple[Argument, str]:
    """Half of the time it is an ordinary neighbour, which may well be valid. A mode has no neighbours."""
    if isinstance(value, bool):
        return not value, "value"
    role = _role(name, value, rank)
    if is_scalar and not choose.one_in(4):
        return choose.pick(_SCALARS), "value"
    if choose.one_in(2) or name.endswith(_MODES):
        wrong = role.wrong(choose, value, "float64" if isinstance(value, float) else "int64")
        return (wrong if isinstance(wrong, float) else max(INT64.min, min(INT64.max, int(wrong)))), DAMAGE
    if isinstance(role, Axis):
        return int(role.valid(choose, "int64")), "value"
    return choose.pick(_FLOATS if isinstance(value, float) else (1, 2, 0, 3, 4, 5, -1)), "value"


def _changed(choose: Chooser, name: str, value: Argument, type_: str, rank: int) -> tuple[Argument, str]:
    """With the aspect that has changed."""
    match value:
        case Operand():
            values = [DAMAGE] * 4 if value.values.array.dtype.kind == "i" else ["data"] * 2
            aspect = choose.steered("change", ("data", "data", "extent", "extent", "rank", "type", *values))
            return _changed_operand(choose, value, aspect), aspect
        case tuple() if value and not choose.one_in(4):
            position = choose.integer(0, len(value) - 1)
            item, aspect = _changed(choose, name, value[position], type_, rank)
            if isinstance(item, int) and choose.one_in(4):
                return (item,) * len(value), aspect
            return (*value[:position], item, *value[position + 1 :]), aspect
        case tuple():
            return choose.pick((value[:-1], (*value, *value[-1:]), value[:1], ())), "count"
        case int() | float() if not ("Optional" in type_ and choose.one_in(5)):
            return _changed_number(choose, name, value, rank, is_scalar="number" in type_)
        case None | Named() if "ScalarType" in type_:
            return Named(choose.pick(DTYPES)), "value"
        case None if type_ == "Optional[List[int]]":
            return choose.pick(((), (0,), (-1,), (1, 1))), "value"
        case None if type_ in ("Optional[int]", "Optional[float]", "Optional[number]"):
            return _changed_number(choose, name, 1.0 if "float" in type_ else 1, rank, is_scalar="number" in type_)
    return (None if "Optional" in type_ else value), "omitted"


def change(
    choose: Chooser, arguments: Arguments, types: Mapping[str, str], samples: Sequence[Mapping[str, Argument]]
) -> Change | None:
    """Make one in place. None if it has changed nothing."""
    before = dict(arguments)
    names = [name for name in arguments if name not in ("device", "layout", "pin_memory", "generator", "unsafe")]
    if not names:
        return None
    style = choose.integer(0, 7)
    name = choose.pick(names)
    if style < 2:
        _rename_extent(choose, arguments)
        made = Change(EVERY_OPERAND, "extent")
    elif style == 2 or isinstance(arguments[name], str):
        arguments[name] = choose.pick(samples).get(name, arguments[name])
        made = Change(name, "borrowed")
    else:
        rank = next((operand.values.array.ndim for operand in all_operands(arguments)), 1)
        arguments[name], aspect = _changed(choose, name, arguments[name], types[name], rank)
        made = Change(name, aspect)
    return None if arguments == before and type(arguments[name]) is type(before[name]) else made
