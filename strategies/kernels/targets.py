"""What a kernel is compiled for, and the options of its launch."""

from collections.abc import Collection
from typing import Any

from ...oracles.kernel.language import Arch, CompileOption, Kernel, expressions
from .builder import Builder

WEIGHTS: dict[Arch, int] = {
    80: 10,
    90: 14,
    "gfx942": 12,
    89: 2,
    86: 1,
    100: 7,
    103: 1,
    120: 2,
    "gfx950": 4,
    "gfx90a": 1,
    "gfx1100": 2,
    "gfx1200": 2,
    "gfx1250": 2,
}
"""Those whose code is executed show more, and get more."""


def any_arch(g: Builder, archs: Collection[Arch]) -> Arch:
    return g.choose.steered("GPU", [arch for arch, weight in WEIGHTS.items() if arch in archs for _ in range(weight)])


def any_warps(g: Builder) -> Any:
    return g.pick((4,) * 9 + (1, 2, 2, 8, 8, 8, 16))


def launch_options(g: Builder, kernel: Kernel) -> dict[str, Any]:
    """Fields of a `KernelCase`."""
    used = {expr.op for expr in expressions(kernel.body)}
    has_dot = bool(used & {"dot", "dot_scaled"})
    choices: dict[CompileOption, tuple[int, ...]] = {
        "num_ctas": (2,),
        "debug": (1,),
        "enable_fp_fusion": (0,),
        "maxnreg": (128, 168),
        "waves_per_eu": (1, 2, 4),
    }
    if has_dot:
        choices |= {"matrix_instr_nonkdim": (16, 32), "kpack": (2,)}
    odds = {"matrix_instr_nonkdim": 3, "kpack": 4}
    options = [
        (name, g.pick(values)) for name, values in choices.items() if g.has(name) and g.one_in(odds.get(name, 16))
    ]
    return {
        "stages": g.pick((3, 3, 2, 2, 1, 4, 5)),
        "options": tuple(options),
        "assembles": g.one_in(12),
    }
