"""`repro.py` for Triton."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ....oracles.kernel import Buffer, Effects, KernelCase
from ....oracles.kernel.operations import Array
from ...reproducer import FIND_ORACLES, indented, script
from ...target import Reproduction
from ..tensor.literals import literal
from . import builds
from .judging import COMPILES
from .system import VARIABLES

# The kernel must stand in a file for Triton to read it, and a missing Triton must not look like the symptom.
_HEAD = """\
global tl  # Triton looks a kernel's names up in its module.
import numpy as np, triton, triton.language as tl
from triton.backends import compiler
"""
_COMPILE = """\
types, ones, aligned = {signature}, {ones}, {aligned}
hints = {{(i,): [["tt.divisibility", 16]] for i in aligned}}
if triton.__version__.startswith("3.2"):
    known = {{"tt.divisibility": aligned, "tt.equal_to": []}}
    hints = compiler.AttrsDescriptor.from_dict({{"arg_properties": known, "cls": "AttrsDescriptor"}})
    types = {{name: kind for name, kind in types.items() if name not in ones}}
options = {options}
source, target = triton.compiler.ASTSource(kernel, types, ones, hints), compiler.GPUTarget{target}"""
ONLY_COMPILE = """\
try:
    triton.compile(source, target, options)
except RuntimeError as error:
    print(error)
    return "crash"
return "right\""""
_LAUNCH = """\
arguments = {arguments}
if importlib.util.find_spec("torch") and (torch := importlib.import_module("torch")).cuda.is_available():
    on_gpu = {{k: {upload} for k, v in arguments.items() if np.ndim(v)}}
    try:
        kernel[{grid}](**{{**arguments, **on_gpu, **ones}}, **options)
        arguments = {{k: v.cpu().numpy() for k, v in on_gpu.items()}}
    except RuntimeError as error:
        return "misaligned" if "misaligned" in str(error) else "out-of-bounds" if "illegal" in str(error) else "?"
else:
{machine}"""
_HOOK = """\
backend, texts = type(triton.compiler.make_backend(target)), []
def make_ttir(module, *rest, passes=backend.make_ttir):
    texts.append(module.str())
    module = passes(module, *rest){rewrite}
    texts.append(module.str())
    return module
backend.make_ttir = staticmethod(make_ttir)"""
_REWRITE = """
    texts.append(module.str())
    with tempfile.NamedTemporaryFile() as file:
        if subprocess.run({command}, shell=True, input=texts[-1].encode(), stdout=file).returncode:
            raise RuntimeError("the rewrite fails")
        context, module = module.context, triton._C.libtriton.ir.parse_mlir_module(file.name, module.context)
    module.context = context"""
_REFINES = f"""\
triton.compile(source, target, options)
{FIND_ORACLES}
import ttir  # fencepost's TTIR interpreter
before, after = map(ttir.read, texts[-2:])
names = [each.name for each in before.kernel().parameters if each.type.kind != "pointer"]
print(found := ttir.difference(before, after, ttir.Inputs(dict(zip(names, {{values}})), {{rest}})))
return "unsound" if found else "right\""""
_PASSES = "-inline -canonicalize -triton-combine -triton-reorder-broadcast -cse -triton-loop-unroll"
_INTEL_PASSES = "-inline -triton-combine -triton-intel-remove-masks"
_MACHINE = f"""\
{FIND_ORACLES}
import ptx  # fencepost's PTX machine, which checks every access
code = triton.compile(source, target, options)
try:
    ptx.launch(code.asm["ptx"], {{grid}}, arguments, shared=code.metadata.shared, skews={{skews}})
except ptx.Fault as fault:
    print(fault)
    return fault.kind"""
_SHOWN = 24


def _initial(buffer: Buffer, array: Array) -> str:
    if array.size <= 4 or buffer.stride == 0 or buffer.period == 1:
        return literal(array)
    pattern = f"np.arange({array.size}){f' * {buffer.stride}' * (buffer.stride != 1)} % {buffer.period} + {buffer.low}"
    scaled = buffer.scale != 1 and array.dtype.kind == "f"
    return f"({f'({pattern}) * {buffer.scale}' if scaled else pattern}).astype(np.{buffer.dtype})"


def _checks(expected: Effects, observed: str) -> list[str]:
    """A stretch of defined elements from the first that was wrong, or else from the start of each result."""
    name, _, rest = observed.partition("[")
    wrong = name in expected.before and rest.partition(":")[0].isdigit()
    starts = {name: int(rest.partition(":")[0])} if wrong else dict.fromkeys(expected.after, 0)
    lines = []
    for name, start in starts.items():
        values = expected.after.get(name, expected.before[name])
        defined = ~expected.undefined.get(name, np.zeros(len(values), bool))[start : start + _SHOWN]
        stop = start + int(np.append(defined, False).argmin())
        lines += (stop > start) * [
            f'print("{name}[{start}:{stop}] =", got := arguments["{name}"][{start}:{stop}].tolist())',
            f"if got != {values[start:stop].tolist()}:",
            '    return "wrong"',
        ]
    return [*lines, 'return "right"']


def _splice(backend: str) -> list[str]:
    if backend not in builds.SPLICES:
        return []
    after, passes = builds.SPLICES[backend]["after"], builds.SPLICES[backend]["passes"]
    return [
        f"from triton._C.libtriton import {passes[-1].partition('.')[0]}, passes  # Run in NVIDIA's pipeline.",
        f"{after} = lambda pm, first={after}: [first(pm), {', '.join(f'{each}(pm)' for each in passes)}]",
    ]


def preamble(
    program: Mapping[str, Any], build: Mapping[str, Any], backend: str = "", *, texts: bool = False
) -> list[str]:
    """Steps that define `source`, `target` and `options`. With `texts`, compiling fills `texts` with TTIR."""
    steps = [_HEAD + program["source"].rstrip(), *_splice(backend)]
    if build.get("setup"):
        steps.append(f"__import__('runpy').run_path({build['setup']!a})")
    given = {**program, "ones": dict.fromkeys(program["ones"], 1)}
    steps.append(_COMPILE.format(**given, options=build["options"], target=tuple(build["target"])))
    if build.get("rewrite") or texts:
        steps.append(
            _HOOK.format(rewrite=_REWRITE.format(command=ascii(build["rewrite"])) if build.get("rewrite") else "")
        )
    return steps


def command_of(build: Mapping[str, Any], backend: str = "") -> str:
    """What makes the TTIR after from the TTIR before, on one line."""
    return " ".join((build["rewrite"] or f"triton-opt {_INTEL_PASSES if backend == 'xpu' else _PASSES}").splitlines())


def files(what: Reproduction, steps: Sequence[str], wrong: str, command: str = "") -> dict[str, bytes]:
    """`repro.py` from the steps of its attempt, and the TTIR on both sides of the passes under test."""
    body = "def attempt():\n" + indented("\n".join(steps))
    imports = {name for name in ("importlib.util", "tempfile") if name in body}
    variables = VARIABLES | {"TRITON_ALWAYS_COMPILE": "1"}
    found = {"repro.py": script(what, body, wrong=wrong, right=["right"], imports=imports, variables=variables)}
    if what.failure.kind == "unsound-rewrite" and "after" in (artefacts := what.failure.outcome.value):
        head = f"// RUN: {command} < %s > %t && fencepost prove %s %t\n"
        found |= {"before.mlir": (head + artefacts["before"]).encode(), "after.mlir": artefacts["after"].encode()}
    return found


def reproducer(case: KernelCase, what: Reproduction) -> dict[str, bytes]:
    failure, program = what.failure, builds.program(case.kernel)
    build, launch = builds.builds(case)[failure.build], case.launches[failure.input_set]
    expected, unsound = builds.effects(case.kernel, launch), failure.kind == "unsound-rewrite"
    steps, wrong = preamble(program, build, case.backend if not failure.build else "", texts=unsound), "crash"
    if unsound:
        inputs, wrong = failure.witness, "unsound"
        fields = {
            "values": list(inputs.arguments.values()),
            "rest": f"{inputs.program}, {inputs.grid}, {inputs.memory}",
        }
        steps.append(_REFINES.format(**fields))
    elif failure.expected == COMPILES or isinstance(expected, str):
        steps.append(ONLY_COMPILE)
    else:
        given = builds.launch_of(case.kernel, launch, expected)
        texts = {each.name: _initial(each, expected.before[each.name]) for each in case.kernel.buffers}
        arguments = (
            "{" + ", ".join(f'"{name}": {texts.get(name, value)}' for name, value in given["arguments"].items()) + "}"
        )
        machine = _MACHINE.format(grid=launch.grid, skews=given["skews"])
        # A GPU lets an access just outside a buffer, or a race, pass in silence.
        silent = case.device != "cuda" and failure.detail in ("out-of-bounds", "race", "divergent-barrier", "runaway")
        skewed = list(given["skews"])  # These start one element into their allocation.
        upload = "torch.tensor(v).cuda()"
        if skewed:
            upload = f"torch.tensor(np.append(v[: k in {skewed}], v)).cuda()[int(k in {skewed}) :]"
        if silent:
            steps += [f"arguments = {arguments}", machine]
        else:
            steps.append(
                _LAUNCH.format(
                    arguments=arguments,
                    upload=upload,
                    grid=launch.grid,
                    machine=indented(machine).rstrip(),
                )
            )
        steps += _checks(expected, failure.observed)
        wrong = failure.detail or {"out-of-bounds": "out-of-bounds", "crash": "misaligned"}.get(failure.kind, "wrong")
    return files(what, steps, wrong, command_of(builds.to_ptx(case), case.backend))
