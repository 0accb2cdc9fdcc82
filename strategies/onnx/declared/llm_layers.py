"""The embeddings, normalizations and gates around a language model's attention."""

from typing import Any

from ...roles import Choice, Data, Indices, Scalar
from ..calls import Call, Context, declare
from .contrib_quantized import SCALES

_EPSILON = Scalar((1e-5, 1e-2))


def _tokens(c: Context) -> tuple[int, ...]:
    return tuple(c.integer(1, 3) for _ in range(c.pick((2, 1, 0))))


@declare("contrib-SkipLayerNormalization contrib-SkipSimplifiedLayerNormalization")
def skip_layer_normalization(c: Context) -> Call:
    batch, length, hidden = c.shape(3)
    shape = c.pick(((batch, length, hidden), (length, hidden)))
    skips = (shape, shape, (1, length, hidden), (length, hidden)) if len(shape) == 3 else (shape,)
    c.outputs(c.integer(1, 4), omitted=c.pick(((1, 2), ())))
    return Call(
        Data(shape),
        skip=Data(c.pick(skips)),
        gamma=Data((hidden,)),
        beta=c.optional(Data((hidden,))),
        bias=c.optional(Data((hidden,))),
        epsilon=c.optional(_EPSILON),
    )


@declare("contrib-EmbedLayerNormalization contrib-QEmbedLayerNormalization")
def embed_layer_normalization(c: Context) -> Call:
    """Shape inference needs the weights' extents, unless it does not know the tokens'."""
    batch, length, hidden = c.shape(3)
    words, segments, positions = c.extent(), c.integer(1, 2), length + c.integer(0, 2)
    has_segments = c.one_in(2)
    parameters: dict[str, Any] = {}
    for name in ("word_embedding", "position_embedding", "segment_embedding", "gamma", "beta"):
        is_given = has_segments or name != "segment_embedding"
        parameters[f"{name}_scale"] = c.when(is_given, Scalar(SCALES))
        parameters[f"{name}_zero_point"] = c.when(is_given, Data(()))
    c.outputs(c.integer(2, len(c.overload.outputs)))
    return Call(
        Indices((batch, length), words),
        c.when(has_segments, Indices((batch, length), segments)),
        Data((words, hidden), constant=True),
        Data((positions, hidden), constant=True),
        c.when(has_segments, Data((segments, hidden), constant=True)),
        Data((hidden,), constant=True),
        Data((hidden,), constant=True),
        mask=c.optional(Data((batch, length), (1, 1, 0))),
        position_ids=c.optional(Indices((c.pick((batch, 1)), length), positions)),
        mask_index_type=c.optional(Choice((1, 0))),
        epsilon=c.optional(_EPSILON),
        **parameters,
    )


@declare("contrib-GatedRMSNorm")
def gated_rms_normalization(c: Context) -> Call:
    heads, size = c.shape(2)
    shape = (*_tokens(c), heads * size)
    activation = c.optional(Choice(("silu", "swish", "sigmoid")))
    return Call(Data(shape), Data((size,)), Data(shape), activation=activation, epsilon=c.optional(_EPSILON))


@declare("contrib-GatedAdd")
def gated_add(c: Context) -> Call:
    tokens, channels = _tokens(c), c.extent()
    return Call(Data((*tokens, channels)), Data((*tokens, channels)), Data((*tokens, 1)))


@declare("contrib-EngramGate")
def engram_gate(c: Context) -> Call:
    batch, length, branches, hidden = c.shape(4)
    streams, scale, normalizes = Data((batch, length, branches, hidden)), Data((branches, hidden)), c.one_in(2)
    c.outputs(2 if normalizes else 1)
    return Call(
        key=streams,
        query=streams,
        value=Data((batch, length, hidden)),
        key_norm_scale=scale,
        query_norm_scale=scale,
        conv_norm_scale=c.when(normalizes, scale),
        epsilon=c.optional(_EPSILON),
    )


@declare("contrib-BranchwiseRMSNorm contrib-HyperConnectionPreMix contrib-HyperConnectionPostMix")
def branches(c: Context) -> Call:
    """The branches have an axis of their own, or share the last one with the features."""
    tokens, (count, hidden), is_flat = _tokens(c), c.shape(2), c.one_in(2)
    gates = [(count,), (count, 1), (count, hidden)]
    return Call(
        Data((*tokens, count * hidden) if is_flat else (*tokens, count, hidden)),
        scale=c.optional(Data(c.pick(((hidden,), (count, hidden), (count * hidden,))))),
        pre_mix=Data((*tokens, *c.pick([*gates, (count * hidden,)] if is_flat else gates))),
        block_output=Data((*tokens, hidden)),
        post_mix=Data((*tokens, *c.pick(gates))),
        stream_mix=c.optional(Data((*tokens, count, count))),
        num_branches=c.when(is_flat, count),
        reduction_scale=c.optional(Scalar()),
        epsilon=c.optional(_EPSILON),
    )
