"""The standard's attention and position embedding."""

from ....oracles.tensor.case import Shape
from ...roles import Choice, Data, Flag, Indices, Scalar
from ..calls import Call, Context, declare


def _heads(batch: int, heads: int, length: int, size: int, *, is_flat: bool) -> Shape:
    return (batch, length, heads * size) if is_flat else (batch, heads, length, size)


@declare("Attention")
def attention(c: Context) -> Call:
    """The cache is either passed in and out, or is the keys themselves, padded to one length."""
    batch, queries, keys, shared_heads = (c.integer(1, 3) for _ in range(4))
    heads = shared_heads * c.integer(1, 2)
    size, value_size = c.shape(2)
    is_flat, has_past = c.one_in(2), c.one_in(2)
    past = c.integer(0, 3) if has_past else 0
    dtype = c.dtype()
    mask = (c.pick((batch, 1)), c.pick((heads, 1)), queries, past + keys)[c.integer(0, 2) :]
    has_scores = c.one_in(3)
    c.outputs(4 if has_scores else 3 if has_past else 1, omitted=[] if has_past else [1, 2])
    return Call(
        Data(_heads(batch, heads, queries, size, is_flat=is_flat)),
        Data(_heads(batch, shared_heads, keys, size, is_flat=is_flat)),
        Data(_heads(batch, shared_heads, keys, value_size, is_flat=is_flat), dtype=dtype),
        attn_mask=c.optional(Data(mask, dtype=c.pick((dtype, "bool")))),
        past_key=c.when(has_past, Data((batch, shared_heads, past, size))),
        past_value=c.when(has_past, Data((batch, shared_heads, past, value_size))),
        nonpad_kv_seqlen=c.when(c.one_in(2) and not has_past, Indices((batch,), keys + 1)),
        q_num_heads=c.when(is_flat, heads),
        kv_num_heads=c.when(is_flat, shared_heads),
        is_causal=c.optional(Flag()),
        qk_matmul_output_mode=c.when(has_scores, Choice(range(4))),
        scale=c.optional(Scalar()),
        softcap=c.optional(Scalar()),
        softmax_precision=c.optional(Choice((1, 10, 11))),
    )


@declare("RotaryEmbedding")
def rotary_embedding(c: Context) -> Call:
    """Without positions, the caches have one row for each token."""
    batch, heads, length = (c.integer(1, 3) for _ in range(3))
    pairs = c.extent()
    rotated = c.integer(1, pairs)
    is_flat, has_positions = c.one_in(2), c.one_in(2)
    rows = length + c.integer(0, 3)
    cache = Data((rows, rotated) if has_positions else (batch, length, rotated))
    return Call(
        Data(_heads(batch, heads, length, 2 * pairs, is_flat=is_flat)),
        cos_cache=cache,
        sin_cache=cache,
        position_ids=c.when(has_positions, Indices((batch, length), rows)),
        num_heads=c.when(is_flat or rotated < pairs, heads),
        rotary_embedding_dim=c.when(rotated < pairs or c.one_in(2), 2 * rotated),
        interleaved=c.optional(Flag()),
    )
