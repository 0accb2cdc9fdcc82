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


def other_values(
    expected: list[Any], observed: list[Any], amount: float, on_nudged: Callable[[int], list[Any] | None]
) -> Difference | None:
    """An element may be off by `amount` of its tensor's scale, and by what moves it when the inputs are off by that.

    So ties, cancellation and ill conditioning excuse it. `on_nudged(seed)` repeats `expected` on such inputs.
    """
    neighbours = None
    for output, (reference, result) in enumerate(zip(expected, observed)):
        if not torch.is_tensor(reference) or not torch.is_tensor(result):
            continue
        want, got = values_of(reference), values_of(result)
        wrong = (want != got) & ((want == want) | (got == got))
        if not wrong.any():
            continue
        slack = 0
        if reference.is_quantized:
            slack = 1
        elif want.dtype.kind != "i":
            slack = amount * abs(want[np.isfinite(want)]).max(initial=1)
            if amount > 2**-12:
                wrong &= ~np.isinf(want) & ~np.isinf(got) | (want.real == -got.real)
        if (wrong := wrong & ~(abs(got - want) <= slack) if slack else wrong).any():
            neighbours = neighbours or [on_nudged(seed) for seed in range(NUDGES)]
            for neighbour in filter(None, neighbours):
                if len(neighbour) != len(expected) or neighbour[output].shape != want.shape:
                    return None
                near = values_of(neighbour[output])
                excused = (near != want) if not slack else (abs(got - want) <= slack + 4 * abs(near - want))
                wrong &= ~(excused | (np.isfinite(near) != np.isfinite(want)) | (near == got))
        if wrong.any():
            place = tuple(np.argwhere(wrong)[0].tolist()) if want.ndim else ()
            return Difference("values", output, f"result {output} is {got[place]} at {list(place)}, not {want[place]}")
    return None
