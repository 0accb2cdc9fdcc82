"""A case of `iree-alloc`, and its MLIR: a bare function that only allocates."""

from dataclasses import dataclass
from typing import Literal

from ....oracles.allocations import CPU, GPU, Allocation, Ruling, rule
from .builder import listed

_GPU_TARGET = (
    '#iree_gpu.target<arch = "gfx942", features = "", wgp = <compute = fp32, storage = b32, subgroup = none, '
    "dot = none, mma = [], subgroup_size_choices = [64], max_workgroup_sizes = [1024, 1024, 1024], "
    "max_thread_count_per_workgroup = 1024, max_workgroup_memory_bytes = {limit}, "
    "max_workgroup_counts = [65535, 65535, 65535]>>"
)
_GPU_TARGET_KEYS = ("iree.gpu.target", "iree_codegen.target_info")  # Each release reads one of them.


@dataclass(frozen=True)
class AllocCase:
    allocations: tuple[Allocation, ...]
    backend: Literal["cpu", "gpu"] = "cpu"
    limit: int | None = None

    @property
    def ruling(self) -> Ruling:
        return rule(self.allocations, CPU if self.backend == "cpu" else GPU, self.limit)


def mlir(case: AllocCase) -> str:
    lines = []
    for number, allocation in enumerate(case.allocations):
        lines += _allocate(allocation, number, on_cpu=case.backend == "cpu")
    body = "".join(f"  {line}\n" for line in [*lines, "return"])
    return f"func.func @f(%n: index){_attributes(case)} {{\n{body}}}\n"


def _allocate(allocation: Allocation, number: int, *, on_cpu: bool) -> list[str]:
    """In the generic form, since the custom one for an alignment differs between releases."""
    lines = []
    sizes = []
    for axis, extent in enumerate(allocation.extents):
        name = f"%d{number}_{axis}"
        match extent.bound:
            case "min":
                lines.append(f"{name} = affine.min affine_map<(d) -> (d, {extent.size})>(%n)")
                sizes.append(name)
            case "assume":
                lines.append(f"{name} = util.assume.int %n<umin = 0, umax = {extent.size}> : index")
                sizes.append(name)
            case "none":
                sizes.append("%n")
            case "static":
                pass
    properties = f"operandSegmentSizes = array<i32: {len(sizes)}, 0>"
    if allocation.alignment:
        properties = f"alignment = {allocation.alignment} : i64, {properties}"
    operation = "memref.alloca" if on_cpu else "memref.alloc"
    signature = f"({listed('index' for _ in sizes)}) -> {_memref_type(allocation, on_cpu=on_cpu)}"
    return [*lines, f'%a{number} = "{operation}"({listed(sizes)}) <{{{properties}}}> : {signature}']


def _memref_type(allocation: Allocation, *, on_cpu: bool) -> str:
    shape = "".join(f"{extent.size}x" if extent.bound == "static" else "?x" for extent in allocation.extents)
    element = allocation.element.scalar
    if allocation.element.lanes:
        lanes = "".join(f"{size}x" for size in allocation.element.lanes)
        element = f"vector<{lanes}{element}>"
    space = "" if on_cpu else ", #gpu.address_space<workgroup>"
    return f"memref<{shape}{element}{space}>"


def _attributes(case: AllocCase) -> str:
    if case.limit is None:
        return ""
    if case.backend == "cpu":
        target = '"llvm-cpu", "embedded-elf-x86_64"'
        configuration = f"max_stack_allocation_size = {case.limit} : i64"
    else:
        target = '"rocm", "rocm-hsaco-fb"'
        configuration = listed(f"{key} = {_GPU_TARGET.format(limit=case.limit)}" for key in _GPU_TARGET_KEYS)
    return f" attributes {{hal.executable.target = #hal.executable.target<{target}, {{{configuration}}}>}}"
