"""`repro.py` for a launch of the user's own kernel. Its TTIR and its buffers lie beside it."""

import io

import numpy as np

from .....oracles import ttir
from ....reproducer import FIND_ORACLES
from ....target import Reproduction
from ....verdicts import Stage
from ....worker.triton_types import Build
from .. import scripts
from .case import LaunchCase

_READ = """\
folder = pathlib.Path(__file__).absolute().parent
text = (folder / "kernel.ttir").read_text("utf-8")"""
_MEANING = f"""\
import numpy as np
{FIND_ORACLES}
import ptx, ttir  # fencepost's PTX machine, and its TTIR interpreter
grid, programs, arguments = {{grid}}, {{programs}}, [{{arguments}}]
saved = list(np.load(folder / "inputs.npz").values())
buffers = {{{{name: saved[position] for position, name in enumerate({{names}})}}}}
module = ttir.read(text)
def meaning(order):
    return ttir.execute(module, module.kernel(), grid, arguments, buffers, programs=order, max_work=10**8)"""
_OWN_FAULT = """\
programs = programs or ttir.execution.programs_of(grid)
for run in map(meaning, (programs, programs[::-1])):
    for fault in (*run.faults.values(), *ttir.races(run.events, ttir.Policy(True, True))):
        if fault.kind == "{kind}":
            print(fault.description)
            return "wrong"
return "right\""""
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


def _spelled(argument: int | float | ttir.Pointer) -> str:
    if isinstance(argument, ttir.Pointer):
        return f"ttir.Pointer({argument.buffer!a}, {argument.offset})"
    return f'float("{argument}")' if isinstance(argument, float) else str(argument)


def _meaning(case: LaunchCase) -> str:
    arguments = ", ".join(map(_spelled, case.arguments))
    return _MEANING.format(grid=case.grid, programs=case.programs, arguments=arguments, names=ascii(list(case.buffers)))


def reproducer(case: LaunchCase, build: Build, what: Reproduction) -> dict[str, bytes]:
    failure = what.failure
    attempt = scripts.Attempt(steps=[_READ], imports={"pathlib"})
    if failure.blame == "input":
        attempt.add(_meaning(case), _OWN_FAULT.format(kind=failure.kind))
    else:
        call = f"pipeline(TtirSource(text), {scripts.target_of(build)}, {build['options']!a})"
        attempt.add(f"code, stages, metadata = {call}", scripts.crash_check(build), calls=("pipeline", "TtirSource"))
        if failure.stage is Stage.COMPILE:
            attempt.add('return "right"')
        else:
            attempt.add(_meaning(case), _COMPARE)
    inputs = io.BytesIO()
    np.savez_compressed(inputs, *case.buffers.values())
    files = attempt.files(what, wrong="crash" if failure.stage is Stage.COMPILE else "wrong")
    return files | {"kernel.ttir": case.text.encode(), "inputs.npz": inputs.getvalue()}
