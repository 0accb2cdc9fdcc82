"""One call of an ATen operator, held against another form of itself. Each check returns the first difference."""

# pyright: reportMissingImports=false, reportAttributeAccessIssue=false

from __future__ import annotations

import contextlib
import functools
import itertools
from typing import Any, Callable

import numpy as np
import torch

from .guard import fill_fresh_memory
from .torch_compare import Difference, allowance, dense, nudged, other_form, other_values, tensors_in, values_of
from .torch_forms import WIDER, call_twin, decomposed, gradients, kernel, on_fake_tensors, written_by
from .torch_operands import Operand, on_operands, tensor_of


class Refusal(Exception):
    """PyTorch raised its cause, in the plain call or else in the other form."""

    def __init__(self, is_plain: bool) -> None:
        self.is_plain = is_plain


class Trial:
    """Without `has_values`, the results' values are open, and only their shapes and types are compared."""

    def __init__(
        self, op: Any, arguments: dict[str, Any], allocate: Callable[[int], Any], has_values: bool = False
    ) -> None:
        self.op = op
        self.kernel = functools.partial(kernel, op)
        self.arguments = arguments
        self.allocate = allocate
        self.has_values = has_values
        self.plain = on_operands(lambda operand: operand._replace(layout="contiguous"), arguments)

    def tensors(self, arguments: dict[str, Any]) -> dict[str, Any]:
        return on_operands(lambda operand: tensor_of(*operand, self.allocate), arguments)

    def run(
        self, function: Callable[[dict[str, Any]], Any], arguments: dict[str, Any], is_plain: bool = True
    ) -> list[Any]:
        """The two sides find different bytes in fresh memory."""
        tensors = self.tensors(arguments)
        fill_fresh_memory(0x55 if is_plain else 0x3B)
        try:
            return list(map(dense, tensors_in(function(tensors))))
        except Exception as error:
            raise Refusal(is_plain) from error

    def against(
        self, other: Callable[[dict[str, Any]], Any], arguments: dict[str, Any], plain: Any = None
    ) -> Difference | None:
        """`other` on these arguments, against `plain`, by default the kernel, on contiguous ones."""
        plain = plain or self.kernel
        expected = self.run(plain, self.plain)
        observed = self.run(other, arguments, is_plain=False)
        of_form = other_form(expected, observed)
        if not self.has_values:
            return of_form
        dtypes = [result.dtype for result in expected if torch.is_tensor(result)]
        on_operands(lambda operand: dtypes.append(operand.dtype), arguments)
        amount = allowance(dtypes)

        def on_nudged(seed: int, output: int) -> Any:
            seeds = itertools.count(1000 * seed)
            near = on_operands(
                lambda x: x._replace(values=np.asarray(nudged(x.values, amount, next(seeds)))), self.plain
            )
            near = {name: float(nudged(x, amount, next(seeds))) if type(x) is float else x for name, x in near.items()}
            with contextlib.suppress(Refusal, IndexError):
                return self.run(plain, near)[output]
            return None

        alike = expected[: of_form.output] if of_form else expected
        difference = other_values(
            alike, observed, amount, on_nudged, defined_at_poles=torch.Tag.pointwise in self.op.tags
        )
        if difference is None:
            return of_form
        again = self.run(plain, self.plain, is_plain=False)[: difference.output + 1]
        unsteady = not other_form(alike[: len(again)], again) and other_values(alike, again, amount, lambda *_: None)
        return unsteady._replace(aspect="unwritten") if unsteady else difference


def check_survival(trial: Trial) -> None:
    for result in trial.run(trial.kernel, trial.arguments):
        if torch.is_tensor(result) and result.numel():
            values_of(result)


def check_strides(trial: Trial) -> Difference | None:
    return trial.against(trial.kernel, trial.arguments)


def check_meta(trial: Trial) -> Difference | None:
    """A fake tensor is what `torch.compile` traces with: a meta tensor that knows its device."""
    expected = trial.run(trial.kernel, trial.arguments)
    if any(result is not None and result.is_quantized for result in expected):
        raise Refusal(is_plain=False) from NotImplementedError()
    return other_form(
        expected, trial.run(functools.partial(on_fake_tensors, trial.op), trial.arguments, is_plain=False)
    )


def check_decomposition(trial: Trial, table: Any = torch._decomp.decomposition_table) -> Difference | None:
    trial.plain = trial.arguments
    return trial.against(lambda tensors: decomposed(trial.op, tensors, table), trial.arguments)


def check_inductor_decomposition(trial: Trial) -> Difference | None:
    from torch._inductor.decomposition import decompositions

    return check_decomposition(trial, decompositions)


def check_out(trial: Trial, twin: Any, layout: str) -> Difference | None:
    """The results are written to tensors of this layout, or to ones that are "resized" from empty or "widened"."""
    models = trial.run(trial.kernel, trial.plain)
    outs = {}
    for name, model in zip(written_by(twin), models):
        if not torch.is_tensor(model) or model.numel() > 2**16 or model.is_quantized:
            raise Refusal(is_plain=False) from NotImplementedError()
        blank = Operand(
            np.full(model.shape, 7), WIDER.get(model.dtype, model.dtype) if layout == "widened" else model.dtype, layout
        )
        outs[name] = torch.empty(0, dtype=model.dtype) if layout == "resized" else blank

    def into_outs(tensors: dict[str, Any]) -> Any:
        call_twin(twin, tensors)
        return [tensors[name].to(model.dtype) for name, model in zip(outs, models)]

    return trial.against(into_outs, {**trial.arguments, **outs})


def check_in_place(trial: Trial, twin: Any) -> Difference | None:
    """Where the result has the form of the first operand."""
    name = twin._schema.arguments[0].name

    def in_place(tensors: dict[str, Any]) -> Any:
        call_twin(twin, tensors)
        return tensors[name]

    difference = trial.against(in_place, trial.arguments)
    if difference and difference.aspect in ("shape", "type"):
        raise Refusal(is_plain=False) from NotImplementedError()
    return difference


def check_backward(trial: Trial, layout: str) -> Difference | None:
    """The gradients of the floating operands, from a gradient of each result that has this layout or is contiguous."""

    def from_gradients(tensors: dict[str, Any], layout: str = "contiguous") -> Any:
        return gradients(trial.op, tensors, lambda values, dtype: tensor_of(values, dtype, layout, trial.allocate))

    return trial.against(lambda tensors: from_gradients(tensors, layout), trial.arguments, plain=from_gradients)
