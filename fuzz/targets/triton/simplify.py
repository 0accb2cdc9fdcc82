"""Structural simplification of a kernel case. Candidates that break the language's rules are left out."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from ....oracles.kernel import (
    Assign,
    Buffer,
    Expr,
    For,
    IllTyped,
    Kernel,
    KernelCase,
    Launch,
    Store,
    Write,
    check,
)
from ....oracles.kernel.dtypes import DTYPES, NUMBERS, numpy_dtype
from ....oracles.kernel.language import buffers_of, const, expressions, names_read, statements, var
from ....oracles.kernel.library import LIBRARY
from ...verdicts import Stage
from . import edits, oddities, slices
from .builds import effects, takes_options
from .constructs import constructs
from .slices import Body

_PLAIN_OPTIONS = {"warps": 4, "stages": 3, "arch": 80}
# Where in `attrs` the shape starts.
_FIRST_EXTENT = {"arange": 1, "const": 2} | {
    name: operation.first_extent for name, operation in LIBRARY.items() if operation.first_extent is not None
}
_PLAIN_BUFFERS = [make(dtype) for make in (edits.plain_input, edits.plain_output) for dtype in NUMBERS]


def _extents(expr: Expr) -> Sequence[int | float | str]:
    return expr.attrs[_FIRST_EXTENT[expr.op] :] if expr.op in _FIRST_EXTENT else ()


def _oddness(buffer: Buffer) -> int:
    is_unusual = buffer != Buffer(buffer.name, buffer.dtype)
    return DTYPES.index(buffer.dtype) + int(is_unusual) + int(not buffer.aligned) + int(buffer.under_2gib)


def _option_count(case: KernelCase) -> int:
    """Of the compilation, and of its statements and expressions."""
    count = len(case.options) + int(case.assembles)
    count += sum(getattr(case, option) != plain for option, plain in _PLAIN_OPTIONS.items())
    count += sum(len(each.options) for each in statements(case.kernel.body) if isinstance(each, Store))
    return count + sum(len(expr.attrs) for expr in expressions(case.kernel.body) if expr.op in ("read", "dot", "cast"))


def size(case: KernelCase) -> tuple[int, ...]:
    kernel = case.kernel
    launch = case.launches[0]
    exprs = list(expressions(kernel.body))
    effectful = sum(not isinstance(statement, Assign) for statement in statements(kernel.body))
    specialised = sum(scalar.known is not None for scalar in kernel.scalars)
    numbers = [int(expr.attrs[0]) for expr in exprs if expr.op in ("const", "arange")] + list(launch.arguments)
    return (
        len(case.launches),
        case.prove,
        case.backend != "cuda",
        len(set(constructs(kernel, launch)) - {"2d"}),
        len(exprs) + 2 * effectful + 3 * len(kernel.buffers),
        len(kernel.scalars) + specialised + math.prod(launch.grid),
        sum(map(_oddness, kernel.buffers)),
        sum(int(extent).bit_length() for expr in exprs for extent in _extents(expr)),
        _option_count(case),
        sum(abs(number).bit_length() + int(number < 0) for number in numbers),
    )


def with_body(case: KernelCase, body: Body, buffers: Sequence[Buffer] | None = None) -> KernelCase:
    """Without the parameters that it no longer uses."""
    body = slices.needed_for(body)
    used = names_read(body) | buffers_of(body)
    known = {buffer.name: buffer for buffer in (*_PLAIN_BUFFERS, *(buffers or case.kernel.buffers))}
    kept = [position for position, scalar in enumerate(case.kernel.scalars) if scalar.name in used]
    kernel = Kernel(
        buffers=tuple(buffer for name, buffer in known.items() if name in used),
        scalars=tuple(case.kernel.scalars[position] for position in kept),
        body=body,
    )
    launches = [Launch(launch.grid, tuple(launch.arguments[position] for position in kept)) for launch in case.launches]
    return replace(case, kernel=kernel, launches=tuple(launches))


def _stored_alone(case: KernelCase, types: edits.Types) -> Iterator[KernelCase]:
    """A kernel that only stores one of this one's inner values, which finds the first that is wrong."""
    kernel = case.kernel
    if not all(isinstance(statement, Assign | Write | Store) for statement in kernel.body):
        return
    assigns = tuple(statement for statement in kernel.body if isinstance(statement, Assign))
    inner = dict.fromkeys(expr for expr in expressions(kernel.body) if expr.args)
    for expr in sorted(inner, key=lambda expr: len(repr(expr))):
        dtype, shape = types.of(expr)
        if (len(shape) >= 2 and 1 in shape) or dtype not in DTYPES:
            continue
        if dtype == "bool":
            dtype = "int32"
            expr = Expr("cast", (expr,), (dtype,))
        yield with_body(case, (*assigns, Write(edits.plain_output(dtype).name, edits.dense_offsets(shape), expr)))


def _retyped(case: KernelCase, old: str, new: str) -> KernelCase:
    def change(expr: Expr) -> Expr:
        if expr.op == "const" and expr.attrs[1] == old:
            value = float(expr.attrs[0]) if "float" in old else int(expr.attrs[0])
            return const(value, new, [int(extent) for extent in _extents(expr)])
        if expr.op == "cast" and expr.attrs[0] == old:
            return replace(expr, attrs=(new,))
        if expr.op == "dot":
            return replace(expr, attrs=tuple(new if each == old else each for each in expr.attrs))
        if expr.op in ("descriptor_window", "descriptor_rows") and expr.attrs == (numpy_dtype(old).itemsize,):
            return replace(expr, attrs=(numpy_dtype(new).itemsize,))
        return expr

    buffers = [replace(buffer, dtype=new) if buffer.dtype == old else buffer for buffer in case.kernel.buffers]
    return with_body(case, edits.mapped(case.kernel.body, change), buffers)


def _resized(case: KernelCase, sizes: Mapping[Any, int], *, numbers: bool = False) -> KernelCase:
    """With `numbers`, constants that equal an extent follow it."""

    def change(expr: Expr) -> Expr:
        if numbers and expr.op == "const" and expr.attrs[1:] == ("int32",):
            return const(sizes.get(expr.attrs[0], int(expr.attrs[0])))
        extents = _extents(expr)
        kept = expr.attrs[: len(expr.attrs) - len(extents)]
        return replace(expr, attrs=(*kept, *(sizes.get(extent, extent) for extent in extents)))

    return with_body(case, edits.mapped(case.kernel.body, change))


def _scaled_down(case: KernelCase, extents: Sequence[int], divisor: int) -> KernelCase:
    """The tiles, the arguments, and the constants that are an extent or its half or double."""
    launches = [Launch(launch.grid, tuple(value // divisor for value in launch.arguments)) for launch in case.launches]
    sizes = {size: size // divisor for extent in extents for size in (extent // 2, extent, 2 * extent)}
    return _resized(replace(case, launches=tuple(launches)), sizes, numbers=True)


def _with_plainer_parameters(case: KernelCase) -> Iterator[KernelCase]:
    kernel = case.kernel
    (launch,) = case.launches
    yield replace(case, launches=(replace(launch, grid=(1,)),))
    for index, (scalar, value) in enumerate(zip(kernel.scalars, launch.arguments, strict=True)):
        yield with_body(case, edits.substituted(kernel.body, scalar.name, const(value, scalar.dtype)))
        for other in kernel.scalars[:index]:
            yield with_body(case, edits.substituted(kernel.body, scalar.name, var(other.name)))
        unknown = (*kernel.scalars[:index], replace(scalar, known=None), *kernel.scalars[index + 1 :])
        yield replace(case, kernel=replace(kernel, scalars=unknown))
        for lower in dict.fromkeys((0, 1, value // 2)):
            arguments = (*launch.arguments[:index], lower, *launch.arguments[index + 1 :])
            yield replace(case, launches=(Launch(launch.grid, arguments),))
    for buffer in kernel.buffers:
        for plain in (
            Buffer(buffer.name, buffer.dtype),
            replace(buffer, aligned=True),
            replace(buffer, under_2gib=False),
        ):
            yield with_body(case, kernel.body, [plain if other is buffer else other for other in kernel.buffers])


def _unchecked(case: KernelCase, input_set: int, needs_proof: bool) -> Iterator[KernelCase]:
    if len(case.launches) > 1 or (case.prove and not needs_proof):
        yield replace(case, launches=(case.launches[input_set],), prove=needs_proof)
        return
    body = case.kernel.body
    types = edits.Types(case.kernel)
    extents = sorted({int(extent) for expr in expressions(body) for extent in _extents(expr)})
    yield replace(case, backend="cuda")
    yield replace(case, assembles=False)
    for part in sorted(slices.by_effect(body), key=lambda part: len(list(expressions(part)))):
        yield with_body(case, part)
    yield replace(case, options=())
    yield with_body(case, edits.with_statements_mapped(body, types.plain_write))
    for edited in edits.with_one_statement_edited(body):
        yield with_body(case, edited)
    for divisor in (16, 4):  # Early, because small tiles compile much faster.
        if extents and extents[0] >= 2 * divisor:
            yield _scaled_down(case, extents, divisor)
    yield from _stored_alone(case, types)
    yield from (without for _, without in oddities.removals(case))
    for edited in edits.with_one_expression_edited(body, types.smaller):
        yield with_body(case, edited)
    for dtype in dict.fromkeys(buffer.dtype for buffer in case.kernel.buffers):
        yield _retyped(case, dtype, "int32")
        yield _retyped(case, dtype, "float32")
        yield _retyped(case, dtype, "float16")
    yield from _with_plainer_parameters(case)
    for option, plain in _PLAIN_OPTIONS.items():
        yield replace(case, **{option: plain})
    for option in case.options:
        yield replace(case, options=(option,))
    for extent in extents:
        for divisor in (16, 2):
            yield _resized(case, {extent: max(2, extent // divisor)})
    for edited in edits.with_one_expression_edited(body, edits.lower_constants):
        yield with_body(case, edited)


def _is_senseless(case: KernelCase) -> bool:
    """Nobody would write it, so a report on it would be dismissed."""
    body = case.kernel.body
    has_empty_tensor = any(expr.op == "descriptor" and const(0) in expr.args for expr in expressions(body))
    is_specialised = any(isinstance(each, For) and "warp_specialize" in each.flags for each in statements(body))
    return not body or has_empty_tensor or (is_specialised and case.arch == 80)


def _is_defined(case: KernelCase, input_set: int = 0) -> bool:
    return not isinstance(effects(case.kernel, case.launches[input_set]), str)


def candidates(case: KernelCase, input_set: int, stage: Stage) -> Iterator[KernelCase]:
    """`stage` is the failure's. A launch stays defined, so that even a crash is shown on a kernel that makes sense."""
    stays_defined = stage is Stage.RUN or (stage is Stage.COMPILE and _is_defined(case, input_set))
    limit = size(case)
    for candidate in _unchecked(case, input_set, needs_proof=stage is Stage.PROOF):
        try:
            check(candidate.kernel)
        except IllTyped:
            continue
        if _is_senseless(candidate) or not takes_options(candidate):
            continue
        if size(candidate) < limit and (not stays_defined or _is_defined(candidate)):
            yield candidate
