"""The parts that every Triton `repro.py` is made of. The calls of Triton come from `worker/calls/triton.py`."""

import re
from dataclasses import dataclass, field

from ...reproducer import indented, script
from ...target import Reproduction
from ...verdicts import Stage
from ...worker.triton_types import Build, KernelProgram, Splice
from ..excerpts import excerpt
from .judging import ttir_texts
from .system import VARIABLES

_PASSES = "-inline -canonicalize -triton-combine -triton-reorder-broadcast -cse -triton-loop-unroll"
_GLOBAL_NAME = re.compile(r"^(?:def |from \S+ import )(?!kernel\b)(\w+)", re.MULTILINE)
_INTEL_PASSES = "-inline -triton-combine -triton-intel-remove-masks"


@dataclass
class Attempt:
    """The body of `attempt()`. `calls` are the names in `worker/calls/triton.py` that its steps use."""

    steps: list[str] = field(default_factory=list)
    calls: set[str] = field(default_factory=set)
    head: str = ""  # what comes before those
    imports: set[str] = field(default_factory=set)  # of the standard library

    def add(self, *steps: str, calls: tuple[str, ...] = ()) -> None:
        self.steps += steps
        self.calls.update(calls)

    def files(self, what: Reproduction, wrong: str) -> dict[str, bytes]:
        """`wrong` is the word that the steps return if the failure shows."""
        parts = [self.head, excerpt("triton", *sorted(self.calls)), *self.steps]
        body = "def attempt():\n" + indented("\n".join(filter(None, parts)))
        variables = VARIABLES | {"TRITON_ALWAYS_COMPILE": "1"}
        # The PTX machine sees that a kernel would never end, and says so.
        by_word = what.failure.kind == "hang" and what.failure.outcome.status != "timed-out"
        text = script(
            what, body, wrong=wrong, right=["right"], imports=self.imports, variables=variables, by_word=by_word
        )
        return {"repro.py": text}


def _splicing(splice: Splice) -> list[str]:
    """Patched into Triton itself, so that it holds for a plain launch on a GPU too."""
    after = splice["after"]
    vendor = splice["passes"][-1].partition(".")[0]
    added = ", ".join(f"{path}(pm)" for path in splice["passes"])
    return [
        f"from triton._C.libtriton import {vendor}, passes  # Run in NVIDIA's pipeline.",
        f"{after} = lambda pm, first={after}: [first(pm), {added}]",
    ]


def define_kernel(program: KernelProgram, build: Build) -> Attempt:
    """An attempt that has defined `kernel`, `ones` and `options`, with the build's passes in place.

    All of it is inside `attempt()`, since a missing Triton must not look like the symptom.
    """
    names = ", ".join(["tl", *_GLOBAL_NAME.findall(program["source"])])
    head = f"global {names}  # Triton looks a kernel's names up in its module."
    attempt = Attempt(head=f"{head}\nimport numpy as np, triton.language as tl")
    attempt.add(program["source"].rstrip(), calls=("ast_source", "pipeline"))
    splice = build.get("splice")
    if splice:
        attempt.add(*_splicing(splice))
    setup = build.get("setup")
    if setup:
        attempt.add(f"runpy.run_path({setup!a})")
        attempt.imports.add("runpy")
    if build.get("rewrite"):
        attempt.calls.update(("piped", "parse_ttir"))
    attempt.add(f"ones, options = {dict.fromkeys(program['ones'], 1)}, {build['options']}")
    return attempt


def target_of(build: Build) -> str:
    return f"compiler.GPUTarget{tuple(build['target'])}"


def front_end(program: KernelProgram, build: Build) -> str:
    """Defines `code`, which is the front end's TTIR, and `stages` and `metadata`."""
    hints = ", ".join(map(str, [program["aligned"], program["near"]] if "near" in program else [program["aligned"]]))
    source = f"ast_source(kernel, {program['signature']}, ones, {hints})"
    return f"code, stages, metadata = pipeline({source}, {target_of(build)}, options)"


def ttir_stage(build: Build) -> str:
    """Takes `code` through the first stage, and leaves the TTIR `before` and `after` the passes under test."""
    stage = 'code = stages.pop("ttir")(code, metadata)'
    command = build.get("rewrite")
    if command:
        lines = [stage, "before = code.str()", f"code = parse_ttir(piped({command!a}, before), code.context)"]
    else:
        lines = ["before = code.str()", stage]
    return "\n".join([*lines, "after = code.str()"])


def lowering(build: Build, *, texts: bool = False) -> str:
    """Takes `code` as far as the worker does. With `texts`, it leaves `before` and `after` too."""
    lines = [ttir_stage(build)] if texts or build.get("rewrite") else []
    if build.get("gpu") or build["last"] == "cubin":
        lines.append("for stage in stages.values():")
    elif build["last"] == "llir":
        lines.append("for stage in list(stages.values())[:-2]:  # The last two make machine code.")
    else:
        lines.append("for stage in list(stages.values())[:-1]:  # The last only assembles.")
    return "\n".join([*lines, "    code = stage(code, metadata)"])


def crash_check(build: Build) -> str:
    """Returns "crash" if lowering `code` fails."""
    return f'try:\n{indented(lowering(build))}except Exception as error:\n    print(error)\n    return "crash"'


def ttir_files(what: Reproduction, build: Build, backend: str = "cuda") -> dict[str, bytes]:
    """For an unsound rewrite, the TTIR on both sides of the passes under test, as a lit test."""
    if what.failure.stage is not Stage.PROOF:
        return {}
    passes = _INTEL_PASSES if backend == "xpu" else _PASSES
    command = " ".join((build.get("rewrite") or f"triton-opt {passes}").splitlines())
    before, after = ttir_texts(what.failure.outcome.value)
    head = f"// RUN: {command} < %s > %t && fencepost prove %s %t\n"
    return {"before.mlir": (head + before).encode(), "after.mlir": after.encode()}


def on_machine(build: Build, arguments: str) -> tuple[str, str]:
    """The lines that import the machine for `code` as `machine`, and the call that launches it with these arguments."""
    call = f'machine.launch(code, {arguments}, shared=metadata["shared"]'
    if build["target"][0] == "hip":
        imports = "sys.path.append(os.path.dirname(sys.path[-1]))\nfrom oracles import amdgpu as machine"
        call += f', threads={build["target"][2]} * metadata["num_warps"])'
    else:
        imports = "import ptx as machine"
        call += ', scratch=metadata.get("global_scratch_size", 0))'
    return f"{imports}  # fencepost's, which checks every access", call
