"""How a case is compiled and launched."""

import functools
from typing import Any, Protocol

from ....oracles.kernel import Effects, Kernel, KernelCase, Launch, Undefined, run, source

# Another vendor's passes run on the TTIR, behind a pass that every release has. NVIDIA's back end lowers the result.
SPLICES = {
    "amd": {"after": "passes.ttir.add_loop_unroll", "passes": ["amd.passes.ttgpuir.add_fold_true_cmpi"]},
    "xpu": {
        "after": "passes.common.add_inliner",
        "passes": ["passes.ttir.add_combine", "intel.passes.ttir.add_remove_masks"],
    },
}
AMD_TARGET = ["hip", "gfx942", 64]

# The passes that a kernel compiles without, most specific first. Coalescing is where AxisInfo first acts, and
# switching it off cures most faults of vectorisation, so it comes late.
OPTIONAL_PASSES = (
    "intel.passes.ttir.add_remove_masks",
    *(
        f"amd.passes.ttgpuir.add_{name}"
        for name in ("fold_true_cmpi", "convert_to_buffer_ops", "canonicalize_pointers")
    ),
    *(
        f"amd.passes.ttgpuir.add_{name}"
        for name in ("stream_pipeline", "pipeline", "optimize_epilogue", "accelerate_matmul")
    ),
    *(
        f"passes.ttgpuir.add_{name}"
        for name in ("optimize_thread_locality", "fuse_nested_loops", "prefetch", "pipeline")
    ),
    *(
        f"passes.ttir.add_{name}"
        for name in ("loop_unroll", "reorder_broadcast", "combine", "triton_licm", "loop_aware_cse")
    ),
    *(
        f"passes.ttgpuir.add_{name}"
        for name in ("optimize_dot_operands", "reorder_instructions", "combine_tensor_select_and_if")
    ),
    *(f"passes.ttgpuir.add_{name}" for name in ("accelerate_matmul", "coalesce", "remove_layout_conversions")),
    "llvm.optimize_module",
)


def _type(dtype: str) -> str:
    return dtype.replace("uint", "u").replace("int", "i").replace("float", "fp")


def program(kernel: Kernel) -> dict[str, Any]:
    """The source, and what a real launch would tell the compiler."""
    types = {each.name: f"*{_type(each.dtype)}" for each in kernel.buffers}
    types |= {each.name: "constexpr" if each.known == "one" else _type(each.dtype) for each in kernel.scalars}
    aligned = [each.aligned for each in kernel.buffers] + [each.known == "multiple-of-16" for each in kernel.scalars]
    return {
        "source": source.render(kernel),
        "signature": types,
        "ones": [each.name for each in kernel.scalars if each.known == "one"],
        "aligned": [position for position, each in enumerate(aligned) if each],
    }


class Compilation(Protocol):
    @property
    def warps(self) -> int: ...
    @property
    def stages(self) -> int: ...
    @property
    def arch(self) -> int: ...
    @property
    def without(self) -> str | None: ...
    @property
    def rewrite(self) -> str | None: ...
    @property
    def setup(self) -> str | None: ...


def to_ptx(case: Compilation, *, ttir: bool = True) -> dict[str, Any]:
    """With `ttir`, the worker also returns the TTIR before and after the passes under test."""
    return {
        "options": {"num_warps": case.warps, "num_stages": case.stages},
        "without": case.without,
        "target": ["cuda", case.arch, 32],
        "last": "ptx",
        "ttir": ttir or bool(case.rewrite or case.setup),
        "rewrite": None if case.without == "rewrite" else case.rewrite,
        "setup": case.setup,
    }


def builds(case: KernelCase) -> list[dict[str, Any]]:
    """The first is executed. AMD's own pipeline is only compiled."""
    executed = to_ptx(case, ttir=case.prove) | {"splice": SPLICES.get(case.backend), "gpu": case.device == "cuda"}
    compiled = {name: executed[name] for name in ("options", "without")} | {"target": AMD_TARGET, "last": "amdgcn"}
    return [executed] + [compiled] * (case.backend == "amd" and not case.setup)


def suspects(case: Compilation, backend: str = "cuda") -> list[str]:
    """What to switch off, one at a time, in search of the guilty pass."""
    vendor = {"cuda": (), "amd": ("amd.",), "xpu": ("intel.",)}[backend]
    own = ["rewrite"] * bool(case.rewrite) + ["setup"] * bool(case.setup)
    return own + [each for each in OPTIONAL_PASSES if each.startswith(("passes.", "llvm.", *vendor))]


def pass_name(suspect: str) -> str:
    return suspect.rpartition(".")[2].removeprefix("add_")


@functools.lru_cache(maxsize=32)
def effects(kernel: Kernel, launch: Launch) -> Effects | str:
    """What the launch must do, or why it is undefined."""
    try:
        return run(kernel, launch)
    except Undefined as reason:
        return str(reason)


def launch_of(kernel: Kernel, launch: Launch, expected: Effects) -> dict[str, Any]:
    """The arguments in the compiled kernel's order, with buffers that may be written to."""
    arguments: dict[str, Any] = {name: array.copy() for name, array in expected.before.items()}
    arguments |= {s.name: value for s, value in zip(kernel.scalars, launch.arguments, strict=True) if s.known != "one"}
    skews = {each.name: expected.before[each.name].itemsize for each in kernel.buffers if not each.aligned}
    return {"grid": list(launch.grid), "arguments": arguments, "skews": skews}
