"""What PyTorch's symbolic layer makes of an index expression."""

# pyright: reportMissingImports=false, reportMissingModuleSource=false

from __future__ import annotations

from typing import Any

import sympy
from torch._inductor.sizevars import SizeVarAllocator
from torch.utils._sympy import functions, value_ranges

from .answers import Unsupported

_NAMES = {
    "Add": "add",
    "Mul": "mul",
    "FloorDiv": "floordiv",
    "CleanDiv": "floordiv",
    "PythonMod": "mod",
    "Pow": "power",
}
_NAMES |= {"Mod": "unsigned_mod", "ModularIndexing": "modular", "Min": "min", "Max": "max"}


def _tree(expression: Any) -> list[Any]:
    """As [op, args, number]. The driver evaluates it, so that SymPy is not the judge of itself."""
    if expression.is_Integer or expression.is_Symbol:
        return ["constant", [], int(expression)] if expression.is_Integer else ["symbol", [], int(expression.name[1:])]
    if type(expression).__name__ not in _NAMES:
        raise Unsupported(f"the result has {type(expression).__name__}")
    return [_NAMES[type(expression).__name__], [_tree(each) for each in expression.args], 0]


def analysed(given: dict[str, Any]) -> dict[str, Any]:
    """`source` defines `e` and `bounds`, and for loop counters `loops`."""
    scope = {**vars(functions), "S": sympy.S, "Symbol": sympy.Symbol, "ValueRanges": value_ranges.ValueRanges}
    found: dict[str, Any] = {}
    try:
        exec(given["source"], scope)
        found["built"] = _tree(scope["e"])
        bounds = value_ranges.bound_sympy(scope["e"], scope["bounds"])
        found["range"] = [
            int(each) if each.is_Integer and abs(each) < 1 << 62 else None for each in (bounds.lower, bounds.upper)
        ]
        if "loops" in scope:
            found["simplified"] = _tree(SizeVarAllocator().simplify_with_ranges(scope["e"], scope["loops"]))
    except (AssertionError, ArithmeticError, RuntimeError, TypeError, ValueError) as error:
        found["error"] = type(error).__name__
    return found
