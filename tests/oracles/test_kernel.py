import numpy as np
import pytest

from fencepost.oracles.kernel import (
    Assign,
    Assume,
    Buffer,
    Expr,
    For,
    IllTyped,
    Kernel,
    Launch,
    Scalar,
    Undefined,
    Write,
    check,
    run,
    source,
)
from fencepost.oracles.kernel.language import arange, const, var
from fencepost.strategies.kernels.builder import cast, op

R, N = arange(4), var("n")


def kernel(*body, dtype="int32"):
    return Kernel((Buffer("x", "int32"), Buffer("o", dtype, 0, 1, 77)), (Scalar("n"),), body)


def stored(value, n=2, dtype="int32"):
    """None for an undefined lane."""
    check(program := kernel(Write("o", R, value), dtype=dtype))
    effects = run(program, Launch((1,), (n,)))
    return [
        None if unknown else each
        for each, unknown in zip(effects.after["o"].tolist(), effects.undefined["o"], strict=True)
    ]


def load(*args):
    return Expr("load", args, ("x",))


@pytest.mark.parametrize(
    ("value", "lanes"),
    [
        (op("//", op("-", R, 3), 2), [-1, -1, 0, 0]),
        (op("%", op("-", R, 3), 2), [-1, 0, -1, 0]),
        (op("+", R, 2**31 - 2), [2**31 - 2, 2**31 - 1, None, None]),
        (cast(op("+", cast(R, "uint8"), const(254, "uint8")), "int32"), [254, 255, 0, 1]),
        (op(">>", -8, op("+", R, 30)), [-1, -1, None, None]),
        (load(R, op("<", R, N)), [1, 2, None, None]),
        (load(R, op("<", R, N), op("neg", R)), [1, 2, -2, -3]),
        (op("where", op("<", R, N), load(R, op("<", R, N)), 0), [1, 2, 0, 0]),
        (Expr("cumsum", (load(R, op("<", R, N)),), (0, 0)), [1, 3, None, None]),
        (Expr("cumsum", (R,), (0, 1)), [6, 6, 5, 3]),
        (
            cast(op("*", cast(op("+", R, 2**19 - 1), "float32"), const(1, "float32")), "int32"),
            [2**19 - 1, 2**19, None, None],
        ),
    ],
)
def test_lanes(value, lanes):
    assert stored(value) == lanes


def test_a_buffer_is_exactly_as_long_as_the_launch_needs():
    program = kernel(Write("o", R, load(R, op("<", R, N), const(0))))
    assert [len(run(program, Launch((1,), (n,))).before["x"]) for n in (0, 3, 9)] == [0, 3, 4]


def test_stores_that_collide_are_undefined_and_atomics_are_not():
    offsets = op("//", R, 2)
    assert run(kernel(Write("o", offsets, R)), Launch((1,), (0,))).undefined["o"].all()
    assert run(kernel(Write("o", offsets, R, atomic="add")), Launch((2,), (0,))).after["o"].tolist() == [79, 87]


@pytest.mark.parametrize(
    "statement",
    [
        Assign("t", op("//", R, op("-", N, 2))),
        Assign("t", op("%", const(-(2**31)), op("-", N, 3))),
        Assign("t", load(op("-", R, 1))),
        Assign("t", load(load(R, op("<", R, N)))),
        Assign("t", Expr("aligned", (op("+", R, N),), (4,))),
        Assume(op(">", N, 2)),
        For("i", const(3), const(0), op("neg", N), ()),
        For("i", const(2**31 - 2), const(2**31 - 1), N, ()),
    ],
)
def test_undefined_behaviour(statement):
    check(kernel(statement))
    with pytest.raises(Undefined):
        run(kernel(statement), Launch((1,), (2,)))


@pytest.mark.parametrize(
    "body",
    [
        [Assign("t", op("+", R, arange(8)))],
        [Assign("t", op("+", R, const(1, "int8")))],
        [Assign("t", arange(3))],
        [Assign("t", R), Assign("t", N)],
        [Assign("import os", R)],
        [For("i", N, N, N, (Assign("t", N),)), Assign("u", var("t"))],
        [Write("x", R, load(R))],
    ],
)
def test_ill_typed_kernels(body):
    with pytest.raises(IllTyped):
        check(kernel(*body))


def test_two_constants_never_meet_as_python_numbers():
    assert "tl.full([], -7, tl.int32) // 2" in source.render(kernel(Write("o", R, op("//", -7, 2))))
    assert stored(op("//", -7, 2)) == [-3] * 4 and np.int32(-7) // 2 == -4
