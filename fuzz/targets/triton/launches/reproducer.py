"""`repro.py` for a launch of the user's own kernel. Its TTIR and its buffers lie beside it."""

import io
from typing import Any

import numpy as np

from .....oracles import ttir
from ....reproducer import FIND_ORACLES
from ....target import Reproduction
from ....verdicts import Stage
from ....worker.triton_types import Build
from .. import scripts
from ..architectures import is_amd
from .case import LaunchCase
from .rules import rule_of

_READ = """\
folder = pathlib.Path(__file__).absolute().parent
text = (folder / "kernel.ttir").read_text("utf-8")"""
_MEANING = f"""\
import numpy as np
{FIND_ORACLES}
import ttir  # fencepost's TTIR interpreter
grid, programs, arguments = {{grid}}, {{programs}}, [{{arguments}}]
saved, buffers, unwritten = np.load(folder / "inputs.npz"), {{{{}}}}, {{{{}}}}
for n, (name, size) in enumerate({{sizes}}):
    buffers[name] = ttir.memory.assembled(size, saved[f"spans{{{{n}}}}"], saved[f"bytes{{{{n}}}}"])
    unwritten[name] = saved[f"unwritten{{{{n}}}}"]
module = ttir.read(text)
settings = dict(tf32_sums={{tf32}}, max_work=10**8, is_cuda={{is_cuda}})
launch = ttir.Launch(module, grid, arguments, buffers, programs, unwritten, **settings)"""
_OWN_FAULT = """\
def is_another(fault):
    return (fault.kind, fault.rule, fault.line) != {wanted}
found = ttir.inspect(launch, ttir.Policy(True, True, {releases_wait}), is_excused=is_another)
for fault in (*found.faults, *found.run.latent.values()):
    if not is_another(fault):
        print(fault.description)
        return "wrong"
return "right\""""
_COMPARE = """\
run = ttir.watched.watch(launch)
if run.stopped:
    raise run.stopped
{imports}
passed = [{arguments}]
if layouts := metadata.get("tensordesc_meta"):
    passed = ttir.lowered.with_tensor_maps(module.kernel(), arguments, layouts, machine.TensorMap)
limits = {{"buffers": buffers, "blocks": programs, "max_steps": 10**9, "in_place": False}}
try:
    changes = {call}
except machine.Fault as fault:
    print(fault)
    return "wrong"
print(found := ttir.lowered.compare_changes(run, changes).mismatch)
return "wrong" if found else "right\""""


def _spelled(argument: int | float | ttir.Pointer) -> str:
    if isinstance(argument, ttir.Pointer):
        return f"ttir.Pointer({argument.buffer!a}, {argument.offset})"
    return f'float("{argument}")' if isinstance(argument, float) else str(argument)


def _meaning(case: LaunchCase, tf32: str) -> str:
    """`tf32` is the source of an expression."""
    arguments = ", ".join(map(_spelled, case.kernel_arguments(ttir.read(case.text))))
    sizes = ascii([(name, len(buffer)) for name, buffer in case.buffers.items()])
    fields = {"grid": case.grid, "programs": case.programs, "is_cuda": not is_amd(case.arch)}
    return _MEANING.format(arguments=arguments, sizes=sizes, tf32=tf32, **fields)


def _inputs(case: LaunchCase) -> bytes:
    arrays: dict[str, Any] = {}
    for number, name in enumerate(case.buffers):
        filled, contents = case.contents(name)
        arrays[f"spans{number}"] = np.array(filled, np.int64).reshape(-1, 2)
        arrays[f"bytes{number}"] = contents
        arrays[f"unwritten{number}"] = np.array(case.unwritten.get(name, ()), np.int64).reshape(-1, 2)
    archive = io.BytesIO()
    np.savez_compressed(archive, **arrays)
    return archive.getvalue()


def reproducer(case: LaunchCase, build: Build, what: Reproduction) -> dict[str, bytes]:
    failure = what.failure
    attempt = scripts.Attempt(steps=[_READ], imports={"pathlib"})
    rule = rule_of(failure)
    if failure.blame == "input" or rule:
        wanted = failure.kind, rule.value if rule else None, failure.place.line if failure.place else None
        attempt.add(_meaning(case, "False"), _OWN_FAULT.format(wanted=wanted, releases_wait=failure.kind != "race"))
    else:
        call = f"pipeline(TtirSource(text), {scripts.target_of(build)}, {build['options']!a})"
        attempt.add(f"code, stages, metadata = {call}", scripts.crash_check(build), calls=("pipeline", "TtirSource"))
        if failure.stage is Stage.COMPILE:
            attempt.add('return "right"')
        else:
            arguments = ", ".join(map(_spelled, case.arguments))
            imports, call = scripts.on_machine(build, "grid, dict(enumerate(passed)), **limits")
            compare = _COMPARE.format(arguments=arguments, imports=imports, call=call)
            attempt.add(_meaning(case, '".tf32" in code or ".xf32" in code'), compare)
    files = attempt.files(what, wrong="crash" if failure.stage is Stage.COMPILE else "wrong")
    return files | {"kernel.ttir": case.text.encode(), "inputs.npz": _inputs(case)}
