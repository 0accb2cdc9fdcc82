"""Names for what a kernel uses, from which buckets and signatures are made."""

from collections.abc import Mapping

from ....oracles.kernel.language import Expr, For, If, Kernel, Launch, While, Write, expressions, parts, statements, var

_NAMES = {
    "//": "div",
    "%": "rem",
    "cdiv": "div",
    "<<": "shl",
    ">>": "shr",
    "&": "and",
    "|": "or",
    "^": "xor",
    "expand": "2d",
}
_NAMES |= {
    "sum": "reduce",
    "max": "reduce",
    "min": "reduce",
    "xor_sum": "reduce",
    "argmax": "argmax",
    "argmin": "argmax",
}
_NAMES |= {"minimum": "minmax", "maximum": "minmax"}
_ORDINARY = {
    "const",
    "var",
    "arange",
    "program_id",
    "num_programs",
    "load",
    "+",
    "-",
    "*",
    "neg",
    "<",
    "<=",
    ">",
    ">=",
    "==",
    "!=",
}
VAGUE = frozenset({"2d", "cast", "mask"})
"""Shrinking removes these where it can, but they do not tell one defect from another."""
_EXTREME = 2**30


def _near_misses(loop: For, sizes: set[Expr]) -> set[str]:
    """How the masks in a loop over tiles differ from the tail mask that its bound suggests."""
    if loop.stop.op not in ("cdiv", "//"):
        return set()
    found, covered = set(), sizes.intersection(parts(loop.stop))
    for load in expressions(loop.body):
        mask = list(parts(load.args[1])) if load.op == "load" and load.args[1:] else []
        widths = {each.args[1] for each in mask if each.op == "*" and each.args[0] == var(loop.name)}
        if widths - {loop.stop.args[1]}:
            found.add("other-width")
        if widths and sizes.intersection(mask) != covered:
            found.add("other-size")
    return found


def _odd_bounds(loop: For, arguments: Mapping[Expr, int]) -> set[str]:
    numbers = [arguments.get(each, each.attrs[0] if each.op == "const" else 0) for each in (loop.start, loop.stop)]
    inner = [each for each in statements(loop.body) if isinstance(each, For)]
    loaded = any(part.op == "load" for each in inner for bound in (each.start, each.stop) for part in parts(bound))
    return {*["extreme-bound"] * any(abs(int(n)) >= _EXTREME for n in numbers), *["loaded-inner-bound"] * loaded}


def constructs(kernel: Kernel, launch: Launch) -> tuple[str, ...]:
    """What a kernel uses beyond plain loads, stores and arithmetic."""
    found, arguments = set(), {var(s.name): value for s, value in zip(kernel.scalars, launch.arguments, strict=True)}
    for expr in expressions(kernel.body):
        if expr.op not in _ORDINARY:
            found.add(_NAMES.get(expr.op, expr.op))
        if expr.op == "load":
            found.update(("mask", "other")[: len(expr.args) - 1])
    for statement in statements(kernel.body):
        match statement:
            case For():
                found |= _near_misses(statement, set(arguments)) | _odd_bounds(statement, arguments)
                found |= {"for", *(name for name in ("stages", "flatten", "unroll") if getattr(statement, name))}
            case If() | While():
                found.add(statement.kind)
            case Write(mask=mask, atomic=atomic):
                found.update(["mask"] * bool(mask) + ["atomic"] * bool(atomic))
    return tuple(sorted(found))
