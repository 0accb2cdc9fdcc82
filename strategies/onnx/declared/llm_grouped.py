"""Attention in which a group of query heads shares its keys and values, and the rotary embeddings that go with it."""

import math
from typing import Any

import numpy as np

from ...roles import Choice, Data, Flag, Indices, Partition, Scalar, Sizes
from ..calls import Call, Context, declare
from .contrib_quantized import SCALES
from .llm_attention import attention_bias

_COSINES = (1.0, 0.0, 0.5, -0.5, -1.0)
_QUANTIZATIONS = ("NONE", "PER_TENSOR", "PER_CHANNEL")


def _projections(c: Context, batch: int, length: int, heads: int, kv_heads: int, size: int) -> dict[str, Any]:
    """The query may hold the keys and values too."""
    is_packed = c.one_in(3)
    shared = c.when(not is_packed, Data((batch, length, kv_heads * size)))
    query = Data((batch, length, (heads + 2 * kv_heads if is_packed else heads) * size))
    return {"query": query, "key": shared, "value": shared, "num_heads": heads, "kv_num_heads": kv_heads}


def _rotation(c: Context, rotates: bool, positions: int, size: int) -> dict[str, Any]:
    table = c.when(rotates, Data((positions, c.pick((size // 2, 8))), _COSINES))
    return {"do_rotary": rotates, "cos_cache": table, "sin_cache": table, "rotary_interleaved": c.optional(Flag())}


def _cache(c: Context, is_given: bool, shape: tuple[int, int, int, int]) -> dict[str, Any]:
    """Of the query's type, or quantized: to int8, or to two values in each uint8."""
    dtype = c.dtype("past_key", None if is_given and c.one_in(3) else [c.dtype()])
    is_quantized, mode = "int" in dtype, c.pick(_QUANTIZATIONS[1:])
    batch, heads, capacity, size = shape
    cache = c.when(is_given, Data((batch, heads, capacity, size // 2 if dtype == "uint8" else size)))
    scale = c.when(is_quantized, Data((1,) if mode == "PER_TENSOR" else (1, heads, 1, size), SCALES))
    quantization = c.when(is_quantized, Choice(_QUANTIZATIONS, mode))
    return {
        "past_key": cache,
        "past_value": cache,
        "k_scale": scale,
        "v_scale": scale,
        "k_quant_type": quantization,
        "v_quant_type": quantization,
        "kv_cache_bit_width": c.when(is_quantized, Choice((8, 4), 4 if dtype == "uint8" else 8)),
    }


def _full_windows(total: int) -> list[tuple[int, int]]:
    """Each window and capacity that leave a sliding cache full after so many tokens. Its free rows are unspecified."""
    pairs = [(window, capacity) for capacity in range(1, total + 1) for window in range(1, capacity + 1)]
    return [(window, capacity) for window, capacity in pairs if (total - capacity) % (capacity - window + 1) == 0]


@declare("contrib-GroupQueryAttention")
def group_query_attention(c: Context) -> Call:
    """A first prompt, or more tokens after a past. Without `query_seqlens`, only one sequence may add several."""
    past, length, is_counted = c.pick((0, 0, 1, 3)), c.pick((1, 1, 2, 3)), c.has("query_seqlens") and c.one_in(4)
    batch = 1 if past and length > 1 and not is_counted else c.integer(1, 3)
    kv_heads, size, total = c.integer(1, 2), c.pick((16, 16, 8, 32)), past + length
    heads, rotates = kv_heads * c.integer(1, 3), size > 8 and c.one_in(2)
    slides = c.has("sliding_window_cache") and c.one_in(5)
    if slides:
        size = 32  # A sliding cache of 4-bit values takes no less.
        window, capacity = c.pick(_full_windows(total))
    else:
        window, capacity = c.pick((-1, -1, 1, 3)), c.pick((past, total, total + 2))
    is_ragged = not (past or slides or is_counted)  # Otherwise the results for padding are unspecified.
    counts = [length] + [c.integer(1, length) if is_ragged else length for _ in range(batch - 1)]
    scores = c.integer(1, 2) if c.has("qk_output") and not slides and c.one_in(4) else 0
    c.outputs(4 if scores else 3)
    return Call(
        **_projections(c, batch, length, heads, kv_heads, size),
        **_cache(c, bool(past) or slides or is_counted or c.one_in(2), (batch, kv_heads, capacity, size)),
        **_rotation(c, rotates, total + c.integer(0, 2), size),
        seqlens_k=[past + count - 1 for count in counts],
        total_sequence_length=c.pick((total, [total])),
        query_seqlens=c.when(is_counted, counts),
        position_ids=c.when(rotates and c.one_in(2), Sizes(np.tile(np.arange(past, total), (batch, 1)))),
        attention_bias=attention_bias(c, batch, heads, length, total),
        head_sink=c.when(c.one_in(3), Data((heads,))),
        local_window_size=c.when(window > 0, window),
        sliding_window_cache=slides,
        causal=window > 0 or is_counted or not c.one_in(4),
        qk_output=Choice((0, 1, 2), scores),
        scale=c.optional(Scalar()),
        softcap=c.optional(Scalar()),
        smooth_softmax=c.optional(Flag()),
    )


@declare("contrib-SparseAttention")
def sparse_attention(c: Context) -> Call:
    """Each layout is a lower triangle of blocks, in compressed rows.

    The kernel checks the call, and then refuses it unless each cache's input and output are bound to one buffer.
    """
    batch, kv_heads, layouts, blocks = (c.integer(1, 2) for _ in range(4))
    heads, size, block = kv_heads * layouts, 16, 16
    total = c.integer(1, blocks * block)
    length = c.pick((1, total))
    starts = [math.comb(row + 1, 2) for row in range(blocks + 1)]
    columns = [column for row in range(blocks) for column in range(row + 1)]
    cache = Data((batch, kv_heads, blocks * block, size))
    return Call(
        **_projections(c, batch, length, heads, kv_heads, size),
        **_rotation(c, c.one_in(2), blocks * block, size),
        past_key=cache,
        past_value=cache,
        block_row_indices=[starts] * layouts,
        block_col_indices=[columns] * layouts,
        total_sequence_length=[total],
        key_total_sequence_lengths=[total] * batch,
        sparse_block_size=block,
        scale=c.optional(Scalar()),
    )


@declare("contrib-RotaryEmbedding contrib-MRotaryEmbedding")
def rotary_embedding(c: Context) -> Call:
    """One position may stand for those that follow it. The multimodal form has three for each token."""
    batch, length, heads, half = (c.integer(1, 4) for _ in range(4))
    half *= c.pick((1, 1, 4))
    size, positions = 2 * half + c.pick((0, 0, 2)), length + c.integer(0, 3)
    is_named = size > 2 * half or c.one_in(2)
    if c.op == "MRotaryEmbedding":
        ids = Indices((3, batch, length), positions)
    else:
        ids = c.pick((Indices((batch, length), positions), Indices((1,), positions - length + 1)))
    height, width = c.integer(0, half // 3), c.integer(0, half // 3)
    return Call(
        Data(c.pick(((batch, length, heads * size), (batch, heads, length, size)))),
        position_ids=ids,
        cos_cache=Data((positions, half), _COSINES),
        sin_cache=Data((positions, half), _COSINES),
        num_heads=c.when(is_named or c.op == "MRotaryEmbedding", heads),
        rotary_embedding_dim=c.when(is_named, 2 * half),
        interleaved=Flag(),
        is_packed_batching=c.optional(Flag()),
        scale=c.optional(Scalar()),
        mrope_section=Partition([half - height - width, height, width]),
        mrope_layout=Choice((0, 1)),
    )
