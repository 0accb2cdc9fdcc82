"""Paged buffers, sets of bytes, and what hints claim."""

import numpy as np
import pytest

from fencepost.oracles.ttir import spans
from fencepost.oracles.ttir.hints import false_hints
from fencepost.oracles.ttir.memory import Buffer, blank
from fencepost.oracles.ttir.syntax import Op, Type


@pytest.mark.parametrize("seed", range(5))
def test_a_paged_buffer_behaves_as_a_flat_one(seed):
    random = np.random.default_rng(seed)
    initial = random.integers(0, 256, 50_003, np.uint8)
    buffer = Buffer("x", initial)
    flat = initial.copy()
    written = np.zeros(len(flat), bool)
    for size in random.choice([1, 2, 4, 8], 20).tolist():
        elements = flat[: len(flat) // size * size].view(f"i{size}")
        chosen = np.unique([*random.integers(0, len(elements), 2), len(elements) - 1])
        assert (buffer.read(chosen * size, size) == elements[chosen]).all()
        cells, places = buffer.cells(chosen * size, size)
        cells[:, places] = elements[chosen] = random.integers(-100, 100, len(chosen))
        buffer.marks(size)[places] = -1
        written[chosen[:, None] * size + np.arange(size)] = True
    assert (buffer.ends[:, : buffer.size] == flat).all()
    assert buffer.written() == spans.where(written)
    assert (buffer.initial == initial).all()


def test_a_huge_buffer_holds_only_the_pages_that_are_written():
    buffer = Buffer("x", blank(1 << 44))
    assert not buffer.read(np.array([1 << 43]), 4).any()
    buffer.cells(np.array([1 << 40]), 4)
    assert [(start, ends.shape) for start, ends in buffer.segments()] == [(1 << 40, (2, 4096))]


def test_spans_are_joined_where_they_touch():
    joined = spans.union([(8, 12), (0, 6)], [(1, 2), (6, 7)])
    assert joined == [(0, 7), (8, 12)]
    assert np.flatnonzero(~spans.contain(spans.edges_of(joined), np.arange(13))).tolist() == [7, 12]


@pytest.mark.parametrize(
    ("claims", "values", "holds"),
    [
        ({"tt.divisibility": (4,)}, [8, 9, 10, 11, 4, 5, 6, 7], True),
        ({"tt.divisibility": (4,)}, [8, 9, 10, 11, 5, 6, 7, 8], False),
        ({"tt.divisibility": (8,)}, [0, 1, 2, 3, 4, 5, 6, 7], True),
        ({"tt.divisibility": (8,), "tt.contiguity": (4,)}, [0, 1, 2, 3, 4, 5, 6, 7], False),
        ({"tt.contiguity": (4,)}, [3, 4, 5, 6, 0, 1, 2, 3], True),
        ({"tt.contiguity": (4,)}, [0, 1, 4, 5, 6, 7, 8, 9], False),
        ({"tt.constancy": (2,)}, [5, 5, 1, 1], True),
        ({"tt.constancy": (2,)}, [5, 1, 1, 5], False),
    ],
)
def test_a_hint_claims_what_axis_info_takes_it_to(claims, values, holds):
    broken = list(false_hints(Op("arith.addi", 1, attrs=claims), Type("i32", (len(values),)), np.array(values)))
    assert (not broken) == holds


def test_a_tile_of_aligned_rows_is_excused_down_its_columns():
    op = Op("tt.addptr", 1, attrs={"tt.divisibility": (16, 16)})
    type_ = Type("*f32", (2, 4))
    rows = np.array([[0], [64]]) + 4 * np.arange(4)
    assert list(false_hints(op, type_, rows))
    assert not list(false_hints(op, type_, rows, lenient=True))
    assert list(false_hints(op, type_, rows + np.array([[0], [4]]), lenient=True))
