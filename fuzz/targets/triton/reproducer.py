"""`repro.py` for a generated kernel."""

from dataclasses import replace

import numpy as np

from ....oracles import ttir
from ....oracles.kernel import Buffer, Effects, KernelCase
from ....oracles.kernel.dtypes import kind
from ....oracles.kernel.operations import Array
from ...reproducer import FIND_ORACLES, indented
from ...target import Reproduction
from ...verdicts import Failure, Place, Stage
from ...worker.triton_types import Build, GpuLaunch
from ..tensor.literals import literal
from . import builds, scripts
from .failures import MachineFault

_REFINES = f"""\
{FIND_ORACLES}
import ttir  # fencepost's TTIR interpreter
before, after = ttir.read(before), ttir.read(after)
names = [parameter.name for parameter in before.kernel().parameters if parameter.type.kind != "pointer"]
arguments = {{{{names[position]: value for position, value in enumerate({{values}})}}}}
print(found := ttir.difference(before, after, ttir.Inputs(arguments, {{rest}})))
return "unsound" if found else "right\""""
_ON_MACHINE = f"""\
{FIND_ORACLES}
{{imports}}
try:
    {{call}}
except machine.Fault as fault:
    print(fault)
    return fault.kind"""
_HAS_GPU = 'importlib.util.find_spec("torch") and (torch := importlib.import_module("torch")).cuda.is_available()'
_ON_GPU = """\
on_gpu = {{k: {upload} for k, v in arguments.items() if np.ndim(v)}}
try:
    kernel[{grid}](**{{**arguments, **on_gpu, **ones}}, **options)
    arguments = {{k: v.cpu().numpy() for k, v in on_gpu.items()}}
except RuntimeError as error:
    return "misaligned" if "misaligned" in str(error) else "out-of-bounds" if "illegal" in str(error) else "?\""""
# A plain launch compiles for itself, so the user's command must be patched into the back end.
_REWRITE_ON_GPU = """\
backend = type(triton.compiler.make_backend({target}))
def make_ttir(module, *rest, passes=backend.make_ttir):
    module = passes(module, *rest)
    return parse_ttir(piped({command}, module.str()), module.context)
backend.make_ttir = staticmethod(make_ttir)
"""
# A GPU lets an access just outside a buffer, or a race, pass in silence.
_SILENT_ON_GPU = ("out-of-bounds", "race", "divergent-barrier", "runaway")
_SHOWN = 24


def _initial(buffer: Buffer, array: Array) -> str:
    """`array` is as it is passed. A float that NumPy lacks is looked up as its bits."""
    if array.size <= 4 or buffer.stride == 0 or buffer.period == 1:
        return literal(array)
    pattern = f"np.arange({array.size})"
    if buffer.stride != 1:
        pattern += f" * {buffer.stride}"
    pattern += f" % {buffer.period}"
    if buffer.levels:
        pattern += f" % {buffer.levels}"
    if kind(buffer.dtype) in "h8":
        values = replace(buffer, stride=1).at(np.arange(buffer.levels or buffer.period))
        return f"{literal(builds.as_passed(values))}[{pattern}]"
    pattern += f" + {buffer.low}"
    if buffer.scale != 1 and array.dtype.kind == "f":
        pattern = f"({pattern}) * {buffer.scale}"
    return f"({pattern}).astype(np.{buffer.dtype})"


def _arguments(case: KernelCase, given: GpuLaunch) -> str:
    texts = {name: str(value) for name, value in given["arguments"].items() if not isinstance(value, np.ndarray)}
    texts |= {buffer.name: _initial(buffer, given["arguments"][buffer.name]) for buffer in case.kernel.buffers}
    return "arguments = {" + ", ".join(f'"{name}": {texts[name]}' for name in given["arguments"]) + "}"


def _on_gpu(build: Build, given: GpuLaunch) -> str:
    skewed = list(given["skews"])  # These start one element into their allocation.
    if skewed:
        upload = f"torch.tensor(np.append(v[: k in {skewed}], v)).cuda()[int(k in {skewed}) :]"
    else:
        upload = "torch.tensor(v).cuda()"
    launch = _ON_GPU.format(upload=upload, grid=tuple(given["grid"]))
    command = build.get("rewrite")
    if command:
        return _REWRITE_ON_GPU.format(target=scripts.target_of(build), command=ascii(command)) + launch
    return launch


def _checks(expected: Effects, place: Place | None) -> list[str]:
    """A stretch of defined elements from the first that was wrong, or else from the start of each result."""
    if place and place.element is not None:
        starts = {place.name: place.element}
    else:
        starts = dict.fromkeys(expected.after, 0)
    lines = []
    for name, start in starts.items():
        values = expected.after.get(name, expected.before[name])
        defined = ~expected.undefined.get(name, np.zeros(len(values), bool))[start : start + _SHOWN]
        stop = start + int(np.append(defined, False).argmin())
        if stop > start:
            got = f'arguments["{name}"][{start}:{stop}]'
            wanted = builds.as_passed(values[start:stop])
            if wanted.dtype != values.dtype:  # These are bits, and the sign of a zero does not count.
                negative_zero = 1 << 8 * wanted.itemsize - 1
                got = f"({got} * ({got} != {negative_zero}))"
                wanted = wanted * (wanted != negative_zero)
            lines += [
                f'print("{name}[{start}:{stop}] =", got := {got}.tolist())',
                f"if got != {wanted.tolist()}:",
                '    return "wrong"',
            ]
    return [*lines, 'return "right"']


def _add_launch(attempt: scripts.Attempt, case: KernelCase, failure: Failure, build: Build, front_end: str) -> None:
    """On a GPU if there is one and the failure would show there, and otherwise on the PTX machine."""
    launch = case.launches[failure.input_set]
    expected = builds.effects(case.kernel, launch)
    assert isinstance(expected, Effects), "an undefined launch has no failure"
    given = builds.launch_of(case.kernel, launch, expected)
    lowering = scripts.lowering({**build, "gpu": False, "last": builds.executed_stage(case.arch)})
    imports, call = scripts.on_machine(build, f"{launch.grid}, arguments, skews={given['skews']}")
    on_machine = "\n".join([front_end, lowering, _ON_MACHINE.format(imports=imports, call=call)])
    attempt.add(_arguments(case, given))
    is_silent = isinstance(failure.witness, MachineFault) and failure.witness.kind in _SILENT_ON_GPU
    if is_silent or not builds.suits_any_device(case) or any(each.dtype == "bfloat16" for each in case.kernel.buffers):
        attempt.add(on_machine)
    else:
        attempt.imports.add("importlib.util")
        attempt.add(f"if {_HAS_GPU}:\n{indented(_on_gpu(build, given))}else:\n{indented(on_machine).rstrip()}")
    attempt.add(*_checks(expected, failure.place))


def _word_for_launch(failure: Failure) -> str:
    if isinstance(failure.witness, MachineFault):
        return failure.witness.kind
    return {"out-of-bounds": "out-of-bounds", "crash": "misaligned"}.get(failure.kind, "wrong")


def reproducer(case: KernelCase, what: Reproduction) -> dict[str, bytes]:
    failure = what.failure
    program = builds.program(case.kernel, case.arch)
    build = builds.builds(case)[failure.build]
    attempt = scripts.define_kernel(program, build)
    front_end = scripts.front_end(program, build)
    match failure.stage:
        case Stage.COMPILE:
            attempt.add(front_end, scripts.crash_check(build), 'return "right"')
            return attempt.files(what, wrong="crash")
        case Stage.PROOF:
            inputs: ttir.Inputs = failure.witness
            rest = f"{inputs.program}, {inputs.grid}, {inputs.memory}"
            if inputs.fill:
                rest += f", fill={tuple(inputs.fill)}"
            if inputs.skews:
                rest += f", skews={inputs.skews}"
            check = _REFINES.format(values=list(inputs.arguments.values()), rest=rest)
            attempt.add(front_end, scripts.ttir_stage(build), check)
            return attempt.files(what, wrong="unsound") | scripts.ttir_files(what, build, case.backend)
        case _:
            _add_launch(attempt, case, failure, build, front_end)
            return attempt.files(what, wrong=_word_for_launch(failure))
