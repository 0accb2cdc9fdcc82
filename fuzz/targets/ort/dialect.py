"""ONNX as ONNX Runtime means it. Every deliberate deviation from the spec is listed here, with its reason."""

from ....oracles.tensor.onnx import ONNX
from ....oracles.tensor.operator import Dialect

DIALECT = Dialect(
    ONNX.operators,
    deviations={
        ("Slice", "backwards-to-max"): "ONNX Runtime reads an end of INT_MAX as 'to the end' in either direction",
        ("Concat", "empty-input-mismatch"): "ONNX Runtime ignores the other extents of an empty input",
    },
)
