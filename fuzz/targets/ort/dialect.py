"""ONNX as ONNX Runtime means it. Every deliberate deviation from the spec is listed here, with its reason."""

import functools

from ....oracles.tensor.onnx import ONNX
from ....oracles.tensor.operator import Dialect

_POOLS = ("MaxPool", "AveragePool", "LpPool", "GlobalMaxPool", "GlobalAveragePool", "GlobalLpPool")
_EVERYWHERE = {
    ("Slice", "backwards-to-max"): "ONNX Runtime reads an end of INT_MAX as 'to the end' in either direction",
    ("Gemm", "vector-operand"): "ONNX Runtime takes a 1-D A as one row",
    ("Concat", "empty-input-mismatch"): "ONNX Runtime ignores the other extents of an empty input",
    ("Resize", "shifted-unit-scale"): "ONNX Runtime leaves an axis of scale 1 as it is, on purpose (its PR 5303)",
    **{(pool, "no-channels"): "only the batch of a pool may be empty in ONNX Runtime" for pool in _POOLS},
    **{
        (op, "mixed-signs-past-16-bits"): "without VNNI, x86 kernels add pairs of products in 16 bits, as documented"
        for op in ("MatMulInteger", "ConvInteger", "QLinearMatMul", "QLinearConv")
    },
}
# These hold for every operator that has the rule or class.
_ON_A_DEVICE = {"index-out-of-range": "a device kernel cannot raise an error about the data that it reads"}
_ON_WEBGPU = {
    "non-finite": "WGSL may assume that floats are finite",
    "large-values": "WGSL has no 64-bit integers, and may assume that floats do not overflow",
    "out-of-range": "WGSL has no narrow integers, and clamps its conversions",
}


@functools.cache
def dialect(provider: str) -> Dialect:
    names = {}
    if provider != "CPU":
        names |= _ON_A_DEVICE
    if provider == "WebGpu":
        names |= _ON_WEBGPU
    general = {(op, name): reason for op in ONNX.operators for name, reason in names.items()}
    return Dialect(ONNX.operators, general | _EVERYWHERE, ONNX.flags)


DIALECT = dialect("CPU")
