"""Operators on sequences and optional values."""

from ....oracles.tensor.case import Input
from ....oracles.tensor.onnx.types import ALL_CODES
from ...roles import Axis, Choice, Data, Indices
from ..calls import Call, Context, Members, declare, sequence
from .elementwise import any_shape


def _tensors(c: Context, least: int) -> list[Data]:
    return [Data(any_shape(c)) for _ in range(c.integer(least, 3))]


@declare("SequenceConstruct")
def construct(c: Context) -> Call:
    return Call(*_tensors(c, 1))


@declare("SequenceEmpty")
def empty(c: Context) -> Call:
    return Call(dtype=c.optional(Choice([ALL_CODES[each.dtype] for each in c.allowed("S")])))


@declare("SequenceLength")
def length(c: Context) -> Call:
    return Call(sequence(*_tensors(c, 0)))


@declare("SequenceAt SequenceErase")
def member(c: Context) -> Call:
    tensors = _tensors(c, 1)
    position = Indices((), len(tensors), -len(tensors))
    return Call(sequence(*tensors), position if c.op == "SequenceAt" else c.optional(position))


@declare("SequenceInsert")
def insert(c: Context) -> Call:
    tensors = _tensors(c, 0)
    return Call(
        sequence(*tensors),
        Data(any_shape(c), dtype=c.dtype(container="sequence")),
        position=c.optional(Indices((), len(tensors) + 1, -len(tensors))),
    )


@declare("ConcatFromSequence")
def concatenate(c: Context) -> Call:
    new_axis = c.one_in(2)
    shape = c.shape(c.rank(0 if new_axis else 1), low=0)
    axis = c.integer(0, len(shape) + new_axis - 1)
    shapes = [shape if new_axis else (*shape[:axis], c.extent(0), *shape[axis + 1 :]) for _ in range(c.integer(1, 3))]
    return Call(sequence(*map(Data, shapes)), axis=Axis(len(shape) + new_axis, axis), new_axis=new_axis)


@declare("Optional")
def optional(c: Context) -> Call:
    container = "sequence" if c.one_in(3) else ""
    held = Input("type", c.dtype(container=container), None, container)
    is_empty = c.one_in(3)
    value = sequence(*_tensors(c, 1)) if container else Data(any_shape(c))
    return Call(c.when(not is_empty, value), type=c.when(is_empty, held))


@declare("OptionalGetElement OptionalHasElement")
def element(c: Context) -> Call:
    """From opset 18 they also take a value that is always there."""
    container = c.pick(("optional", "optional-sequence", "sequence", "")[: 4 if c.opset >= 18 else 2])
    value: Members | Data = Data(any_shape(c))
    if container.endswith("sequence"):
        value = sequence(*_tensors(c, 1), container=container)
    elif container:
        is_empty = c.op == "OptionalHasElement" and c.one_in(2)
        value = sequence(container=container) if is_empty else sequence(value, container=container)
    return Call(value)
