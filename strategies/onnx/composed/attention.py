"""The embeddings and the self-attention of an encoder, as exporters spell them out."""

import math

import numpy as np

from ....oracles.tensor.onnx.types import TYPE_CODES
from ..graphs.builder import Cut, Value
from .composer import Composer
from .family import Operand, family
from .normalization import normalized

_TOKENS = Operand(ranks=(3,), widths=(4, 2, 6, 8), extents=(2, 3, 1), batched=True)  # batch, position, feature
_PATCHES = Operand(ranks=(4,), axis=1, widths=(4, 2, 6), extents=(2, 1, 3))
_BERT_OPSETS = (12, 11, 12, 11, 13, 17)  # The matcher knows the operators' versions only up to 12 or 13.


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


def _heads(g: Composer, width: int) -> tuple[int, int]:
    """Their number and their size."""
    count = g.pick([count for count in (2, 1, 3) if width % count == 0])
    return count, width // count


@family("AttentionFusion", "MatMul Softmax Transpose", _TOKENS, opsets=_BERT_OPSETS, weight=2)
def self_attention(g: Composer, x: Value) -> Value:
    """The matcher starts from a layer normalization, and ends at the residual connection."""
    x = normalized(g, x)
    if x.rank != 3:
        raise Cut
    width = x.least(-1)
    heads, size = _heads(g, width)

    def split(perm: list[int]) -> Value:
        shape = g.usually([0, 0, heads, size], [0, -1, heads, size], [0, 0, heads, -1])
        return g.add("Transpose", g.add("Reshape", _linear(g, x), shape=shape), perm=perm)

    query, key, value = split([0, 2, 1, 3]), split([0, 2, 3, 1]), split([0, 2, 1, 3])
    scores = g.add("Div", g.add("MatMul", query, key), g.about(x, math.sqrt(size)))
    weights = g.add("Softmax", _mask_added(g, scores, _mask(g, x)), axis=g.usually(3, -1, 2, None))
    y = g.add("Transpose", g.add("MatMul", weights, value), perm=g.usually([0, 2, 1, 3], [0, 2, 3, 1]))
    y = g.add("Reshape", y, shape=g.pick(([0, 0, width], [0, 0, -1])))
    return g.ordered("Add", _linear(g, y), x)


@family("AttentionFusion", "MatMul Split Softmax", _PATCHES, opsets=(17, 13, 14, 18, 21), weight=2)
def packed_attention(g: Composer, x: Value) -> Value:
    """Over the pixels of an image, with queries, keys and values from one product."""
    width = x.least(1)
    heads, size = _heads(g, width)
    batch, length = x.static(0) or 0, (x.static(2) or 0) * (x.static(3) or 0) or -1
    tokens = g.add("Transpose", g.add("Reshape", x, shape=[batch, width, length]), perm=[0, 2, 1])
    packed = g.add("MatMul", tokens, g.stored(g.reals([width, 3 * width], x.dtype) / 4))
    packed = g.add("Reshape", packed, shape=[batch, length, 3, heads, size])
    parts = g.add_many("Split", 3, packed, split=[1, 1, 1], axis=g.usually(2, -3))
    query, key, value = g.usually(parts, parts[::-1])
    query, value = (
        g.add("Squeeze", g.add("Transpose", part, perm=[2, 0, 3, 1, 4]), axes=[0]) for part in (query, value)
    )
    key = g.add("Transpose", g.add("Squeeze", key, axes=[2]), perm=[0, 2, 3, 1])
    scores = g.add("MatMul", g.either("Mul", query, g.number(x, g.usually(size**-0.5, 1, 0, -2))), key)
    y = g.add("MatMul", g.add("Softmax", scores, axis=g.usually(-1, 3, 2)), value)
    y = g.add("Transpose", y, perm=g.usually([0, 2, 1, 3], [0, 2, 3, 1]))
    y = _linear(g, g.add("Reshape", y, shape=g.usually([batch, length, width], [-1, 1, width], [-1, width])))
    return g.either("Mul", y, g.along(y))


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


@family("EmbedLayerNormFusion", "Gather LayerNormalization", _TOKENS, opsets=_BERT_OPSETS, weight=2)
def embeddings(g: Composer, x: Value) -> Value | None:
    """The sum of the embeddings of a word, its position and perhaps its segment. `x` gives the shape."""

    def embedded(indices: Value, rows: int) -> Value:
        return g.add("Gather", g.parameter([rows, x.least(-1)], x.dtype), indices, axis=g.pick((None, 0)))

    words = _identifiers(g, x, 5)
    longest = max(shape[1] for shape in x.shapes)
    total = g.ordered("Add", embedded(words, 5), embedded(_positions(g, words), longest + g.integer(0, 2)))
    if g.one_in(2):
        total = g.ordered("Add", total, embedded(_identifiers(g, x, 2), 2))
    return self_attention(g, total)  # The matcher wants an attention that has been fused.
