"""The embeddings and the self-attention of an encoder, as exporters spell them out."""

import math

import numpy as np

from ....oracles.tensor.onnx.types import TYPE_CODES
from ..graphs.builder import Cut, Value
from .composer import Composer
from .family import Operand, family
from .normalization import normalized

_TOKENS = Operand(ranks=(3,), widths=(4, 2, 6, 8), extents=(2, 3, 1))  # batch, position, feature


def _linear(g: Composer, x: Value) -> Value:
    width = x.least(-1)
    y = g.add("MatMul", x, g.stored(g.reals([width, width], x.dtype) / 4))
    return g.add("Add", y, g.parameter([width], x.dtype))


def _mask(g: Composer, x: Value) -> Value:
    """1 for each position that is attended to, and 0 for padding."""
    dtype = g.pick(("int64", "int32", "float32"))
    return g.input([g.spread(shape[:2], np.array([1, 1, 0])).astype(dtype) for shape in x.shapes])


def _mask_added(g: Composer, scores: Value, mask: Value) -> Value:
    mask = g.add("Unsqueeze", g.add("Unsqueeze", mask, axes=[1]), axes=[g.usually(2, 1, 3)])
    padding = g.ordered("Sub", g.about(scores, 1), g.cast(mask, scores.dtype))
    return g.add("Add", scores, g.add("Mul", padding, g.number(scores, g.usually(-10000, -1, -100))))


@family("AttentionFusion", "MatMul Softmax Transpose", _TOKENS, opsets=(13, 17, 14, 11, 12, 18, 21, 23), weight=3)
def self_attention(g: Composer, x: Value) -> Value:
    """The matcher starts from a layer normalization, and ends at the residual connection."""
    x = normalized(g, x)
    if x.rank != 3:
        raise Cut
    width = x.least(-1)
    heads = g.pick([count for count in (2, 1, 3) if width % count == 0])
    size = width // heads

    def split(perm: list[int]) -> Value:
        shape = g.pick(([0, 0, heads, size], [0, 0, heads, -1]))
        return g.add("Transpose", g.add("Reshape", _linear(g, x), shape=shape), perm=perm)

    query, key, value = split([0, 2, 1, 3]), split([0, 2, 3, 1]), split([0, 2, 1, 3])
    scores = g.add("Div", g.add("MatMul", query, key), g.about(x, math.sqrt(size)))
    axis = g.usually(g.pick((3, 3, -1)), 2, 1, None)
    weights = g.add("Softmax", _mask_added(g, scores, _mask(g, x)), axis=axis)
    y = g.add("Transpose", g.add("MatMul", weights, value), perm=g.usually([0, 2, 1, 3], [0, 2, 3, 1]))
    y = g.add("Reshape", y, shape=g.pick(([0, 0, width], [0, 0, -1])))
    return g.ordered("Add", _linear(g, y), x)


def _identifiers(g: Composer, x: Value, count: int) -> Value:
    """For each position, a row of a table. A near miss counts from the end."""
    rows = np.arange(g.usually(0, -count), count)
    dtype = g.pick(("int64", "int32"))
    return g.input([g.spread(shape[:2], rows).astype(dtype) for shape in x.shapes])


def _positions(g: Composer, words: Value) -> Value:
    """0, 1, 2 and so on for each sequence: a constant, or computed from the shape of `words`."""
    first = g.usually(0, 1)
    if words.static(0) and words.static(1) and not g.one_in(3):
        batch, length = words.shapes[0]
        return g.stored(np.tile(np.arange(first, first + length), (g.usually(batch, 1), 1)))
    length = g.add("Gather", g.add("Shape", words), g.constant(1, "int64"))
    same_type = g.add("Cast", length, to=TYPE_CODES["int64"])
    steps = g.add("Range", g.constant(first, "int64"), same_type, g.constant(1, "int64"))
    return g.add("Expand", g.add("Unsqueeze", steps, axes=[0]), g.add("Shape", words))


@family("EmbedLayerNormFusion", "Gather LayerNormalization", _TOKENS, weight=2)
def embeddings(g: Composer, x: Value) -> Value:
    """The sum of the embeddings of a word, its position and perhaps its segment. `x` gives the shape."""

    def embedded(indices: Value, rows: int) -> Value:
        return g.add("Gather", g.parameter([rows, x.least(-1)], x.dtype), indices, axis=g.pick((None, 0)))

    words = _identifiers(g, x, 5)
    longest = max(shape[1] for shape in x.shapes)
    total = g.ordered("Add", embedded(words, 5), embedded(_positions(g, words), longest + g.integer(0, 2)))
    if g.one_in(2):
        total = g.ordered("Add", total, embedded(_identifiers(g, x, 2), 2))
    y = normalized(g, total)
    return g.add("Add", y, x) if g.one_in(2) else y
