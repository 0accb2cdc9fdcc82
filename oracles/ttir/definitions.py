"""Operations whose meaning is written in TTIR itself. The reader puts the definition in the operation's place.

A definition calls the operands `%0`, `%1` and so on. Its last operation gives the result.
"""

from collections.abc import Sequence

from .syntax import Op, Type, Unmodelled, Unreadable

_SCALED_ELEMENTS = {"e2m1": "i8", "e4m3": "f8E4M3FN", "e5m2": "f8E5M2", "bf16": "bf16", "fp16": "f16"}


def _spelled(type_: Type) -> str:
    depth = type_.element.count("*")
    element = "!tt.ptr<" * depth + type_.element[depth:] + ">" * depth
    return f"tensor<{''.join(f'{length}x' for length in type_.shape)}{element}>"


class _Text:
    """Operations, one a line. Each method returns the name of the value that it defines."""

    def __init__(self, given: Sequence[Type]) -> None:
        self.lines: list[str] = []
        self.types = {f"%{position}": type_ for position, type_ in enumerate(given)}

    def add(self, head: str, result: Type, *operands: str) -> str:
        name = f"%{len(self.types)}"
        stated = ", ".join(_spelled(self.types[operand]) for operand in operands)
        self.lines.append(f"{name} = {head} {', '.join(operands)} : ({stated}) -> {_spelled(result)}")
        self.types[name] = result
        return name

    def constant(self, type_: Type, value: int | str) -> str:
        return self.add(f"arith.constant dense<{value}>", type_)

    def cast(self, head: str, x: str, element: str) -> str:
        return self.add(head, self.types[x].of(element), x)

    def with_number(self, head: str, x: str, number: int) -> str:
        type_ = self.types[x]
        result = type_.of("i1") if head.startswith("arith.cmpi") else type_
        return self.add(head, result, x, self.constant(type_, number))

    def reshape(self, x: str, shape: Sequence[int], flag: str = "") -> str:
        return self.add(f"tt.reshape {flag}", Type(self.types[x].element, tuple(shape)), x)

    def join(self, a: str, b: str) -> str:
        type_ = self.types[a]
        return self.add("tt.join", Type(type_.element, (*type_.shape, 2)), a, b)

    def swap_last_axes(self, x: str) -> str:
        type_ = self.types[x]
        rank = len(type_.shape)
        order = [*range(rank - 2), rank - 1, rank - 2]
        shape = tuple(type_.shape[axis] for axis in order)
        return self.add(f"tt.trans {{order = array<i32: {', '.join(map(str, order))}>}}", Type(type_.element, shape), x)

    def merge_last_axes(self, x: str, flag: str = "") -> str:
        *outer, rows, columns = self.types[x].shape
        return self.reshape(x, [*outer, rows * columns], flag)


def _cat(op: Op, given: Sequence[Type]) -> str:
    """The lanes of both, in any order."""
    text = _Text(given)
    text.merge_last_axes(text.swap_last_axes(text.join("%0", "%1")), "allow_reorder")
    return "\n".join(text.lines)


def _poll(op: Op, given: Sequence[Type]) -> str:
    """Each lane loads until it has seen the value that it expects."""
    pointers, values = map(_spelled, given)
    flags = _spelled(given[0].of("i1"))
    row = _spelled(Type("i1", (given[0].lanes,)))
    ordering = ", ".join(op.words)
    return f"""
        %all = arith.constant dense<true> : {flags}
        %none = arith.constant dense<false> : {flags}
        %left = scf.while (%waiting = %all) : ({flags}) -> {flags} {{
          %seen = tt.atomic_load {ordering}, %0, %waiting : {pointers}
          %differs = arith.cmpi ne, %seen, %1 : {values}
          %still = arith.select %waiting, %differs, %none : {flags}
          %row = tt.reshape %still : {flags} -> {row}
          %any = "tt.reduce"(%row) <{{axis = 0}}> ({{
          ^bb0(%a: i1, %b: i1):
            %either = arith.ori %a, %b : i1
            tt.reduce.return %either : i1
          }}) : ({row}) -> i1
          scf.condition(%any) %still : {flags}
        }} do {{
        ^bb0(%next: {flags}):
          scf.yield %next : {flags}
        }}
        %matched = arith.constant dense<true> : {flags}
    """


def _unpacked(text: _Text, x: str) -> str:
    """Two e2m1 numbers from each byte, the low half first, along the last axis, as f32."""
    wide = text.cast("arith.extui", x, "i32")
    halves = text.join(text.with_number("arith.andi", wide, 15), text.with_number("arith.shrui", wide, 4))
    codes = text.merge_last_axes(halves)
    type_ = text.types[codes]
    size = text.with_number("arith.andi", codes, 7)
    one_half = 126 << 23
    normal = text.with_number("arith.addi", text.with_number("arith.shli", size, 22), one_half)
    subnormal = text.with_number("arith.muli", size, one_half)
    magnitude = text.add("arith.select", type_, text.with_number("arith.cmpi ult", size, 2), subnormal, normal)
    sign = text.with_number("arith.shli", text.with_number("arith.andi", codes, 8), 28)
    return text.cast("tt.bitcast", text.add("arith.ori", type_, magnitude, sign), "f32")


def _power_of_two(text: _Text, exponents: str, *, with_nan: bool) -> str:
    """An e8m0 scale as f32. The code 0 is 2^-127, and 255 is NaN."""
    wide = text.cast("arith.extui", exponents, "i32")
    bits = text.with_number("arith.maxui", text.with_number("arith.shli", wide, 23), 1 << 22)
    if with_nan:
        type_ = text.types[bits]
        is_nan = text.with_number("arith.cmpi eq", wide, 255)
        bits = text.add("arith.select", type_, is_nan, text.constant(type_, "0x7FC00000"), bits)
    return text.cast("tt.bitcast", bits, "f32")


def _converted(text: _Text, x: str, element: str) -> str:
    if text.types[x].element == element:
        return x
    return text.cast("tt.fp_to_fp rounding = rtne", x, element)


def _scaled(op: Op, text: _Text, side: str, x: str, scale: str | None, element: str) -> str:
    """One factor, whose last axis is the one that is summed over, with each group of lanes times its scale."""
    stored = _SCALED_ELEMENTS[op.attrs[side]]
    if text.types[x].element != stored:
        x = text.cast("tt.bitcast", x, stored)
    if stored == "i8" and f"{side}_packed_across" in op.attrs:
        x = text.swap_last_axes(_unpacked(text, text.swap_last_axes(x)))
    elif stored == "i8":
        x = _unpacked(text, x)
    x = _converted(text, x, element)
    if scale is None:
        return x
    if text.types[scale].element == "i8":
        scale = _power_of_two(text, scale, with_nan="fastMath" not in op.attrs)
    groups = text.types[scale].shape
    column = text.reshape(_converted(text, scale, element), (*groups, 1))
    spread = text.add("tt.broadcast", Type(element, (*groups, text.types[x].shape[-1] // groups[-1])), column)
    return text.add("arith.mulf", text.types[x], x, text.merge_last_axes(spread))


def _dot_scaled(op: Op, given: Sequence[Type]) -> str:
    """As a GPU with no such instruction computes it: both factors are scaled in a 16-bit format, then multiplied."""
    names = [f"%{position}" for position in range(len(given))]
    match op.attrs["scales"], names:
        case [], [a, b, c]:
            scales = None, None
        case [1], [a, a_scale, b, c]:
            scales = a_scale, None
        case [2], [a, b, b_scale, c]:
            scales = None, b_scale
        case [1, 3], [a, a_scale, b, b_scale, c]:
            scales = a_scale, b_scale
        case _:
            raise Unreadable(op.line, f"{op.name} needs `%a scale %s, %b scale %t, %c`")
    if "lhs" not in op.attrs or "rhs" not in op.attrs:
        raise Unreadable(op.line, f"{op.name} needs the formats `lhs` and `rhs`")
    if any(len(type_.shape) < 2 for type_ in given):
        raise Unmodelled(op.line, f"{op.name} on a vector")
    element = "f16" if "fp16" in (op.attrs["lhs"], op.attrs["rhs"]) else "bf16"
    text = _Text(given)
    a = _scaled(op, text, "lhs", a, scales[0], element)
    b = _scaled(op, text, "rhs", text.swap_last_axes(b), scales[1], element)
    text.add("tt.dot", given[-1], a, text.swap_last_axes(b), c)
    return "\n".join(text.lines)


_DEFINITIONS = {"tt.cat": _cat, "tt.atomic_poll": _poll, "tt.dot_scaled": _dot_scaled}


def definition(op: Op, given: Sequence[Type]) -> str:
    """For one of `rules.DEFINED`, on operands of these types."""
    return _DEFINITIONS[op.name](op, given)
