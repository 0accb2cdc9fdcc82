"""What a concrete run expects of whole kernels: bits that pass through, reductions, scans and external functions."""

import functools

import numpy as np
import pytest

from fencepost.oracles import ttir

LANES = 64
ELEMENTS = {"float16": "f16", "float32": "f32", "int32": "i32", "int8": "i8"}


def tile(element, lanes=LANES):
    return f"tensor<{lanes}x{element}>"


F32, I32 = tile("f32"), tile("i32")


def run_of(body, x, result, *, scalar=False):
    """`body` makes `%y`, of the element type `result`, from the tile `%x` and its indices `%i`."""
    lanes, element = len(x), ELEMENTS[x.dtype.name]
    indices = tile("i32", lanes)

    def pointers(name, element):
        type_ = tile(f"!tt.ptr<{element}>", lanes)
        splat = f"%{name}_base = tt.splat %{name} : !tt.ptr<{element}> -> {type_}\n"
        return f"{splat}%{name}_at = tt.addptr %{name}_base, %i : {type_}, {indices}\n", f"%{name}_at", type_

    made, source, source_type = pointers("in", element)
    text = f"tt.func public @k(%in: !tt.ptr<{element}>, %out: !tt.ptr<{result}>) {{\n"
    text += f"%i = tt.make_range {{end = {lanes} : i32, start = 0 : i32}} : {indices}\n"
    text += f"{made}%x = tt.load {source} : {source_type}\n{body}\n"
    made, target, target_type = ("", "%out", f"!tt.ptr<{result}>") if scalar else pointers("out", result)
    module = ttir.read(f"{text}{made}tt.store {target}, %y : {target_type}\ntt.return\n}}")
    buffers = {"x": x, "y": np.zeros((1 if scalar else lanes) * ttir.syntax.Type(result).bytes, np.uint8)}
    return ttir.execute(module, module.kernel(), (1,), [*map(ttir.Pointer, buffers)], buffers)


def compared(run, y):
    return ttir.compare(run, {"x": run.buffers[0].initial, "y": np.atleast_1d(y)})


@pytest.fixture
def x():
    return np.random.default_rng(0).standard_normal(LANES, np.float32)


ODD_BITS = np.array([0x80000000, 0x7F800001, 0xFFFFFFFF, 0x7FC01234, 1, 0xFF800000, 0, 0x3F800000], np.uint32)


@pytest.mark.parametrize(
    ("body", "result"),
    [
        ("%y = tt.reshape %x : tensor<8xf32> -> tensor<8xf32>", "f32"),
        ("%y = tt.bitcast %x : tensor<8xf32> -> tensor<8xi32>", "i32"),
        (
            "%no = arith.cmpi ne, %i, %i : tensor<8xi32>\n%e = math.exp %x : tensor<8xf32>\n"
            "%y = arith.select %no, %e, %x : tensor<8xi1>, tensor<8xf32>",
            "f32",
        ),
    ],
)
def test_bits_that_are_only_moved_must_arrive_unchanged(body, result):
    run = run_of(body, ODD_BITS.view(np.float32), result)
    assert compared(run, ODD_BITS) == ttir.Compared(exact=8)
    for lane, flipped in enumerate([1 << 31, 1 << 22, 1 << 31, 1]):
        changed = ODD_BITS.copy()
        changed[lane] ^= flipped
        assert compared(run, changed).mismatch.element == lane


def test_a_nan_that_is_computed_may_be_any_nan_and_no_number():
    run = run_of("%y = arith.subf %x, %x : tensor<2xf32>", np.float32([np.inf, np.nan]), "f32")
    assert compared(run, ODD_BITS[1:3]) == ttir.Compared(exact=2)
    assert compared(run, np.float32([np.nan, 0])).mismatch.expected == "y[1] = nan"


@pytest.mark.parametrize(("rounding", "expected"), [("rtz", 1), ("rtne", 1 + 2**-10)])
def test_a_conversion_has_the_rounding_that_it_names(rounding, expected):
    body = f"%y = tt.fp_to_fp %x, rounding = {rounding} : tensor<1xf32> -> tensor<1xf16>"
    assert compared(run_of(body, np.float32([1 + 0.75 * 2**-10]), "f16"), np.float16(expected)) == ttir.Compared(
        exact=1
    )


def test_a_truncated_product_may_be_fused_in_the_shorter_type(x):
    half = tile("f16")
    body = f"""%wide = arith.extf %x : {half} to {F32}
%square = arith.mulf %wide, %wide : {F32}
%short = arith.truncf %square : {F32} to {half}
%y = arith.subf %short, %x : {half}"""
    x = x.astype(np.float16)
    run = run_of(body, x, "f16")
    assert not compared(run, x * x - x).mismatch
    assert not compared(run, (x.astype(float) ** 2 - x).astype(np.float16)).mismatch


@pytest.mark.parametrize("between", ["arith.mulf %d, %one", "arith.addf %zero, %d"])
def test_an_addition_may_be_folded_into_a_dot_across_an_operation_that_changes_nothing(between):
    square = "tensor<8x8xf32>"
    constants = {"zero": 0.0, "one": 1.0, "large": 2.0**24}
    body = "".join(f"%{name} = arith.constant dense<{value}> : {square}\n" for name, value in constants.items())
    body += f"""%a = tt.reshape %x : {F32} -> {square}
%d = tt.dot %a, %a, %zero : {square} * {square} -> {square}
%same = {between} : {square}
%sum = arith.addf %same, %large : {square}
%y = tt.reshape %sum : {square} -> {F32}"""
    run = run_of(body, np.full(LANES, 0.9, np.float32), "f32")
    assert not compared(run, np.full(LANES, 2**24, np.float32)).mismatch  # Each product is lost in the accumulator.


def combined(op, names, types, region, lanes=LANES, attributes=""):
    """`region` has the arguments `%a0`, `%a1`, ... and `%b0`, ..., and makes `%r0`, ... ."""
    arguments = ", ".join(f"%{side}{at}: {type_}" for side in "ab" for at, type_ in enumerate(types))
    results = ", ".join(f"%r{at}" for at in range(len(types)))
    tiles = ", ".join(tile(type_, lanes) for type_ in types)
    return f""""{op}"({names}) <{{axis = 0 : i32{attributes}}}> ({{
^bb0({arguments}):
{region}
{op}.return {results} : {", ".join(types)}
}}) : ({tiles}) -> ({tiles if op == "tt.scan" else ", ".join(types)})"""


@pytest.mark.parametrize("lanes", [1, 2, 7, 64])
@pytest.mark.parametrize(
    ("name", "operation", "dtype"),
    [
        ("addf", np.add, "float32"),
        ("mulf", np.multiply, "float32"),
        ("maxnumf", np.fmax, "float32"),
        ("xori", np.bitwise_xor, "int32"),
    ],
)
def test_a_reduction_and_a_scan_of_any_length(name, operation, dtype, lanes):
    x = (np.linspace(1.1, 1.7, lanes) * (1000 if dtype == "int32" else 1)).astype(dtype)
    element = ELEMENTS[dtype]
    region = f"%r0 = arith.{name} %a0, %b0 : {element}"
    run = run_of("%y = " + combined("tt.reduce", "%x", [element], region, lanes), x, element, scalar=True)
    assert not compared(run, functools.reduce(operation, x)).mismatch
    assert compared(run, functools.reduce(operation, x[:-1], x.dtype.type(name == "mulf"))).mismatch
    run = run_of("%y = " + combined("tt.scan", "%x", [element], region, lanes, ", reverse = true"), x, element)
    assert not compared(run, operation.accumulate(x[::-1], dtype=dtype)[::-1]).mismatch
    assert lanes == 1 or compared(run, operation.accumulate(x, dtype=dtype)).mismatch


@pytest.mark.parametrize(("name", "expected"), [("maxnumf", 2), ("maximumf", np.nan)])
def test_a_maximum_of_lanes_passes_over_a_nan_or_passes_it_on(name, expected):
    body = "%y = " + combined("tt.reduce", "%x", ["f32"], f"%r0 = arith.{name} %a0, %b0 : f32", 4)
    run = run_of(body, np.float32([1, np.nan, 2, -np.inf]), "f32", scalar=True)
    assert compared(run, np.float32(expected)) == ttir.Compared(exact=1)


def test_a_region_that_only_sometimes_adds_is_not_taken_for_a_sum():
    region = """%zero = arith.constant 0.0 : f32
%sum = arith.addf %a0, %b0 : f32
%positive = arith.cmpf ogt, %b0, %zero : f32
%r0 = arith.select %positive, %sum, %zero : f32"""
    body = "%y = " + combined("tt.scan", "%x", ["f32"], region, 3, ", reverse = false")
    assert compared(run_of(body, np.float32([1, 2, 0]), "f32"), np.float32([1, 3, 0])) == ttir.Compared(exact=3)


GREATER = "%greater = arith.cmpf ogt, %a0, %b0 : f32\n"
FIRST_OF_EQUALS = """%equal = arith.cmpf oeq, %a0, %b0 : f32
%earlier = arith.cmpi slt, %a1, %b1 : i32
%tie = arith.andi %equal, %earlier : i1
%wins = arith.ori %greater, %tie : i1
"""
PICK = "%r0 = arith.select %wins, %a0, %b0 : f32\n%r1 = arith.select %wins, %a1, %b1 : i32"


def argmax(region, x):
    return run_of("%most, %y = " + combined("tt.reduce", "%x, %i", ["f32", "i32"], region), x, "i32", scalar=True)


def test_an_argmax_is_exact_unless_it_leaves_a_tie_to_the_compiler(x):
    any_of_equals = GREATER + PICK.replace("%wins", "%greater")
    x[[2, 3]] = -9
    assert compared(argmax(any_of_equals, x), np.int32(x.argmax())) == ttir.Compared(exact=1)
    x[[5, 40]] = 9
    assert compared(argmax(any_of_equals, x), np.int32(40)) == ttir.Compared(open=1)
    assert compared(argmax(GREATER + FIRST_OF_EQUALS + PICK, x), np.int32(40)).mismatch.expected == "y[0] = 5"


WELFORD = """%delta = arith.subf %b0, %a0 : f32
%r2 = arith.addf %a2, %b2 : f32
%share = arith.divf %b2, %r2 : f32
%shift = arith.mulf %delta, %share : f32
%r0 = arith.addf %a0, %shift : f32
%both = arith.addf %a1, %b1 : f32
%square = arith.mulf %delta, %delta : f32
%weighted = arith.mulf %square, %a2 : f32
%between = arith.mulf %weighted, %share : f32
%r1 = arith.addf %both, %between : f32"""


def welford(a, b):
    delta = b[0] - a[0]
    share = b[2] / (a[2] + b[2])
    return a[0] + delta * share, a[1] + b[1] + delta * delta * a[2] * share, a[2] + b[2]


@pytest.mark.parametrize("lanes", [64, 256])
@pytest.mark.parametrize("offset", [0, 3])
def test_welfords_variance_holds_other_orders_and_sees_a_wrong_count(lanes, offset):
    rng = np.random.default_rng(0)
    x = rng.standard_normal(lanes, np.float32) + offset
    body = "".join(f"%c{n} = arith.constant dense<{n}.0> : {tile('f32', lanes)}\n" for n in (0, 1))
    body += "%mean, %y, %n = " + combined("tt.reduce", "%x, %c0, %c1", ["f32"] * 3, WELFORD, lanes)
    run = run_of(body, x, "f32", scalar=True)
    for order in (x, np.sort(x), rng.permutation(x)):
        squares = functools.reduce(welford, [(value, np.float32(0), np.float32(1)) for value in order])[1]
        assert compared(run, squares) == ttir.Compared(bounded=1)
    assert compared(run, np.float32(x.var() * lanes * 0.98)).mismatch


def test_float_atomics_of_many_programs_may_come_in_another_order():
    module = ttir.read("""tt.func public @k(%x: !tt.ptr<f32>, %y: !tt.ptr<f32>) {
%program = tt.get_program_id x : i32
%at = tt.addptr %x, %program : !tt.ptr<f32>, i32
%term = tt.load %at : !tt.ptr<f32>
%old = tt.atomic_rmw fadd, relaxed, gpu, %y, %term : (!tt.ptr<f32>, f32) -> f32
tt.return
}""")
    rng = np.random.default_rng(0)
    buffers = {"x": rng.standard_normal(200, np.float32), "y": np.zeros(1, np.float32)}
    run = ttir.execute(module, module.kernel(), (200,), [*map(ttir.Pointer, buffers)], buffers)
    x = buffers["x"]
    for order in (np.sort(x), *(rng.permutation(x) for _ in range(20))):
        assert compared(run, functools.reduce(np.add, order)) == ttir.Compared(bounded=1)
    assert compared(run, x[1:].sum()).mismatch


def test_a_histogram_leaves_out_what_has_no_bin():
    run = run_of("%y = tt.histogram %x : tensor<4xi32> -> tensor<4xi32>", np.int32([-1, 2, 2, 4]), "i32")
    assert compared(run, np.int32([0, 0, 2, 0])) == ttir.Compared(exact=4)


def test_a_product_of_int8_matrices_is_exact():
    x = np.random.default_rng(0).integers(-128, 128, LANES).astype(np.int8)
    body = f"""%a = tt.reshape %x : {tile("i8")} -> tensor<8x8xi8>
%zero = arith.constant dense<0> : tensor<8x8xi32>
%d = tt.dot %a, %a, %zero : tensor<8x8xi8> * tensor<8x8xi8> -> tensor<8x8xi32>
%y = tt.reshape %d : tensor<8x8xi32> -> {I32}"""
    a = x.astype(np.int32).reshape(8, 8)
    assert compared(run_of(body, x, "i32"), a @ a) == ttir.Compared(exact=LANES)


def extern(symbol, result):
    attributes = f'{{libname = "", libpath = "", pure = true, symbol = "{symbol}"}}'
    return f"%y = tt.extern_elementwise %x {attributes} : ({F32}) -> {tile(result)}"


def test_a_function_of_libdevice_is_compared(x):
    assert compared(run_of(extern("__nv_atanf", "f32"), x, "f32"), np.arctan(x)) == ttir.Compared(bounded=LANES)
    x[3] = np.nan
    run = run_of(extern("__nv_isnanf", "i32"), x, "i32")
    assert compared(run, np.isnan(x).astype(np.int32)) == ttir.Compared(exact=LANES)


def test_an_unknown_function_gives_nothing_to_compare_and_is_named(x):
    run = run_of(extern("__nv_j0f", "f32"), x, "f32")
    assert compared(run, x) == ttir.Compared(open=LANES)
    assert "__nv_j0f" in run.unmodelled[0]
