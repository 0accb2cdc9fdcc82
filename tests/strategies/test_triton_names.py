"""Each public name of `triton.language`, as generated or as left out with a reason."""

import re

import pytest

from fencepost.fuzz import targets
from fencepost.fuzz.runner.client import Worker
from fencepost.fuzz.runner.environment import Environment
from fencepost.fuzz.targets.triton import architectures
from fencepost.oracles.kernel import check, source
from fencepost.strategies.kernels import kernel_cases
from helpers import sample

GENERATED = """
    abs advance arange argmax argmin associative_scan assume atomic_add atomic_and atomic_cas atomic_max atomic_min
    atomic_or atomic_xchg atomic_xor bfloat16 broadcast_to cat cdiv ceil clamp cos cumprod cumsum debug_barrier
    device_assert div_rn dot dot_scaled erf exp exp2 fdiv flip float16 float32 float64 float8e4b8 float8e4nv float8e5
    float8e5b16 floor fma full gather histogram int1 int16 int32 int64 int8 interleave join load log log2 make_block_ptr
    make_tensor_descriptor map_elementwise max max_constancy max_contiguous maximum min minimum multiple_of num_programs
    permute program_id randint range reduce reduce_or reshape rsqrt sigmoid sin softmax sort split sqrt sqrt_rn
    static_range store sum topk trans uint16 uint32 uint64 uint8 umulhi where xor_sum
"""
LEFT_OUT = {
    "It is generated as an operator, a subscript or a method, which the front end treats alike.": """
        add sub mul cast expand_dims broadcast load_tensor_descriptor store_tensor_descriptor extra
    """,
    "The front end turns it into calls of what is generated.": """
        zeros zeros_like ravel squeeze unsqueeze swizzle2d bitonic_merge philox philox_impl randint4x to_tensor
        expect_zero
    """,
    "It is `randint` and approximate functions, and its result is not exact.": """
        rand rand4x randn randn4x pair_uniform_to_normal uint_to_uniform_float
    """,
    "It is a type, a constant or a module, and computes nothing.": """
        PropagateNan TRITON_MAX_TENSOR_NUMEL block_type const constexpr constexpr_type dtype math pi32_t pointer_type
        slice target_info tensor tensor_descriptor tuple void
    """,
    "It acts in the front end alone.": "static_assert static_print",
    "Its only effect is text, which no oracle reads.": "device_print",
    "It may put elements in any order.": "view",
    "It is text for one assembler, which Triton passes on unread.": "inline_asm_elementwise",
    "It is for programs that wait for each other, and these kernels have none.": "atomic_load atomic_store atomic_poll",
    "It only switches an optimisation off for a `while`.": "condition",
    "No hardware has this format, and Triton has deprecated it.": "float8e4b15",
}


@pytest.fixture(scope="module")
def offered():
    with Worker(targets.every()["triton-kernels"].system, Environment()) as worker:
        found = architectures.features(worker.facts)
    return {arch: features | {"load.boundary_check"} for arch, features in found.items()}  # Older releases have them.


def test_every_public_name_is_listed_once():
    import triton.language as tl

    listed = [*GENERATED.split(), *(name for names in LEFT_OUT.values() for name in names.split())]
    assert len(listed) == len(set(listed))
    assert set(listed) - {"advance"} == set(tl.__all__) - {"advance"}


@pytest.mark.slow
def test_what_is_listed_as_generated_is_and_nothing_else(offered):
    seen = set()
    for case in sample(kernel_cases(targets=offered), 2500):
        check(case.kernel)
        seen.update(re.findall(r"\btl\.(\w+)", source.render(case.kernel)))
    assert seen == set(GENERATED.split())
