"""ONNX as ONNX Runtime means it. Every deliberate deviation from the spec is listed here, with its reason."""

from ....oracles.tensor.onnx import ONNX
from ....oracles.tensor.operator import Dialect

DIALECT = Dialect(ONNX.operators, deviations={})
