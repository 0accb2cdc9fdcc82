import itertools
import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given

from fencepost.oracles.checked import INT8, INT32, INT64, UINT64, IntType, Overflow
from fencepost.strategies import boundary_integers

EXACT = {
    "add": lambda a, b: a + b,
    "sub": lambda a, b: a - b,
    "mul": lambda a, b: a * b,
    "ceil_div": lambda a, b: math.ceil(Fraction(a, b)) if b else None,
    "align_up": lambda a, b: next(n for n in itertools.count(a) if n % b == 0) if b > 0 else None,
}


@pytest.mark.parametrize("step", EXACT)
@pytest.mark.parametrize(
    ("bits", "signed", "values"), [(1, True, range(-1, 1)), (5, True, range(-16, 16)), (4, False, range(16))]
)
def test_every_pair_of_a_small_type(step, bits, signed, values):
    width = IntType(bits, signed)
    assert (width.min, width.max) == (values[0], values[-1])
    for a, b in itertools.product(values, repeat=2):
        if (exact := EXACT[step](a, b)) is not None:
            assert getattr(width, step)(a, b) == (exact if exact in values else Overflow(step, (a, b), exact, width))


@given(boundary_integers(), boundary_integers())
def test_wrapping_matches_the_hardware(a, b):
    product = np.array([a]) * np.array([b])
    assert INT64.wrap(a * b) == product.item()
    assert UINT64.wrap(a * b) == product.view(np.uint64).item()
    assert INT32.wrap(a) == np.array([a]).astype(np.int32).item()


def test_the_first_overflow_is_the_one_named():
    bits = INT64.mul(INT64.product([2**31, 2**31]), 32, step="bits")
    total = INT64.add(1, INT64.align_up(INT64.ceil_div(bits, 8), 64))
    assert total == Overflow("bits", (2**62, 32), 2**67, INT64)
    assert str(total) == f"bits({2**62}, 32) = {2**67} does not fit int64"


def test_a_later_zero_does_not_undo_an_overflow():
    assert INT8.product([16, 8, 0]).step == "product[1]"
    assert INT8.product([0, 16, 8]) == 0
    assert INT8.product([]) == 1


def test_narrowing_and_operands_that_never_fitted():
    assert INT32.narrow(2**31 - 1) == 2**31 - 1
    assert INT32.narrow(2**31).step == "narrow"
    assert INT8.mul(300, 0).exact == 300


def test_senseless_arguments():
    with pytest.raises(ValueError, match="at least 1 bit"):
        IntType(0)
    with pytest.raises(ValueError, match="alignment"):
        INT64.align_up(1, 0)
    with pytest.raises(ZeroDivisionError):
        INT64.ceil_div(1, 0)
