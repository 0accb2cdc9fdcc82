"""A frame for kernels that are written by hand in PTX."""

import numpy as np
import pytest

from fencepost.oracles import ptx

HEAD = """
.extern .shared .align 16 .b8 smem[];
.visible .entry k(.param .u64 k_x, .param .u64 k_o) .reqntid THREADS {
 .reg .pred %p<4>; .reg .b16 %rs<4>; .reg .b32 %r<20>; .reg .b64 %rd<8>;
 ld.param.u64 %rd0, [k_x]; ld.param.u64 %rd1, [k_o]; mov.u32 %r0, %tid.x; shl.b32 %r19, %r0, 2;
 mad.wide.u32 %rd2, %r0, 4, %rd0; mad.wide.u32 %rd3, %r0, 4, %rd1; // x + tid, o + tid
"""
LANES = np.arange(32)


def module(body, threads=32, before=""):
    return before + HEAD.replace("THREADS", str(threads)) + body + " ret; }"


def run(body, x=None, out=None, threads=32, grid=(1,), before="", **options):
    """`before` is the rest of the module."""
    x = np.arange(threads, dtype=np.int32) if x is None else x
    out = np.zeros(threads, np.int32) if out is None else out
    ptx.launch(module(body, threads, before), grid, {"x": x, "o": out}, shared=1024, **options)
    return out


def result(body, **options):
    """What each thread leaves in %r1."""
    return run(body + " st.global.b32 [%rd3], %r1;", **options)


def fault(body, **options):
    with pytest.raises(ptx.Fault) as caught:
        run(body, **options)
    return caught.value


def refusal(body, **options):
    with pytest.raises(ptx.Unknown) as caught:
        run(body, **options)
    return str(caught.value)
