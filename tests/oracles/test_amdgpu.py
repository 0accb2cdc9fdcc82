"""The AMD machine, on LLVM IR written by hand."""

import ml_dtypes
import numpy as np
import pytest

from fencepost.oracles import amdgpu
from fencepost.oracles.amdgpu.intrinsics import float8_values

LANES = np.arange(64)
FRAME = """
@smem = external addrspace(3) global [0 x i8], align 16
BEFORE
define amdgpu_kernel void @k(ptr addrspace(1) inreg %x, ptr addrspace(1) inreg captures(none) %o) #0 {
entry:
  %t = tail call i32 @llvm.amdgcn.workitem.id.x(), !dbg !1
  %from = getelementptr i32, ptr addrspace(1) %x, i32 %t
  %to = getelementptr i32, ptr addrspace(1) %o, i32 %t
  %own = getelementptr inbounds nuw i32, ptr addrspace(3) @smem, i32 %t
BODY
  ret void
}"""


def run(body, x=None, out=None, threads=64, grid=(1,), before=""):
    """Instructions are parted by semicolons."""
    x = np.arange(threads, dtype=np.int32) if x is None else x
    out = np.zeros(threads, np.int32) if out is None else out
    lines = [line.strip() for line in body.split(";") if line.strip()]
    text = "\n".join(line if line.endswith(":") else f"  {line}" for line in lines)
    module = FRAME.replace("BODY", text).replace("BEFORE", before)
    amdgpu.launch(module, grid, {"x": x, "o": out}, threads=threads, shared=1024)
    return out


def result(body, **options):
    """What each thread leaves in %r."""
    return run(f"{body}; store i32 %r, ptr addrspace(1) %to, align 4", **options)


def fault(body, **options):
    with pytest.raises(amdgpu.Fault) as caught:
        run(body, **options)
    return caught.value.kind


def wrapped(value, bits):
    return value % (1 << bits)


def signed(value, bits):
    return wrapped(value + (1 << bits - 1), bits) - (1 << bits - 1)


def truncated(a, b):
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


INTEGER_MEANINGS = {
    "add": lambda a, b, bits: a + b,
    "sub": lambda a, b, bits: a - b,
    "mul": lambda a, b, bits: a * b,
    "udiv": lambda a, b, bits: a // b,
    "urem": lambda a, b, bits: a % b,
    "sdiv": lambda a, b, bits: truncated(signed(a, bits), signed(b, bits)),
    "srem": lambda a, b, bits: signed(a, bits) - signed(b, bits) * truncated(signed(a, bits), signed(b, bits)),
    "shl": lambda a, b, bits: a << b,
    "lshr": lambda a, b, bits: a >> b,
    "ashr": lambda a, b, bits: signed(a, bits) >> b,
    "xor": lambda a, b, bits: a ^ b,
}


@pytest.mark.parametrize("bits", [4, 8, 16, 24, 33, 64])
@pytest.mark.parametrize("opcode", INTEGER_MEANINGS)
def test_integers_of_any_width(opcode, bits):
    x = np.random.default_rng(0).integers(-(2**31), 2**31, 64).astype(np.int32)
    to, back = ("trunc", "sext") if bits < 32 else ("sext", "trunc")
    body = f"""%v = load i32, ptr addrspace(1) %from; %a = {to} i32 %v to i{bits};
        %c = {opcode} i{bits} %a, 3; %r = {back} i{bits} %c to i32"""
    meanings = [INTEGER_MEANINGS[opcode](wrapped(value, bits), 3, bits) for value in x.tolist()]
    assert result(body, x=x).tolist() == [signed(signed(value, bits), 32) for value in meanings]


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (
            "%a = zext i32 %t to i65; %b = shl i65 %a, 60; %c = lshr i65 %b, 61; %r = trunc i65 %c to i32",
            LANES % 32 // 2,
        ),
        ("%r = call i32 @llvm.ctlz.i32(i32 %t, i1 false)", [32 - int(t).bit_length() for t in LANES]),
        ("%r = call i32 @llvm.cttz.i32(i32 %t, i1 false)", [32] + [int(t & -t).bit_length() - 1 for t in LANES[1:]]),
        ("%r = call i32 @llvm.fshl.i32(i32 1, i32 0, i32 %t)", (1 << LANES % 32).astype(np.int32)),
        ("%r = call i32 @llvm.bswap.i32(i32 %t)", LANES << 24),
        ("%r = call i32 @llvm.usub.sat.i32(i32 %t, i32 9)", np.maximum(LANES - 9, 0)),
        ("%r = call i32 @llvm.amdgcn.perm(i32 %t, i32 32768, i32 218892292)", LANES | 0xFF00 | -(1 << 24)),
        ("%r = call i32 @llvm.amdgcn.sdot4(i32 %t, i32 254, i32 5, i1 false)", 5 - 2 * LANES),
        ("%f = uitofp i32 %t to half; %g = fmul half %f, 0xH4000; %r = fptosi half %g to i32", 2 * LANES),
        ("%f = uitofp i32 %t to bfloat; %g = fsub bfloat %f, 0xR3F80; %r = fptosi bfloat %g to i32", LANES - 1),
        (
            "store <2 x i1> <i1 false, i1 true>, ptr addrspace(3) %own; %b = load i8, ptr addrspace(3) %own; %r = zext i8 %b to i32",
            [2] * 64,
        ),
        ("%r = bitcast float +nan(0x1) to i32", [0x7FC00001] * 64),
        ("%c = fcmp ult float 0x7FF8000000000000, 1.000000e+00; %r = zext i1 %c to i32", [1] * 64),
        ("%c = fcmp olt float 0x7FF8000000000000, f0x3F800000; %r = zext i1 %c to i32", [0] * 64),
        (
            """%v = insertelement <2 x i32> <i32 40, i32 poison>, i32 %t, i64 1;
            %w = shufflevector <2 x i32> %v, <2 x i32> splat (i32 7), <4 x i32> <i32 1, i32 0, i32 2, i32 1>;
            %c = icmp ugt <4 x i32> %w, splat (i32 31); %b = bitcast <4 x i1> %c to i4; %r = zext i4 %b to i32""",
            np.where(LANES > 31, 0b1011, 0b0010),
        ),
    ],
)
def test_values(body, expected):
    assert result(body).tolist() == list(expected)


@pytest.mark.parametrize(("name", "dtype"), [("fp8", ml_dtypes.float8_e4m3fnuz), ("bf8", ml_dtypes.float8_e5m2fnuz)])
def test_8_bit_floats_are_those_of_another_library(name, dtype):
    np.testing.assert_array_equal(float8_values(name), np.arange(256, dtype=np.uint8).view(dtype).astype(np.float32))
    finite = np.sort(float8_values(name)[np.arange(256) != 128])
    x = np.concatenate([finite, (finite[1:] + finite[:-1]) / 2, [1e9, -1e9, np.nan]]).astype(np.float32)
    body = f"""%v = load float, ptr addrspace(1) %from;
        %r = call i32 @llvm.amdgcn.cvt.pk.{name}.f32(float %v, float 0.0, i32 0, i1 false)"""
    with np.errstate(all="ignore"):
        assert (result(body, x=x, threads=512) == x.astype(dtype).view(np.uint8)).all()
    assert result(f"call void @llvm.amdgcn.s.setreg(i32 1473, i32 1); {body}", x=x, threads=512)[-3] == 0x7F


def dpp(control, rows=15, banks=15, zeroes="false"):
    return f"%r = call i32 @llvm.amdgcn.update.dpp.i32(i32 -1, i32 %t, i32 {control}, i32 {rows}, i32 {banks}, i1 {zeroes})"


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (dpp(0b10110001), LANES ^ 1),
        (dpp(0x112), np.where(LANES % 16 >= 2, LANES - 2, -1)),
        (dpp(0x102, zeroes="true"), np.where(LANES % 16 < 14, LANES + 2, 0)),
        (dpp(0x128), LANES ^ 8),
        (dpp(0x114, banks=0b1010), np.where(LANES // 4 % 2, LANES - 4, -1)),
        (dpp(0x142, rows=0b1010), np.where(LANES // 16 % 2, LANES // 16 * 16 - 1, -1)),
        (dpp(0x143), np.where(LANES >= 32, 31, -1)),
        ("%r = call i32 @llvm.amdgcn.ds.swizzle(i32 %t, i32 16415)", LANES ^ 16),
        ("%a = mul i32 %t, 12; %r = call i32 @llvm.amdgcn.ds.bpermute(i32 %a, i32 %t)", LANES * 3 % 64),
        ("%a = mul i32 %t, 12; %r = call i32 @llvm.amdgcn.ds.permute(i32 %a, i32 %t)", LANES * 43 % 64),
        ("%r = call i32 @llvm.amdgcn.readlane.i32(i32 %t, i32 63)", [63] * 64),
        (
            "%l = call i32 @llvm.amdgcn.mbcnt.lo(i32 -1, i32 0); %r = call i32 @llvm.amdgcn.mbcnt.hi(i32 -1, i32 %l)",
            LANES,
        ),
    ],
)
def test_lanes_exchange_values(body, expected):
    assert result(body).tolist() == list(expected)


def test_threads_meet_again_after_a_loop_whose_exit_is_written_first():
    body = """br label %loop; done:; %m = call i64 @llvm.amdgcn.ballot.i64(i1 true); %c = call i64 @llvm.ctpop.i64(i64 %m);
        %n = trunc i64 %c to i32; %r = add i32 %n, %a; br label %end;
        loop:; %i = phi i32 [ 0, %entry ], [ %j, %again ]; %a = phi i32 [ 0, %entry ], [ %b, %again ];
        %b = phi i32 [ 100, %entry ], [ %a, %again ]; %stop = icmp eq i32 %i, %t; br i1 %stop, label %done, label %again;
        again:; %j = add i32 %i, 1; br label %loop; end:"""
    assert result(body, threads=128).tolist() == [64, 164] * 64


def test_a_switch_and_a_call():
    callee = """define internal fastcc { i32, i32 } @f(i32 %0) {
  switch i32 %0, label %other [
    i32 3, label %three
  ]
three:
  ret { i32, i32 } { i32 0, i32 30 }
other:
  %2 = insertvalue { i32, i32 } poison, i32 %0, 1
  ret { i32, i32 } %2
}"""
    body = "%p = tail call fastcc { i32, i32 } @f(i32 %t); %r = extractvalue { i32, i32 } %p, 1"
    assert result(body, before=callee).tolist() == np.where(LANES == 3, 30, LANES).tolist()


@pytest.mark.parametrize(("side", "depth", "registers"), [(32, 8, 16), (16, 16, 4)])
def test_mfma_has_the_layouts_of_the_instruction_set(side, depth, registers):
    random = np.random.default_rng(0)
    a, b = random.integers(-4, 5, (side, depth)), random.integers(-4, 5, (depth, side))
    ks = LANES[:, None] // side * 4 + np.arange(4)
    x = np.concatenate([a[LANES[:, None] % side, ks], b[ks, LANES[:, None] % side]], 1).astype(np.float16)
    body = f"""%pa = getelementptr <8 x half>, ptr addrspace(1) %x, i32 %t; %pb = getelementptr i8, ptr addrspace(1) %pa, i32 8;
        %a = load <4 x half>, ptr addrspace(1) %pa; %b = load <4 x half>, ptr addrspace(1) %pb;
        %d = call <{registers} x float> @llvm.amdgcn.mfma.f32.{side}x{side}x{depth}f16(<4 x half> %a, <4 x half> %b, <{registers} x float> splat (float 1.0), i32 0, i32 0, i32 0);
        %pd = getelementptr <{registers} x float>, ptr addrspace(1) %o, i32 %t; store <{registers} x float> %d, ptr addrspace(1) %pd"""
    out = run(body, x=x, out=np.zeros((64, registers), np.float32))
    for (lane, register), value in np.ndenumerate(out):
        row = 8 * (register // 4) + 4 * (lane // side) + register % 4
        assert value == (a @ b)[row, lane % side] + 1


BUFFER = (
    "%b = call ptr addrspace(8) @llvm.amdgcn.make.buffer.rsrc.p8.p1(ptr addrspace(1) %x, i16 0, i64 2147483646, i32 0);"
)
BUFFER_LOAD = "%r = call i32 @llvm.amdgcn.raw.ptr.buffer.load.i32(ptr addrspace(8) %b, i32 %at, i32 0, i32 0)"


def test_a_buffer_load_beyond_its_resource_is_zero_and_beyond_its_allocation_a_fault():
    masked = f"{BUFFER} %in = icmp ult i32 %t, 9; %s = shl i32 %t, 2; %at = select i1 %in, i32 %s, i32 -2147483648; {BUFFER_LOAD}"
    assert result(masked, x=np.ones(9, np.int32)).tolist() == [1] * 9 + [0] * 55
    assert fault(masked, x=np.ones(8, np.int32)) == "out-of-bounds"


def test_an_access_need_not_be_aligned():
    body = "%p = getelementptr i8, ptr addrspace(1) %x, i32 %t; %r = load i32, ptr addrspace(1) %p, align 1"
    assert result(body, x=np.arange(67, dtype=np.uint8))[1] == 0x04030201


def test_atomics_of_all_workgroups_add_up():
    body = '%old = atomicrmw add ptr addrspace(1) %o, i32 %t syncscope("agent") monotonic, align 4'
    assert run(body, grid=(3,))[0] == 3 * LANES.sum()


RELEASE = 'fence syncscope("workgroup") release;'
BARRIER = "call void @llvm.amdgcn.s.barrier();"


def exchange(between):
    return f"""store i32 %t, ptr addrspace(3) %own; {between} %u = xor i32 %t, 64;
        %other = getelementptr i32, ptr addrspace(3) @smem, i32 %u; %r = load i32, ptr addrspace(3) %other"""


@pytest.mark.parametrize("release", [RELEASE, "call void @llvm.amdgcn.s.waitcnt(i32 49279);"])
def test_a_released_store_is_seen_after_a_barrier(release):
    assert result(exchange(release + BARRIER), threads=128).tolist() == (np.arange(128) ^ 64).tolist()


@pytest.mark.parametrize(
    "between", ["", RELEASE, BARRIER, BARRIER + RELEASE, RELEASE.replace("workgroup", "wavefront") + BARRIER]
)
def test_a_store_needs_both_its_fence_and_a_barrier(between):
    assert fault(exchange(between), threads=128) == "race"


def test_waves_may_meet_at_different_barriers():
    split = f"""{RELEASE} %low = icmp ult i32 %t, 64; br i1 %low, label %a, label %b;
        a:; {BARRIER} br label %c; b:; {BARRIER} br label %c; c:;"""
    assert result(exchange(split), threads=128)[0] == 64


@pytest.mark.parametrize(
    ("body", "kind"),
    [
        ("%p = getelementptr i32, ptr addrspace(3) %own, i32 200; store i32 0, ptr addrspace(3) %p", "out-of-bounds"),
        ("call void @llvm.trap()", "trap"),
        ("unreachable; after:", "trap"),
    ],
)
def test_faults(body, kind):
    assert fault(body) == kind


@pytest.mark.parametrize(
    ("body", "named"),
    [
        ("%p = alloca i32, addrspace(5)", "alloca"),
        ("%r = call i64 @llvm.amdgcn.s.memtime()", "llvm.amdgcn.s.memtime"),
        ('call void asm sideeffect "s_nop 0", ""()', "inline assembly"),
        ("call void @__ockl_printf_begin()", "__ockl_printf_begin"),
        ("%r = add novel i32 %t, 1", "add"),
        ("%r = add i32 %t, 1 novel", "add"),
        ("%r = load i32, ptr addrspace(1) @table", "table"),
        ("%p = addrspacecast ptr addrspace(3) %own to ptr", "address space 3"),
        (
            "%p = call ptr addrspace(4) @llvm.amdgcn.implicitarg.ptr(); %r = load <8 x i32>, ptr addrspace(4) %p",
            "implicitarg",
        ),
        (dpp(0x1F0), "update.dpp"),
        ("call void @llvm.amdgcn.s.setreg(i32 1, i32 1)", "s.setreg"),
    ],
)
def test_what_is_not_modelled_is_refused_by_name(body, named):
    with pytest.raises(amdgpu.Unknown, match=named):
        run(body)


def test_a_grid_that_cannot_be_dispatched_is_refused():
    with pytest.raises(amdgpu.Unknown, match="2\\^32 threads"):
        run("", grid=(1 << 26,))
