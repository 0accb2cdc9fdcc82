"""ONNX's operators: one entry each, with its validity rules, result shape and values, as the spec gives them."""

from ..operator import Dialect
from . import (  # noqa: F401 (importing them fills the table)
    arithmetic,
    conversion,
    convolution,
    elementary,
    generating,
    indexing,
    linear,
    normalizing,
    pooling,
    quantized,
    recurrent,
    reducing,
    reshaping,
    resizing,
    rotary,
    sampling,
    selecting,
    slicing,
    splitting,
)
from .registry import OPERATORS

__all__ = ["ONNX"]

_FLAGS = (
    "align_corners allowzero antialias ceil_mode count_include_pad detect_negative detect_positive exclude_outside "
    "exclusive fmod input_forget interleaved keepdims largest layout linear_before_reset "
    "noop_with_empty_axes reverse saturate select_last_index sorted storage_order training_mode upper"
)
ONNX = Dialect(OPERATORS, flags=frozenset(_FLAGS.split()))
