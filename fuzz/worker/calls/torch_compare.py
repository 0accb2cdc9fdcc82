"""Whether two of PyTorch's own answers contradict each other, as against differing by rounding."""

# pyright: reportMissingImports=false, reportAttributeAccessIssue=false

from __future__ import annotations

import math
from typing import Any, Callable, NamedTuple

import numpy as np
import torch

NUDGES = 8
HALF_OF_THE_DIGITS = {torch.bfloat16: 2**-4, torch.float16: 2**-6, torch.complex32: 2**-6}


class Difference(NamedTuple):
    aspect: str
    output: int
    description: str
    element: int | None = None
    slack: float = 0


def tensors_in(results: Any) -> list[Any]:
    if isinstance(results, (list, tuple)):
        return [tensor for result in results for tensor in tensors_in(result)]
    return [torch.tensor(results) if isinstance(results, (int, float, complex)) else results]


def dense(result: Any) -> Any:
    """None for a result that has no one shape, or is too large to read."""
    if not torch.is_tensor(result) or result.is_nested or math.prod(max(1, abs(n)) for n in result.shape) > 2**22:
        return None
    return result if result.layout == torch.strided else result.to_dense()


def values_of(tensor: Any) -> Any:
    """A copy. Reading it also shows a view that reaches outside its storage."""
    tensor = tensor.detach().cpu()
    if tensor.is_quantized:
        tensor = tensor.int_repr()
    dtype = torch.complex128 if tensor.is_complex() else torch.float64 if tensor.is_floating_point() else torch.int64
    return tensor.to(dtype, copy=True).numpy()


def allowance(dtypes: list[Any]) -> float:
    """The lower half of the digits of the coarsest type. Some kernels give doubles only a float's accuracy."""
    return max([2**-12, *(HALF_OF_THE_DIGITS.get(dtype, 0) for dtype in dtypes)])


def nudged(values: Any, amount: float, seed: int) -> Any:
    if np.asarray(values).dtype.kind not in "fc":
        return values
    steps = np.random.default_rng(seed).choice([-1, -0.5, 0.5, 1], np.shape(values))
    return values + np.where(np.isfinite(values), amount * steps * np.maximum(abs(values), amount), 0)


def other_form(expected: list[Any], observed: list[Any]) -> Difference | None:
    """A result that either side leaves out is not compared."""
    if len(expected) != len(observed):
        return Difference("shape", 0, f"{len(observed)} results, not {len(expected)}")
    for output, (want, got) in enumerate(zip(expected, observed)):
        if not torch.is_tensor(want) or not torch.is_tensor(got):
            continue
        if got.shape != want.shape:
            return Difference("shape", output, f"result {output} has shape {list(got.shape)}, not {list(want.shape)}")
        if got.dtype != want.dtype:
            return Difference("type", output, f"result {output} has type {got.dtype}, not {want.dtype}")
    return None


def beyond_rounding(want: Any, got: Any, slack: float) -> Any:
    """Where they differ by more than `slack`. A float16 may overflow near the end of its range."""
    both_nan = (want != want) & (got != got)
    near_overflow = (np.minimum(abs(want), abs(got)) > 2**15) & (np.isinf(want) | np.isinf(got))
    is_close = (want == got) | both_nan
    if slack:
        is_close |= (abs(got - want) <= slack) | (near_overflow & (want.real * got.real > 0))
    return ~is_close


def within_reach(want: Any, got: Any, neighbours: list[Any], slack: float) -> Any:
    """Where `got` is no further from `want` than nudged inputs take it: for a float twice as far, and `slack`."""
    reach = np.zeros(want.shape)
    for near in neighbours:
        reach = np.fmax(reach, np.where(np.isfinite(near) == np.isfinite(want), abs(near - want), np.inf))
    return np.isinf(reach) | (abs(got - want) <= (2 * reach + slack if slack else reach))


def other_values(
    expected: list[Any],
    observed: list[Any],
    amount: float,
    on_nudged: Callable[[int, int], Any],
    defined_at_poles: bool = True,
) -> Difference | None:
    """A float may be off by `amount` of its tensor's scale, and a quantized number by 1.

    Beyond that, a difference is only "excused" if the inputs cause as much when they are off by `amount`, as with ties,
    cancellation and ill conditioning. `on_nudged(seed, output)` gives that result on such inputs, or None.
    Without `defined_at_poles`, the order of a formula decides whether a division by zero ends in an infinity or in NaN.
    """
    excused = None
    for output, (reference, result) in enumerate(zip(expected, observed)):
        if not torch.is_tensor(reference) or not torch.is_tensor(result):
            continue
        want, got = values_of(reference), values_of(result)
        if np.array_equal(want, got):
            continue
        slack = int(reference.is_quantized)
        if want.dtype.kind != "i":
            slack = amount * abs(want[np.isfinite(want)]).max(initial=1)
        differing = beyond_rounding(want, got, slack)
        if not differing.any():
            continue
        nudges = [on_nudged(seed, output) for seed in range(NUDGES) if reference.dtype != torch.bool]
        neighbours = [values_of(near) for near in nudges if near is not None and near.shape == want.shape]
        wrong = differing & ~within_reach(want, got, neighbours, slack)
        if want.dtype.kind == "c":  # A complex infinity has no direction.
            wrong &= np.isfinite(want) | np.isfinite(got)
        elif not defined_at_poles:
            wrong &= ~(np.isinf(want) & np.isnan(got) | np.isnan(want) & np.isinf(got))
        element = int(np.argmax(wrong if wrong.any() else differing))
        place = np.unravel_index(element, want.shape)
        description = f"result {output} is {got[place]} at {list(map(int, place))}, not {want[place]}"
        if wrong.any():
            return Difference("values", output, description, element, float(slack))
        excused = excused or Difference("excused", output, description)
    return excused
