"""The PTX machine's reader is closed: what it does not model it refuses by name, and nothing else escapes it."""

import contextlib
import random
import re

import numpy as np
import pytest
from ptx_kernels import module, refusal, result, run

from fencepost.oracles import ptx


@pytest.mark.parametrize(
    ("body", "named"),
    [
        ("ld.mmio.relaxed.sys.global.b32 %r1, [%rd0];", "ld.mmio"),
        ("ld.global.L2::evict_never.b32 %r1, [%rd0];", "L2::evict_never"),
        ("mapa.shared::cluster.u32 %r1, %r0, 1;", "mapa"),
        ("ld.global.shared.b32 %r1, [%rd0];", "ld.global.shared"),
        ("ld.global.b32.b16 %r1, [%rd0];", "ld.global.b32.b16"),
        ("ld.global.v4.b32 {%r1, %r2}, [%rd0];", "2 values in place of 4"),
        ("ld.global.b32 {%r1, %r2}, [%rd0];", "2 values in place of 1"),
        ("ld.global.b32 %r1, [%rd0], %rd1;", "ld.global.b32"),
        ("ld.global.b32 %r1, [%rd0+%rd1];", "address"),
        ("ld.global.b32 %r1, [smem];", "shared variable smem"),
        ("ld.global.b64 %r1, [%rd0];", "%r1 as b64"),
        ("ld.param.b64 %rd4, [k_x+4];", "byte 4 of parameter k_x"),
        ("st.param.b64 [k_x], 0;", "k_x"),
        ("add.s64 %rd4, %r0, 1;", "%r0 as s64"),
        ("add.s32 %r20, %r0, 1;", "%r20"),
        ("add.s32 %r1, %p0, 1;", "%p0 as s32"),
        ("add.s32 %r1, %r0, 1, 2;", "add.s32"),
        ("add.s32 %r1, %r0, 1 2;", "1 2"),
        ("add.s32 %r1, , %r0;", "operand"),
        ("add.s32 %r1, %r0, (1+2);", "(1+2)"),
        ("mov.u32 %tid.x, 0;", "%tid.x"),
        ("mov.u32 %r1, %smid;", "%smid"),
        ("@%r0 mov.b32 %r1, 0;", "%r0 as pred"),
        ("bra nowhere;", "nowhere"),
        ("L: bra.far L;", "bra.far"),
        ("ret 1;", "ret"),
        ("membar.gl trap;", "trap"),
        ("fence.proxy.alias;", "fence.proxy.alias"),
        ("barrier.cluster.wait;", "barrier.cluster.wait"),
        ("shfl.bfly.b32 %r1, %r0, 1, 31;", "shfl.bfly"),
        ("cp.async.bulk.global.shared::cta.bulk_group [%rd0], [%r0], 16;", "cp.async.bulk"),
        ("mma.sync.aligned.m8n8k4.col.row.f64.f64.f64.f64 {%rd4, %rd5}, {%rd4}, {%rd4}, {%rd4, %rd5};", "col.row"),
        ("bra E; .reg .v4 .b32 four; E:", ".v4"),
        ("bra E; .novel 3; E:", ".novel"),
        ("L: L:", "a second label L"),
    ],
)
def test_what_is_not_modelled_is_refused_by_name(body, named):
    assert named in refusal(body)


@pytest.mark.parametrize(
    ("old", "new", "named"),
    [
        (".reqntid 32", ".reqntid 32 .reqnctapercluster 2", ".reqnctapercluster 2"),
        (".reqntid 32", ".reqntid 32, 2", ".reqntid 32, 2"),
        (".reqntid 32", ".reqntid 64", "declares 64"),
        (".param .u64 k_o", ".param .align 64 .b8 k_o[128]", "128 bytes"),
        (".param .u64 k_o", ".param .texref k_o", ".texref"),
        (".extern", ".address_size 32 .extern", ".address_size 32"),
        (".extern", ".target sm_13, map_f64_to_f32\n.extern", "map_f64_to_f32"),
        (".extern", ".alias a, b; .extern", ".alias"),
    ],
)
def test_a_directive_that_is_not_modelled_is_refused_by_name(old, new, named):
    with pytest.raises(ptx.Unknown, match=re.escape(named)):
        ptx.launch(module("").replace(old, new), (1,), {}, threads=32)


def test_a_refusal_affects_one_function():
    text = ".entry first() .novel { ret; } .global .texref picture;" + module("")
    assert ptx.parse(text, "k").name == "k"
    with pytest.raises(ptx.Unknown, match=r"\.novel"):
        ptx.parse(text)


HEADER = """.version 8.8 // a comment; with { in it
.target sm_80, debug
.address_size 64
.file 1 "a // strange; {name}.py"
.section .debug_abbrev { .b8 1 // }
}
/* .entry hidden() { trap; } */
"""


def test_what_has_no_effect_is_read():
    body = """.loc 1 2 3 // here
      .pragma "nounroll"; fence.acq_rel.gpu; membar.gl; nanosleep.u32 10; prefetch.global.L2 [%rd0];
      griddepcontrol.wait; ld.volatile.global.b32 %r1, [%rd0+12];"""
    assert (result(body, before=HEADER) == 3).all()


SAMPLE = """.local .align 4 .b8 depot[8]; st.local.b32 [depot+4], %r0; ld.const.b32 %r2, [table+4];
  { .param .b32 a; .param .b32 r; st.param.b32 [a], %r0; call.uni (r), same, (a); ld.param.b32 %r1, [r]; }
  cp.async.ca.shared.global [%r19], [%rd2], 4, 4; cp.async.wait_all; bar.sync 0; bar.red.popc.u32 %r3, 1, 64, %p0;
  setp.lt.and.s32 %p0|%p1, %r0, 7, !%p2; T: .branchtargets A, A; @%p1 brx.idx 1, T;
  A: shfl.sync.up.b32 %r4|%p2, %r1, 1, 0, -1; mov.b64 %rd4, {%r1, %r2}; atom.global.add.u32 %r5, [%rd3], 1;
  ldmatrix.sync.aligned.m8n8.x2.trans.shared.b16 {%r6, %r7}, [smem]; cvt.rn.f32.s32 %r8, %r0;
  mma.sync.aligned.m16n8k8.row.col.f16.f16.f16.f16 {%r8, %r9}, {%r6, %r7}, {%r6}, {0, 0};
  st.global.v2.b32 [%rd1+8], {%r8, %r9};"""
REST = """.const .b32 table[2] = {1, 2};
  .func (.param .b32 o) same(.param .b32 i) { .reg .b32 %r<1>; ld.param.b32 %r0, [i]; st.param.b32 [o], %r0; ret; }"""


def test_damaged_text_ends_in_a_refusal_a_fault_or_a_result():
    run(SAMPLE, before=HEADER + REST, threads=64)
    tokens = re.findall(r"\s+|\.?[%\w]+|.", module(SAMPLE, 64, HEADER + REST))
    source = random.Random(0)
    refused = 0
    for _ in range(600):
        damaged = list(tokens)
        for _ in range(source.randint(1, 2)):
            damaged[source.randrange(len(damaged))] = source.choice([*tokens, *["", "9" * 30, "é", "\0"] * 30])
        arguments = {"x": np.zeros(64, np.int32), "o": np.zeros(64, np.int32)}
        with contextlib.suppress(ptx.Fault):
            try:
                kernel = ptx.parse("".join(damaged))
                ptx.launch(
                    kernel, (2,), arguments if len(kernel.entry.parameters) > 1 else {}, shared=256, max_steps=500
                )
            except ptx.Unknown:
                refused += 1
    assert 300 < refused < 600
