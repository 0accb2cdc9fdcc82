"""Layers that carry a state from one call to the next: causal convolutions, linear attention and n-gram hashes."""

import itertools
from typing import Any

from ...roles import Choice, Data, Flag, Indices, Scalar, Sizes
from ..calls import Call, Context, declare

_ACTIVATION = Choice(("none", "silu", "swish"))
_RULES = ("gated_delta", "linear", "gated", "delta")
_GATES = ("none", "softplus", "sigmoid", "kda", "qwen")
_DECAYS = (0.0, -0.5, -1.0, -4.0)  # logarithms
_RATES = (1.0, 0.5, 0.0, 0.25)


def _packed(c: Context) -> tuple[int, int, Sizes]:
    """Sequences laid end to end: their number, their tokens, and where each starts and the last one ends."""
    offsets = [0, *itertools.accumulate(c.integer(1, 4) for _ in range(c.integer(1, 3)))]
    return len(offsets) - 1, offsets[-1], Sizes(offsets)


def _capture(c: Context, batch: int, capacity: int) -> dict[str, Any]:
    """How many of each sequence's first updates of the state are an output too."""
    return {
        "state_update_capacity": c.when(capacity, capacity),
        "capture_count": c.when(capacity, Indices((batch,), capacity + 1)),
    }


@declare("contrib-CausalConvWithState")
def causal_convolution(c: Context) -> Call:
    batch, channels, length = c.shape(3)
    kernel, dilation = c.integer(1, 4), c.integer(1, 2) if c.has("dilation") else 1
    history, last = (kernel - 1) * dilation, c.has("channels_last") and c.one_in(2)
    c.outputs(2)
    return Call(
        Data((batch, length, channels) if last else (batch, channels, length)),
        weight=Data((channels, 1, kernel)),
        bias=c.optional(Data((channels,))),
        past_state=c.optional(Data((batch, history, channels) if last else (batch, channels, history))),
        ndim=c.optional(1),
        dilation=dilation,
        channels_last=last,
        activation=_ACTIVATION,
    )


@declare("contrib-VarlenCausalConvWithState")
def packed_causal_convolution(c: Context) -> Call:
    batch, tokens, offsets = _packed(c)
    channels, kernel, dilation, capacity = c.extent(), c.integer(1, 4), c.integer(1, 2), c.pick((0, 1, 3))
    c.outputs(3 if capacity else 2)
    return Call(
        Data((tokens, channels)),
        weight=Data((channels, 1, kernel)),
        cumulative_sequence_length=offsets,
        bias=c.optional(Data((channels,))),
        initial_state=Data((batch, channels, (kernel - 1) * dilation)),
        dilation=dilation,
        activation=_ACTIVATION,
        **_capture(c, batch, capacity),
    )


@declare("contrib-LinearAttention")
def linear_attention(c: Context) -> Call:
    """Either number of heads may be a multiple of the other."""
    batch, length, key_size, value_size = c.shape(4)
    fewer, rule = c.integer(1, 2), c.pick(_RULES)
    heads, kv_heads = c.shuffled([fewer, fewer * c.integer(1, 2)])
    dtype = c.dtype()
    return Call(
        Data((batch, length, heads * key_size)),
        key=Data((batch, length, kv_heads * key_size)),
        value=Data((batch, length, kv_heads * value_size)),
        past_state=c.optional(Data((batch, kv_heads, key_size, value_size), dtype=c.dtype("past_state", [dtype]))),
        decay=c.when("gated" in rule, Data((batch, length, kv_heads * c.pick((1, key_size))), _DECAYS)),
        beta=c.when("delta" in rule, Data((batch, length, c.pick((kv_heads, 1))), _RATES)),
        q_num_heads=heads,
        kv_num_heads=kv_heads,
        update_rule=Choice(_RULES, rule),
        chunk_size=c.optional(c.pick((64, 2))),
        scale=c.optional(Scalar()),
    )


@declare("contrib-LinearAttentionGate")
def linear_attention_gate(c: Context) -> Call:
    shape, has_rate = c.shape(3), c.one_in(2)
    c.outputs(2 if has_rate else 1)
    return Call(Data(shape), Data(shape[2:]), Data(shape[2:], _DECAYS), c.when(has_rate, Data(shape)))


@declare("contrib-GatedDeltaNet")
def gated_delta_net(c: Context) -> Call:
    """Sequences of several lengths, or of one. The query may hold the keys and values too."""
    batch, count, offsets = _packed(c)
    is_ragged, is_packed = c.one_in(2), c.one_in(3)
    tokens = (count,) if is_ragged else c.pick(((batch, count), (batch * count,)))
    heads, (key_size, value_size), capacity = c.integer(1, 2), c.shape(2), c.pick((0, 0, 1, 3))
    value_heads, rule = heads * c.integer(1, 2), c.pick(_RULES)
    gate = c.pick(_GATES) if "gated" in rule else "none"
    decays = c.pick(((value_heads,), (value_heads, key_size)))
    key, gate_type = Data((*tokens, heads, key_size)), c.dtype("decay", ["float32", c.dtype()])
    c.outputs(3 if capacity else c.integer(1, 2))
    return Call(
        Data((*tokens, 2 * heads * key_size + value_heads * value_size)) if is_packed else key,
        key=c.when(not is_packed, key),
        value=c.when(not is_packed, Data((*tokens, value_heads, value_size))),
        cu_seqlens=c.when(is_ragged, offsets),
        decay=c.when("gated" in rule, Data((*tokens, *decays), _DECAYS, dtype=gate_type)),
        beta=c.when("delta" in rule, Data((*tokens, value_heads), _RATES)),
        initial_state=c.when(
            is_packed or not is_ragged or c.one_in(2), Data((batch, value_heads, value_size, key_size))
        ),
        a_log=c.when(gate != "none", Data((value_heads,), _DECAYS)),
        dt_bias=c.when(gate != "none", Data(decays)),
        state_update_active=c.when(capacity and c.one_in(2), Indices((1,), 2)),
        update_rule=Choice(_RULES, rule),
        gate_activation=Choice(_GATES, gate),
        beta_activation=c.when("delta" in rule, Choice(("none", "sigmoid"))),
        gate_lower_bound=c.optional(Scalar((-5.0, -1.0))),
        qk_l2_norm="delta" in rule or c.one_in(2),
        chunk_size=c.optional(c.pick((64, 32, 16))),
        scale=c.optional(Scalar()),
        **_capture(c, batch, capacity),
    )


@declare("contrib-NGramHashMapping contrib-VarlenNGramHashMapping")
def n_gram_hashes(c: Context) -> Call:
    batch, count, offsets = _packed(c)
    is_packed, order, heads = c.has("cumulative_sequence_length"), c.integer(2, 4), c.integer(1, 2)
    tokens, history, hashes = (count,) if is_packed else (batch, count), (batch, order - 1), ((order - 1) * heads,)
    has_past, has_segments, capacity = c.one_in(2), c.one_in(2), c.pick((0, 1, 3)) if is_packed else 0
    outputs = 3 if is_packed and has_segments else 2
    c.outputs(4 if capacity else c.integer(1, outputs), omitted=() if has_segments else (2,))
    return Call(
        Data(tokens, range(5)),
        multipliers=Data((order + c.integer(0, 1),)),
        vocab_sizes=Sizes([c.pick((7, 1, 2, 101)) for _ in range(*hashes)]),
        cumulative_sequence_length=offsets,
        past_ids=c.when(has_past, Data(history, range(5))),
        head_offsets=c.optional(Data(hashes, (0, 7, 100))),
        eos_token_id=c.optional(Data((), range(5))),
        segment_ids=c.when(has_segments, Data(tokens, (0, 1))),
        past_segment_ids=c.when(has_past and has_segments, Data(history, (0, 1))),
        max_ngram_size=order,
        n_head_per_ngram=heads,
        pad_id=c.integer(0, 4),
        reset_on_eos=Flag(),
        **_capture(c, batch, capacity),
    )
