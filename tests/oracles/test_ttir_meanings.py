"""What operations and flags mean, against plain Python and NumPy, and in proofs."""

import itertools

import numpy as np
import pytest

from fencepost.oracles import ttir
from fencepost.oracles.ttir import proofs

ELEMENTS = {"int8": "i8", "uint8": "i8", "int32": "i32", "float32": "f32"}


def tensor(array, element=None):
    return f"tensor<{''.join(f'{length}x' for length in array.shape)}{element or ELEMENTS[array.dtype.name]}>"


def pointers(name, array):
    """Lines that define `%NAME.at`, the addresses of a whole buffer."""
    pointer = f"!tt.ptr<{ELEMENTS[array.dtype.name]}>"
    return f"""
        %{name}.flat = tt.make_range {{start = 0 : i32, end = {array.size} : i32}} : tensor<{array.size}xi32>
        %{name}.index = tt.reshape %{name}.flat : tensor<{array.size}xi32> -> {tensor(array, "i32")}
        %{name}.base = tt.splat %{name}.ptr : {pointer} -> {tensor(array, pointer)}
        %{name}.at = tt.addptr %{name}.base, %{name}.index : {tensor(array, pointer)}, {tensor(array, "i32")}
    """


def kernel(body, buffers, others=""):
    """Each buffer is loaded as `%NAME`. `%result` is stored to `out`, which is not loaded."""
    parameters = ", ".join(f"%{name}.ptr: !tt.ptr<{ELEMENTS[array.dtype.name]}>" for name, array in buffers.items())
    text = f"{others}\ntt.func public @k({parameters}) {{"
    for name, array in buffers.items():
        text += pointers(name, array)
        if name != "out":
            text += f"%{name} = tt.load %{name}.at : {tensor(array, f'!tt.ptr<{ELEMENTS[array.dtype.name]}>')}"
    stored = tensor(buffers["out"], f"!tt.ptr<{ELEMENTS[buffers['out'].dtype.name]}>")
    return ttir.read(f"{text}\n{body}\ntt.store %out.at, %result : {stored}\ntt.return\n}}")


def launched(module, buffers, programs=1):
    return ttir.execute(module, module.kernel(), (programs,), [*map(ttir.Pointer, buffers)], buffers)


def ends(run, name, like):
    """The least and the greatest that each element of a buffer may be."""
    (buffer,) = (buffer for buffer in run.buffers if buffer.name == name)
    found = buffer.read(np.arange(like.size) * like.itemsize, like.itemsize)
    return np.ascontiguousarray(found).view(like.dtype).reshape(2, *like.shape)


def computed(body, others="", **buffers):
    """The integers of `%result`, with None for an undefined lane; and the run."""
    run = launched(kernel(body, buffers, others), buffers)
    low, high = ends(run, "out", buffers["out"])
    return np.where(low == high, low, None).tolist(), run


def verdict(before, after, others="", **buffers):
    """The solver alone must never prove what a run refutes."""
    pair = kernel(before, buffers, others), kernel(after, buffers, others)
    result = proofs.prove(*pair).result
    assert (proofs.solve(*pair).result == "proved") == (result == "proved")
    return result


EDGES = [-128, -127, -64, -2, -1, 0, 1, 2, 3, 6, 7, 8, 63, 64, 126, 127]
A, B = (np.array(column, np.int8) for column in zip(*itertools.product(EDGES, EDGES), strict=True))


def signed(value):
    return value if -128 <= value < 128 else None


def unsigned(value):
    return (value + 128) % 256 - 128 if 0 <= value < 256 else None


@pytest.mark.parametrize(
    ("operation", "meaning"),
    [
        ("addi %a, %b overflow<nsw>", lambda a, b: signed(a + b)),
        ("addi %a, %b overflow<nuw>", lambda a, b: unsigned(a % 256 + b % 256)),
        ("subi %a, %b overflow<nuw>", lambda a, b: unsigned(a % 256 - b % 256)),
        ("muli %a, %b overflow<nsw>", lambda a, b: signed(a * b)),
        ("muli %a, %b overflow<nuw>", lambda a, b: unsigned(a % 256 * (b % 256))),
        ("subi %a, %b overflow<nsw, nuw>", lambda a, b: signed(a - b) if a % 256 >= b % 256 else None),
        ("shli %a, %b overflow<nsw>", lambda a, b: signed(a << b) if 0 <= b < 8 else None),
        ("shli %a, %b overflow<nuw>", lambda a, b: unsigned(a % 256 << b) if 0 <= b < 8 else None),
        ("shrsi %a, %b exact", lambda a, b: a >> b if 0 <= b < 8 and a % (1 << b) == 0 else None),
        ("shrui %a, %b exact", lambda a, b: unsigned(a % 256 >> b) if 0 <= b < 8 and a % (1 << b) == 0 else None),
        ("divsi %a, %b exact", lambda a, b: signed(a // b) if b and a % b == 0 else None),
        ("divui %a, %b exact", lambda a, b: unsigned(a % 256 // (b % 256)) if b and a % 256 % (b % 256) == 0 else None),
        ("remsi %a, %b", lambda a, b: a - int(a / b) * b if b and (a, b) != (-128, -1) else None),
        ("ceildivui %a, %b", lambda a, b: unsigned(-(-(a % 256) // (b % 256))) if b else None),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_integer_flags(operation, meaning):
    found, _ = computed(f"%result = arith.{operation} : {tensor(A)}", a=A, b=B, out=A * 0)
    assert found == list(map(meaning, A.tolist(), B.tolist()))


def test_flags_of_casts():
    wide = np.array([-129, -128, -1, 127, 128, 255, 256, 0], np.int32)
    narrow = wide.astype(np.int8)
    for flag, meaning in (("nsw", signed), ("nuw", unsigned)):
        body = f"%result = arith.trunci %a overflow<{flag}> : {tensor(wide)} to {tensor(narrow)}"
        assert computed(body, a=wide, out=narrow)[0] == list(map(meaning, wide.tolist()))
    body = f"%result = arith.extui %a nneg : {tensor(narrow)} to {tensor(wide)}"
    assert computed(body, a=narrow, out=wide)[0] == [value if value >= 0 else None for value in narrow.tolist()]


V = np.array([1, 2, 3, 40], np.int32)
T = tensor(V)
M = tensor(V, "i1")


@pytest.mark.parametrize(
    ("operation", "expected"),
    [("shli", [0, None, 1, None]), ("divsi", [None, 0, None, None]), ("addi", [0, 1, 1, 0])],
)
def test_one_bit_integers(operation, expected):
    body = f"""%x = arith.constant dense<[false, false, true, true]> : {M}
        %y = arith.constant dense<[false, true, false, true]> : {M}
        %z = arith.{operation} %x, %y : {M}
        %result = arith.extui %z : {M} to {T}"""
    assert computed(body, out=V)[0] == expected


# Lane 0 is masked off, and lane 3 is shifted by too much.
MIXED = f"""%zero = arith.constant dense<0> : {T}
    %mask = arith.cmpi ne, %a.index, %zero : {T}
    %loaded = tt.load %a.at, %mask : tensor<4x!tt.ptr<i32>>
    %mixed = arith.shli %loaded, %a : {T}
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %yes = arith.constant true
"""
SAME = f"tt.func private @same(%x: {T}) -> {T} {{\ncf.br ^next(%x : {T})\n^next(%y: {T}):\ntt.return %y : {T}\n}}"
ROUTES = {
    "direct": f"%v = arith.addi %mixed, %a : {T}",
    "select": f"%v = arith.select %yes, %mixed, %a : {T}",
    "other": f"%none = arith.constant dense<false> : {M}\n%v = tt.load %a.at, %none, %mixed : tensor<4x!tt.ptr<i32>>",
    "moves": f"%j = tt.join %a, %mixed : {T} -> tensor<4x2xi32>\n%u, %v = tt.split %j : tensor<4x2xi32> -> {T}",
    "call": f"%v = tt.call @same(%mixed) : ({T}) -> {T}",
    "if": f"%v = scf.if %yes -> {T} {{\nscf.yield %mixed : {T}\n}} else {{\nscf.yield %a : {T}\n}}",
    "for": f"%v = scf.for %i = %c0 to %c1 step %c1 iter_args(%x = %a) -> {T} : i32 {{\nscf.yield %mixed : {T}\n}}",
    "while": f"""%no = arith.constant false
        %v = scf.while (%x = %mixed) : ({T}) -> {T} {{\nscf.condition(%no) %x : {T}
        }} do {{\n^bb0(%y: {T}):\nscf.yield %y : {T}\n}}""",
}


@pytest.mark.parametrize("route", ROUTES)
def test_zero_absorbs_a_masked_off_lane_and_not_poison(route):
    body = f"{MIXED}{ROUTES[route]}\n%result = arith.andi %v, %zero : {T}"
    assert computed(body, SAME, a=V, out=V)[0] == [0, 0, 0, None]
    assert verdict(body, body, SAME, a=V, out=V) == "proved"


def test_poison_may_be_folded_away_and_not_brought_in():
    zero = f"%result = arith.constant dense<0> : {T}"
    with_poison = f"%p = ub.poison : {T}\n%z = arith.constant dense<0> : {T}\n%result = arith.andi %p, %z : {T}"
    masked = f"{MIXED}%result = arith.andi %loaded, %zero : {T}"
    assert verdict(with_poison, zero, a=V, out=V) == "proved"
    assert verdict(zero, with_poison, a=V, out=V) == "refuted"
    assert verdict(masked, zero, a=V, out=V) == "proved"
    assert verdict(masked, zero.replace("<0>", "<1>"), a=V, out=V) == "refuted"


def test_an_arm_that_is_not_selected_gives_no_poison():
    body = f"{MIXED}%v = arith.select %yes, %loaded, %mixed : {T}\n%result = arith.andi %v, %zero : {T}"
    assert computed(body, a=V, out=V)[0] == [0, 0, 0, 0]


def test_a_promise_of_no_infinity():
    values = np.array([1, np.inf], np.float32)
    buffers = {"a": values, "out": values}
    for flags, allows_anything in (("ninf", True), ("nsz", False)):
        run = launched(kernel(f"%result = arith.negf %a fastmath<{flags}> : {tensor(values)}", buffers), buffers)
        assert (ttir.mismatch(run, {"a": values, "out": np.array([-1, 5], np.float32)}) is None) == allows_anything
        assert ttir.mismatch(run, {"a": values, "out": np.array([5, -np.inf], np.float32)})


def test_an_unsigned_loop():
    body = f"""%start = arith.constant 100 : i8
        %end = arith.constant 200 : i8
        %step = arith.constant 50 : i8
        %zero = arith.constant 0 : i32
        %sum = scf.for unsigned %i = %start to %end step %step iter_args(%s = %zero) -> i32 : i8 {{
          %wide = arith.extui %i : i8 to i32
          %more = arith.addi %s, %wide : i32
          scf.yield %more : i32
        }}
        %result = tt.splat %sum : i32 -> {T}"""
    assert computed(body, out=V)[0] == [250] * 4
    assert computed(body.replace("unsigned", ""), out=V)[0] == [0] * 4
    with pytest.raises(ttir.Undefined, match="counter overflows"):
        computed(body.replace("200", "255"), out=V)


def test_a_loop_of_branches():
    body = f"""%c1 = arith.constant 1 : i32
        %c500 = arith.constant 500 : i32
        cf.br ^head(%c1, %c1 : i32, i32)
      ^head(%i: i32, %sum: i32):
        %more = arith.cmpi slt, %i, %c500 : i32
        %next = arith.addi %i, %c1 : i32
        %total = arith.addi %sum, %next : i32
        cf.cond_br %more, ^head(%next, %total : i32, i32), ^done
      ^done:
        %result = tt.splat %sum : i32 -> {T}"""
    assert computed(body, out=V)[0] == [500 * 501 // 2] * 4


def diamonds(count, operation):
    text = "%x0 = tt.load %a.ptr : !tt.ptr<i32>\n%c = arith.constant 2 : i32\n%small = arith.cmpi slt, %x0, %c : i32\n"
    for at in range(count):
        text += f"""cf.cond_br %small, ^left{at}, ^join{at}(%x{at} : i32)
          ^left{at}:
            %y{at} = arith.{operation} %x{at}, %c : i32
            cf.br ^join{at}(%y{at} : i32)
          ^join{at}(%x{at + 1}: i32):
        """
    return f"{text}%result = tt.splat %x{count} : i32 -> {T}"


def test_the_arms_of_a_long_chain_of_branches_meet_again():
    assert computed(diamonds(100, "addi"), a=V, out=V)[0] == [201] * 4
    assert verdict(diamonds(100, "addi"), diamonds(100, "addi"), a=V, out=V) == "proved"
    assert verdict(diamonds(3, "addi"), diamonds(3, "subi"), a=V, out=V) == "refuted"


def summed(source):
    return f"""%sum = "tt.reduce"({source}) <{{axis = 0 : i32}}> ({{
        ^bb0(%x: i32, %y: i32):
          %s = arith.addi %x, %y : i32
          tt.reduce.return %s : i32
        }}) : (tensor<8xi32>) -> i32
        %result = tt.splat %sum : i32 -> {T}"""


def test_a_reordering_is_a_doubt_only_where_the_order_is_used():
    cat = f"%both = tt.cat %a, %a.index : {T} -> tensor<8xi32>\n"
    found, run = computed(cat + summed("%both"), a=V, out=V)
    assert (found, run.doubts) == ([52] * 4, [])
    weights = "%lanes = tt.make_range {start = 0, end = 8} : tensor<8xi32>\n"
    weighted = f"{cat}{weights}%weighted = arith.muli %both, %lanes : tensor<8xi32>\n{summed('%weighted')}"
    assert "reorder" in computed(weighted, a=V, out=V)[1].doubts[0]
    found, run = computed(cat.replace("%both", "%result"), a=V, out=np.zeros(8, np.int32))
    assert found == [1, 2, 3, 40, 0, 1, 2, 3] and run.doubts


SAFE_QUOTIENT = """tt.func private @quotient(%x: i32, %y: i32) -> i32 {
  %c0 = arith.constant 0 : i32
  %none = arith.cmpi eq, %y, %c0 : i32
  cf.cond_br %none, ^zero, ^divide
^zero:
  tt.return %c0 : i32
^divide:
  %q = arith.divsi %x, %y : i32
  tt.return %q : i32
}"""


def test_each_lane_of_a_map_takes_its_own_branch():
    body = f"""%c7 = arith.constant 7 : i32
        %result = "tt.map_elementwise"(%a, %a.index) <{{pack = 1 : i32}}> ({{
        ^bb0(%x: i32, %y: i32):
          %q = tt.call @quotient(%x, %y) : (i32, i32) -> i32
          %r = arith.addi %q, %c7 : i32
          tt.map_elementwise.return %r : i32
        }}) : ({T}, {T}) -> {T}"""
    found, run = computed(body, SAFE_QUOTIENT, a=V, out=V)
    assert (found, run.doubts) == ([7, 9, 8, 20], [])
    assert verdict(body, body.replace("addi %q, %c7", "addi %c7, %q"), SAFE_QUOTIENT, a=V, out=V) == "proved"
    assert verdict(body, body.replace("addi", "subi"), SAFE_QUOTIENT, a=V, out=V) == "refuted"


def test_a_packed_map():
    body = f"""%result = "tt.map_elementwise"(%a, %a.index) <{{pack = 2 : i32}}> ({{
        ^bb0(%x0: i32, %x1: i32, %y0: i32, %y1: i32):
          %r0 = arith.subi %x0, %y0 : i32
          %r1 = arith.subi %x1, %y1 : i32
          tt.map_elementwise.return %r0, %r1 : i32, i32
        }}) : ({T}, {T}) -> {T}"""
    assert computed(body, a=V, out=V)[0] == [1, 1, 1, 37]


@pytest.mark.parametrize(("semantics", "racy"), [("acquire", False), ("relaxed", True)])
def test_a_poll_waits_for_a_later_program(semantics, racy):
    module = ttir.read(f"""tt.func @k(%data: !tt.ptr<i32>, %flag: !tt.ptr<i32>, %out: !tt.ptr<i32>) {{
        %c1 = arith.constant 1 : i32
        %id = tt.get_program_id x : i32
        %is_last = arith.cmpi eq, %id, %c1 : i32
        scf.if %is_last {{
          tt.store %data, %c1 : !tt.ptr<i32>
          gpu.barrier
          tt.atomic_store release, gpu, %flag, %c1 : !tt.ptr<i32>
        }} else {{
          %seen = tt.atomic_poll {semantics}, gpu, %flag, %c1 : !tt.ptr<i32>, i32 -> i1
          %value = tt.load %data : !tt.ptr<i32>
          tt.store %out, %value, %seen : !tt.ptr<i32>
        }}
        tt.return
    }}""")
    zero = np.zeros(1, np.int32)
    run = launched(module, dict.fromkeys(("data", "flag", "out"), zero), programs=2)
    assert ends(run, "out", zero).tolist() == [[1], [1]]
    assert bool(list(ttir.races(run.events))) == racy


TABLE = np.arange(1, 17, dtype=np.int32).reshape(4, 4)


def described(block, element="si32"):
    """A descriptor of the first three rows and columns of `a`."""
    return f"""%c1 = arith.constant 1 : i32
        %c3 = arith.constant 3 : i32
        %s1 = arith.constant 1 : i64
        %s4 = arith.constant 4 : i64
        %d = tt.make_tensor_descriptor %a.ptr, [%c3, %c3], [%s4, %s1] : <i32>, <{block}x{element}>
    """


def test_a_descriptor_gathers_and_scatters_rows():
    body = f"""{described("1x4")}
        %rows = arith.constant dense<[2, -1, 0, 3]> : {T}
        %result = tt.descriptor_gather %d[%rows, %c1] : (!tt.tensordesc<1x4xsi32>, {T}, i32) -> tensor<4x4xi32>
        tt.descriptor_scatter %d[%rows, %c1], %a.index : !tt.tensordesc<1x4xsi32>, {T}, i32, tensor<4x4xi32>"""
    found, run = computed(body, a=TABLE, out=TABLE)
    assert found == [[10, 11, 0, 0], [0] * 4, [2, 3, 0, 0], [0] * 4]
    assert ends(run, "a", TABLE)[0].tolist() == [[1, 8, 9, 4], [5, 6, 7, 8], [9, 0, 1, 12], [13, 14, 15, 16]]


@pytest.mark.parametrize(("element", "least"), [("si32", -1), ("ui32", 6)])
def test_a_descriptor_reduces_by_the_sign_of_its_elements(element, least):
    body = f"""{described("1x4", element)}
        %minus = arith.constant dense<-1> : tensor<1x4xi32>
        tt.descriptor_reduce min, %d[%c1, %c1], %minus : !tt.tensordesc<1x4x{element}>, tensor<1x4xi32>
        %result = tt.descriptor_load %d[%c1, %c1] : !tt.tensordesc<1x4x{element}> -> {T}"""
    assert computed(body, a=TABLE, out=V)[0] == [least, least + (least > 0), 0, 0]


@pytest.mark.parametrize(("pads_with_nan", "rounds"), [(0, 0), (1, 0), (0, 1)])
def test_a_descriptor_from_the_host(pads_with_nan, rounds):
    data = np.array([1 + 2**-11, 1 + 3 * 2**-11, np.inf, 9], np.float32)
    module = ttir.read(f"""tt.func @k(%d: !tt.tensordesc<4xf32>, %out.ptr: !tt.ptr<f32>) {{
        {pointers("out", data)}
        %c0 = arith.constant 0 : i32
        %result = tt.descriptor_load %d[%c0] : !tt.tensordesc<4xf32> -> tensor<4xf32>
        tt.store %out.at, %result : tensor<4x!tt.ptr<f32>>
        tt.return
    }}""")
    arguments = [ttir.Pointer("data"), 3, 1, pads_with_nan, rounds, ttir.Pointer("out")]
    run = ttir.execute(module, module.kernel(), (1,), arguments, {"data": data, "out": data})
    expected = [*([1, 1 + 2**-9] if rounds else data[:2]), np.inf, np.nan if pads_with_nan else 0]
    np.testing.assert_array_equal(ends(run, "out", data), np.array([expected, expected], np.float32))


@pytest.mark.parametrize("along_k", [True, False])
def test_a_scaled_dot(along_k):
    chance = np.random.default_rng(1)
    codes = {"a": chance.integers(16, size=(2, 64)), "b": chance.integers(16, size=(64, 4))}
    exponents = {"a": chance.integers(125, 129, size=(2, 2)), "b": chance.integers(125, 129, size=(4, 2))}
    sizes = np.array([0, 0.5, 1, 1.5, 2, 3, 4, 6])
    numbers = np.concatenate([sizes, -sizes])
    scales = {name: np.repeat(2.0 ** (array - 127), 32, axis=1) for name, array in exponents.items()}
    expected = (numbers[codes["a"]] * scales["a"]) @ (numbers[codes["b"]] * scales["b"].T)

    def packed(array, axis):
        low, high = (np.take(array, range(half, array.shape[axis], 2), axis) for half in (0, 1))
        return np.ascontiguousarray(low | high << 4, np.uint8)

    buffers = {
        "a": packed(codes["a"], 1 if along_k else 0),
        "s": exponents["a"].astype(np.uint8),
        "b": packed(codes["b"], 0 if along_k else 1),
        "t": exponents["b"].astype(np.uint8),
        "out": np.zeros((2, 4), np.float32),
    }
    a, s, b, t, out = map(tensor, buffers.values())
    flag = str(along_k).lower()
    body = f"""%zero = arith.constant dense<0.0> : {out}
        %result = tt.dot_scaled %a scale %s, %b scale %t, %zero lhs = e2m1 rhs = e2m1
          {{fastMath = false, lhs_k_pack = {flag}, rhs_k_pack = {flag}}} : {a}, {s} * {b}, {t} -> {out}"""
    low, high = ends(launched(kernel(body, buffers), buffers), "out", buffers["out"])
    assert np.all((low <= expected) & (expected <= high))
    assert np.max(high - low) < 0.1 * np.max(abs(expected))


def test_a_hint_on_the_parameter_of_a_callee_is_a_claim():
    hinted = SAME.replace(f"%x: {T}", f"%x: {T} {{tt.contiguity = 4 : i32}}")
    assert not computed(f"%result = tt.call @same(%a.index) : ({T}) -> {T}", hinted, a=V, out=V)[1].doubts
    assert "hint" in computed(f"%result = tt.call @same(%a) : ({T}) -> {T}", hinted, a=V, out=V)[1].doubts[0]


def test_a_hint_on_a_result_that_nothing_uses_is_no_doubt():
    body = f"""%unused = tt.call @same(%a.index) {{tt.contiguity = 4 : i32}} : ({T}) -> {T}
        %result = arith.addi %a, %a : {T}"""
    assert not computed(body, SAME, a=V, out=V)[1].doubts
