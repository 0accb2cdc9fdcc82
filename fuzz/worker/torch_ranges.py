"""What PyTorch's symbolic layer makes of an index expression."""

# pyright: reportMissingImports=false, reportMissingModuleSource=false

from __future__ import annotations

import contextlib
import re
from typing import Any, Callable

import sympy
from torch.utils._sympy import functions, value_ranges

from .answers import Unsupported
from .calls.torch_ranges import simplified, value_range
from .calls.torch_types import IndexAnalysis, IndexSource

_OPS = {
    "Add": "add",
    "Mul": "mul",
    "FloorDiv": "floordiv",
    "CleanDiv": "floordiv",
    "PythonMod": "mod",
    "Pow": "power",
    "Mod": "unsigned_mod",
    "ModularIndexing": "modular",
    "Min": "min",
    "Max": "max",
}
_OPEN_FROM = 1 << 62


class _Raised(Exception):
    """PyTorch or SymPy raised an exception, whose class this names."""


def _call(function: Callable[..., Any], *arguments: Any) -> Any:
    try:
        return function(*arguments)
    except MemoryError:
        raise
    except Exception as error:
        raise _Raised(type(error).__name__) from None


def _tree(expression: Any) -> list[Any]:
    """As [op, args, number]. The driver evaluates it, so that SymPy is not the judge of itself."""
    if expression.is_Integer:
        return ["constant", [], int(expression)]
    if expression.is_Symbol and re.fullmatch(r"s\d+", expression.name):
        return ["symbol", [], int(expression.name[1:])]
    name = type(expression).__name__
    if name not in _OPS:
        raise Unsupported(f"the result has {name}")
    return [_OPS[name], [_tree(argument) for argument in expression.args], 0]


def _end(bound: Any) -> int | None:
    return int(bound) if bound.is_Integer and abs(bound) < _OPEN_FROM else None


def analysed(given: IndexSource) -> IndexAnalysis:
    code = compile(given["source"], "<index expression>", "exec")
    scope = {**vars(functions), "S": sympy.S, "Symbol": sympy.Symbol, "ValueRanges": value_ranges.ValueRanges}
    analysis: IndexAnalysis = {}
    try:
        _call(exec, code, scope)
        analysis["built"] = _tree(scope["e"])
        bounds = _call(value_range, scope["e"], scope["bounds"])
        analysis["range"] = [_end(bounds.lower), _end(bounds.upper)]
        if "loops" in scope:
            analysis["simplified"] = _tree(_call(simplified, scope["e"], scope["loops"]))
    except _Raised as raised:
        analysis["error"] = str(raised)
    return analysis


def all_analysed(indices: dict[str, IndexSource]) -> dict[str, IndexAnalysis]:
    """Without those whose result has a function that the driver cannot evaluate."""
    analyses = {}
    for name, given in indices.items():
        with contextlib.suppress(Unsupported):
            analyses[name] = analysed(given)
    return analyses
