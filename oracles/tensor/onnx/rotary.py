"""RotaryEmbedding."""

import numpy as np

from ..bounded import Bounded, bounded
from ..case import Array
from ..operator import Call, broadcasts_to
from ..values import Inexact
from .registry import VALUES, operator


def _by_head(c: Call, x: Array, num_heads: int) -> Array:
    """As (batch, tokens, heads, head size)."""
    c.require(x.ndim in (3, 4), "rank-mismatch")
    c.unspecified(x.size == 0, "an empty input")
    if x.ndim == 4:
        c.unspecified(num_heads not in (0, x.shape[1]), "num_heads is not needed, and is wrong")
        return x.swapaxes(1, 2)
    c.require(num_heads > 0 and x.shape[2] % num_heads == 0, "head-count")
    return x.reshape(*x.shape[:2], num_heads, -1)


@operator(
    "RotaryEmbedding",
    rules="rank-mismatch head-count rotated-size cache-shape batch-mismatch index-out-of-range",
    classes=f"empty partial {VALUES}",
)
def rotary_embedding(
    c: Call,
    x: Array,
    cos: Array,
    sin: Array,
    positions: Array | None = None,
    interleaved: int = 0,
    num_heads: int = 0,
    rotary_embedding_dim: int = 0,
) -> Array | Inexact:
    heads = _by_head(c, x, num_heads)
    rotated = rotary_embedding_dim or heads.shape[3]
    c.require(0 < rotated <= heads.shape[3], "rotated-size")
    c.unspecified(rotated % 2 or heads.shape[3] % 2, "an odd size")
    c.note("partial", rotated < heads.shape[3])
    c.may_refuse(rotary_embedding_dim and not num_heads, "runtimes commonly want num_heads beside a size")
    c.note_values(x, cos, sin)
    c.unspecified(cos.shape != sin.shape, "the spec's code takes caches of different shapes if they broadcast")
    c.require(cos.ndim == (3 if positions is None else 2) and cos.shape[-1] == rotated // 2, "cache-shape")
    if positions is not None:
        c.unspecified((positions < 0).any(), "a negative position")
        c.require((positions < len(cos)).all(), "index-out-of-range")
        c.may_refuse(len(cos) < heads.shape[1], "runtimes commonly want a row of the cache for each token")
        cos, sin = cos[positions], sin[positions]
    c.require(broadcasts_to(cos.shape[:-1], heads.shape[:2]), "batch-mismatch")
    c.unspecified(cos.shape[:-1] != heads.shape[:2], "the spec's code broadcasts the positions, and its text does not")
    pairs = np.arange(rotated).reshape(-1, 2).T if interleaved else np.arange(rotated).reshape(2, -1)
    real, imaginary = (bounded(heads[..., places]) for places in pairs)
    cos, sin = cos[:, :, None], sin[:, :, None]
    result = Bounded(heads.astype(np.float64), np.zeros(heads.shape), x.dtype)
    for places, part in zip(pairs, (real * cos - imaginary * sin, real * sin + imaginary * cos), strict=True):
        result.value[..., places], result.error[..., places] = part.value, part.error
    return result.moved(lambda each: each.swapaxes(1, 2) if x.ndim == 4 else each.reshape(x.shape)).result()
