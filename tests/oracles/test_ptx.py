"""The PTX machine, one instruction family at a time, on kernels written here."""

import numpy as np
import pytest
from ptx_kernels import LANES, module, result, run

from fencepost.oracles import ptx


def bits(value):
    return int(np.float32(value).view(np.uint32))


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("add.s32 %r1, 2147483647, 1;", 2**31),
        ("mul.hi.s32 %r1, -2, 3;", 2**32 - 1),
        ("mul.hi.u32 %r1, -2, 3;", 2),
        ("mul.hi.u64 %rd4, -1, 6; cvt.u32.u64 %r1, %rd4;", 5),
        ("mul.wide.s16 %r1, -300, 300;", 2**32 - 90000),
        ("mad.lo.s32 %r1, 3, 4, 5;", 17),
        ("div.s32 %r1, -7, 2;", 2**32 - 3),
        ("rem.s32 %r1, -7, 2;", 2**32 - 1),
        ("div.u32 %r1, -7, 2;", 2**31 - 4),
        ("min.u32 %r1, -1, 2;", 2),
        ("max.s16x2 %r1, 0xFFFF0001, 0x0002FFFF;", 0x00020001),
        ("shr.s32 %r1, -8, 40;", 2**32 - 1),
        ("shr.u32 %r1, -8, 32;", 0),
        ("shl.b32 %r1, 1, 259;", 0),
        ("shf.l.wrap.b32 %r1, 0x80000000, 1, 33;", 3),
        ("shf.r.clamp.b32 %r1, 5, 9, 77;", 9),
        ("bfe.u32 %r1, 0xABCD, 4, 8;", 0xBC),
        ("bfe.s32 %r1, 0xABCD, 4, 8;", 0xFFFFFFBC),
        ("bfe.s32 %r1, -1, 4, 0;", 0),
        ("bfi.b32 %r1, 0xF5, 0xABCD, 4, 4;", 0xAB5D),
        ("prmt.b32 %r1, 0x83020100, 0x07060504, 0xB470U;", 0xFF040700),
        ("lop3.b32 %r1, 0xF0, 0xCC, 0xAA, 0x6A;", 0x6A),
        ("popc.b32 %r1, 0xF01;", 5),
        ("clz.b32 %r1, 0x100;", 23),
        ("brev.b32 %r1, 6;", 0x60000000),
        ("dp4a.s32.s32 %r1, 0x0000FF02, 0x00000304, 1;", 6),
        ("setp.lt.u32 %p0, -1, 1; selp.b32 %r1, 4, 5, %p0;", 5),
        ("setp.eq.s32 %p2, 0, 0; setp.lt.and.s32 %p0|%p1, 1, 0, %p2; selp.b32 %r1, 4, 5, %p1;", 4),
        ("setp.ne.f32 %p0, 0f7FC00000, 0f3F800000; selp.b32 %r1, 4, 5, %p0;", 5),
        ("setp.neu.f32 %p0, 0f7FC00000, 0f3F800000; selp.b32 %r1, 4, 5, %p0;", 4),
        ("mov.b32 %r2, 0x1FF; cvt.s32.s8 %r1, %r2;", 2**32 - 1),
        ("cvt.sat.u8.s32 %r1, 300;", 255),
        ("cvt.rzi.s32.f32 %r1, 0fC0200000;", 2**32 - 2),
        ("cvt.rni.s32.f32 %r1, 0f40200000;", 2),
        ("cvt.rzi.s32.f32 %r1, 0f7F800000;", 2**31 - 1),
        ("cvt.rz.f32.s32 %r1, 16777219;", bits(16777218)),
        ("cvt.rn.f16x2.f32 %r1, 0f3F800000, 0f40000000;", 0x3C004000),
        ("cvt.rn.bf16.f32 %rs0, 0f3F818000; cvt.u32.u16 %r1, %rs0;", 0x3F82),
        ("fma.rn.f32 %r1, 0f3F800001, 0f3F7FFFFE, 0fBF800000;", bits(-(2.0**-46))),
        ("max.f32 %r1, 0f80000000, 0f00000000;", 0),
        ("max.f32 %r1, 0f00000000, 0f80000000;", 0),
        ("min.f32 %r1, 0f80000000, 0f00000000;", 2**31),
        ("min.f32 %r1, 0f00000000, 0f80000000;", 2**31),
        ("max.f32 %r1, 0f7FC00000, 0f3F800000;", bits(1)),
        ("ex2.approx.ftz.f32 %r1, 0f40400000;", bits(8)),
        ("add.f16x2 %r1, 0x3C004000, 0x3C003C00;", 0x40004200),
        ("mov.b32 {%rs0, %rs1}, 0x00010002; mov.b32 %r1, {%rs1, %rs0};", 0x00020001),
        (
            "{ .reg .b16 tmp; mov.b32 {tmp, %rs1}, 0x70002; } { .reg .b32 tmp; cvt.u32.u16 tmp, %rs1; mov.b32 %r1, tmp; }",
            7,
        ),
    ],
)
def test_one_threads_arithmetic(body, expected):
    assert set(result(body).view(np.uint32).tolist()) == {expected}


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("shfl.sync.bfly.b32 %r1, %r0, 4, 31, -1;", LANES ^ 4),
        ("shfl.sync.up.b32 %r1, %r0, 2, 0, -1;", np.where(LANES >= 2, LANES - 2, LANES)),
        ("shfl.sync.down.b32 %r1, %r0, 2, 31, -1;", np.where(LANES < 30, LANES + 2, LANES)),
        ("shfl.sync.idx.b32 %r1, %r0, 1, 0x181F, -1;", LANES // 8 * 8 + 1),
        ("redux.sync.add.s32 %r1, %r0, -1;", 496),
        ("and.b32 %r2, %r0, 16; shl.b32 %r2, 0xFFFF, %r2; redux.sync.max.s32 %r1, %r0, %r2;", LANES | 15),
        ("setp.lt.u32 %p0, %r0, 3; vote.sync.ballot.b32 %r1, %p0, -1;", 7),
        ("ld.global.s8 %r1, [%rd0+4];", 1),
        (
            "setp.lt.u32 %p0, %r0, 5; mov.b32 %r1, -1; @%p0 ld.global.b32 { %r1 }, [ %rd2 + 0 ];",
            np.where(LANES < 5, LANES, -1),
        ),
        ("ld.global.v4.b32 {%r2, %r3, %r1, %r4}, [%rd0+16];", 6),
        (
            "mov.b32 %r1, 0; L: add.s32 %r1, %r1, 2; setp.lt.s32 %p0, %r1, %r0; @%p0 bra L;",
            np.maximum(2, LANES + LANES % 2),
        ),
        (
            "setp.eq.u32 %p0, %r0, 0; mov.b32 %r2, 0; @%p0 bra F; J: redux.sync.add.s32 %r1, %r2, -1; bra E; F: mov.b32 %r2, 9; bra J; E:",
            9,
        ),
        ("atom.global.gpu.acq_rel.add.u32 %r1, [%rd0], 2;", 2 * LANES),
        ("atom.global.cas.b32 %r1, [%rd0], 0, 7;", np.where(LANES == 0, 0, 7)),
        ("red.global.max.s32 [%rd0], %r0; ld.global.b32 %r1, [%rd0];", 31),
    ],
)
def test_warps_memory_and_control_flow(body, expected):
    assert (result(body) == expected).all()


def test_an_asynchronous_copy_lands_when_waited_for_and_fills_with_zeros():
    copy = "setp.lt.u32 %p0, %r0, 9; selp.b32 %r2, 4, 0, %p0; cp.async.ca.shared.global [%r19], [%rd2], 4, %r2; cp.async.commit_group;"
    read, x = " ld.shared.b32 %r1, [%r19];", np.arange(1, 10, dtype=np.int32)
    assert result(copy + "cp.async.wait_group 0;" + read, x=x).tolist() == [*x, *[0] * 23]
    with pytest.raises(ptx.Fault, match="race: a thread reads what an asynchronous copy may still write"):
        result(copy + "cp.async.wait_group 1;" + read, x=x)


@pytest.mark.parametrize("transposed", [False, True])
def test_matrix_loads_and_stores(transposed):
    x, suffix = np.arange(64, dtype=np.uint16), ".trans" * transposed
    body = "ld.global.b32 %r2, [%rd2]; st.shared.b32 [%r19], %r2; shl.b32 %r3, %r0, 4;"
    body += f"ldmatrix.sync.aligned.m8n8.x1{suffix}.shared.b16 {{%r1}}, [%r3];"
    matrix = x.reshape(8, 8)
    assert (result(body, x=x).view(np.uint16).reshape(8, 8) == (matrix.T if transposed else matrix)).all()
    body += f"stmatrix.sync.aligned.m8n8.x1{suffix}.shared.b16 [%r3+512], {{%r1}}; ld.shared.b32 %r1, [%r19+512];"
    assert (result(body, x=x).view(np.uint16) == x).all()


def test_mma_follows_the_fragment_layout():
    source = np.random.default_rng(0)
    a, b = source.integers(-3, 4, (16, 8)), source.integers(-3, 4, (8, 8))
    row, column = LANES[:, None] >> 2, 2 * (LANES[:, None] & 3) + np.arange(2)
    x = np.concatenate([a[row, column], a[row + 8, column], b[column, row]]).astype(np.float16).ravel()
    body = """ld.global.b32 %r1, [%rd2]; ld.global.b32 %r2, [%rd2+128]; ld.global.b32 %r3, [%rd2+256]; mov.b32 %r8, 0f3F800000;
      mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%r4, %r5, %r6, %r7}, {%r1, %r2}, {%r3}, {%r8, %r8, %r8, %r8};
      mad.wide.u32 %rd4, %r0, 16, %rd1; st.global.v4.b32 [%rd4], {%r4, %r5, %r6, %r7};"""
    product = a @ b + 1
    out = run(body, x=x, out=np.zeros((32, 4), np.float32))
    assert (out == np.hstack([product[row, column], product[row + 8, column]])).all()


EXCHANGE = "st.shared.b32 [%r19], %r0; BARRIER xor.b32 %r2, %r19, 128; ld.shared.b32 %r1, [%r2];"


def test_barriers_and_equal_copies_are_no_race():
    assert (result(EXCHANGE.replace("BARRIER", "bar.sync 0;"), threads=64) == np.arange(64) ^ 32).all()
    assert (result("st.shared.b32 [smem], 5; ld.shared.b32 %r1, [smem];", threads=64) == 5).all()


@pytest.mark.parametrize(
    ("body", "kind"),
    [
        ("ld.global.b32 %r1, [%rd2+4];", "out-of-bounds"),
        ("st.global.b32 [%rd3+-4], 0;", "out-of-bounds"),
        ("mov.b64 %rd4, 0; ld.global.b32 %r1, [%rd4];", "out-of-bounds"),
        ("ld.shared.b32 %r1, [%r19+1000];", "out-of-bounds"),
        ("ld.global.v2.b32 {%r1, %r2}, [%rd0+4];", "misaligned"),
        ("st.shared.b32 [%r19+2], 0;", "misaligned"),
        (EXCHANGE.replace("BARRIER", ""), "race"),
        ("ld.shared.b32 %r1, [smem]; st.shared.b32 [%r19], 1;", "race"),
        ("st.shared.b32 [smem], %r0;", "race"),
        ("setp.lt.u32 %p0, %r0, 7; @%p0 bra E; bar.sync 0; ret; E: bar.sync 0;", "divergent-barrier"),
        ("L: bra L;", "runaway"),
        ("trap;", "trap"),
    ],
)
def test_faults(body, kind):
    with pytest.raises(ptx.Fault) as caught:
        run(body, threads=64, max_steps=1000)
    assert caught.value.kind == kind


@pytest.mark.parametrize(
    "body",
    [
        "tcgen05.fence::after_thread_sync;",
        "add.sat.u32 %r1, %r0, 1;",
        "add.rz.f16 %r1, %r0, %r0;",
        "mov.u32 %r1, %clock;",
    ],
)
def test_what_it_does_not_know_it_does_not_guess(body):
    with pytest.raises(ptx.Unknown):
        run(body)


def test_blocks_interleave():
    increment = "ld.global.b32 %r1, [%rd3]; add.s32 %r1, %r1, 1; st.global.b32 [%rd3], %r1;"
    assert run(increment, grid=(4,))[0] == 4
    assert min(run(increment, grid=(4,), seed=seed)[0] for seed in range(5)) < 4
    wait_for_the_last = """mov.u32 %r2, %ctaid.x; setp.eq.u32 %p0, %r2, 1; @%p0 st.global.b32 [%rd3], 1;
      W: ld.acquire.gpu.global.b32 %r1, [%rd3]; setp.eq.u32 %p1, %r1, 0; @%p1 bra W;"""
    assert run(wait_for_the_last, grid=(2,), seed=0)[0] == 1


def test_a_huge_buffer_is_at_its_agreed_address_and_only_its_changed_pages_come_back():
    huge = np.broadcast_to(np.uint8(1), (1 << 34) + 8)  # It cannot be written, and a copy would not fit.
    body = """ld.global.b32 %r1, [%rd0+17179869188]; add.s32 %r1, %r1, 1; st.global.b32 [%rd0+17179869188], %r1;
      st.global.b32 [%rd0+65536], 0x01010101; st.global.b64 [%rd0+4088], %rd0; st.global.b64 [%rd0+4096], %rd1;"""
    buffers = {"small": np.zeros(8, np.uint8), "huge": huge}
    arguments = {"x": ("huge", 0), "o": ("small", 4)}
    changes = ptx.launch(module(body), (1,), arguments, buffers=buffers, in_place=False)
    assert list(changes) == ["huge"]
    first, last = changes["huge"]
    assert (first.start, len(first.data)) == (0, 2 * ptx.PAGE)
    assert first.data[4088:4104].view(np.uint64).tolist() == [2 << 48, (1 << 48) + 4]
    assert (last.start, last.data.tolist()) == (1 << 34, [1, 1, 1, 1, 2, 1, 1, 1])
