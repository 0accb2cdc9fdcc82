"""The partition rule against its definition: proved in 64-bit machine arithmetic, and tied to the code exhaustively."""

import itertools

import pytest
import z3

from fencepost.oracles.checked import IntType
from fencepost.oracles.partitions import Violation, partition


def variables(count, bits=64):
    return z3.BitVec("extent", bits), [z3.BitVec(f"size{i}", bits) for i in range(count)]


def is_partition(extent, sizes):
    """The definition, in arithmetic too wide to overflow."""
    return z3.And(*(size >= 0 for size in sizes), sum(z3.SignExt(4, size) for size in sizes) == z3.SignExt(4, extent))


def remaining_capacity(extent, sizes):
    checks, remaining = [], extent
    for size in sizes:
        checks += [size >= 0, size <= remaining]
        remaining = remaining - size
    return z3.And(*checks, remaining == 0)


def count_and_sum(extent, sizes):
    return sum(sizes) == extent


def non_negative_and_sum(extent, sizes):
    return z3.And(*(size >= 0 for size in sizes), sum(sizes) == extent)


def counterexample(rule, count):
    extent, sizes = variables(count)
    solver = z3.SolverFor("QF_BV")
    solver.add(extent >= 0, rule(extent, sizes) != is_partition(extent, sizes))
    answer = solver.check()
    assert answer != z3.unknown
    if answer == z3.unsat:
        return None
    extent, *sizes = (solver.model().eval(each, model_completion=True).as_signed_long() for each in (extent, *sizes))
    return extent, sizes


@pytest.mark.parametrize("count", [1, 2, 3])
def test_remaining_capacity_accepts_exactly_the_partitions(count):
    assert counterexample(remaining_capacity, count) is None


def test_the_inductive_step_carries_that_to_any_count():
    remaining, (size,) = variables(1)
    exact = z3.SignExt(1, remaining) - z3.SignExt(1, size)
    passes = z3.And(size >= 0, size <= remaining)
    step = z3.And(
        passes == z3.And(size >= 0, exact >= 0),
        z3.Implies(passes, z3.And(z3.SignExt(1, remaining - size) == exact, remaining - size >= 0)),
    )
    solver = z3.Solver()
    solver.add(remaining >= 0, z3.Not(step))
    assert solver.check() == z3.unsat


def test_count_and_sum_accepts_a_negative_size():
    assert partition(*counterexample(count_and_sum, 2)) == Violation("negative-size")


def test_non_negative_and_sum_accepts_a_wrapping_sum():
    assert counterexample(non_negative_and_sum, 2) is None
    assert partition(*counterexample(non_negative_and_sum, 3)) == Violation("sum-wraps-to-extent")


def test_the_code_is_the_rule_that_was_proved():
    for extent, *sizes in itertools.product(range(4), *[range(-4, 4)] * 3):
        proved = remaining_capacity(z3.BitVecVal(extent, 3), [z3.BitVecVal(size, 3) for size in sizes])
        segments = partition(extent, sizes, width=IntType(3))
        assert z3.is_true(z3.simplify(proved)) == isinstance(segments, list)
        if isinstance(segments, list):
            assert [len(each) for each in segments] == sizes
            assert list(itertools.chain(*segments)) == list(range(extent))


@pytest.mark.parametrize(
    ("sizes", "rule"),
    [([4], "wrong-count"), ([5, -1], "negative-size"), ([3, 2], "exceeds-remaining"), ([1, 2], "axis-not-covered")],
)
def test_rules_are_named(sizes, rule):
    assert partition(4, sizes, count=2) == Violation(rule)
