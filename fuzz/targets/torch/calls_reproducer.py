"""`repro.py` for one call of an ATen operator."""

import keyword
from dataclasses import replace
from typing import NamedTuple

from ....oracles.aten import COMPILED_FORMS, AtenCall, all_operands, operands_in
from ...reproducer import indented, script
from ...target import Reproduction
from ...worker.calls.torch_types import CallReport
from ..excerpts import excerpt, with_imports_joined
from . import calls_text
from .comparison import comparison

_GUARDED = {
    "end": "lambda count: guarded_pages(count + 1)[-count - 1 :][1:]",
    "start": "lambda count: guarded_pages(count + 1)[:count]",
}
_TABLES = {
    "decomposition": "from torch._decomp import decomposition_table as table",
    "inductor-decomposition": "from torch._inductor.decomposition import decompositions as table",
}
_CONTIGUOUS = "lambda values, dtype, layout=None: tensor(values, dtype)"
_OTHER_REFUSES = "refused in the other form"
_CALLS = f"""\
first, second, expected = arguments({{first}}), arguments({{second}}), None
try:
    fill_fresh_memory(0x55)
    expected = {{expected}}
    fill_fresh_memory(0x3B)
{{results}}\
except Exception as error:
    print(repr(error)[:1000])
    return "unsupported" if lacks_feature(error) else "refused" if expected is None else "{_OTHER_REFUSES}\""""
_READ = "[x.clone() for x in [*expected, *results] if torch.is_tensor(x) and x.numel() < 2**22]"


def _overload(name: str) -> str:
    """An overload's name may be one of Python's keywords."""
    packet, _, overload = name.partition(".")
    if keyword.iskeyword(packet) or keyword.iskeyword(overload):
        return f"getattr(getattr(torch.ops.aten, {packet!r}), {overload or 'default'!r})"
    return f"torch.ops.aten.{packet}.{overload or 'default'}"


def _tensors(call: AtenCall, *, is_guarded: bool) -> list[str]:
    """The definition of `tensor(values, dtype, layout)`, as simple as this call allows."""
    operands = all_operands(call.arguments)
    layouts = {call.extra_layout, *(operand.layout for operand in operands)} - {"", "contiguous", "resized", "widened"}
    is_quantized = any(operand.dtype.startswith("q") for operand in operands)
    if not (layouts or is_quantized or is_guarded):
        return ["tensor = lambda values, dtype, layout=None: torch.tensor(values).to(dtype)"]
    maker = "tensor_of" if is_quantized else "laid_out"
    allocate = _GUARDED[call.guard] if is_guarded else "lambda count: np.empty(count, np.uint8)"
    return [
        *([excerpt("guard", "guarded_pages")] if is_guarded else []),
        excerpt("torch_operands", maker),
        f"tensor = lambda values, dtype, layout='contiguous': {maker}(values, dtype, layout, {allocate})",
    ]


def _arguments(call: AtenCall) -> str:
    """A function, since each call needs its own. The tensors get a line each."""
    entries = {name: f"{name!r}: {calls_text.source(value)}," for name, value in call.arguments.items()}
    lines = [entries.pop(name) for name, value in call.arguments.items() if any(operands_in(value))]
    lines.append(" ".join(entries.values()))
    return "arguments = lambda tensor: {\n" + indented("\n".join(filter(None, lines))) + "}"


class _Forms(NamedTuple):
    """The two sides of a check. `first` and `second` are the names of their arguments."""

    needs: list[str]  # of `torch_forms`
    results: list[str]  # the lines that give them
    expected: str = "tensors_in(kernel(op, first))"


def _forms(call: AtenCall) -> _Forms:
    match call.check:
        case "survival":
            return _Forms(["kernel"], ["results = []"])
        case "strides":
            return _Forms(["kernel"], ["results = tensors_in(kernel(op, second))"])
        case "meta":
            return _Forms(["on_fake_tensors"], ["results = tensors_in(on_fake_tensors(op, second))"])
        case "decomposition" | "inductor-decomposition":
            return _Forms(["kernel", "decomposed"], ["results = tensors_in(decomposed(op, second, table))"])
        case "in-place":
            return _Forms(["kernel"], ["twin(**second)", "results = [second[twin._schema.arguments[0].name]]"])
        case "out":
            blank = {
                "resized": "torch.empty(0, dtype=x.dtype)",
                "widened": "tensor(np.full(x.shape, 7), WIDER.get(x.dtype, x.dtype))",
            }.get(call.extra_layout, f"tensor(np.full(x.shape, 7), x.dtype, {call.extra_layout!r})")
            results = [
                f"outs = [{blank} for x in expected]",
                "call_twin(twin, second | dict(zip(written_by(twin), outs)))",
                "results = [out.to(x.dtype) for out, x in zip(outs, expected)]",
            ]
            return _Forms(["kernel", "call_twin", *(["WIDER"] if call.extra_layout == "widened" else [])], results)
        case "backward":
            to_tensor = f"lambda values, dtype: tensor(values, dtype, {call.extra_layout!r})"
            return _Forms(
                ["gradients"], [f"results = gradients(op, second, {to_tensor})"], "gradients(op, first, tensor)"
            )


def reproducer(call: AtenCall, what: Reproduction) -> bytes:
    outcome = what.failure.outcome
    has_returned = outcome.status == "returned"
    report = CallReport(**outcome.value) if has_returned else CallReport()
    if what.failure.shows_heap and call.check in _TABLES:  # It needs only the kernel.
        call = replace(call, check="survival")
    forms = _forms(call)
    first = "tensor" if call.check in ("survival", *COMPILED_FORMS) else _CONTIGUOUS
    second, results = "tensor", forms.results
    if what.failure.shows_heap:  # The plain call differs from itself.
        second, results = first, [f"results = {forms.expected.replace('first', 'second')}"]
    if not has_returned and call.check != "meta":
        results = [*results, _READ]  # A view that reaches outside its storage faults only when it is read.
    calls = _CALLS.format(first=first, second=second, expected=forms.expected, results=indented("\n".join(results)))
    steps = [
        "import numpy as np, torch",
        excerpt("guard", "fill_fresh_memory"),
        excerpt("torch_errors", "lacks_feature"),
        *([excerpt("torch_compare", "tensors_in")] if call.check != "backward" else []),
        excerpt("torch_forms", *forms.needs),
        *_tensors(call, is_guarded=not has_returned or what.failure.shows_heap),
    ]
    if call.check in _TABLES:
        steps.append(_TABLES[call.check])
    steps += ["torch.set_num_threads(1)", f"op = {_overload(call.op)}"]
    if call.twin:
        steps.append(f"twin = {_overload(call.twin)}")
    steps += [_arguments(call), calls, *comparison(report)]
    right = ["right", "refused"]
    if report.get("aspect") != "refusal" and (call.check not in COMPILED_FORMS or not has_returned):
        right.append(_OTHER_REFUSES)
    return script(
        what,
        "def attempt():\n" + indented(with_imports_joined("\n".join(steps))),
        wrong=_OTHER_REFUSES if report.get("aspect") == "refusal" else "wrong",
        right=right,
        imports=set(),
        variables={},
    )
