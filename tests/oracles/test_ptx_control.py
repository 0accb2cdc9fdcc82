"""Calls, branches, barriers and member masks in the PTX machine, on kernels written here."""

import numpy as np
import pytest
from ptx_kernels import LANES, fault, refusal, result, run

from fencepost.oracles import ptx

JUNK = np.uint32(0xCDCDCDCD).view(np.int32)
FUNCTIONS = """
.func (.param .b32 out) twice(.param .b32 in) {
 .reg .pred %p<1>; .reg .b32 %r<2>;
 ld.param.b32 %r0, [in]; add.s32 %r1, %r0, %r0; st.param.b32 [out], %r1;
 setp.lt.u32 %p0, %r0, 10; @%p0 ret;
 st.param.b32 [out], -1; ret; }
.func (.param .b32 out) four_times(.param .b32 in) {
 .reg .b32 %r<2>;
 ld.param.b32 %r0, [in];
 { .param .b32 a; .param .b32 r; st.param.b32 [a], %r0; call.uni (r), twice, (a); ld.param.b32 %r1, [r]; }
 { .param .b32 a; .param .b32 r; st.param.b32 [a], %r1; call.uni (r), twice, (a); ld.param.b32 %r1, [r]; }
 st.param.b32 [out], %r1; ret; }
.func forever() { call forever; ret; }
.func strange() { .reg .v2 .b32 pair; ret; }
.func leave() { exit; }
"""


def calling(name, guard=""):
    return f"""{{ .param .b32 a; .param .b32 r; st.param.b32 [a], %r0; st.param.b32 [r], 7;
      {guard} call (r), {name}, (a); ld.param.b32 %r1, [r]; }}"""


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (calling("twice"), np.where(LANES < 10, 2 * LANES, -1)),
        (calling("four_times") + "add.s32 %r1, %r1, %r0;", np.where(LANES < 5, 4 * LANES, -1) + LANES),
        ("setp.lt.u32 %p0, %r0, 3;" + calling("twice", "@%p0"), np.where(LANES < 3, 2 * LANES, 7)),
        ("mov.b32 %r1, 5; setp.lt.u32 %p0, %r0, 3; @%p0 call leave;", np.where(LANES < 3, 0, 5)),
    ],
)
def test_a_call_has_registers_of_its_own_and_returns_to_each_thread(body, expected):
    assert (result(body, before=FUNCTIONS) == expected).all()


@pytest.mark.parametrize(
    ("body", "named"),
    [
        ("call forever;", "recursive"),
        ("call strange;", ".reg .v2"),
        ("call malloc;", "function malloc"),
        ("call %rd0, (), prototype;", "through a pointer"),
        ("{ .param .b64 a; .param .b32 r; call (r), twice, (a); }", "a as a parameter of 4 bytes"),
        ("{ .param .b32 r; call (r), twice, (); }", "0 values in place of 1"),
    ],
)
def test_a_call_that_is_not_modelled_refuses_only_a_launch_that_makes_it(body, named):
    assert named in refusal(body, before=FUNCTIONS)
    assert (result(f"mov.b32 %r1, 1; bra E; {body} E:", before=FUNCTIONS) == 1).all()


STRINGS = ".global .align 1 .b8 what[4] = {105, 60, 110}; .global .align 1 .b8 where[5] = {97, 46, 112, 121};"


def test_a_failed_assertion_is_a_fault_with_its_place():
    body = """setp.lt.u32 %p0, %r0, LIMIT; @%p0 bra E;
      { .param .b64 a; .param .b64 b; .param .b32 c; .param .b64 d; .param .b64 e;
        mov.b64 %rd4, what; cvta.global.u64 %rd4, %rd4; st.param.b64 [a], %rd4;
        mov.b64 %rd4, where; st.param.b64 [b], %rd4; st.param.b32 [c], 12;
        call.uni __assertfail, (a, b, c, d, e); } E:"""
    run(body.replace("LIMIT", "32"), before=STRINGS)
    failed = fault(body.replace("LIMIT", "31"), before=STRINGS)
    assert isinstance(failed, ptx.AssertionFailed)
    assert (failed.kind, failed.message, failed.file, failed.line) == ("trap", "i<n", "a.py", 12)


def test_printing_changes_nothing_and_its_result_is_not_guessed():
    body = "mov.b32 %r1, 3; { .param .b64 a; .param .b64 b; .param .b32 r; call.uni (r), vprintf, (a, b); READ }"
    assert (result(body.replace("READ", "")) == 3).all()
    assert "nothing has written" in refusal(body.replace("READ", "ld.param.b32 %r1, [r];"))


def test_an_indexed_branch():
    body = """rem.u32 %r2, %r0, COUNT; T: .branchtargets A, B, A; brx.idx %r2, T;
      A: mov.b32 %r1, 4; bra E; B: mov.b32 %r1, 5; E:"""
    assert (result(body.replace("COUNT", "3")) == np.where(LANES % 3 == 1, 5, 4)).all()
    assert fault(body.replace("COUNT", "4")).kind == "out-of-bounds"


def test_inline_assembly_has_labels_of_its_own():
    count_to = "{{ .reg .pred p; L: add.s32 %r1, %r1, 1; setp.lt.s32 p, %r1, {}; @p bra L; }} add.s32 %r1, %r1, 100;"
    assert (result("mov.b32 %r1, 0;" + count_to.format(3) + count_to.format(110)) == 210).all()


def test_the_carry_flag_belongs_to_each_thread():
    body = "add.cc.u32 %r2, %r0, -16; setp.lt.u32 %p0, %r0, 4; @%p0 add.cc.u32 %r2, -1, -1; addc.u32 %r1, 10, 0;"
    assert (result(body) == 10 + ((LANES >= 16) | (LANES < 4))).all()


LOW_HALF = "mov.b32 %r1, -1; setp.ge.u32 %p3, %r0, 16; @%p3 bra E;"


def in_low_half(values):
    return np.where(LANES < 16, values, -1)


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (LOW_HALF + "shfl.sync.bfly.b32 %r1, %r0, 1, 31, 0xFFFF; E:", in_low_half(LANES ^ 1)),
        (
            LOW_HALF + "shfl.sync.down.b32 %r1, %r0, 4, 31, 0xFFFF; E:",
            in_low_half(np.where(LANES < 12, LANES + 4, JUNK)),
        ),
        (
            "and.b32 %r2, %r0, 16; shl.b32 %r2, 0xFFFF, %r2; shfl.sync.idx.b32 %r1, %r0, 3, 31, %r2;",
            np.where(LANES < 16, 3, JUNK),
        ),
        (LOW_HALF + "activemask.b32 %r1; E:", in_low_half(0xFFFF)),
        ("activemask.b32 %r1;", -1),
        (LOW_HALF + "redux.sync.add.u32 %r1, %r0, 0xFFFF; E:", in_low_half(120)),
        (LOW_HALF + "vote.sync.all.pred %p0, !%p3, 0xFFFF; selp.b32 %r1, 1, 0, %p0; E:", in_low_half(1)),
        ("setp.eq.u32 %p0, %r0, 9; vote.sync.uni.pred %p1, %p0, -1; selp.b32 %r1, 1, 2, %p1;", 2),
        ("setp.ge.u32 %p0, %r0, 8; @%p0 exit; redux.sync.max.u32 %r1, %r0, -1;", np.where(LANES < 8, 7, 0)),
        ("setp.ge.u32 %p0, %r0, 8; @%p0 exit; vote.sync.ballot.b32 %r1, 1, -1;", np.where(LANES < 8, 255, 0)),
        ("and.b32 %r2, %r0, 3; match.any.sync.b32 %r1, %r2, -1; and.b32 %r1, %r1, 255;", 0x11 << (LANES & 3)),
        ("match.all.sync.b64 %r1|%p0, %rd0, -1; @!%p0 trap;", -1),
        ("match.all.sync.b32 %r1|%p0, %r0, -1; @%p0 trap;", 0),
        ("mov.u32 %r1, %lanemask_lt;", (1 << LANES) - 1),
    ],
)
def test_only_the_members_of_a_mask_exchange_values(body, expected):
    assert (result(body) == expected).all()


def test_a_member_mask_that_cannot_be_honoured():
    assert "not in its own member mask" in refusal("shfl.sync.bfly.b32 %r1, %r0, 1, 31, 0xFFFF;")
    assert fault(LOW_HALF + "shfl.sync.bfly.b32 %r1, %r0, 1, 31, -1; E: bar.sync 0;").kind == "divergent-barrier"
    assert "different instructions" in refusal(LOW_HALF + "bar.warp.sync -1; ret; E: bar.warp.sync -1;")
    assert "part of a warp" in refusal(LOW_HALF + "ldmatrix.sync.aligned.m8n8.x1.shared.b16 {%r1}, [smem]; E:")


def by_warp(*bodies):
    """A block in which each warp runs one of these, and then leaves %r1."""
    body = "mov.b32 %r1, 0; shr.u32 %r2, %r0, 5;"
    for warp, own in enumerate(bodies):
        body += f"setp.ne.u32 %p3, %r2, {warp}; @%p3 bra N{warp}; {own} bra E; N{warp}:"
    return {"body": body + "E: st.global.b32 [%rd3], %r1;", "threads": 32 * len(bodies), "max_steps": 1000}


PUT = "st.shared.b32 [smem], 5;"
GET = "ld.shared.b32 %r1, [smem];"


@pytest.mark.parametrize("leaving", ["@%p0 exit;", "@%p0 bra E;"])
@pytest.mark.parametrize("staying", [7, 32, 40])
def test_a_barrier_does_not_wait_for_threads_that_have_exited(leaving, staying):
    body = f"""setp.ge.u32 %p0, %r0, {staying}; {leaving} st.shared.b32 [%r19], %r0; bar.sync 0;
      ld.shared.b32 %r1, [smem+{4 * staying - 4}]; st.global.b32 [%rd3], %r1; E:"""
    assert (run(body, threads=96) == np.where(np.arange(96) < staying, staying - 1, 0)).all()


@pytest.mark.parametrize(
    ("bodies", "expected"),
    [
        ((PUT + "bar.sync 1, 64;", "bar.sync 1, 64;" + GET, "bar.sync 2, 32;"), [0, 5, 0]),
        (("bar.sync 1, 64;" + GET, PUT + "bar.arrive 1, 64;"), [5, 0]),
        ((PUT + "barrier.sync 3;", "barrier.sync 3;" + GET), [0, 5]),
        ((PUT + "bar.sync 1, 64;", "bar.sync 1, 64; bar.sync 2, 64;", "bar.sync 2, 64;" + GET), [0, 0, 5]),
        (
            (
                PUT + "bar.arrive 1, 64; bar.sync 2, 64; st.shared.b32 [smem], 6;",
                f"bar.sync 1, 64; {GET} bar.arrive 2, 64;",
            ),
            [0, 5],
        ),
    ],
)
def test_a_named_barrier_orders_the_warps_that_meet_there(bodies, expected):
    assert run(**by_warp(*bodies))[::32].tolist() == expected


@pytest.mark.parametrize(
    ("bodies", "kind"),
    [
        (("bar.sync 0;", "bar.sync 1;"), "divergent-barrier"),
        (("barrier.sync 0;", "barrier.sync 1;"), "divergent-barrier"),
        (("bar.sync 0;", "bar.sync 0;"), "divergent-barrier"),
        (("bar.sync 1, 96;", "bar.sync 1, 96;"), "divergent-barrier"),
        ((PUT + "bar.sync 1, 64;", "bar.sync 1, 64;", "bar.sync 2, 32;" + GET), "race"),
        ((PUT + "bar.sync 1, 32;", "bar.sync 1, 32;" + GET), "race"),
        (("bar.arrive 1, 64;" + PUT, "bar.sync 1, 64;" + GET), "race"),
        ((PUT + "bar.sync 1, 64;", "bar.arrive 1, 64;" + GET), "race"),
        ((PUT + "bar.sync 1, 96;", "bar.sync 1, 96; st.shared.b32 [smem], 6;", "bar.sync 1, 96;" + GET), "race"),
    ],
)
def test_a_barrier_s_number_and_count_matter(bodies, kind):
    assert fault(**by_warp(*bodies)).kind == kind


def test_one_instruction_may_name_different_barriers():
    body = "shr.u32 %r2, %r0, 6; st.shared.b32 [%r19], %r0; bar.sync %r2, 64; xor.b32 %r2, %r19, FLIP; ld.shared.b32 %r1, [%r2];"
    assert (result(body.replace("FLIP", "128"), threads=128) == np.arange(128) ^ 32).all()
    assert fault(body.replace("FLIP", "256"), threads=128).kind == "race"


@pytest.mark.parametrize("body", ["bar.sync 16;", "bar.sync 0, 48;", "bar.sync %r0;", "bar.arrive 0;"])
def test_a_barrier_that_the_isa_leaves_undefined_is_refused(body):
    assert "bar" in refusal(body, threads=64)


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("bar.red.popc.u32 %r1, 0, %p0;", 40),
        ("bar.red.popc.u32 %r1, 1, 64, !%p0;", 24),
        ("bar.red.and.pred %p1, 0, %p0; selp.b32 %r1, 1, 2, %p1;", 2),
        ("barrier.cta.red.or.aligned.pred %p1, 0, %p0; selp.b32 %r1, 1, 2, %p1;", 1),
    ],
)
def test_a_barrier_that_reduces(body, expected):
    assert (result("setp.lt.u32 %p0, %r0, 40;" + body, threads=64) == expected).all()
