import numpy as np
import pytest

from fencepost.oracles.kernel import (
    Assign,
    Assume,
    Buffer,
    Call,
    Expr,
    For,
    If,
    IllTyped,
    Kernel,
    Launch,
    Return,
    Scalar,
    Store,
    Undefined,
    Write,
    check,
    run,
    source,
)
from fencepost.oracles.kernel.language import arange, const, var
from fencepost.strategies.kernels.spans import cast, op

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


X = Expr("pointer", (), ("x",))
O = Expr("pointer", (), ("o",))  # noqa: E741
SQUARE = Expr("positions", (), (2, 2))


def flat(x):
    return Expr("reshape", (x,), (4,))


def through(dtype, x):
    return cast(cast(cast(cast(x, "float32"), dtype), "float32"), "int32")


def described(extent):
    return Expr("descriptor", (X, const(extent)), (4,))


@pytest.mark.parametrize(
    ("value", "lanes"),
    [
        (op("read", op("where", op("<", R, N), op("offset", X, R), op("offset", X, 9))), [1, 2, 10, 10]),
        (op("read", Expr("descriptor_window", (described(6), const(4)), (4,))), [5, 6, 0, 0]),
        (op("read", Expr("block_window", (Expr("block", (X, N, const(3), const(-1)), ("0", 4)),), (0,))), [0, 1, 4, 0]),
        (through("float8e5", op("+", R, 7)), [7, 8, None, 10]),
        (through("bfloat16", op("+", R, 63)), [63, 64, None, None]),
        (flat(Expr("permute", (SQUARE,), (1, 0))), [0, 2, 1, 3]),
        (op("interleave", Expr("split", (SQUARE,), (1,)), Expr("split", (SQUARE,), (0,))), [1, 0, 3, 2]),
        (Expr("gather", (load(R, op("<", R, N)), op("-", 3, R)), (0,)), [None, None, 2, 1]),
        (Expr("sort", (op("^", R, 2),), (1,)), [3, 2, 1, 0]),
        (Expr("histogram", (op("//", arange(8), 3),), (4,)), [3, 3, 2, 0]),
        (Expr("scan", (op("^", R, 1),), ("greatest", 0, 0)), [1, 1, 3, 3]),
        (cast(Expr("recurrence", (const(10, "uint32", (4,)), cast(R, "uint32")), (0, 1)), "int32"), [3210, 321, 32, 3]),
        (flat(op("-", SQUARE, Expr("min", (SQUARE,), (1, 1)))), [0, 1, 0, 1]),
        (cast(Expr("approximate", (cast(op("*", R, 3), "float32"),), ("tl.exp2",)), "int32"), [16, 128, 1024, None]),
    ],
)
def test_lanes_of_the_library(value, lanes):
    assert stored(value) == lanes


def test_philox_gives_its_published_first_word():
    assert stored(op("randint", 0, op("*", R, 0)), dtype="uint32") == [0x6627E8D5] * 4


def test_a_tensor_is_whole_whichever_window_is_read():
    program = kernel(Write("o", R, op("read", Expr("descriptor_window", (described(50), const(0)), (4,)))))
    assert len(run(program, Launch((1,), (0,))).before["x"]) == 50


def test_a_call_changes_outer_variables_until_it_returns():
    call = Call((Assign("t", op("+", var("t"), 1)), If(op(">", N, 0), (Return(),)), Assign("t", op("*", var("t"), 10))))
    check(program := kernel(Assign("t", R), call, call, Write("o", R, var("t"))))
    assert [run(program, Launch((1,), (n,))).after["o"][0] for n in (0, 1)] == [110, 2]
    assert source.render(program).count("function1(n, t)") == 3


@pytest.mark.parametrize(
    "body",
    [
        [Store(op("offset", X, R), load(R))],
        [Assign("t", Expr("exchange", (op("offset", O, op("//", R, 2)), R), ("add",)))],
        [Write("o", R, R), Write("o", R, R, atomic="add")],
        [Assign("t", op("read", Expr("descriptor_window", (described(9), const(1)), (4,))))],
        [Assign("t", op("read", Expr("block_window", (Expr("block", (X, N, const(1), const(0)), ("0", 4)),))))],
        [Assign("t", Expr("histogram", (R,), (2,)))],
    ],
)
def test_accesses_whose_meaning_is_open_are_undefined(body):
    check(kernel(*body))
    with pytest.raises(Undefined):
        run(kernel(*body), Launch((1,), (2,)))


@pytest.mark.parametrize(
    "statement",
    [
        Assign("t", Expr("approximate", (const(1, "float32"),), ("os.system",))),
        Assign("t", Expr("reduce", (R,), ("print", 0))),
        Assign("t", Expr("read", (op("offset", X, R),), ("'); print('",))),
        Assign("t", Expr("permute", (SQUARE,), ("1", "0"))),
        Assign("t", Expr("descriptor_window", (described(4), const(0)), (4,))),
        Call((Assign("function1", R),)),
        For("i", N, N, N, (If(op(">", N, 0), (Return(),)),)),
        For("i", N, N, N, (), static=True),
    ],
)
def test_attributes_and_statements_are_checked_before_they_become_source(statement):
    with pytest.raises(IllTyped):
        check(kernel(statement))


def test_a_helpers_name_is_free_in_a_kernel_that_needs_no_helper():
    check(kernel(Assign("add", R), Assign("i_", R)))


def test_narrow_sums_are_defined_until_they_could_overflow_or_round():
    assert stored(Expr("scan", (const(40, "int8", (4,)),), ("add", 0, 0)), dtype="int8") == [40, 80, 120, None]
    a, b = const(3, "float16", (4, 16)), const(3, "float16", (16, 1))
    assert stored(flat(Expr("dot", (a, b), ("float16",))), dtype="float16") == [None] * 4
    assert stored(flat(op("dot", a, b)), dtype="float32") == [144] * 4
