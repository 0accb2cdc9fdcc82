"""The target of findings that hold one launch of the user's own kernel."""

import base64
import hashlib
import io
import math
import re
import zlib
from collections.abc import Iterable, Mapping
from typing import Annotated, Any

import numpy as np
from hypothesis import strategies as st
from pydantic import BaseModel, Field

from .....oracles import ttir
from ....identity import Signature
from ....observation import Observation, Request
from ....reproducer import FIND_ORACLES
from ....target import Facts, Probe, Reproduction, Target
from ....verdicts import Failure, Kind, Verdict, worst
from .. import judging, reproducer
from ..system import TRITON
from .examine import LaunchCase, examine

MAX_BYTES = 2 << 30

_LOAD = f"""\
import numpy as np
{FIND_ORACLES}
import ptx, ttir  # fencepost's PTX machine, and its TTIR interpreter
path = os.path.join(os.path.dirname(os.path.abspath(__file__)), "kernel.ttir")
grid, programs, arguments = {{grid}}, {{programs}}, [{{arguments}}]
buffers = dict(zip({{names}}, np.load(os.path.join(os.path.dirname(path), "inputs.npz")).values()))"""
_MEANING = """\
module = ttir.read(open(path, encoding="utf-8").read())
def meaning(order):
    return ttir.execute(module, module.kernel(), grid, arguments, buffers, programs=order, max_work=10**8)"""
_OWN = """\
programs = programs or ttir.execution.programs_of(grid)
for run in map(meaning, (programs, programs[::-1])):
    for fault in (*run.faults.values(), *ttir.races(run.events, ttir.Policy(True, True))):
        if fault.kind == "{kind}":
            print(fault.description)
            return "wrong"
return "right\""""
_COMPILE = """\
import inspect, triton
from triton._C.libtriton import ir
from triton.backends import compiler
target = compiler.GPUTarget("cuda", {arch}, 32)
backend, context, stages = triton.compiler.make_backend(target), ir.context(), {{}}
options = backend.parse_options({options})
ir.load_dialects(context), backend.load_dialects(context)
takes_language = "language" in inspect.signature(backend.add_stages).parameters
backend.add_stages(stages, options, *[compiler.Language.TRITON] if takes_language else [])
code, metadata = ir.parse_mlir_module(path, context), {{"target": target, **options.__dict__}}
code.context = context
try:
    for stage in ("ttir", "ttgir", "llir", "ptx"):
        code = stages[stage](code, metadata)
except RuntimeError as error:
    print(error)
    return "crash\""""
_COMPARE = """\
run = meaning(programs)
try:
    limits = {"shared": metadata["shared"], "max_steps": 10**9}
    ptx.launch(code, grid, dict(enumerate(arguments)), buffers=buffers, blocks=programs, **limits)
except ptx.Fault as fault:
    print(fault)
    return "wrong"
print(found := ttir.mismatch(run, buffers))
return "wrong" if found else "right\""""

_Extent = Annotated[int, Field(ge=0, lt=2**31)]


class _Stored(BaseModel):
    name: str
    ttir: str
    options: dict[str, bool | int]
    arch: int
    grid: Annotated[tuple[_Extent, ...], Field(min_length=1, max_length=3)]
    arguments: list[int | str | tuple[str, int]]  # A float is in hexadecimal.
    buffers: dict[str, str]  # zlib, then base64
    programs: tuple[tuple[_Extent, _Extent, _Extent], ...] | None = None


def _unpacked(text: str) -> np.ndarray:
    try:
        data = (stream := zlib.decompressobj()).decompress(base64.b64decode(text, validate=True), MAX_BYTES)
    except zlib.error as error:
        raise ValueError(f"a buffer is damaged: {error}") from None
    if not stream.eof:
        raise ValueError("a buffer is cut short, or too large")
    return np.frombuffer(data, np.uint8)


def verdicts_on(case: LaunchCase, observation: Observation, examined: Iterable[Verdict]) -> list[Verdict]:
    def crashed(kind: Kind, expected: str, observed: str, outcome: Any, **more: Any) -> Verdict:
        return Verdict(
            "finding", kind, Failure(kind, (case.name,), None, frozenset(), expected, observed, outcome, **more)
        )

    return [*examined, judging.compilation(observation, crashed)]


class LaunchTarget(Target[LaunchCase]):
    name = "triton-launch"
    summary = "A launch of the user's own kernel"
    system = TRITON
    searches = False
    shrink_runs = 6

    def strategy(self, facts: Facts, options: Mapping[str, str]) -> st.SearchStrategy[LaunchCase]:
        return st.nothing()

    def render(self, case: LaunchCase) -> Request:
        contents = [hashlib.sha256(each.data).hexdigest() for each in case.buffers.values()]
        build = {"options": dict(case.options), "target": ["cuda", case.arch, 32], "last": "ptx"}
        return Request({"ttir": case.text}, [[case.grid, case.programs, repr(case.arguments), contents]], [build])

    def judge(self, case: LaunchCase, observation: Observation) -> list[Verdict]:
        return [worst(verdicts_on(case, observation, examine(case, observation[0].load).verdicts))]

    def encode(self, case: LaunchCase) -> Any:
        arguments: list[Any] = [each.hex() if isinstance(each, float) else each for each in case.arguments]
        buffers = {name: base64.b64encode(zlib.compress(each.data, 1)).decode() for name, each in case.buffers.items()}
        fields = {name: getattr(case, name) for name in ("name", "options", "arch", "grid", "programs")}
        return _Stored(ttir=case.text, arguments=arguments, buffers=buffers, **fields).model_dump(mode="json")

    def decode(self, data: Any) -> LaunchCase:
        stored = _Stored.model_validate(data)
        arguments = tuple(
            float.fromhex(each) if isinstance(each, str) else ttir.Pointer(*each) if isinstance(each, tuple) else each
            for each in stored.arguments
        )
        if any(isinstance(each, ttir.Pointer) and each.buffer not in stored.buffers for each in arguments):
            raise ValueError("an argument points to no buffer")
        buffers = {name: _unpacked(each) for name, each in stored.buffers.items()}
        return LaunchCase(
            stored.name, stored.ttir, stored.options, stored.arch, stored.grid, arguments, buffers, stored.programs
        )

    def settings(self, case: LaunchCase) -> Mapping[str, str]:
        return {
            "provider": f"sm_{case.arch}, executed by fencepost's PTX machine",
            **{k: str(v) for k, v in case.options.items()},
        }

    def size(self, case: LaunchCase) -> tuple[int, ...]:
        programs = math.prod(case.grid) if case.programs is None else len(case.programs)
        return programs, sum(int(np.count_nonzero(each)) for each in case.buffers.values())

    def simplify(self, case: LaunchCase, failure: Failure) -> Iterable[LaunchCase]:
        return failure.witness or ()

    def signature(self, case: LaunchCase, failure: Failure, probe: Probe[LaunchCase] | None = None) -> Signature:
        if failure.blame == "input":
            line = re.search(r":(\d+) \(|line (\d+)$", failure.detail)
            cause = f"{failure.kind} line {line[1] or line[2]}" if line else failure.kind
        else:
            cause = f"crash {failure.detail}".lower() if failure.expected == judging.COMPILES else "miscompile"
        return Signature.named(self.system.name, [case.name], cause)

    def reproducer(self, case: LaunchCase, what: Reproduction) -> dict[str, bytes]:
        def spelled(argument: object) -> str:
            if isinstance(argument, ttir.Pointer):
                return f"ttir.Pointer({argument.buffer!a}, {argument.offset})"
            return f'float("{argument}")' if isinstance(argument, float) else str(argument)

        given = {"arguments": ", ".join(map(spelled, case.arguments)), "names": ascii(list(case.buffers))}
        steps, crashes = (
            [_LOAD.format(grid=case.grid, programs=case.programs, **given)],
            what.failure.expected == judging.COMPILES,
        )
        if what.failure.blame == "input":
            steps += [_MEANING, _OWN.format(kind=what.failure.kind)]
        else:
            steps.append(_COMPILE.format(arch=case.arch, options=ascii(dict(case.options))))
            steps += ['return "right"'] if crashes else [_MEANING, _COMPARE]
        np.savez_compressed(inputs := io.BytesIO(), *case.buffers.values())
        made = reproducer.files(what, steps, "crash" if crashes else "wrong")
        return made | {"kernel.ttir": case.text.encode(), "inputs.npz": inputs.getvalue()}


LAUNCH_TARGET = LaunchTarget()
