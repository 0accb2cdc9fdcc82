"""`repro.py` for one call of an ATen operator."""

import keyword

from ....oracles.aten import COMPILED_FORMS, AtenCall
from ...reproducer import indented, script
from ...target import Reproduction
from ..excerpts import excerpt
from . import calls_text

_ALLOCATE = {
    "end": "lambda count: guarded_pages(count + 1)[-count - 1 :][1:]",
    "start": "lambda count: guarded_pages(count + 1)[:count]",
}
_CHECK = """\
torch.set_num_threads(1)
op = {op}
arguments = {{
{arguments}}}
trial = Trial(op, arguments, {allocate}, has_values={has_values})
try:
    difference = {check}
except Refusal as refusal:
    print(repr(refusal.__cause__)[:1000])
    if lacks_feature(refusal.__cause__):
        return "unsupported"
    return "refused" if refusal.is_plain else "refused in the other form"
print(difference)"""
_COMPARE = """\
if not difference or difference.aspect == "excused" or difference.output > {output}:
    return "right"
return difference.aspect"""


def _overload(name: str) -> str:
    """An overload's name may be one of Python's keywords."""
    packet, _, overload = name.partition(".")
    if keyword.iskeyword(packet) or keyword.iskeyword(overload):
        return f"getattr(getattr(torch.ops.aten, {packet!r}), {overload or 'default'!r})"
    return f"torch.ops.aten.{packet}.{overload or 'default'}"


def reproducer(call: AtenCall, what: Reproduction) -> bytes:
    outcome = what.failure.outcome
    function = f"check_{call.check.replace('-', '_')}"
    extras = [_overload(call.twin)] if call.twin else []
    extras += [repr(call.extra_layout)] if call.extra_layout else []
    steps = [excerpt("torch_checks", "Trial", "Operand", function), excerpt("torch_errors", "lacks_feature")]
    allocate = "lambda count: np.empty(count, np.uint8)"
    if outcome.status != "returned" or what.failure.shows_heap:
        steps.append(excerpt("guard", "guarded_pages"))
        allocate = _ALLOCATE[call.guard]
    arguments = "".join(f"    {name!r}: {calls_text.source(value)},\n" for name, value in call.arguments.items())
    steps.append(
        _CHECK.format(
            op=_overload(call.op),
            arguments=arguments,
            allocate=allocate,
            has_values=call.has_values,
            check=f"{function}({', '.join(['trial', *extras])})",
        )
    )
    report = outcome.value if outcome.status == "returned" else {}
    steps.append(_COMPARE.format(output=report["output"]) if "output" in report else 'return "right"')
    wrong = report.get("aspect", "wrong")
    right = ["right", "refused"]
    if wrong == "refusal":
        wrong = "refused in the other form"
    elif call.check not in COMPILED_FORMS or outcome.status != "returned":
        right.append("refused in the other form")
    body = indented("\n".join(steps))
    return script(what, f"def attempt():\n{body}", wrong=wrong, right=right, imports=set(), variables={})
