"""`scf.if`, `scf.for` and `scf.while` around elementwise work on whole tensors."""

from ..case import Array
from ..operator import Call
from .registry import combined, expect, operator

_MOST_TRIPS = 100


@operator("branch")
def branch(c: Call, a: Array, b: Array, on: str, then: str, otherwise: str = "") -> Array:
    """It tests whether `a` has an odd number of rows, or a positive first element. By default it else gives `a`."""
    expect(c, on in ("extent", "element") and a.ndim and a.size, "an extent or an element to test")
    taken = combined(c, then, a, b)
    not_taken = combined(c, otherwise, b, a) if otherwise else a
    return taken if (len(a) % 2 if on == "extent" else a.flat[0] > 0) else not_taken


@operator("loop")
def loop(c: Call, a: Array, b: Array, form: str, combine: str, swap: int, trips: int | None = None) -> Array:
    """Both are carried. With `swap`, they change places in each trip. By default there is a trip for each row."""
    expect(c, form in ("for", "while") and a.ndim, "a form, and rows")
    trips = len(a) if trips is None else trips
    expect(c, 0 <= trips <= _MOST_TRIPS, "fewer trips")
    combined(c, combine, a, b)  # The body must be valid even if it never runs.
    for _ in range(trips):
        result = combined(c, combine, a, b)
        a, b = (b, result) if swap else (result, b)
    return a


@operator("recurrence")
def recurrence(c: Call, x: Array, combine: str) -> Array:
    """A loop that combines each row, in place, with the one before it."""
    expect(c, x.ndim and 0 < len(x) <= _MOST_TRIPS, "some rows")
    combined(c, combine, x[:1], x[:1])
    result = x.copy()
    for row in range(1, len(x)):
        result[row : row + 1] = combined(c, combine, result[row : row + 1], result[row - 1 : row])
    return result
