"""Concrete runs: the race oracle, and the bounds on floats."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fencepost.oracles import ttir
from fencepost.oracles.ttir import intervals

P = "tensor<4x!tt.ptr<i32>>"
HEAD = f"""tt.func public @k(%data: !tt.ptr<i32>, %flag: !tt.ptr<i32>) {{
%c0 = arith.constant 0 : i32
%c1 = arith.constant 1 : i32
%r = tt.make_range {{end = 4 : i32, start = 0 : i32}} : tensor<4xi32>
%threes = arith.constant dense<3> : tensor<4xi32>
%back = arith.subi %threes, %r : tensor<4xi32>
%base = tt.splat %data : !tt.ptr<i32> -> {P}
%tile = tt.addptr %base, %r : {P}, tensor<4xi32>
%reversed = tt.addptr %base, %back : {P}, tensor<4xi32>
%p = tt.get_program_id x : i32
%first = arith.cmpi eq, %p, %c0 : i32
"""
STORE, LOAD, FENCE = f"tt.store %tile, %threes : {P}\n", f"%v = tt.load %reversed : {P}\n", "gpu.barrier\n"


def raced(body, programs=1, policy=None, **how):
    module, zeros = ttir.read(HEAD + body + "tt.return\n}"), np.zeros(4, np.int32)
    run = ttir.execute(
        module,
        module.kernel(),
        (programs,),
        [*map(ttir.Pointer, ("data", "flag"))],
        {"data": zeros, "flag": zeros},
        **how,
    )
    return bool([*run.faults.values(), *ttir.races(run.events, policy)])


def handed_over(release="release, gpu", acquire="acquire, gpu", fence=FENCE, spins=True):
    poll = f"%seen = tt.atomic_rmw add, {acquire}, %flag, %c0 : (!tt.ptr<i32>, i32) -> i32\n"
    wait = f"scf.while : () -> () {{\n{poll}%no = arith.cmpi eq, %seen, %c0 : i32\nscf.condition(%no)\n}} do {{\n}}\n"
    signal = f"%old = tt.atomic_rmw exch, {release}, %flag, %c1 : (!tt.ptr<i32>, i32) -> i32\n"
    return f"scf.if %first {{\n{STORE}{fence}{signal}}} else {{\n{wait if spins else poll}{LOAD}}}\n"


@pytest.mark.parametrize("how", [{}, {"seed": 1}, {"seed": 2}])
@pytest.mark.parametrize(
    ("changes", "racy"),
    [
        ({}, False),
        ({"release": "acq_rel, sys", "acquire": "acq_rel, gpu"}, False),
        ({"release": "relaxed, gpu"}, True),
        ({"release": "acquire, gpu"}, True),
        ({"acquire": "relaxed, gpu"}, True),  # A spin loop is no edge by itself.
        ({"release": "release, cta"}, True),
        ({"acquire": "acquire, cta"}, True),
        ({"fence": ""}, True),
    ],
)
def test_an_edge_needs_a_release_and_an_acquire_of_enough_scope(changes, racy, how):
    assert raced(handed_over(**changes), 3, **how) == racy


def test_an_acquire_that_does_not_wait_races_when_it_comes_first():
    assert not raced(handed_over(spins=False), 2)
    module = ttir.read(HEAD + handed_over(spins=False) + "tt.return\n}")
    buffers = dict.fromkeys(("data", "flag"), np.zeros(4, np.int32))
    run = ttir.execute(
        module, module.kernel(), (2,), [*map(ttir.Pointer, buffers)], buffers, programs=[(1, 0, 0), (0, 0, 0)]
    )
    assert "data[" in next(ttir.races(run.events)).description


def test_a_wait_that_never_ends_is_said_to():
    with pytest.raises(ttir.Undefined, match="waits for another"):
        raced(handed_over().replace("%flag, %c1", "%flag, %c0"), 3)


UPDATE = f"%v = tt.load %tile : {P}\n%w = arith.addi %v, %threes : tensor<4xi32>\ntt.store PLACE, %w : {P}\n"


@pytest.mark.parametrize(
    ("body", "racy"),
    [
        (STORE + LOAD, True),
        (STORE + FENCE + LOAD, False),
        (STORE + "ttg.barrier local\n" + LOAD, True),
        (STORE + f"scf.if %first {{\n}} else {{\n{FENCE}}}\n" + LOAD, True),
        (FENCE + LOAD + STORE, True),
        (UPDATE.replace("PLACE", "%tile"), False),
        (UPDATE.replace("PLACE", "%reversed"), True),
        (f"tt.store %base, %r : {P}\n", True),
        (f"tt.store %base, %threes : {P}\n", False),
    ],
)
def test_within_a_program_edges_come_from_fences_and_dependencies(body, racy):
    assert raced(body) == racy


def test_only_a_policy_orders_one_lanes_accesses():
    body = STORE + LOAD.replace("%reversed", "%tile")
    assert raced(body) and not raced(body, policy=ttir.Policy(lanes_keep_order=True))


def test_programs_may_all_write_one_value_but_not_update_it():
    assert not raced(STORE + FENCE + LOAD, 3)
    assert raced(UPDATE.replace("PLACE", "%tile"), 2)
    atomic = f"%o = tt.atomic_rmw add, relaxed, gpu, %tile, %threes : ({P}, tensor<4xi32>) -> tensor<4xi32>\n"
    assert not raced(atomic, 3) and raced(atomic.replace("gpu", "cta"), 2) and raced(atomic + FENCE + LOAD, 2)


FLOAT32 = {
    "addf": np.add,
    "subf": np.subtract,
    "mulf": np.multiply,
    "divf": lambda a, b: a * (1 / b),
    "maxnumf": np.fmax,
    "exp": lambda a: np.exp2(a * np.float32(np.log2(np.e))),
    "sqrt": np.sqrt,
    "log": np.log,
    "sin": np.sin,
    "fma": lambda a, b, c: (a.astype(float) * b + c).astype(np.float32),
}


@settings(max_examples=300, derandomize=True, deadline=None)
@given(
    st.sampled_from([*FLOAT32]),
    st.lists(st.floats(-(2.0**60), 2.0**60, width=32, allow_subnormal=False), min_size=3, max_size=3),
)
def test_an_interval_holds_what_hardware_may_compute_and_little_more(name, numbers):
    operands = [np.array([each], np.float32) for each in numbers[: intervals.ARITIES[name]]]
    with np.errstate(all="ignore"):
        low, high = intervals.OPERATIONS[name](*((x.astype(float),) * 2 for x in operands), intervals.FORMATS["f32"])
        result = FLOAT32[name](*operands)
    if low <= high:
        assert low <= result <= high
        assert name == "fma" or not np.isfinite(high) or high - low <= 1e-4 * max(abs(high), 1)
    else:
        assert not np.isfinite(result)
