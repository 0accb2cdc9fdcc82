import pytest

from fencepost.oracles.allocations import CPU, GPU, Allocation, Element, Extent, checked_total, rule, total
from fencepost.oracles.checked import INT32, Overflow
from fencepost.strategies.allocations import allocation_sets, dynamic_bounds
from helpers import sample


def of(*sizes, scalar="i8", lanes=(), alignment=None, bound="static"):
    return Allocation(tuple(Extent(each, bound) for each in sizes), Element(scalar, lanes), alignment)


@pytest.mark.parametrize(
    ("allocations", "step"),
    [
        ([of(1, lanes=(2**31, 2**31))], "element"),
        ([of(2**40, 2**40)], "static"),
        ([of(2**53 - 1, 4096, bound="assume")], "dynamic-bound"),
        ([of(2**60 - 3, alignment=8)], "alignment"),
        ([of(2**58)] * 32, "cumulative"),
    ],
)
def test_an_overflow_is_rejected_and_its_step_named(allocations, step):
    ruling = rule(allocations, CPU)
    assert (ruling.accepted, ruling.overflow.step, ruling.size) == (False, step, total(allocations))


def test_rounding_and_the_policies():
    assert total([of(9, scalar="i1"), of(3, scalar="i4", alignment=16), of(2, scalar="complex<f32>")]) == 2 + 16 + 16
    assert [rule([of(8 * 32768 + more, scalar="i1")], CPU).accepted for more in (0, 1)] == [True, False]
    assert [rule([of(4, bound="min")], each).accepted for each in (CPU, GPU)] == [True, False]
    assert rule([of(4, bound="none")], CPU).accepted is False
    assert rule([of(0, 2**62, 2**62)], GPU).accepted is None


def test_the_strategy_reaches_each_boundary_and_each_overflow():
    drawn = sample(allocation_sets(), 1500)
    margins = {total(each.allocations) - (CPU.limit if each.limit is None else each.limit) for each in drawn}
    assert {-1, 0, 1} <= margins
    for width in ({}, {"width": INT32}):
        totals = [checked_total(each.allocations, **width) for each in drawn]
        assert {x.step for x in totals if isinstance(x, Overflow)} == {
            "element",
            "static",
            "dynamic-bound",
            "alignment",
            "cumulative",
        }
    assert all(x == total(each.allocations) for each in drawn if isinstance(x := checked_total(each.allocations), int))


def test_bounds_are_true():
    bounds = set(sample(dynamic_bounds(17), 200))
    assert {None, 17, 2**53 - 1} < bounds and min(bounds - {None}) == 17
