"""Hopper's asynchronous instructions, on kernels written by hand from the ISA's text."""

import numpy as np
import pytest
from ptx_kernels import fault, refusal, result

from fencepost.oracles import ptx

FIRST = "setp.eq.u32 %p0, %r0, 0;"
INIT = FIRST + " @%p0 mbarrier.init.shared::cta.b64 [smem+512], COUNT; bar.sync 0;"


def wait(parity=0, place="smem+512"):
    return (
        f"{{ .reg .pred done; W: mbarrier.try_wait.parity.shared::cta.b64 done, [{place}], {parity}; @!done bra W; }}"
    )


def handover(count=32, arrive="mbarrier.arrive.shared::cta.b64 _, [smem+512];", waiting=None):
    """The second warp stores, and the first, which has the lower addresses and so runs first, loads."""
    return f"""{INIT.replace("COUNT", str(count))} setp.ge.u32 %p1, %r0, 32; @%p1 bra PRODUCE;
        {wait() if waiting is None else waiting} ld.shared.b32 %r1, [%r19+128]; bra END;
        PRODUCE: st.shared.b32 [%r19], %r0; {arrive} mov.b32 %r1, 0; END:"""


def test_a_warp_that_waits_lets_its_producer_run():
    assert result(handover(), threads=64)[:32].tolist() == list(range(32, 64))


def test_a_warp_that_spins_lets_its_producer_run():
    assert result(handover(waiting=wait().replace("try_wait", "test_wait")), threads=64)[0] == 32


@pytest.mark.parametrize("waiting", ["", wait(parity=1)], ids=["no wait", "the phase before"])
def test_a_consumer_that_does_not_wait_races(waiting):
    assert fault(handover(waiting=waiting), threads=64).kind == "race"


@pytest.mark.parametrize("broken", [{"count": 33}, {"arrive": ""}])
def test_a_phase_that_never_completes_is_a_hang(broken):
    assert "never completes" in str(fault(handover(**broken), threads=64))


def test_a_wait_with_no_loop_times_out():
    body = (
        INIT.replace("COUNT", "1") + "mbarrier.try_wait.parity.shared.b64 %p1, [smem+512], 0; selp.b32 %r1, 1, 2, %p1;"
    )
    assert set(result(body)) == {2}


@pytest.mark.parametrize(
    ("body", "said"),
    [
        (wait(), "not initialised"),
        (INIT.replace("COUNT", "1") + "st.shared.b32 [smem+512], 0;" + wait(1), "overwritten"),
        (INIT.replace("COUNT", "1") + "@%p0 mbarrier.arrive.shared.b64 _, [smem+512], 2;", "too many arrivals"),
    ],
)
def test_a_barrier_that_is_misused_is_a_fault(body, said):
    assert said in str(fault(body))


def test_one_lane_of_each_warp_is_elected():
    assert np.flatnonzero(result("elect.sync _|%p1, -1; selp.b32 %r1, 1, 0, %p1;", threads=64)).tolist() == [0, 32]


COPIER = """
.extern .shared .align 16 .b8 smem[];
.visible .entry k(.param .align 64 .b8 k_map[128], .param .u64 k_o) .reqntid 64 {
 .reg .pred %p<4>; .reg .b32 %r<20>; .reg .b64 %rd<8>;
 mov.b64 %rd0, k_map; cvta.param.u64 %rd0, %rd0; ld.param.u64 %rd1, [k_o];
 mov.u32 %r0, %tid.x; shl.b32 %r19, %r0, 4; mad.wide.u32 %rd3, %r0, 16, %rd1; setp.eq.u32 %p0, %r0, 0;
 @%p0 mbarrier.init.shared::cta.b64 [smem+2048], 1; bar.sync 0;
 BODY ret; }"""
EXPECT = "@%p0 mbarrier.arrive.expect_tx.shared::cta.b64 _, [smem+2048], 1024;"
LOAD = """@%p0 cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes
    [smem], [%rd0, {COLUMN, ROW}], [smem+2048];"""
LANDED = wait(place="smem+2048")
DUMP = "ld.shared.v4.b32 {%r1, %r2, %r3, %r4}, [%r19]; st.global.v4.b32 [%rd3], {%r1, %r2, %r3, %r4};"
FILL = "st.shared.v4.b32 [%r19], {%r0, %r0, %r0, %r0};"
FENCE = "fence.proxy.async.shared::cta;"
STORE = "@%p0 cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [%rd0, {COLUMN, ROW}], [smem];"
STORED = "cp.async.bulk.commit_group; cp.async.bulk.wait_group.read 0;"
MEET = "bar.sync 0;"
INT32 = 3


def copy(*steps, tensor=None, box=(8, 32), corner=(0, 0), swizzle=0, shape=None):
    """Returns the 1,024 bytes that `DUMP` finds in shared memory, as the box."""
    tensor = np.arange(1, 16 * 64 + 1, dtype=np.int32).reshape(16, 64) if tensor is None else tensor
    body = " ".join(steps).replace("ROW", str(corner[0])).replace("COLUMN", str(corner[1]))
    described = ptx.TensorMap(tensor, shape or tensor.shape, (tensor.shape[1], 1), box, INT32, swizzle)
    out = np.zeros(box, np.int32)
    ptx.launch(COPIER.replace("BODY", body), (1,), {"x": described, "o": out}, shared=2056)
    return out


def test_a_box_that_leaves_its_tensor_is_filled_with_zeros():
    tensor = np.arange(1, 16 * 64 + 1, dtype=np.int32).reshape(16, 64)
    expected = np.zeros((8, 32), np.int32)
    expected[2:, :22] = tensor[:6, 40:62]
    assert (copy(EXPECT, LOAD, LANDED, DUMP, corner=(-2, 40), shape=(16, 62)) == expected).all()


@pytest.mark.parametrize(
    ("swizzle", "box", "lines"),
    [
        (1, (32, 8), [[0, 1, 2, 3, 4, 5, 6, 7], [1, 0, 3, 2, 5, 4, 7, 6], [0, 1, 2, 3, 4, 5, 6, 7]]),
        (2, (16, 16), [[0, 1, 2, 3, 4, 5, 6, 7], [1, 0, 3, 2, 5, 4, 7, 6], [2, 3, 0, 1, 6, 7, 4, 5]]),
        (3, (8, 32), [[0, 1, 2, 3, 4, 5, 6, 7], [1, 0, 3, 2, 5, 4, 7, 6], [2, 3, 0, 1, 6, 7, 4, 5]]),
    ],
)
def test_swizzles_order_the_units_of_a_line_as_the_isa_lists_them(swizzle, box, lines):
    units = np.arange(64, dtype=np.int32).repeat(4).reshape(box)
    found = copy(EXPECT, LOAD, LANDED, DUMP, tensor=units, box=box, swizzle=swizzle).reshape(8, 8, 4)[..., 0]
    assert (found[:3] % 8).tolist() == lines
    assert (found[4] % 8).tolist() == ([4, 5, 6, 7, 0, 1, 2, 3] if swizzle == 3 else lines[0])


def test_a_store_leaves_alone_what_is_outside_its_tensor():
    tensor = np.full((16, 64), -1, np.int32)
    copy(FILL, FENCE, MEET, STORE, STORED, tensor=tensor, corner=(12, 32), shape=(15, 62))
    expected = np.full((16, 64), -1)
    expected[12:15, 32:62] = np.arange(64).repeat(4).reshape(8, 32)[:3, :30]
    assert (tensor == expected).all()


def test_a_reducing_store_adds():
    tensor = np.full((8, 32), 100, np.int32)
    adding = STORE.replace("cp.async", "cp.reduce.async").replace("bulk_group", "add.bulk_group")
    copy(FILL, FENCE, MEET, adding, STORED, tensor=tensor)
    assert (tensor.ravel() == 100 + np.arange(64).repeat(4)).all()


@pytest.mark.parametrize(
    "steps",
    [
        (FILL, MEET, FENCE, STORE, STORED, MEET, DUMP),
        (FILL, FENCE, MEET, STORE, STORED, MEET, FILL.replace("%r0", "7")),
        (DUMP, FENCE, MEET, EXPECT, LOAD, LANDED, DUMP),
        (LOAD, EXPECT, "@!%p0 bra B;", LANDED, "B:", MEET, DUMP),
    ],
)
def test_what_is_ordered_is_no_race(steps):
    copy(*steps)


@pytest.mark.parametrize(
    ("steps", "rule"),
    [
        ((EXPECT, LOAD, MEET, DUMP), "no wait for tensor copy to write"),
        ((EXPECT, LOAD, "@!%p0 bra B;", LANDED, "B:", DUMP), "no wait for tensor copy to write"),
        ((FILL, MEET, STORE), "no proxy fence before tensor copy"),
        ((FENCE, FILL, MEET, STORE), "no proxy fence before tensor copy"),
        ((FILL, "@%p0 " + FENCE, MEET, STORE), "no proxy fence before tensor copy"),
        ((FILL, "fence.proxy.async.global;", MEET, STORE), "no proxy fence before tensor copy"),
        ((DUMP, MEET, EXPECT, LOAD), "no proxy fence before tensor copy"),
        ((FILL, FENCE, MEET, STORE, MEET, FILL.replace("%r0", "7")), "no wait for tensor copy to read"),
        ((FILL, FENCE, MEET, STORE, STORED, FILL.replace("%r0", "7")), "no wait for tensor copy to read"),
        ((FILL, FENCE, STORE), ""),
    ],
)
def test_a_missing_wait_fence_or_barrier_is_a_race(steps, rule):
    with pytest.raises(ptx.Fault) as caught:
        copy(*steps)
    assert (caught.value.kind, caught.value.rule) == ("race", rule)


def test_expecting_other_bytes_than_come_is_a_hang():
    with pytest.raises(ptx.Fault, match="never completes"):
        copy(EXPECT.replace("1024", "2048"), LOAD, LANDED)


def test_a_map_that_claims_more_than_its_buffer_is_out_of_bounds():
    with pytest.raises(ptx.Fault, match="out-of-bounds"):
        copy(EXPECT, LOAD, LANDED, corner=(12, 0), shape=(20, 64))


@pytest.mark.parametrize(
    ("options", "named"), [({"corner": (0, 1)}, "multiple of 16"), ({"swizzle": 1}, "do not fit its swizzle")]
)
def test_a_copy_beyond_the_documented_limits_is_refused(options, named):
    with pytest.raises(ptx.Unknown, match=named):
        copy(EXPECT, LOAD, LANDED, **options)


MULTIPLIER = """
.extern .shared .align 16 .b8 smem[];
.visible .entry k(.param .u64 k_x, .param .u64 k_o) .reqntid 128 {
 .reg .pred %p<2>; .reg .b32 %r<20>; .reg .b64 %rd<8>;
 ld.param.u64 %rd0, [k_x]; ld.param.u64 %rd1, [k_o]; mov.u32 %r0, %tid.x;
 mov.u32 %r18, %r0; COPY: mad.wide.u32 %rd2, %r18, 4, %rd0; ld.global.b32 %r1, [%rd2]; shl.b32 %r19, %r18, 2;
 st.shared.b32 [%r19], %r1; add.u32 %r18, %r18, 128; setp.lt.u32 %p0, %r18, 4096; @%p0 bra COPY;
 fence.proxy.async; bar.sync 0; wgmma.fence.sync.aligned;
 wgmma.mma_async.sync.aligned.m64n16k16.f32.f16.f16 {%r1, %r2, %r3, %r4, %r5, %r6, %r7, %r8}, LEFT, RIGHT, 0, 1, -1, TRANSPOSED;
 wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0; bar.sync 0; st.shared.b32 [smem+8192], 1;
 mad.wide.u32 %rd3, %r0, 32, %rd1; st.global.v4.b32 [%rd3], {%r1, %r2, %r3, %r4};
 st.global.v4.b32 [%rd3+16], {%r5, %r6, %r7, %r8}; ret; }"""
SPANS = {0: 1, 3: 2, 2: 4, 1: 8}  # by mode, in units of 16 bytes
LEADING, STRIDE = 2048, 1024


def laid_out(memory, start, matrix, mode, transposed):
    """By the ISA's table of canonical layouts, in elements, with T = 8. Returns the descriptor."""
    span, leading, stride = SPANS[mode], LEADING // 2, STRIDE // 2
    if mode == 0 and not transposed:
        stride = 64
    for (row, k), value in np.ndenumerate(matrix):
        if not transposed:
            offset = row % 8 * 8 * span + row // 8 * stride + k % 8 + k // 8 * (8 if mode else leading)
        elif mode:
            leading = 8 * 8 * span
            offset = row % 8 + row // 8 % span * 8 + row // (8 * span) * leading + k % 8 * 8 * span + k // 8 * stride
        else:
            stride = 64
            offset = row % 8 + row // 8 * stride + k % 8 * 8 + k // 8 * leading
        byte = start + 2 * offset
        memory[(byte ^ (byte >> 7) % span << 4) // 2] = value
    return mode << 62 | stride // 8 << 32 | leading // 8 << 16 | start // 16


def multiplied(mode, transposed, edit=lambda text: text):
    random = np.random.default_rng(0)
    a, b = random.integers(-4, 5, (64, 16)), random.integers(-4, 5, (16, 16))
    memory = np.zeros(8192, np.float16)
    left = laid_out(memory, 0, a, mode, transposed)
    right = laid_out(memory, 8192, b.T, mode, transposed)
    text = MULTIPLIER.replace("LEFT", str(left)).replace("RIGHT", str(right))
    out = np.zeros((128, 8), np.float32)
    ptx.launch(
        edit(text.replace("TRANSPOSED", f"{transposed}, {transposed}")), (1,), {"x": memory, "o": out}, shared=16384
    )
    found = np.zeros((64, 16))
    for (thread, register), value in np.ndenumerate(out):
        row = thread // 32 * 16 + thread % 32 // 4 + register // 2 % 2 * 8
        found[row, register // 4 * 8 + thread % 4 * 2 + register % 2] = value
    return found, -(a @ b)


@pytest.mark.parametrize("transposed", [0, 1])
@pytest.mark.parametrize("mode", SPANS)
def test_wgmma_reads_each_canonical_layout(mode, transposed):
    found, expected = multiplied(mode, transposed)
    assert (found == expected).all()


@pytest.mark.parametrize(
    ("dropped", "rule"),
    [
        ("fence.proxy.async;", "no proxy fence before wgmma"),
        ("wgmma.wait_group.sync.aligned 0;", "no wait for wgmma to read"),
        ("wgmma.commit_group.sync.aligned;", "no wait for wgmma to read"),
    ],
)
def test_wgmma_needs_its_fence_and_its_wait(dropped, rule):
    with pytest.raises(ptx.Fault) as caught:
        multiplied(1, 0, lambda text: text.replace(dropped, ""))
    assert caught.value.rule == rule


@pytest.mark.parametrize(
    ("body", "named"),
    [
        ("mbarrier.arrive_drop.shared.b64 _, [smem];", "arrive_drop"),
        ("mbarrier.arrive.relaxed.cta.shared.b64 _, [smem];", "relaxed"),
        (STORE.replace("@%p0", "").replace("COLUMN, ROW", "0, 0").replace("2d", "2d.im2col_no_offs"), "im2col"),
        ("wgmma.mma_async.sp.sync.aligned.m64n8k32.f32.f16.f16 {%r1}, %rd0, %rd1, %r2, 0, 1, 1, 1, 0, 0;", ".sp"),
    ],
)
def test_the_rest_of_hopper_is_refused_by_name(body, named):
    assert named in refusal(body)


def test_a_store_at_a_negative_coordinate_is_refused():
    with pytest.raises(ptx.Unknown, match="negative coordinate"):
        copy(FILL, FENCE, MEET, STORE, corner=(-4, 0))
