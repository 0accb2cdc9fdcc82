"""The PTX machine's spaces, atomics, asynchronous copies and matrices, and blocks that run at once."""

import numpy as np
import pytest
from ptx_kernels import LANES, fault, module, refusal, result, run

from fencepost.oracles import ptx
from fencepost.oracles.ptx.simt import together
from fencepost.oracles.ptx.values import to_bfloat16, to_float8

TABLES = """.global .align 4 .b8 squares[16] = {0, 0, 0, 0, 1, 0, 0, 0, 4, 0, 0, 0, 9};
  .const .align 4 .s32 signs[] = {1, -1}; .shared .align 4 .b32 cell;"""
DEPOT = ".local .align 8 .b8 depot[24]; .local .b32 other; mov.b32 %r2, depot;"
GENERIC_LOCAL = DEPOT + "cvt.u64.u32 %rd4, %r2; cvta.local.u64 %rd4, %rd4;"
GENERIC_SHARED = "mov.b64 %rd5, smem; cvta.shared.u64 %rd5, %rd5; mad.wide.u32 %rd5, %r0, 4, %rd5;"


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (DEPOT + "st.local.v2.b32 [%r2+16], {7, %r0}; st.local.b32 [other], 1; ld.local.b32 %r1, [depot+20];", LANES),
        (GENERIC_LOCAL + "st.b32 [%rd4+4], %r0; ld.local.b32 %r1, [%r2+4];", LANES),
        (GENERIC_SHARED + "st.b32 [%rd5], %r0; cvta.to.shared.u64 %rd5, %rd5; ld.shared.b32 %r1, [%rd5];", LANES),
        (
            GENERIC_LOCAL
            + "st.local.b32 [%r2], -5; setp.lt.u32 %p0, %r0, 9; selp.b64 %rd4, %rd4, %rd2, %p0; ld.b32 %r1, [%rd4];",
            np.where(LANES < 9, -5, LANES),
        ),
        (
            GENERIC_SHARED
            + "isspacep.shared %p0, %rd5; isspacep.global %p1, %rd5; @%p1 trap; selp.b32 %r1, 1, 2, %p0;",
            1,
        ),
        (
            "and.b32 %r2, %r0, 3; mov.b64 %rd4, squares; mad.wide.u32 %rd4, %r2, 4, %rd4; ld.global.nc.b32 %r1, [%rd4];",
            (LANES & 3) ** 2,
        ),
        ("ld.const.s32 %r1, [signs+4];", -1),
        ("setp.lt.u32 %p0, %r0, 9; selp.b32 %r2, k_x, k_o, %p0; ld.param.u16 %r1, [%r2+6];", np.where(LANES < 9, 1, 2)),
        ("cvta.const.u64 %rd4, signs; ld.s32 %r1, [%rd4+4];", -1),
        ("st.shared.b32 [cell], 3; st.shared.b32 [smem], 4; ld.shared.b32 %r1, [cell];", 3),
        (
            "createpolicy.fractional.L2::evict_last.b64 %rd4, 1.0; ld.global.L1::evict_last.L2::cache_hint.b32 %r1, [%rd2], %rd4;",
            LANES,
        ),
    ],
)
def test_each_space_and_its_generic_addresses(body, expected):
    assert (result(body, before=TABLES) == expected).all()


@pytest.mark.parametrize(
    ("body", "kind", "named"),
    [
        (DEPOT + "st.local.b32 [%r2+24], 0;", "out-of-bounds", "byte 24 of local depot"),
        (DEPOT + "ld.local.b32 %r1, [other+-4];", "out-of-bounds", "byte -4 of local other"),
        (GENERIC_LOCAL + "ld.b64 %rd5, [%rd4+4];", "misaligned", "depot"),
        (GENERIC_LOCAL + "ld.global.b32 %r1, [%rd4];", "out-of-bounds", "near no buffer"),
        ("ld.local.b32 %r1, [0];", "out-of-bounds", "near no variable"),
        ("ld.global.b32 %r1, [squares+16];", "out-of-bounds", "byte 16 of squares"),
        ("ld.const.b32 %r1, [signs+8];", "out-of-bounds", "byte 8 of const signs"),
    ],
)
def test_each_variable_has_its_bounds(body, kind, named):
    found = fault(body, before=TABLES)
    assert found.kind == kind
    assert named in found.detail


def test_a_variable_that_would_outlive_the_launch_is_not_written():
    assert "squares" in refusal("st.global.b32 [squares], 1;", before=TABLES)


def test_an_array_with_strides_is_updated_in_place():
    whole = np.zeros((32, 2), np.int32)
    result("mov.b32 %r1, %r0;", out=whole[:, 1])
    assert (whole == np.stack([0 * LANES, LANES], 1)).all()


ZERO = "st.shared.b32 [%r19], 0;"
COUNT = "and.b32 %r2, %r0, 12; atom.relaxed.sys.shared.add.u32 %r3, [%r2], 1;"
READ = "ld.shared.b32 %r1, [smem+4];"


def test_atomics_on_shared_memory_race_only_with_plain_accesses():
    assert (result(f"{ZERO} bar.sync 0; {COUNT} {COUNT} bar.sync 0; {READ}", threads=64) == 32).all()
    assert fault(f"{ZERO} {COUNT}", threads=64).kind == "race"
    assert fault(f"{ZERO} bar.sync 0; {COUNT} {READ}", threads=64).kind == "race"
    assert fault(f"{ZERO} bar.sync 0; {READ} {COUNT}", threads=64).kind == "race"
    assert fault(f"{COUNT} {ZERO}", threads=64).kind == "race"
    assert "acquire and release" in refusal(f"{ZERO} {COUNT.replace('relaxed', 'acq_rel')}", threads=64)


def test_an_atomic_sum_of_floats_flushes_subnormals_in_global_memory_only():
    assert not run("red.global.add.f32 [%rd3], 0f00000005;").any()
    assert not run("atom.add.f32 %r1, [%rd3], 0f00000005;").any()
    assert (result(ZERO + "red.shared.add.f32 [%r19], 0f00000005; ld.shared.b32 %r1, [%r19];") == 5).all()
    assert (result(ZERO + GENERIC_SHARED + "red.add.f32 [%rd5], 0f00000005; ld.b32 %r1, [%rd5];") == 5).all()


@pytest.mark.parametrize(
    ("body", "dtype", "expected"),
    [
        ("mov.b16 %rs0, 0x3C00; atom.global.add.noftz.f16 %rs1, [%rd1+2], %rs0;", "f2", [0, 32, 0, 0]),
        ("red.global.add.noftz.f16x2 [%rd1], 0x40003C00;", "f2", [32, 64, 0, 0]),
        ("red.global.add.noftz.bf16 [%rd1], 0x3F80;", "u2", [0x4200, 0, 0, 0]),
        (
            "cvt.u16.u32 %rs0, %r0; add.u16 %rs1, %rs0, 1; atom.global.cas.b16 %rs2, [%rd1+6], %rs0, %rs1;",
            "u2",
            [0, 0, 0, 32],
        ),
        ("atom.global.add.v2.f32 {%r1, %r2}, [%rd1+8], {0f3F800000, 0f40000000};", "f4", [0, 0, 32, 64]),
        ("red.global.add.noftz.v2.f16x2 [%rd1], {0x40003C00, 0x3C00};", "f2", [32, 64, 32, 0]),
    ],
)
def test_narrow_and_vector_atomics(body, dtype, expected):
    assert run(body, out=np.zeros(4, dtype)).tolist() == expected


def test_a_word_that_stands_in_for_a_narrower_atomic_may_reach_past_either_end_but_not_change_it():
    body = """ld.relaxed.gpu.global.b32 %r1, [%rd1];
      L: mov.b32 %r2, %r1; add.s32 %r3, %r2, STEP; atom.relaxed.gpu.global.cas.b32 %r1, [%rd1], %r2, %r3;
      setp.ne.b32 %p0, %r1, %r2; @%p0 bra L;"""
    assert run(body.replace("STEP", "1"), out=np.zeros(1, np.uint16)).tolist() == [32]
    assert fault(body.replace("STEP", "0x10000"), out=np.zeros(1, np.uint16)).kind == "out-of-bounds"
    before = body.replace("[%rd1]", "[%rd1+-2]")
    assert run(before.replace("STEP", "0x10000"), out=np.zeros(1, np.uint16), skews={"o": 2}).tolist() == [32]
    assert fault(before.replace("STEP", "1"), out=np.zeros(1, np.uint16), skews={"o": 2}).kind == "out-of-bounds"
    assert fault("ld.relaxed.gpu.global.b32 %r1, [%rd1];", out=np.zeros(1, np.uint16)).kind == "out-of-bounds"


COPY = "cp.async.ca.shared.global [%r19], [%rd2], 4;"
COMMIT = "cp.async.commit_group;"
OWN = "ld.shared.b32 %r1, [%r19];"
OTHER = "xor.b32 %r2, %r19, 128; ld.shared.b32 %r1, [%r2];"
HALF = "setp.lt.u32 %p0, %r0, 32;"


@pytest.mark.parametrize(
    "body",
    [
        COPY + OWN,
        COPY + "cp.async.wait_group 0;" + OWN,
        COPY + COMMIT + "bar.sync 0;" + OTHER,
        COPY + COMMIT + "cp.async.wait_group 0;" + OTHER,
        COPY + COMMIT + "bar.sync 0; cp.async.wait_group 0;" + OTHER,
        COPY + "bar.sync 0; st.shared.b32 [%r19], -1;",
        COPY + "cp.async.ca.shared.global [%r19], [%rd0], 4;",
        OTHER + COPY,
        HALF + COPY + "@%p0 cp.async.commit_group; cp.async.wait_group 0;" + OWN,
        HALF + COPY + "@%p0 cp.async.wait_all; bar.sync 0;" + OWN,
        COPY + "and.b32 %r2, %r0, 7; shl.b32 %r2, %r2, 4; ldmatrix.sync.aligned.m8n8.x1.shared.b16 {%r1}, [%r2];",
    ],
)
def test_the_destination_of_a_copy_in_flight_may_not_be_used(body):
    assert fault(body, threads=64).kind == "race"


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (COPY + "cp.async.wait_all; bar.sync 0;" + OTHER, np.arange(64) ^ 32),
        (COPY + COPY + COMMIT + COMMIT + "cp.async.wait_group 1;" + OWN, np.arange(64)),
        (HALF + COPY + "mov.b32 %r1, 0; @%p0 cp.async.wait_all; @%p0 " + OWN, [*range(32), *[0] * 32]),
        (
            HALF + "cp.async.ca.shared.global [%r19], [%rd2], 4, %p0; cp.async.wait_all;" + OWN,
            [*[0] * 32, *range(32, 64)],
        ),
        (HALF + "cp.async.ca.shared.global [%r19], [%rd2], 4, !%p0; cp.async.wait_all;" + OWN, [*range(32), *[0] * 32]),
    ],
)
def test_a_copy_that_was_waited_for(body, expected):
    assert (result(body, threads=64) == expected).all()


def test_a_copy_reads_only_the_bytes_that_it_is_told_to():
    body = "cp.async.ca.shared.global [%r19], [%rd0], 4, SIZE; cp.async.wait_all;" + OWN
    x = np.array([1, 2, 3], np.uint8)
    assert (result(body.replace("SIZE", "2"), x=x) == 0x201).all()
    assert fault(body.replace("SIZE", "4"), x=x).kind == "out-of-bounds"
    assert "undefined" in refusal(body.replace("SIZE", "5"))


def sum_of_products():
    """As Triton compiles `tl.sum(a * b)`: each lane fuses its own product, so the lanes' sums differ in rounding."""
    body = """ld.global.b32 %r2, [%rd4]; mul.f32 %r3, %r2, %r2; shfl.sync.bfly.b32 %r4, %r3, 16, 31, -1;
      fma.rn.f32 %r1, %r2, %r2, %r4;"""
    for distance in (8, 4, 2, 1):
        body += f"shfl.sync.bfly.b32 %r4, %r1, {distance}, 31, -1; add.f32 %r1, %r1, %r4;"
    return body


@pytest.mark.parametrize("place", ["shared.b32 [smem]", "global.b32 [%rd1]"])
def test_warps_that_are_copies_may_store_sums_that_their_lanes_round_differently(place):
    body = "and.b32 %r2, %r0, 31; mad.wide.u32 %rd4, %r2, 4, %rd0;" + sum_of_products()
    inputs = np.random.default_rng(0).standard_normal((40, 32), np.float32)
    uneven = [x for x in inputs if len(set(result(body, x=x).tolist())) > 1]
    assert uneven
    for x in uneven:
        stored = result(
            f"{body} st.{place}, %r1; bar.sync 0; ld.{place.replace(' ', ' %r1, ')}; bar.sync 0;", x=x, threads=64
        )
        assert len(set(stored.tolist())) == 1
        assert stored[0] in result(body, x=x)


@pytest.mark.parametrize(
    "body",
    [
        "shr.u32 %r2, %r0, 5; add.s32 %r2, %r2, 0x3F800000; st.shared.b32 [smem], %r2;",  # a last bit apart
        "setp.eq.u32 %p0, %r0, 0; selp.b32 %r2, 1, 2, %p0; st.shared.b32 [smem], %r2;",  # The last lanes agree.
        HALF + "@%p0 st.shared.b32 [smem], 1; @!%p0 st.shared.b32 [smem], 2;",
        HALF + "st.shared.b32 [smem], 1; bar.sync 0; @%p0 st.shared.b32 [smem], 1; @!%p0 st.shared.b32 [smem], 2;",
        HALF + "@%p0 st.shared.v4.b32 [smem], {1, 2, 3, 4}; @!%p0 st.shared.b8 [smem+13], 9;",
        HALF + "@%p0 st.shared.b8 [smem+13], 9; @!%p0 ld.shared.v4.b32 {%r1, %r2, %r3, %r4}, [smem];",
    ],
)
def test_warps_that_disagree_still_race(body):
    assert fault(body, threads=64).kind == "race"


def test_warps_may_use_neighbouring_bytes():
    body = HALF + "@%p0 st.shared.b64 [smem], 1; @!%p0 st.shared.b8 [smem+8], 2; @%p0 st.shared.b8 [smem+9], 3;"
    assert (result(body + "bar.sync 0; ld.shared.u16 %r1, [smem+8];", threads=64) == 0x302).all()


ENCODINGS = {
    "f16": lambda values: values.astype(np.float16),
    "bf16": lambda values: to_bfloat16(values.astype(np.float32)),
    "tf32": lambda values: values.astype(np.float32),
    "f32": lambda values: values.astype(np.float32),
    "f64": lambda values: values.astype(np.float64),
    "s32": lambda values: values.astype(np.int32),
    "s8": lambda values: values.astype(np.int8),
    "u8": lambda values: values.astype(np.uint8),
    "e4m3": lambda values: to_float8(values.astype(np.float32), "e4m3"),
    "e5m2": lambda values: to_float8(values.astype(np.float32), "e5m2"),
}


def fragments(matrix, neighbours, word):
    """The ISA's layout, as (lanes, registers): a thread's neighbours in a row, then 8 rows down, then further along."""
    rows, columns = matrix.shape
    parts = [
        matrix[row + (LANES[:, None] >> 2), column + neighbours * (LANES[:, None] & 3) + np.arange(neighbours)]
        for column in range(0, columns, 4 * neighbours)
        for row in range(0, rows, 8)
    ]
    return np.ascontiguousarray(np.hstack(parts)).view(word)


def multiplied(shape, types, a, b, c, suffix=""):
    sum_type, a_type, b_type = types.split()
    word = np.dtype(np.uint64 if sum_type == "f64" else np.uint32)
    a, b, c = ENCODINGS[a_type](a), ENCODINGS[b_type](b), ENCODINGS[sum_type](c)
    neighbours = word.itemsize // a.itemsize
    groups = [fragments(a, neighbours, word), fragments(b.T, neighbours, word), fragments(c, 2, word)]
    x = np.hstack(groups)
    bits = 8 * word.itemsize
    body = f".reg .b{bits} %v<16>; mad.wide.u32 %rd4, %r0, {x[0].nbytes}, %rd0;"
    body += "".join(f"ld.global.b{bits} %v{each}, [%rd4+{each * word.itemsize}];" for each in range(x.shape[1]))
    numbers = np.split(np.arange(x.shape[1]), np.cumsum([group.shape[1] for group in groups[:2]]))
    left, right, total = ("{" + ", ".join(f"%v{each}" for each in group) + "}" for group in numbers)
    body += f"mma.sync.aligned.{shape}.row.col{suffix}.{sum_type}.{a_type}.{b_type}.{sum_type} {total}, {left}, {right}, {total};"
    body += "".join(f"st.global.b{bits} [%rd4+{each * word.itemsize}], %v{each};" for each in numbers[2])
    run(body, x=x)
    return x[:, numbers[2]]


@pytest.mark.parametrize(
    ("rows", "depth", "types"),
    [
        (16, 16, "f32 f16 f16"),
        (16, 16, "f16 f16 f16"),
        (16, 16, "f32 bf16 bf16"),
        (16, 8, "f32 tf32 tf32"),
        (8, 4, "f64 f64 f64"),
        (16, 8, "f64 f64 f64"),
        (8, 16, "s32 s8 s8"),
        (16, 32, "s32 u8 s8"),
        (16, 32, "f32 e4m3 e5m2"),
    ],
)
def test_mma_of_each_type(rows, depth, types):
    source = np.random.default_rng(0)
    a, b, c = (
        source.integers(0, 5, (rows, depth)),
        source.integers(-4, 5, (depth, 8)),
        source.integers(-9, 9, (rows, 8)),
    )
    found = multiplied(f"m{rows}n8k{depth}", types, a, b, c)
    assert (found == fragments(ENCODINGS[types.split()[0]](a @ b + c), 2, found.dtype)).all()


def test_an_integer_mma_wraps_unless_it_saturates():
    operands = np.ones((8, 16)), np.ones((16, 8)), np.full((8, 8), 2**31 - 10)
    assert (multiplied("m8n8k16", "s32 s8 s8", *operands) == 2**31 + 6).all()
    assert (multiplied("m8n8k16", "s32 s8 s8", *operands, suffix=".satfinite") == 2**31 - 1).all()


def test_mma_sees_a_factor_that_has_changed():
    body = """mov.b32 %r2, 0x3C003C00; mov.b32 %r3, %r2; mov.b32 %r1, 0;
      MMA mov.b32 %r3, 0x40004000; MMA"""
    mma = "mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%r1, _, _, _}, {%r2, %r2}, {%r3}, {%r1, 0, 0, 0};"
    assert (result(body.replace("MMA", mma)).view(np.float32) == 8 + 16).all()


BLOCK = "mov.u32 %r10, %ctaid.x; mad.wide.u32 %rd2, %r10, 256, %rd2; mad.wide.u32 %rd3, %r10, 256, %rd3;"
LOAD = "ld.global.b32 %r1, [%rd2];"
STORE = "st.global.b32 [%rd3], %r1;"
INCREMENT = "ld.global.b32 %r1, [%rd3]; add.s32 %r1, %r1, 1;" + STORE
ROUNDS = f"L: st.shared.b32 [%r19], %r1; bar.sync 0; {OTHER} bar.sync 0; add.s32 %r1, %r1, %r10; sub.s32 %r9, %r9, 1;"
ROUNDS += "setp.ge.s32 %p0, %r9, 0; @%p0 bra L;"


def ending(body, **options):
    """Of 70 blocks, which are more than run at once."""
    arguments = {"x": np.arange(70 * 64, dtype=np.int32), "o": np.zeros(71 * 64, np.int32)}
    try:
        ptx.launch(module(BLOCK + body, 64), (70,), arguments, shared=256, **options)
    except (ptx.Fault, ptx.Unknown) as error:
        return str(error)
    return arguments["o"].tolist()


@pytest.mark.parametrize(
    "body",
    [
        INCREMENT,
        LOAD + "mov.b32 %r9, 2;" + ROUNDS + STORE,
        LOAD + "and.b32 %r9, %r10, 3;" + ROUNDS + STORE,
        INCREMENT + "setp.lt.u32 %p0, %r10, 9; @%p0 ret; mov.b32 %r9, 1;" + ROUNDS + STORE,
        LOAD
        + "setp.ne.u32 %p0, %r10, 5; @%p0 bra E; L: add.s32 %r1, %r1, 1; setp.lt.s32 %p0, %r1, 700; @%p0 bra L; E:"
        + STORE,
        "ld.global.b32 %r1, [%rd3]; add.s32 %r1, %r1, 1; st.global.b32 [%rd3+256], %r1;",
        "ld.global.b32 %r1, [%rd3+256]; add.s32 %r1, %r1, 1;" + STORE,
        "st.global.b32 [%rd3], -1; st.global.b8 [%rd3+257], %r10;",
        "st.global.b32 [%rd1], %r10; ld.global.b32 %r1, [%rd1]; st.global.b32 [%rd3+4], %r1;",
        LOAD + "bar.red.popc.u32 %r1, 0, 1; add.s32 %r1, %r1, %r10;" + STORE,
        DEPOT + "st.local.b32 [%r2], %r10; ld.local.b32 %r1, [%r2];" + STORE,
        "setp.eq.u32 %p0, %r10, 66; @%p0 trap; setp.eq.u32 %p0, %r10, 65; @%p0 ld.shared.b32 %r1, [%r19+4];",
        "st.shared.b32 [%r19], %r0; setp.ne.u32 %p0, %r10, 40; @%p0 bar.sync 0;" + OTHER,
        "setp.eq.u32 %p0, %r10, 3; L: @%p0 bra L;",
    ],
)
def test_blocks_that_run_at_once_cannot_be_told_from_blocks_in_turn(body):
    """A watch makes them run in turn."""
    assert ending(body, max_steps=5000) == ending(body, max_steps=5000, watch=lambda touch: None)


def test_each_block_s_steps_count_towards_the_limit():
    steps = 70 * len(ptx.parse(module(BLOCK + INCREMENT)).instructions)
    assert ending(INCREMENT, max_steps=steps) == [1] * 70 * 64 + [0] * 64
    assert ending(INCREMENT, max_steps=steps - 1).startswith("runaway")


def test_loads_that_were_not_kept_are_not_taken_to_be_harmless(monkeypatch):
    monkeypatch.setattr(together, "_MOST_ACCESSES", 3 * 4096)
    body = 4 * "ld.global.b32 %r1, [%rd3];" + "add.s32 %r1, %r1, 1; st.global.b32 [%rd3+256], %r1;"
    assert ending(body)[::64] == list(range(71))
