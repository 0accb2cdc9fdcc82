"""Choosing an operator, a valid call of it, its changes, its operands' layouts, and what it is held against."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from hypothesis import strategies as st

from ....oracles.aten import (
    COMPILED_FORMS,
    LAYOUTS,
    RETYPED,
    Argument,
    AtenCall,
    Check,
    Layout,
    Operand,
    all_operands,
    has_values,
    is_internal,
    mapped,
)
from ....oracles.tensor.case import Change, Tensor
from ...chooser import Chooser, chosen
from ...roles import make_changes
from .changes import DAMAGE, DTYPES, QUANTIZED, Arguments, change, retype

_MOST_WEIGHT = 4
_COMPILED_CHECKS: tuple[Check, ...] = (*COMPILED_FORMS, "decomposition", "decomposition")
_WRITABLE = tuple(layout for layout in LAYOUTS if layout != "overlapping")


@dataclass(frozen=True)
class Overload:
    name: str
    types: Mapping[str, str]  # of its parameters
    written: Sequence[str]
    out: str | None
    in_place: str | None
    traits: frozenset[str]
    samples: Sequence[Mapping[str, Argument]]  # the smallest first


def _dtypes(overload: Overload) -> Sequence[str]:
    if "_backward" in overload.name:  # Nothing else has a gradient.
        return [dtype for dtype in DTYPES if "float" in dtype or "complex" in dtype]
    return (*DTYPES, *QUANTIZED, *QUANTIZED) if "quantized" in overload.traits else DTYPES


def _checks(overload: Overload, arguments: Arguments, changes: Sequence[Change]) -> list[Check]:
    """Repeated by weight. What an internal operator makes of a call that may be invalid means nothing."""
    if is_internal(overload.name) and set(changes) - {RETYPED}:
        return ["survival"]
    if any(made.aspect == DAMAGE or made.operand == "out" for made in changes):
        return ["survival"]
    operands = all_operands(arguments)
    dtypes = [operand.dtype for operand in operands]
    checks: list[Check] = ["strides", "strides"] if dtypes else ["survival"]
    # A kernel that has nothing to do may never look at the types, so that it accepts one proves nothing.
    is_unproven = any(made.aspect == "type" for made in changes) and not all(x.values.array.size for x in operands)
    if is_unproven or any(dtype.startswith("q") for dtype in dtypes):
        return checks
    if "composite" not in overload.traits:  # The parts of one have their own turns.
        # Inductor is given only functional forms.
        forms = overload.traits - {"inductor-decomposition"} if overload.written else overload.traits
        for check in _COMPILED_CHECKS:
            if check in forms:
                checks.append(check)
    if overload.out:
        checks.append("out")
    if overload.in_place:
        checks.append("in-place")
    if not overload.written and not is_internal(overload.name) and any("float" in dtype for dtype in dtypes):
        checks.append("backward")
    return checks


def _laid_out(choose: Chooser, operand: Operand, layout: Layout, *, may_change: bool) -> Operand:
    """Elements can share memory only along an axis where they are equal."""
    array = operand.values.array
    if layout == "overlapping" and may_change and array.size and array.ndim:
        row = array.take([0], choose.integer(0, array.ndim - 1))
        return Operand(Tensor(np.broadcast_to(row, array.shape)), operand.dtype, layout)
    return replace(operand, layout=layout)


def _lay_out(choose: Chooser, overload: Overload, arguments: Arguments, written: Sequence[str]) -> list[Change]:
    """In place. The operands are alike, or else each has its own layout."""
    common = choose.pick(LAYOUTS) if choose.one_in(2) else None
    changes = []
    for name, argument in arguments.items():

        def laid_out(item: Argument, name: str = name) -> Argument:
            if not isinstance(item, Operand):
                return item
            layout = common or choose.pick(LAYOUTS)
            if name in written and layout not in _WRITABLE:
                return item
            result = _laid_out(choose, item, layout, may_change=not is_internal(overload.name))
            if result.values != item.values:
                changes.append(Change(name, "data"))
            return result

        arguments[name] = mapped(laid_out, argument)
    return changes


def _call(choose: Chooser, operator: str, overload: Overload) -> AtenCall:
    # Changes to an internal operator give many deaths, all of one finding.
    takes_changes = choose.one_in(4) or not is_internal(overload.name)
    arguments = dict(choose.pick(overload.samples))
    if "unsafe" in arguments:  # It asks for no checks.
        arguments["unsafe"] = False
    changes = []
    if choose.one_in(2) and retype(choose, arguments, _dtypes(overload)):
        changes.append(RETYPED)
    if takes_changes:
        changes += make_changes(choose, lambda: change(choose, arguments, overload.types, overload.samples))
    check = choose.steered("check", _checks(overload, arguments, changes))
    call = AtenCall(overload.name, arguments, check=check, guard=choose.pick(("end", "end", "start")))
    written = overload.written
    if check == "out":
        call = replace(
            call,
            twin=overload.out or "",
            extra_layout=choose.pick((*_WRITABLE, "resized", "resized", "widened", "widened")),
        )
    elif check == "in-place":
        call = replace(call, twin=overload.in_place or "")
        written = list(arguments)[:1]
    elif check == "backward":
        call = replace(call, extra_layout=choose.pick(LAYOUTS))
        written = list(arguments)  # Elements that share their memory have no gradients of their own.
    takes_layouts = not is_internal(overload.name) or check not in COMPILED_FORMS
    if check in ("strides", "backward") or (choose.one_in(3) and takes_layouts):
        with choose.part("layouts"):
            changes += _lay_out(choose, overload, arguments, written)
    traits = overload.traits
    if check == "backward":
        traits = traits - {"pointwise"} | {"gradient"}  # There is no slope at NaN.
    return replace(call, changes=tuple(changes), has_values=has_values(operator, arguments, traits))


def aten_calls(operators: Mapping[str, Sequence[Overload]]) -> st.SearchStrategy[AtenCall]:
    """An operator with more parameters is drawn more often. Shrinks towards its smallest sample, unchanged."""
    weights = {
        name: max(len(overload.types) - len(overload.written) for overload in operators[name]) for name in operators
    }
    names = [name for name in sorted(operators) for _ in range(max(1, min(weights[name], _MOST_WEIGHT)))]

    def generate(choose: Chooser) -> AtenCall:
        name = choose.steered("operator", names)
        return _call(choose, name, choose.pick(operators[name]))

    return chosen(generate)
