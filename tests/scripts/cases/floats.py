"""Legal results at the edges of float arithmetic: a subnormal that is flushed, NaN padding, and a library's power."""

import numpy as np
import triton
import triton.language as tl
from triton.language.extra import libdevice


@triton.jit
def adam(mean, variance, out):
    i = tl.arange(0, 128)
    tl.store(out + i, tl.load(mean + i) / (tl.sqrt(tl.load(variance + i)) + 1e-15))


@triton.jit
def padded(x, out):
    window = tl.make_tensor_descriptor(x, [32, 32], [32, 1], [16, 32], padding_option="nan")
    tl.store(out + tl.arange(0, 16)[:, None] * 32 + tl.arange(0, 32)[None, :], window.load([24, 0]))


@triton.jit
def power(x, out):
    i = tl.arange(0, 128)
    tl.store(out + i, libdevice.pow(tl.load(x + i), 2.0))


gradient = np.full(128, 1e-20, np.float32)
adam[(1,)](gradient, gradient * gradient, np.zeros(128, np.float32))
padded[(1,)](np.ones((32, 32), np.float32), np.zeros((16, 32), np.float32))
power[(1,)](np.linspace(-3, 3, 128, dtype=np.float32), np.zeros(128, np.float32))
