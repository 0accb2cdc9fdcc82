"""The GPUs that kernels are compiled for: which releases support each, and what a kernel may use there."""

from typing import Any, NamedTuple

from ....oracles.kernel.dtypes import FLOAT8S
from ....oracles.kernel.language import Arch
from ...target import Facts, release_order


class Architecture(NamedTuple):
    since: str  # the first release that supports it
    warp: int
    shared: int | None  # the most bytes for one block, if one of our machines executes its code


ARCHITECTURES: dict[Arch, Architecture] = {
    80: Architecture("3.2", 32, 163 << 10),
    86: Architecture("3.2", 32, 99 << 10),
    89: Architecture("3.2", 32, 99 << 10),
    90: Architecture("3.2", 32, 227 << 10),
    100: Architecture("3.3", 32, None),
    103: Architecture("3.5", 32, None),
    120: Architecture("3.3", 32, None),
    "gfx942": Architecture("3.2", 64, 64 << 10),
    "gfx90a": Architecture("3.2", 64, None),
    "gfx950": Architecture("3.3", 64, None),
    "gfx1100": Architecture("3.2", 32, None),
    "gfx1200": Architecture("3.3", 32, None),
    "gfx1250": Architecture("3.6", 32, None),
}

# What no signature shows, and the first release that has it.
_SINCE = {"dot.small": "3.5", "dot.float64": "3.5", "atomic_add.bfloat16": "3.4"}
_HOPPER = 90
_BLACKWELL = 100


def is_amd(arch: int | str) -> bool:
    return isinstance(arch, str)


def name_of(arch: int | str) -> str:
    return str(arch) if is_amd(arch) else f"sm_{arch}"


def gpu_target(arch: Any) -> list[Any]:
    """The arguments of Triton's `GPUTarget`."""
    return ["hip", arch, ARCHITECTURES[arch].warp] if is_amd(arch) else ["cuda", arch, 32]


def _lacking(arch: Arch) -> set[str]:
    """What the front end accepts, though its documentation says that this hardware has no such thing."""
    lacking = set()
    if isinstance(arch, str):
        lacking |= {"range.warp_specialize", "num_ctas"}
        if arch != "gfx942":
            lacking |= {"float8e4b8", "float8e5b16", "kpack"}
        if arch.startswith("gfx1"):
            lacking |= {"matrix_instr_nonkdim"}
    elif arch < _HOPPER:
        lacking |= {"range.warp_specialize", "num_ctas"}
    elif arch < _BLACKWELL:
        lacking |= {"descriptor.gather"}
    return lacking


def features(facts: Facts) -> dict[Arch, frozenset[str]]:
    """For each architecture that this installation compiles for, as `kernel_cases` takes them."""
    release = release_order(facts["release"])
    common = {
        *facts["language"],
        *(name for name, since in _SINCE.items() if release >= release_order(f"{since}.dev0")),
    }
    found = {}
    for arch, architecture in ARCHITECTURES.items():
        offered = facts["targets"].get(str(arch))
        if offered is not None and release >= release_order(f"{architecture.since}.dev0"):
            float8s = {dtype for dtype in FLOAT8S if dtype.replace("float", "fp") in offered}
            found[arch] = frozenset({*common, *offered, *float8s} - _lacking(arch))
    return found
