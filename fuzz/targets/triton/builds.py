"""How a case is compiled and launched."""

import functools
from typing import Any, Protocol

from ....oracles.kernel import Effects, Kernel, KernelCase, Launch, Undefined, run, source
from ....oracles.kernel.dtypes import FLOAT8S
from ....oracles.kernel.language import expressions
from ....oracles.kernel.operations import Array
from ...worker.triton_types import Build, GpuLaunch, KernelProgram, Splice
from .architectures import ARCHITECTURES, gpu_target, is_amd

OWN_PASSES = ("rewrite", "setup")  # the options that bring in the user's own pass, which are also fields of a case

# Another vendor's passes run on the TTIR, behind a pass that every release has. NVIDIA's back end lowers the result.
SPLICES = {
    "amd": Splice(after="passes.ttir.add_loop_unroll", passes=["amd.passes.ttgpuir.add_fold_true_cmpi"]),
    "xpu": Splice(
        after="passes.common.add_inliner", passes=["passes.ttir.add_combine", "intel.passes.ttir.add_remove_masks"]
    ),
}
_AMD_OPTIONS = ("matrix_instr_nonkdim", "kpack", "waves_per_eu")
_SWITCHES = ("debug", "enable_fp_fusion")

_VENDOR_PASSES = {
    "cuda": (),
    "xpu": ("intel.passes.ttir.add_remove_masks",),
    "amd": (
        "amd.passes.ttgpuir.add_fold_true_cmpi",
        "amd.passes.ttgpuir.add_convert_to_buffer_ops",
        "amd.passes.ttgpuir.add_canonicalize_pointers",
        "amd.passes.ttgpuir.add_stream_pipeline",
        "amd.passes.ttgpuir.add_pipeline",
        "amd.passes.ttgpuir.add_optimize_epilogue",
        "amd.passes.ttgpuir.add_accelerate_matmul",
    ),
}
_EXECUTED_AMD_PASSES = tuple(
    f"amd.passes.ttgpuir.add_{name}"
    for name in ("optimize_buffer_op_ptr", "block_pingpong", "in_thread_transpose", "hoist_layout_conversions")
)
_HOPPER_PASSES = ("nvidia.passes.hopper.add_hopper_warpspec",)
# The passes that a kernel compiles without, most specific first. Coalescing is where AxisInfo first acts, and
# switching it off cures most faults of vectorisation, so it comes late.
_COMMON_PASSES = (
    "passes.ttgpuir.add_optimize_thread_locality",
    "passes.ttgpuir.add_fuse_nested_loops",
    "passes.ttgpuir.add_prefetch",
    "passes.ttgpuir.add_pipeline",
    "passes.ttir.add_loop_unroll",
    "passes.ttir.add_reorder_broadcast",
    "passes.ttir.add_combine",
    "passes.ttir.add_triton_licm",
    "passes.ttir.add_loop_aware_cse",
    "passes.ttgpuir.add_optimize_dot_operands",
    "passes.ttgpuir.add_reorder_instructions",
    "passes.ttgpuir.add_combine_tensor_select_and_if",
    "passes.ttgpuir.add_accelerate_matmul",
    "passes.ttgpuir.add_coalesce",
    "passes.ttgpuir.add_remove_layout_conversions",
    "llvm.optimize_module",
)


def _type(dtype: str) -> str:
    return dtype.replace("uint", "u").replace("int", "i").replace("bfloat", "bf").replace("float", "fp")


def program(kernel: Kernel, arch: int | str = 80) -> KernelProgram:
    types = {buffer.name: f"*{_type(buffer.dtype)}" for buffer in kernel.buffers}
    for scalar in kernel.scalars:
        types[scalar.name] = "constexpr" if scalar.known == "one" else _type(scalar.dtype)
    aligned = [buffer.aligned for buffer in kernel.buffers]
    aligned += [scalar.known == "multiple-of-16" for scalar in kernel.scalars]
    result = KernelProgram(
        source=source.render(kernel),
        signature=types,
        ones=[scalar.name for scalar in kernel.scalars if scalar.known == "one"],
        aligned=[position for position, is_aligned in enumerate(aligned) if is_aligned],
    )
    if is_amd(arch):
        result["near"] = [position for position, buffer in enumerate(kernel.buffers) if buffer.under_2gib]
    return result


class Compilation(Protocol):
    @property
    def warps(self) -> int: ...
    @property
    def stages(self) -> int: ...
    @property
    def arch(self) -> int | str: ...
    @property
    def without(self) -> str | None: ...
    @property
    def rewrite(self) -> str | None: ...
    @property
    def setup(self) -> str | None: ...


def own_passes(case: Compilation) -> dict[str, str]:
    """Those of `OWN_PASSES` that the case uses, with their values."""
    return {name: getattr(case, name) for name in OWN_PASSES if getattr(case, name)}


def executed_stage(arch: int | str) -> str:
    """The last before machine code."""
    return "llir" if is_amd(arch) else "ptx"


def is_executed(case: KernelCase) -> bool:
    """The others are only compiled."""
    return ARCHITECTURES[case.arch].shared is not None and dict(case.options).get("num_ctas", 1) == 1


def suits_any_device(case: KernelCase) -> bool:
    """Whether a plain launch on any NVIDIA GPU runs it exactly.

    A descriptor may need scratch space, and GPUs differ in their 8-bit floats and in how exactly they sum them.
    """
    used = {word for expr in expressions(case.kernel.body) for word in (expr.op, *expr.attrs)}
    used |= {buffer.dtype for buffer in case.kernel.buffers}
    return not is_amd(case.arch) and is_executed(case) and used.isdisjoint(("descriptor", *FLOAT8S))


def takes_options(case: KernelCase) -> bool:
    """Whether its architecture has each of them. Clusters came with sm_90."""
    names = set(dict(case.options))
    if isinstance(case.arch, str):
        return names.isdisjoint(("num_ctas", "maxnreg"))
    return names.isdisjoint(_AMD_OPTIONS) and (case.arch >= 90 or "num_ctas" not in names)


def to_ptx(case: Compilation, *, ttir: bool = True) -> Build:
    """With `ttir`, the worker also returns the TTIR before and after the passes under test."""
    return Build(
        options={"num_warps": case.warps, "num_stages": case.stages},
        without=case.without,
        target=gpu_target(case.arch),
        last=executed_stage(case.arch),
        ttir=ttir or bool(own_passes(case)),
        rewrite=None if case.without == "rewrite" else case.rewrite,
        setup=case.setup,
    )


def _options(case: KernelCase) -> dict[str, Any]:
    """Assertions are on in a debug build, but not those against overflow, which only leaves a lane undefined here."""
    options = {name: bool(value) if name in _SWITCHES else value for name, value in case.options}
    return options | {"sanitize_overflow": False} if options.get("debug") else options


def builds(case: KernelCase) -> list[Build]:
    """The first is executed. If that has only AMD's range pass spliced in, AMD's own pipeline is compiled too."""
    executed = to_ptx(case, ttir=case.prove)
    executed["options"] |= _options(case)
    executed["splice"] = SPLICES.get(case.backend)
    executed["gpu"] = case.device == "cuda"
    if case.assembles:
        executed["last"] = "amdgcn" if is_amd(case.arch) else "cubin"
    if case.backend != "amd" or case.setup:
        return [executed]
    return [
        executed,
        Build(options=executed["options"], without=case.without, target=gpu_target("gfx942"), last="amdgcn"),
    ]


def suspects(case: Compilation, backend: str = "cuda") -> list[str]:
    """What to switch off, one at a time, in search of the guilty pass."""
    if is_amd(case.arch):
        vendors = _VENDOR_PASSES["amd"] + _EXECUTED_AMD_PASSES
    else:
        vendors = _VENDOR_PASSES[backend] + (_HOPPER_PASSES if case.arch != 80 else ())
    return [*own_passes(case), *vendors, *_COMMON_PASSES]


def pass_name(suspect: str) -> str:
    return suspect.rpartition(".")[2].removeprefix("add_")


@functools.lru_cache(maxsize=32)
def effects(kernel: Kernel, launch: Launch) -> Effects | str:
    """What the launch must do, or why it is undefined."""
    try:
        return run(kernel, launch)
    except Undefined as reason:
        return str(reason)


def as_passed(array: Array) -> Array:
    """The floats that NumPy itself lacks go as their bits."""
    return array if array.dtype.isbuiltin == 1 else array.view(f"u{array.itemsize}")


def launch_of(kernel: Kernel, launch: Launch, expected: Effects) -> GpuLaunch:
    """The arguments in the compiled kernel's order, with buffers that may be written to."""
    arguments: dict[str, Any] = {name: as_passed(array).copy() for name, array in expected.before.items()}
    for scalar, value in zip(kernel.scalars, launch.arguments, strict=True):
        if scalar.known != "one":
            arguments[scalar.name] = value
    skews = {buffer.name: expected.before[buffer.name].itemsize for buffer in kernel.buffers if not buffer.aligned}
    return GpuLaunch(grid=list(launch.grid), arguments=arguments, skews=skews)
