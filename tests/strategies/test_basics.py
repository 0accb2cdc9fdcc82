import math
from random import Random

import pytest
from hypothesis import find, given
from hypothesis import strategies as st

from fencepost.oracles.checked import INT8, INT32, INT64, UINT8, UINT32, UINT64
from fencepost.oracles.partitions import Violation, partition
from fencepost.strategies import SPLIT_KINDS, SplitVector, boundary_integers, shapes, split_vectors, wrapping_shapes
from helpers import sample

WIDTHS = st.sampled_from([INT8, UINT8, INT32, UINT32, INT64, UINT64])


def simplest(strategy, condition=lambda _: True):
    return find(strategy, condition, random=Random(0))


@given(st.data(), WIDTHS)
def test_boundary_integers_fit(data, width):
    assert width.fits(data.draw(boundary_integers(width)))
    assert 3 <= data.draw(boundary_integers(width, min_value=3, max_value=90)) <= 90


def test_boundary_integers_reach_the_boundaries():
    assert {0, -1, INT64.max, INT64.min, 2**31, -(2**31) - 1, 2**53 + 1, 2**24} <= set(
        sample(boundary_integers(), 3000)
    )


def test_shapes_reach_scalars_and_empty_ones():
    seen = sample(shapes(max_elements=20), 500)
    assert {(), (0,), (1,), (1, 1)} <= set(seen)
    assert max(map(math.prod, seen)) <= 20
    assert all(all(shape) and len(shape) >= 2 for shape in sample(shapes(min_rank=2, allow_empty=False), 200))


@given(st.data(), WIDTHS)
def test_wrapping_shapes_wrap(data, width):
    shape = data.draw(wrapping_shapes(width))
    assert all(0 < extent <= width.max for extent in shape)
    assert math.prod(shape) > width.max
    assert 0 <= width.wrap(math.prod(shape)) <= 16


RULES = {
    "valid": None,
    "zeros": None,
    "short": "axis-not-covered",
    "long": "exceeds-remaining",
    "wrong-count": "wrong-count",
    "cancelling": "negative-size",
    "wrapping": "sum-wraps-to-extent",
}


@pytest.mark.parametrize("kind", SPLIT_KINDS)
@given(st.data(), WIDTHS)
def test_each_kind_of_split_breaks_its_own_rule(kind, data, width):
    width = INT32 if kind == "cancelling" and not width.signed else width
    vector = data.draw(split_vectors(kinds=[kind], width=width))
    result = partition(vector.extent, vector.sizes, count=vector.count, width=width)
    assert (result.rule if isinstance(result, Violation) else None) == RULES[kind]
    assert all(map(width.fits, vector.sizes))
    assert kind != "zeros" or 0 in vector.sizes
    assert kind != "cancelling" or sum(vector.sizes) == vector.extent


def test_about_half_of_the_split_vectors_are_valid():
    assert 400 < sum(vector.valid for vector in sample(split_vectors(), 1000)) < 600


def test_they_shrink_to_what_a_person_would_write():
    assert simplest(boundary_integers()) == 0
    assert simplest(boundary_integers(), lambda n: not INT32.fits(n)) == 2**31
    assert simplest(shapes(), lambda shape: 0 in shape) == (0,)
    assert simplest(wrapping_shapes()) == (2**32, 2**32)
    assert simplest(split_vectors()) == SplitVector(1, (1,), 1)
    assert simplest(split_vectors(4, kinds=["cancelling"])).sizes == (5, -1)
    assert simplest(split_vectors(4, kinds=["wrapping"])).sizes == (6, INT64.max, INT64.max)


@pytest.mark.parametrize(
    "call",
    [
        lambda: boundary_integers(UINT8, max_value=-1),
        lambda: shapes(min_rank=3, max_rank=2),
        lambda: wrapping_shapes(INT8, max_wrapped=100),
        lambda: split_vectors(kinds=["wraping"]),
        lambda: split_vectors(-1),
        lambda: split_vectors(0, kinds=["short"]),
    ],
)
def test_impossible_requests_are_refused_at_once(call):
    with pytest.raises(ValueError):
        call()
