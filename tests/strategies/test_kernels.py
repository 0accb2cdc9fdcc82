from collections import Counter
from random import Random

import pytest
from hypothesis import find

from fencepost.fuzz.targets.triton.builds import effects
from fencepost.fuzz.targets.triton.constructs import constructs
from fencepost.oracles.kernel import check, run, source
from fencepost.strategies.kernels import kernel_cases, loop_bounds, mask_kernel_cases, mask_predicates
from fencepost.strategies.kernels.bounds import BOUND_KINDS
from helpers import sample


@pytest.mark.parametrize("strategy", [kernel_cases, mask_kernel_cases])
def test_kernels_are_well_typed_and_their_launches_defined(strategy):
    defined = Counter()
    for case in sample(strategy(), 300):
        check(case.kernel)
        defined.update(not isinstance(effects(case.kernel, launch), str) for launch in case.launches)
    assert defined[False] < 0.02 * defined[True]


def test_every_construct_comes_up():
    seen = {name for case in sample(kernel_cases(), 1500) for name in constructs(case.kernel, case.launches[0])}
    wanted = "for while if stages flatten unroll atomic mask other dot trans cumsum reduce argmax div rem shl shr where cast aligned broadcast reshape"
    assert seen >= set(wanted.split())


def test_an_old_release_gets_no_loop_option_that_it_lacks():
    assert not any(
        "flatten" in constructs(each.kernel, each.launches[0])
        for each in sample(kernel_cases(loop_options=["stages"]), 300)
    )


@pytest.mark.parametrize(("kind", "values"), [("always-true", {1}), ("always-false", {0}), ("tail", {0, 1})])
def test_masks_are_what_their_kind_says(kind, values):
    seen = set()
    for each in sample(mask_predicates(kinds=[kind]), 30):
        check(each.kernel)
        seen.update(v for launch in each.launches for v in run(each.kernel, launch).after.get("o", []))
    assert seen == values


def test_the_simplest_mask_is_the_canonical_one():
    text = source.render(find(mask_predicates(), lambda _: True, random=Random(0)).kernel)
    assert "tl.cdiv(n, 32)" in text and "r < (n - (i * 32))" in text


@pytest.mark.parametrize("kind", BOUND_KINDS)
def test_each_kind_of_bound_gives_empty_and_running_loops(kind):
    trips = {
        run(each.kernel, launch).trips for each in sample(loop_bounds(kinds=[kind]), 40) for launch in each.launches
    }
    assert 0 in trips and max(trips) > 1
