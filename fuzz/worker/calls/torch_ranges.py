"""Calling PyTorch's symbolic layer."""

# pyright: reportMissingImports=false

from __future__ import annotations

from typing import Any

from torch._inductor.sizevars import SizeVarAllocator
from torch.utils._sympy.value_ranges import bound_sympy


def value_range(expression: Any, bounds: dict[Any, Any]) -> Any:
    return bound_sympy(expression, bounds)


def simplified(expression: Any, loops: dict[Any, int]) -> Any:
    """Each symbol counts from 0 to below its entry in `loops`."""
    return SizeVarAllocator().simplify_with_ranges(expression, loops)
