"""Valid calls of ATen's operators, recorded while the release's own test samples run."""

# pyright: reportMissingImports=false, reportAttributeAccessIssue=false

from __future__ import annotations

import contextlib
import functools
import importlib.util
import itertools
import random
import sys
import types
import unittest
import warnings
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, Callable

import numpy as np
import torch
from torch._inductor.decomposition import decompositions
from torch.utils._python_dispatch import TorchDispatchMode

from .calls.torch_checks import Refusal, Trial
from .calls.torch_compare import tensors_in
from .calls.torch_forms import is_differentiable, written_by
from .calls.torch_types import Overload, Survey
from .torch_call import argument_of
from .torch_declared import DECLARED

_KEY = torch._C.DispatchKey
_SAMPLES_OF_A_TEST = 40
_SAMPLES_OF_AN_OVERLOAD = 30
_USUAL_ELEMENTS = 1000  # A larger call is kept only if its overload has no other.
_MOST_ELEMENTS = 1 << 14
_DEEPEST = 6
_NAMED_TYPES = (torch.dtype, torch.layout, torch.memory_format)
_NOT_IN_NUMPY = {torch.bfloat16: torch.float32, torch.complex32: torch.complex64}


class _Unfit(Exception):
    """An argument is of a kind that a case cannot hold."""


def _plain(value: Any) -> Any:
    if isinstance(value, (list, tuple)):
        return list(map(_plain, value))
    if value is None or isinstance(value, (bool, int, float, str)):
        return value
    if isinstance(value, complex):
        return {"complex": [value.real, value.imag]}
    if isinstance(value, _NAMED_TYPES):
        return {"torch": str(value).removeprefix("torch.")}
    if isinstance(value, (torch.device, torch.Generator)):
        return None
    if type(value) not in (torch.Tensor, torch.nn.Parameter) or value.layout != torch.strided or value.is_nested:
        raise _Unfit
    if value.numel() > _MOST_ELEMENTS or value.device.type != "cpu":
        raise _Unfit
    held = value.int_repr() if value.is_quantized else value.detach().to(_NOT_IN_NUMPY.get(value.dtype, value.dtype))
    try:
        values = np.array(held.resolve_conj().resolve_neg().numpy(), order="C")
    except (TypeError, RuntimeError):
        raise _Unfit from None
    return {"values": values, "dtype": str(value.dtype).removeprefix("torch."), "layout": "contiguous"}


def _form(plain: Any) -> Any:
    """Calls that differ only in their data are one sample."""
    if isinstance(plain, list):
        return list(map(_form, plain))
    return (plain["dtype"], plain["values"].shape) if isinstance(plain, dict) and "values" in plain else plain


def _elements(plain: Any) -> int:
    if isinstance(plain, list):
        return sum(map(_elements, plain))
    return plain["values"].size if isinstance(plain, dict) and "values" in plain else 0


def _has(op: Any, key: Any) -> bool:
    with contextlib.suppress(RuntimeError):  # Some operators are TorchScript's alone.
        return torch._C._dispatch_has_kernel_for_dispatch_key(op.name(), key)
    return False


def _name_of(op: Any) -> str:
    return op.name().removeprefix("aten::")


class _Recorder(TorchDispatchMode):
    """It also follows an operator that has no kernel of its own into those that it calls."""

    def __init__(self) -> None:
        super().__init__()
        self.calls: defaultdict[Any, dict[str, dict[str, Any]]] = defaultdict(dict)
        self.callees: defaultdict[Any, set[Any]] = defaultdict(set)
        self._callers: list[Any] = []

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if self._callers:
            self.callees[self._callers[-1]].add(op)
        if op.namespace == "aten":
            with contextlib.suppress(_Unfit):
                self._record(op, args, kwargs)
        composite = (_KEY.CompositeImplicitAutograd, _KEY.CompositeExplicitAutograd)
        key = next((key for key in composite if _has(op, key)), None)
        if key is None or _has(op, _KEY.CPU) or len(self._callers) > _DEEPEST or op.is_view:
            return op(*args, **kwargs)
        self._callers.append(op)
        try:
            with self:
                return op._op_dk(key, *args, **kwargs)
        finally:
            self._callers.pop()

    def _record(self, op: Any, args: Any, kwargs: dict[str, Any]) -> None:
        arguments = {}
        for position, parameter in enumerate(op._schema.arguments):
            value = args[position] if position < len(args) else kwargs.get(parameter.name, parameter.default_value)
            is_enum = any(name in str(parameter.real_type) for name in ("ScalarType", "Layout", "MemoryFormat"))
            if not (is_enum and isinstance(value, int) and parameter.kwarg_only):  # A default, as its number.
                arguments[parameter.name] = _plain(value)
        self.calls[op].setdefault(repr(_form(list(arguments.values()))), arguments)


def _lend_expecttest() -> None:
    """PyTorch's test helpers import it for a base class, which the samples do not use."""
    if importlib.util.find_spec("expecttest") is None:
        stand_in = sys.modules["expecttest"] = types.ModuleType("expecttest")
        stand_in.TestCase = unittest.TestCase


def _op_tests(info: Any) -> Iterator[Callable[[], Any]]:
    supported = info.supported_dtypes("cpu")
    dtypes = [dtype for dtype in (torch.float32, torch.int64, torch.complex64, torch.bool) if dtype in supported]
    for dtype in dtypes[:1] or sorted(supported, key=str)[:1]:
        samples = list(
            itertools.islice(
                info.sample_inputs("cpu", dtype, requires_grad=info.supports_autograd and dtype.is_floating_point), 400
            )
        )
        for sample in random.Random(0).sample(samples, min(len(samples), _SAMPLES_OF_A_TEST)):
            yield functools.partial(info, sample.input, *sample.args, **sample.kwargs)


def _module_tests(info: Any) -> Iterator[Callable[[], Any]]:
    for training in (True, False):
        samples = info.module_inputs_func(info, "cpu", torch.float32, training, training)
        for sample in samples[:6]:
            module = info.module_cls(*sample.constructor_input.args, **sample.constructor_input.kwargs).train(training)
            yield functools.partial(module, *sample.forward_input.args, **sample.forward_input.kwargs)


def _sources() -> list[Callable[[], Any]]:
    _lend_expecttest()
    from torch.testing._internal.common_methods_invocations import op_db
    from torch.testing._internal.common_modules import module_db

    sources: list[Callable[[], Any]] = [functools.partial(_op_tests, info) for info in op_db]
    sources += [functools.partial(_module_tests, info) for info in module_db]
    return sources + [functools.partial(list, [test]) for test in DECLARED]


def _run(test: Callable[[], Any], recorder: _Recorder) -> None:
    """Autograd takes composite operators apart before a mode sees them, so there is a run without it."""
    with contextlib.suppress(Exception), recorder:
        results = [x for x in tensors_in(test()) if is_differentiable(x) and x.requires_grad]
        torch.autograd.backward(results, [torch.randn_like(x) for x in results])
    with contextlib.suppress(Exception), torch.inference_mode(), recorder:
        test()


def _signature(op: Any, *, without: list[str]) -> list[tuple[str, str]]:
    return [(each.name, str(each.real_type)) for each in op._schema.arguments if each.name not in without]


def _siblings(op: Any, name: str) -> list[Any]:
    packet = getattr(torch.ops.aten, name, None)
    return [getattr(packet, overload) for overload in packet.overloads()] if packet else []


def _twins(op: Any) -> tuple[Any, Any]:
    """The `out=` and the in-place form of a functional overload, or None."""
    if written_by(op):
        return None, None
    name, signature = _name_of(op).partition(".")[0], _signature(op, without=[])
    options = ["dtype", "layout", "device", "pin_memory"] if "pin_memory" in dict(signature) else []
    outs = [
        other
        for other in _siblings(op, name)
        if len(written_by(other)) == len(op._schema.returns) > 0
        and _signature(other, without=written_by(other)) == _signature(op, without=options)
        and all(str(each.real_type) == "Tensor" for each in other._schema.arguments if each.name in written_by(other))
    ]
    in_place = [other for other in _siblings(op, f"{name}_") if _signature(other, without=[]) == signature]
    in_place = [other for other in in_place if torch.Tag.inplace_view not in other.tags]
    return next(iter(outs), None), next(iter(in_place), None)


def _runs(op: Any, sample: dict[str, Any]) -> bool:
    """Whether it is valid without the storage and the state that it had."""
    arguments = {name: argument_of(plain) for name, plain in sample.items()}
    trial = Trial(op, arguments, lambda count: np.empty(count, np.uint8))
    try:
        trial.run(trial.kernel, arguments)
    except Refusal:
        return False
    return True


def _overload(op: Any, calls: list[dict[str, Any]], callees: set[Any]) -> Overload:
    size = lambda sample: _elements(list(sample.values()))  # noqa: E731
    usual = [sample for sample in calls if size(sample) <= _USUAL_ELEMENTS] or sorted(calls, key=size)[:2]
    chosen = random.Random(0).sample(usual, min(len(usual), _SAMPLES_OF_AN_OVERLOAD))
    is_composite = _has(op, _KEY.CompositeImplicitAutograd) and not _has(op, _KEY.CPU)
    has = {
        "decomposition": op in torch._decomp.decomposition_table,
        "inductor-decomposition": decompositions.get(op) not in (None, torch._decomp.decomposition_table.get(op)),
        "meta": _has(op, _KEY.Meta) or op in torch._decomp.decomposition_table,
        "composite": is_composite,
        "quantized": _has(op, _KEY.QuantizedCPU),
    }
    out, in_place = _twins(op)
    return Overload(
        parameters=dict(_signature(op, without=[])),
        written=written_by(op),
        out=out and _name_of(out),
        in_place=in_place and _name_of(in_place),
        alias_of=_name_of(*callees) if is_composite and len(callees) == 1 else None,
        traits=sorted([*(tag.name for tag in op.tags), *(name for name, holds in has.items() if holds)]),
        samples=[sample for sample in sorted(chosen, key=size) if _runs(op, sample)],
    )


def load(shares: int) -> Callable[[int], Survey]:
    """In shares, so that a sample that takes the process down costs only its own."""
    warnings.simplefilter("ignore")
    sources = _sources()

    def run(share: int) -> Survey:
        recorder = _Recorder()
        for source in sources[share::shares]:
            torch.manual_seed(0)
            with contextlib.suppress(Exception):  # Some samples need a package or a device that is not here.
                for test in source():
                    _run(test, recorder)
        calls = recorder.calls.items()
        return {_name_of(op): _overload(op, list(found.values()), recorder.callees[op]) for op, found in calls}

    return run
