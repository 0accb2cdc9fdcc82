"""The bounds on floats, from both sides: they hold what hardware may compute, and little else."""

import functools
import itertools
import math
from fractions import Fraction

import ml_dtypes
import numpy as np
import pytest

from fencepost.oracles.ttir import casts, ends, intervals, libdevice, sums
from fencepost.oracles.ttir.formats import FORMATS, decode, encode

DTYPES = {
    "f8E4M3FN": ml_dtypes.float8_e4m3fn,
    "f8E4M3FNUZ": ml_dtypes.float8_e4m3fnuz,
    "f8E5M2": ml_dtypes.float8_e5m2,
    "f8E5M2FNUZ": ml_dtypes.float8_e5m2fnuz,
    "f16": np.float16,
    "bf16": ml_dtypes.bfloat16,
    "f32": np.float32,
    "f64": np.float64,
}
ARITHMETIC = ("f16", "bf16", "f32", "f64")
F32 = FORMATS["f32"]
LANES = 4000


@pytest.fixture(autouse=True)
def _quiet():
    with np.errstate(all="ignore"):
        yield


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def wide(x):
    return np.asarray(x).astype(np.float64)


def exactly(x):
    return ends.point(wide(x))


def drawn(rng, element, count=LANES):
    """Ordinary numbers, any bits at all, and the edges of the type."""
    to = FORMATS[element]
    edges = [0, 1, 2, 0.5, 3, to.tiny, to.tiny / 2, to.tiny * to.ulp, to.largest, to.largest / 2, np.inf, np.nan]
    kinds = [
        rng.standard_normal(count) * 3,
        wide(np.frombuffer(rng.bytes(count * to.bits // 8), DTYPES[element])),
        rng.choice(edges, count) * rng.choice([-1, 1], count),
    ]
    return (np.choose(rng.integers(3, size=count), kinds) * 1).astype(DTYPES[element])


def around(rng, x, element):
    """An interval that holds each lane of `x`: itself, a narrow or a wide one, or anything."""
    value = wide(x)
    kind = rng.integers(8, size=x.shape)
    near = wide((value * rng.uniform(0.9, 1.1, x.shape)).astype(x.dtype))
    other = np.where(kind < 3, near, wide(drawn(rng, element, len(x))))
    interval = ends.chosen(kind < 5, ends.hull(exactly(x), exactly(other)), exactly(x))
    return ends.chosen(rng.random(x.shape) < 0.03, ends.ANYTHING, interval)


def holds(interval, x):
    low, high = interval
    x = wide(x)
    sign_fits = ~((x == 0) & np.where(np.signbit(x), (low == 0) & ~np.signbit(low), (high == 0) & np.signbit(high)))
    return ends.is_anything(interval) | np.where(
        np.isnan(x), ends.is_nan(interval), (low <= x) & (x <= high) & sign_fits
    )


def assert_holds(interval, result, *operands):
    wrong = np.flatnonzero(~holds(interval, result))
    assert not len(wrong), [wide(x).ravel()[wrong[0]] for x in (*interval, result, *operands)]


def flush(x, element):
    to = FORMATS[element]
    return np.where(to.may_flush & (abs(wide(x)) < to.tiny), np.copysign(0, wide(x)), wide(x)).astype(x.dtype)


def width_in_ulps(interval, to, scale=None):
    return (interval[1] - interval[0]) / (to.ulp * (abs(interval[1]) if scale is None else scale))


@pytest.mark.parametrize("element", DTYPES)
def test_bits_mean_what_another_library_says_and_come_back_unchanged(element, rng):
    size = FORMATS[element].bits // 8
    bits = np.arange(1 << 8 * size).astype(f"i{size}") if size <= 2 else np.frombuffer(rng.bytes(1 << 19), f"i{size}")
    assert np.array_equal(decode(bits, element), wide(bits.view(DTYPES[element])), equal_nan=True)
    assert np.array_equal(encode(decode(bits, element), element), bits)


HARDWARE = {
    "addf": np.add,
    "subf": np.subtract,
    "mulf": np.multiply,
    "divf": np.divide,
    "precise_divf": np.divide,
    "remf": np.fmod,
    "maxnumf": np.fmax,
    "minnumf": np.fmin,
    "maximumf": np.maximum,
    "minimumf": np.minimum,
    "negf": np.negative,
    "absf": np.abs,
    "sqrt": np.sqrt,
    "precise_sqrt": np.sqrt,
    "rsqrt": lambda x: 1 / np.sqrt(x),
    **{name: getattr(np, name) for name in ("exp", "exp2", "expm1", "log", "log2", "log1p", "tanh", "sin", "cos")},
    **{name: getattr(np, name) for name in ("floor", "ceil", "trunc", "rint")},
}


@pytest.mark.parametrize("element", ARITHMETIC)
@pytest.mark.parametrize("name", HARDWARE)
def test_an_operation_holds_its_result_whether_or_not_subnormals_are_flushed(name, element, rng):
    xs = [drawn(rng, element) for _ in range(intervals.ARITIES[name])]
    results = [HARDWARE[name](*xs).astype(DTYPES[element])]
    if name != "negf":
        results.append(flush(HARDWARE[name](*(flush(x, element) for x in xs)).astype(DTYPES[element]), element))
    for operands in (map(exactly, xs), [around(rng, x, element) for x in xs]):
        interval = intervals.OPERATIONS[name](*operands, FORMATS[element])
        for result in results:
            assert_holds(interval, result, *xs)


@pytest.mark.parametrize(
    ("name", "ulps"),
    [("addf", 0), ("mulf", 1), ("precise_divf", 0), ("precise_sqrt", 0), ("divf", 12), ("exp", 24), ("rsqrt", 12)],
)
def test_an_operation_on_ordinary_numbers_is_a_few_ulps_wide(name, ulps, rng):
    xs = [exactly(rng.uniform(0.1, 2, LANES).astype(np.float32)) for _ in range(intervals.ARITIES[name])]
    assert np.all(width_in_ulps(intervals.OPERATIONS[name](*xs, F32), F32) <= ulps)


def test_a_remainder_holds_the_one_that_llvm_computes_and_is_narrow(rng):
    a, b = rng.standard_normal((2, LANES), np.float32)
    interval = intervals.BINARY["remf"](exactly(a), exactly(b), F32)
    assert_holds(interval, a - np.trunc(a / b) * b, a, b)
    assert np.mean(width_in_ulps(interval, F32, abs(a)) <= 2) > 0.99


def test_an_exponential_holds_the_power_of_two_that_triton_computes(rng):
    x = rng.uniform(-110, 90, LANES).astype(np.float32)
    assert_holds(intervals.UNARY["exp"](exactly(x), F32), np.exp2(x * np.float32(math.log2(math.e))), x)


def rounded_once(value, dtype):
    """A fraction, to the nearest number of the type."""
    if abs(value) >= 2**1024:
        return dtype(math.inf if value > 0 else -math.inf)
    guess = np.array(float(value)).astype(dtype)
    if not np.isfinite(guess):
        return guess
    near = [x for x in (guess, *(np.nextafter(guess, dtype(goal)) for goal in (-np.inf, np.inf))) if np.isfinite(x)]
    return min(near, key=lambda x: abs(Fraction(float(x)) - value))


@pytest.mark.parametrize("element", ["f16", "f32", "f64"])
def test_a_product_and_a_sum_hold_the_fused_result_and_the_separate_one(element, rng):
    to = FORMATS[element]
    a, b, c = (np.nan_to_num(drawn(rng, element, 1500)) for _ in range(3))
    c = np.where(rng.random(c.shape) < 0.5, np.nan_to_num(-(a * b)), c)
    exact = [Fraction(float(x)) * Fraction(float(y)) + Fraction(float(z)) for x, y, z in zip(a, b, c, strict=True)]
    interval = intervals.add(intervals.multiply(exactly(a), exactly(b), to), exactly(c), to)
    assert_holds(interval, a * b + c, a, b, c)
    assert_holds(interval, np.array([rounded_once(value, DTYPES[element]) for value in exact]), a, b, c)


@pytest.mark.parametrize(
    ("name", "operands", "expected"),
    [
        ("addf", (np.inf, -np.inf), np.nan),
        ("addf", (np.inf, 1), np.inf),
        ("addf", (3e38, 3e38), np.inf),
        ("mulf", (np.inf, 0), np.nan),
        ("mulf", (np.nan, 0), np.nan),
        ("divf", (1, -0.0), -np.inf),
        ("divf", (0, 0), np.nan),
        ("sqrt", (-1,), np.nan),
        ("log", (0,), -np.inf),
        ("exp", (-np.inf,), 0),
        ("maxnumf", (np.nan, 2), 2),
        ("minnumf", (np.nan, np.nan), np.nan),
        ("maximumf", (np.nan, 2), np.nan),
        ("clampf", (5, 1, 2), 2),
    ],
)
def test_a_nan_or_an_infinity_that_is_certain_is_a_value(name, operands, expected):
    interval = intervals.OPERATIONS[name](*map(exactly, operands), F32)
    assert np.array_equal(interval, [expected, expected], equal_nan=True)


def test_a_clamp_of_a_nan_is_a_nan_or_within_its_limits():
    nan, one, two = map(exactly, (np.nan, 1, 2))
    assert ends.is_nan(intervals.clamp(nan, one, two, F32, propagates=True))
    assert intervals.clamp(nan, one, two, F32) == (1, 2)
    assert ends.is_anything(intervals.clamp(one, two, one, F32))
    assert ends.is_anything(intervals.clamp(one, nan, two, F32, propagates=True))


@pytest.mark.parametrize("predicate", intervals.PREDICATES)
def test_a_comparison_is_right_or_open_and_is_open_only_on_intervals(predicate, rng):
    a, b = drawn(rng, "f32"), drawn(rng, "f32")
    relations = {"eq": a == b, "ne": a != b, "lt": a < b, "le": a <= b, "gt": a > b, "ge": a >= b}
    relations |= {"rd": True, "no": False}
    expected = np.where(np.isnan(a) | np.isnan(b), predicate[0] == "u", relations[predicate[1:]])
    result, open_ = intervals.compare(predicate, exactly(a), exactly(b))
    assert np.array_equal(result, expected) and not open_.any()
    result, open_ = intervals.compare(predicate, around(rng, a, "f32"), around(rng, b, "f32"))
    assert np.all(open_ | (result == expected))


@pytest.mark.parametrize(("source", "to"), [*itertools.permutations(("f16", "bf16", "f32"), 2), ("f64", "f32")])
def test_a_conversion_between_floats_is_exact(source, to, rng):
    x = drawn(rng, source)
    interval = casts.between_floats(exactly(x), FORMATS[source], FORMATS[to])
    expected = wide(x).astype(DTYPES[to])
    assert all(np.array_equal(end, wide(expected), equal_nan=True) for end in interval)
    assert_holds(casts.between_floats(around(rng, x, source), FORMATS[source], FORMATS[to]), expected, x)


def test_a_conversion_towards_zero_drops_bits_and_never_overflows(rng):
    x = drawn(rng, "f32")
    x = x[~np.isnan(x)]
    low, high = casts.between_floats(exactly(x), F32, FORMATS["bf16"], np.trunc)
    assert np.array_equal(low, (x.view(np.int32) & -65536).view(np.float32)) and np.array_equal(low, high)
    assert casts.between_floats(exactly(1e6), F32, FORMATS["f16"], np.trunc) == (65504, 65504)


@pytest.mark.parametrize("element", [name for name in DTYPES if name.startswith("f8")])
def test_a_conversion_to_eight_bits_saturates_and_is_nearly_always_exact(element, rng):
    to = FORMATS[element]
    x = drawn(rng, "f32")
    interval = casts.between_floats(exactly(x), F32, to)
    expected = x.clip(-to.largest, to.largest).astype(DTYPES[element])
    assert_holds(ends.with_either_zero(interval), expected, x)
    assert np.mean((interval[0] == interval[1])[abs(x) < to.largest]) > 0.95


def test_a_conversion_of_an_integer_rounds_once():
    whole = np.array([2**24 + 1, 2**24 + 3, 2**60 + 2**36 + 1, -(2**60) - 2**36 - 1, 2**60 + 2**36])
    low, high = casts.from_integer(whole, F32)
    assert low.tolist() == high.tolist() == [2**24, 2**24 + 4, 2**60 + 2**37, -(2**60) - 2**37, 2**60]


def test_a_conversion_to_an_integer_is_known_only_where_it_fits():
    whole, unknown = casts.to_integer(exactly([-0.9, 2.0**63, 2.0**64, -1, np.nan]), 64, signed=False)
    assert whole[:2].tolist() == [0, -(2**63)] and unknown.tolist() == [False, False, True, True, True]


def reduction(operation, lanes):
    return operation.reduce(lanes)


def in_some_order(rng, terms):
    """The sum of the rows, along a random tree."""
    terms = list(terms)
    while len(terms) > 1:
        terms.append(terms.pop(rng.integers(len(terms))) + terms.pop(rng.integers(len(terms))))
    return terms[0]


@pytest.mark.parametrize("element", ARITHMETIC)
@pytest.mark.parametrize("length", [2, 3, 7, 64])
def test_a_sum_holds_every_order(length, element, rng):
    ordinary = (rng.standard_normal((length, 500)) * 10.0 ** rng.integers(-2, 3, (length, 500))).astype(DTYPES[element])
    for x in (ordinary, abs(ordinary), np.rint(ordinary), drawn(rng, element, length * 500).reshape(length, -1)):
        interval = sums.total(exactly(x), reduction, FORMATS[element])
        ascending = np.take_along_axis(x, np.argsort(abs(wide(x)), 0), 0)
        for result in (in_some_order(rng, x), *(functools.reduce(np.add, ascending[::step]) for step in (1, -1))):
            assert_holds(interval, result)


@pytest.mark.parametrize("element", ARITHMETIC)
@pytest.mark.parametrize("length", [2, 3, 8])
def test_a_product_holds_every_order_though_some_overflow_or_underflow(length, element, rng):
    x = drawn(rng, element, length * LANES)
    rows = x.reshape(length, -1)
    for operand in (exactly(x), around(rng, x, element)):
        interval = sums.product(ends.mapped(lambda end: end.reshape(length, -1), operand), reduction, FORMATS[element])
        ascending = np.take_along_axis(rows, np.argsort(abs(wide(rows)), 0), 0)
        for order in (rows, ascending, ascending[::-1]):
            assert_holds(interval, functools.reduce(np.multiply, order))
            assert_holds(interval, functools.reduce(lambda a, b: flush(a * b, element), flush(order, element)))


def test_a_sum_sees_a_lane_that_is_dropped(rng):
    x = rng.uniform(0.5, 1, (1024, 100)).astype(np.float32)
    assert not holds(sums.total(exactly(x), reduction, F32), x[1:].sum(0)).any()


def test_a_sum_of_one_term_that_is_not_zero_is_exact():
    assert sums.total(exactly(np.float32([0, 0.1, 0, 0])), reduction, F32) == (np.float32(0.1), np.float32(0.1))


def cut(x, bits):
    """A float32 with only so many bits of precision."""
    return (x.view(np.int32) & -(1 << 24 - bits)).view(np.float32)


def split_product(a, b, parts):
    """As Triton's pass for float32 products on tensor cores has it, less the products of the small parts."""
    a_big, b_big = (parts(x) for x in (a, b))
    return parts(a - a_big) @ b_big + a_big @ parts(b - b_big) + a_big @ b_big


PRODUCTS = {
    "ieee": np.matmul,
    "tf32": lambda a, b: cut(a, 11) @ cut(b, 11),
    "tf32x3": lambda a, b: split_product(a, b, lambda x: cut(x, 11)),
    "bf16x3": lambda a, b: split_product(a, b, lambda x: x.astype(ml_dtypes.bfloat16).astype(np.float32)),
}


@pytest.mark.parametrize("precision", PRODUCTS)
def test_a_batch_of_matrix_products_holds_its_precision_and_sees_a_term_that_is_dropped(precision, rng):
    a, b, c = (rng.uniform(0.5, 1, (2, 16, 16)).astype(np.float32) for _ in range(3))
    interval = sums.dot(exactly(a), exactly(b), exactly(c), F32, F32, sums.PRECISIONS[precision])
    assert_holds(interval, PRODUCTS[precision](a, b) + c)
    assert not holds(interval, a[..., 1:] @ b[:, 1:] + c).any()
    if precision != "tf32":
        assert not holds(interval, PRODUCTS["tf32"](a, b) + c).any()


@pytest.mark.parametrize("element", ["f32", "f64"])
def test_a_matrix_product_of_intervals_and_edges_holds_its_result(element, rng):
    to = FORMATS[element]
    xs = [drawn(rng, element) for _ in range(3)]
    a, b, c = (x.reshape(-1, 2, 2) for x in xs)
    result = a[..., :1] * b[:, :1] + c + a[..., 1:] * b[:, 1:]
    for operands in (map(exactly, xs), [around(rng, x, element) for x in xs]):
        matrices = [ends.mapped(lambda end: end.reshape(-1, 2, 2), x) for x in operands]
        assert_holds(sums.dot(*matrices, to, to, sums.PRECISIONS["ieee"]), result)


def test_a_nan_in_a_factor_reaches_only_its_row():
    a = np.ones((2, 2))
    a[0, 1] = np.nan
    interval = sums.dot(exactly(a), exactly(np.eye(2)), exactly(np.zeros((2, 2))), F32, F32, sums.PRECISIONS["ieee"])
    assert all(np.array_equal(end, [[np.nan, np.nan], [1, 1]], equal_nan=True) for end in interval)


LIBRARY = {
    "powf": np.power,
    "atan2f": np.arctan2,
    "hypotf": np.hypot,
    "rhypotf": lambda a, b: 1 / np.hypot(a, b),
    "fmodf": np.fmod,
    "copysignf": np.copysign,
    "asinf": np.arcsin,
    "acosf": np.arccos,
    "acoshf": np.arccosh,
    "tanf": np.tan,
    "coshf": np.cosh,
    "rcbrtf": lambda x: 1 / np.cbrt(x),
    "log10f": np.log10,
    "roundf": lambda x: np.where(abs(x) < 2**24, np.copysign(np.floor(abs(x) + 0.5), x), x),
    "fsub_rn": np.subtract,
    "frcp_rn": np.reciprocal,
}


@pytest.mark.parametrize("name", LIBRARY)
def test_a_function_of_libdevice_holds_its_result_and_little_else(name, rng):
    function = libdevice.TABLE[name]
    xs = [drawn(rng, "f32") for _ in function.operands]
    result = LIBRARY[name](*map(wide, xs)).astype(np.float32)
    assert_holds(function.apply(*map(exactly, xs)), result, *xs)
    assert_holds(function.apply(*(around(rng, x, "f32") for x in xs)), result, *xs)
    least = 1.1 if name == "acoshf" else 0.5
    ordinary = [exactly(rng.uniform(least, least + 0.4, 100).astype(np.float32)) for _ in xs]
    assert np.all(width_in_ulps(function.apply(*ordinary), F32) <= 20)


@pytest.mark.parametrize(
    ("name", "operands", "result"),
    [
        ("cbrtf", [1e-45], np.nan),
        ("powf", [1e-45, -0.5], 1.3043818e19),
        ("nextafterf", [0, 1], F32.tiny),
        ("fmul_rz", [3e38, 2], F32.largest),
        ("dmul_ru", [1e-300, 1e-300], 5e-324),
        ("rhypot", [1.7e308, 1.7e308], 4.16e-309),
    ],
)
def test_what_libdevice_gives_at_the_edges_of_a_type_is_allowed(name, operands, result):
    assert holds(libdevice.TABLE[name].apply(*map(exactly, operands)), result)


def test_the_inverse_of_erf_undoes_it():
    x = np.array([1e-30, -1e-5, 0.3, -0.9, 1.2])
    assert_holds(libdevice.TABLE["erfinv"].apply(exactly(intervals.erf(x))), x)


@pytest.mark.parametrize(
    ("name", "operands", "expected"),
    [
        ("popc", [-1], 32),
        ("popcll", [-2], 63),
        ("clz", [0], 32),
        ("clzll", [5], 61),
        ("ffs", [0], 0),
        ("ffsll", [1 << 40], 41),
        ("brev", [6], 0x60000000),
        ("brevll", [-(2**63)], 1),
        ("mulhi", [-2, 2**30], -1),
        ("umulhi", [-2, 2**30], 2**30 - 1),
        ("mul64hi", [-(2**62), 8], -2),
        ("mul24", [0x7F_FFFFFF, 5], -5),
        ("rhadd", [2**31 - 1, 2**31 - 2], 2**31 - 1),
        ("sad", [-3, 4, 10], 17),
        ("byte_perm", [0x33221100, 0x77665544, 0x0527], 0x00552277),
    ],
)
def test_an_integer_function_of_libdevice(name, operands, expected):
    function = libdevice.TABLE[name]
    xs = [np.array([x], f"int{element[1:]}") for x, element in zip(operands, function.operands, strict=True)]
    assert function.apply(*xs).data.astype(f"int{function.result[1:]}").tolist() == [expected]


def test_a_function_is_found_only_with_its_own_types():
    assert libdevice.find("erf", ["f64"], "f64") and libdevice.find("float2int_rd", ["f32"], "i32")
    assert not libdevice.find("erf", ["f32"], "f32") and not libdevice.find("j0f", ["f32"], "f32")
