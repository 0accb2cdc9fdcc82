"""Split and SplitToSequence."""

from collections.abc import Sequence

from ...partitions import Violation, partition
from ..case import Array
from ..operator import Call
from .registry import operator

_PARTITION = "axis-out-of-range negative-size exceeds-remaining sum-wraps-to-extent axis-not-covered"
_MAX_CHUNKS = 4096


def _cut(c: Call, x: Array, axis: int, sizes: Sequence[int], count: int | None = None) -> list[Array]:
    segments = partition(x.shape[axis], sizes, count=count)
    if isinstance(segments, Violation):
        c.reject(segments.rule)
    return [x[(slice(None),) * axis + (slice(segment.start, segment.stop),)] for segment in segments]


@operator(
    "Split",
    rules=f"{_PARTITION} wrong-count uneven-split split-and-num-outputs no-parts more-outputs-than-parts",
    classes="empty negative-axis short-last-chunk",
)
def split(
    c: Call, x: Array, split: Array | Sequence[int] | None = None, axis: int = 0, num_outputs: int | None = None
) -> tuple[Array, ...]:
    axis = c.axis(axis, x.ndim)
    extent = x.shape[axis]
    if split is not None:
        sizes = c.ints(split)
        c.unspecified(not sizes, "an empty list of sizes may stand for an omitted one")
        c.require(num_outputs is None, "split-and-num-outputs")
    elif c.opset < 18:
        c.require(extent % c.outputs == 0, "uneven-split")
        sizes = [extent // c.outputs] * c.outputs
    else:
        c.unspecified(num_outputs is None, "one of split and num_outputs 'should' be given")
        assert num_outputs is not None
        c.require(num_outputs > 0, "no-parts")
        c.require(num_outputs >= c.outputs, "more-outputs-than-parts")
        c.unspecified(num_outputs > c.outputs, "ONNX lets a node omit trailing outputs")
        chunk = -(-extent // c.outputs)
        last = extent - chunk * (c.outputs - 1)
        c.unspecified(last < 0, "no equal chunks leave a smaller last one")
        c.may_refuse(last == 0, "the spec does not say whether the smaller last chunk may be empty")
        c.note("short-last-chunk", last < chunk)
        sizes = [chunk] * (c.outputs - 1) + [last]
    return tuple(_cut(c, x, axis, sizes, c.outputs))


@operator("SplitToSequence", rules=f"{_PARTITION} chunk-not-positive", classes="empty negative-axis keepdims-ignored")
def split_to_sequence(c: Call, x: Array, split: Array | None = None, axis: int = 0, keepdims: int = 1) -> list[Array]:
    axis = c.axis(axis, x.ndim)
    extent = x.shape[axis]
    c.note("keepdims-ignored", split is not None and not keepdims)
    if split is None or split.ndim == 0:
        chunk = 1 if split is None else int(split)
        c.require(chunk > 0, "chunk-not-positive")
        c.undecided(extent // chunk > _MAX_CHUNKS, "too many chunks")
        sizes = [min(chunk, extent - start) for start in range(0, extent, chunk)]
    else:
        sizes = c.ints(split)
        c.unspecified(not sizes, "an empty list of sizes may stand for an omitted one")
        c.may_refuse(0 in sizes, "the spec wants sizes both 'positive' and '>= 0'")
    parts = _cut(c, x, axis, sizes)
    return [part.squeeze(axis) for part in parts] if split is None and not keepdims else parts
