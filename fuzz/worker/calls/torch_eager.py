"""A compiled function, held against itself in eager mode."""

# pyright: reportMissingImports=false, reportAttributeAccessIssue=false

from __future__ import annotations

from typing import Any, Callable

import numpy as np
import torch

from .torch_compare import Difference, allowance, nudged, other_form, other_values


def effects(function: Callable[..., Any], tensors: list[Any], backward: bool) -> list[Any]:
    """Its results, then its inputs as it leaves them, then with `backward` the gradients of the floating ones."""
    leaves = [tensor.requires_grad_() for tensor in tensors if backward and tensor.is_floating_point()]
    results = list(function(*tensors))
    outputs = [result for result in results if result.requires_grad]
    if not outputs:
        return results + tensors
    given = [(torch.arange(x.numel(), device=x.device) % 5 - 1).reshape(x.shape).to(x.dtype) for x in outputs]
    return results + tensors + list(torch.autograd.grad(outputs, leaves, given, materialize_grads=True))


def against_eager(
    expected: list[Any], observed: list[Any], arrays: list[Any], eager: Callable[[list[Any]], list[Any]], dtype: Any
) -> Difference | None:
    """`dtype` is the coarsest that the function computes in. `eager(arrays)` has given `expected`."""
    amount = allowance([dtype])

    def on_nudged(seed: int, output: int) -> Any:
        """No integer comes from a rounded value, so none is excused."""
        if not expected[output].is_floating_point():
            return None
        near = [np.array(nudged(x, amount, 100 * seed + slot), x.dtype) for slot, x in enumerate(arrays)]
        return eager(near)[output]

    with np.errstate(all="ignore"):
        return other_form(expected, observed) or other_values(expected, observed, amount, on_nudged)
