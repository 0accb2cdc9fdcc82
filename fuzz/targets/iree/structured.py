"""`linalg.generic` with any maps, and linalg's named operations, as MLIR."""

import functools
from collections.abc import Callable, Sequence

from ....oracles.tensor.linalg import maps as indexing
from ....oracles.tensor.linalg.maps import Maps, Subscript
from .builder import BINARY, Builder, Value, conversion, identity_of, is_float, names_and_types


def _start(builder: Builder, element: str, operands: Sequence[Value], maps: Maps, reduction: str) -> Value:
    """The `outs` operand."""
    count = len(maps.operands)
    if len(operands) > count:
        return operands[count]
    extents = indexing.loop_extents(maps, [operand.dims for operand in operands], builder.arith)
    dims = [extents[loop] for loop in maps.result]
    if len(maps.result) == len(maps.loops):
        return builder.empty(element, dims)
    return builder.filled(element, dims, identity_of(reduction, element))


def _affine(subscript: Subscript) -> str:
    terms = [loop if factor == 1 else f"{loop} * {factor}" for loop, factor in subscript.factors.items()]
    if subscript.offset or not terms:
        terms.append(str(subscript.offset))
    return " + ".join(terms)


def _generic(
    builder: Builder, element: str, *operands: Value, maps: str, combine: str, reduce: str, to: int, counter: str = ""
) -> Value:
    parsed = indexing.parse(maps)
    ins = operands[: len(parsed.operands)]
    body: list[str] = []

    def step(operation: str) -> str:
        name = f"%t{len(body)}"
        body.append(f"{name} = {operation}")
        return name

    def widened(name: str, source: str) -> str:
        return (
            name if source == element else step(f"arith.{conversion(source, element)} {name} : {source} to {element}")
        )

    def applied(op: str, left: str, right: str) -> str:
        return step(f"arith.{BINARY[op].on(element)} {left}, {right} : {element}")

    terms = [widened(f"%a{number}", operand.element) for number, operand in enumerate(ins)]
    value = functools.reduce(functools.partial(applied, combine), terms)
    if counter:
        integer = "i32" if is_float(element) else element
        position = step(f"linalg.index {parsed.loops.index(counter)} : index")
        value = applied("Add", value, widened(step(f"arith.index_cast {position} : index to {integer}"), integer))
    if len(parsed.result) < len(parsed.loops):
        value = applied(reduce, "%o0", value)
    start = _start(builder, element, operands, parsed, reduce)
    affine_maps = [list(map(_affine, operand)) for operand in parsed.operands]
    if body:  # Its last step gives the result.
        body[-1] = "%r0" + body[-1].removeprefix(value)
    return builder.structured(ins, affine_maps, [start], body, parsed.loops, parsed.result)[0]


def _named(
    op: str,
    builder: Builder,
    element: str,
    *operands: Value,
    form: str,
    to: int,
    strides: tuple[int, ...] = (),
    dilations: tuple[int, ...] = (),
) -> Value:
    maps = indexing.of_named(op, form, strides, dilations)
    start = _start(builder, element, operands, maps, indexing.reduction_of(form))
    windows = ""
    if strides:
        type_ = f"tensor<{len(strides)}xi64>"
        windows = f" {{strides = dense<{list(strides)}> : {type_}, dilations = dense<{list(dilations)}> : {type_}}}"
    operation = f"linalg.{form}{windows}\n    ins({names_and_types(operands[:2])}) outs({names_and_types([start])}) ->"
    return builder.emit_tensor(operation, element, start.dims)


WRITERS: dict[str, Callable[..., Value]] = {
    "generic": _generic,
    **{op: functools.partial(_named, op) for op in indexing.NAMED},
}
