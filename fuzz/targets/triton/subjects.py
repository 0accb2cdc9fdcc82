"""What `--only` can pick among Triton kernels: their constructs, and the passes that act on those."""

from collections.abc import Collection, Sequence

from ....oracles.kernel import KernelCase
from ...target import Subject
from .architectures import is_amd
from .constructs import constructs

IN_MASKED_LOOPS = """
    2d aligned and atomic cast div for mask minmax not or other other-size other-width rem stages unroll where xor
""".split()  # noqa: SIM905
IN_ANY_KERNEL = """
    2d abs aligned and argmax argmin atomic broadcast cast cumsum div dot extreme-bound flatten for huge-bound if
    loaded-inner-bound mask minmax not or other reduce rem reshape shl shr stages trans unroll where while xor
    approximate bitcast block-pointer call clamp descriptor flip fma gather histogram join noinline pointer return
    round scaled-dot scan sort split static warp-specialize
""".split()  # noqa: SIM905

# The constructs that not every release has, and the feature that each needs.
FEATURES = {
    "block-pointer": "load.boundary_check",
    "descriptor": "make_tensor_descriptor",
    "gather": "gather",
    "scaled-dot": "dot_scaled.fast_math",
    "warp-specialize": "range.warp_specialize",
}

# The constructs that a kernel must have for a pass to have work in it.
_NEEDS = {
    "accelerate_matmul": {"dot"},
    "coalesce": set[str](),
    "combine_tensor_select_and_if": {"if", "where"},
    "fold_true_cmpi": {"for"},
    "fuse_nested_loops": {"flatten"},
    "loop_aware_cse": {"for"},
    "loop_unroll": {"unroll"},
    "optimize_dot_operands": {"dot"},
    "optimize_thread_locality": {"for", "reduce"},
    "pipeline": {"stages"},
    "prefetch": {"for", "dot"},
    "remove_layout_conversions": set[str](),
    "remove_masks": {"for", "mask"},
    "reorder_broadcast": {"2d"},
    "triton_licm": {"for"},
}
_FOR_DOTS = ("prefetch", "block_pingpong", "in_thread_transpose", "optimize_epilogue", "hoist_layout_conversions")
_FOR_LOOPS = ("optimize_thread_locality", "fuse_nested_loops", "pipeline", "stream_pipeline", "loop_unroll")
_VENDORS = {"fold_true_cmpi": "amd", "remove_masks": "xpu"}  # These passes run for one back end only.


def _passes(used: Collection[str], backends: Collection[str]) -> list[str]:
    return [
        name
        for name, needs in _NEEDS.items()
        if needs.issubset(used) and (name not in _VENDORS or _VENDORS[name] in backends)
    ]


def subjects(drawn: Sequence[str], backends: Collection[str]) -> list[Subject]:
    """Of a target that draws these constructs, for these back ends."""
    passes = [Subject(name, "pass", "exact") for name in _passes(drawn, backends)]
    return [*(Subject(name, "construct", "exact") for name in drawn), *passes]


def may_involve(names: Sequence[str], arch: int | str, features: Collection[str]) -> bool:
    """Whether a kernel for this architecture can have any of these subjects."""
    is_lacking = {name: feature not in features for name, feature in FEATURES.items()}
    is_lacking["warp-specialize"] |= is_lacking["descriptor"]
    is_lacking["fold_true_cmpi"] = not is_amd(arch)
    return not all(is_lacking.get(name) for name in names)


def may_act(pass_name: str, case: KernelCase) -> bool:
    used = set(constructs(case.kernel, case.launches[0]))
    if pass_name in _FOR_DOTS:
        return bool(used & {"dot", "scaled-dot"})
    if pass_name in _FOR_LOOPS:
        return bool(used & {"for", "while"})
    return pass_name != "hopper_warpspec" or "warp-specialize" in used


def involved(case: KernelCase) -> set[str]:
    used = {name for launch in case.launches for name in constructs(case.kernel, launch)}
    return used.union(_passes(used, ["amd" if is_amd(case.arch) else case.backend]))
