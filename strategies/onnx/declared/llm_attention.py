"""Attention in which every query head has keys and values of its own."""

from typing import Any

from ...roles import Data, Flag, Indices, Scalar, Sizes
from ..calls import Call, Context, declare
from .contrib_quantized import SCALES, quantization

_KEPT = (1, 1, 0)


def attention_bias(c: Context, batch: int, heads: int, length: int, total: int) -> Any:
    return c.when(c.one_in(3), Data((c.pick((batch, 1)), c.pick((heads, 1)), length, total)))


def _sizes(c: Context) -> tuple[int, int, int, int]:
    """The batch, the sequence's length, the number of heads and their size."""
    return c.integer(1, 3), c.pick((1, 2, 3, 5)), c.integer(1, 3), c.pick((1, 2, 4, 8, 9))


def _mask(c: Context, batch: int, length: int, total: int, *, with_starts: bool) -> Any:
    """Where each sequence ends, and perhaps where it starts; or a flag for each key, or for each query and key."""
    masks = [Indices((batch,), total + 1, low=1), Data((batch, total), _KEPT), Data((batch, length, total), _KEPT)]
    if with_starts:
        masks.append(Sizes([total] * batch + [c.integer(0, total - 1)] * batch))
    return c.optional(c.pick(masks))


def _scores(c: Context, heads: int) -> dict[str, Any]:
    return {"num_heads": heads, "scale": c.optional(Scalar()), "mask_filter_value": c.optional(Scalar((-1e4, -1e9)))}


@declare("contrib-Attention")
def attention(c: Context) -> Call:
    batch, length, heads, size = _sizes(c)
    features, has_past = c.extent(), c.one_in(2)
    past = c.integer(0, 3) if has_past else 0
    value_size = size if has_past or c.one_in(2) else c.extent()
    widths = [heads * size, heads * size, heads * value_size]
    c.outputs(2 if has_past else 1)
    return Call(
        Data((batch, length, features)),
        weights=Data((features, sum(widths))),
        bias=Data((sum(widths),)),
        mask_index=_mask(c, batch, length, past + length, with_starts=True),
        past=c.when(has_past, Data((2, batch, heads, past, size))),
        attention_bias=None if has_past else attention_bias(c, batch, heads, length, length),
        qkv_hidden_sizes=c.when(value_size != size or c.one_in(3), widths),
        unidirectional=Flag(),
        **_scores(c, heads),
    )


@declare("contrib-QAttention")
def quantized_attention(c: Context) -> Call:
    batch, length, heads, size = _sizes(c)
    features, width, has_past = c.extent(), 3 * heads * size, c.one_in(2)
    past = c.integer(0, 3) if has_past else 0
    scale, zero_point = quantization(c, optional=True)
    parameters = c.pick(((), (1,), (width,)))
    c.outputs(2 if has_past else 1)
    return Call(
        Data((batch, length, features)),
        weight=Data((features, width)),
        bias=Data((width,)),
        input_scale=scale,
        input_zero_point=zero_point,
        weight_scale=Data(parameters, SCALES),
        weight_zero_point=c.optional(Data(parameters)),
        mask_index=_mask(c, batch, length, past + length, with_starts=True),
        past=c.when(has_past, Data((2, batch, heads, past, size))),
        unidirectional=Flag(),
        **_scores(c, heads),
    )


@declare("contrib-MultiHeadAttention")
def multi_head_attention(c: Context) -> Call:
    """New keys and values, perhaps after a past; or ones that are split into heads already; or a step of beams."""
    form = c.pick(("new", "past", "split", "beams") if c.has("cache_indirection") else ("new", "past", "split"))
    if form == "beams":
        return _decoding_step(c, "key_padding_mask", has_beams=True)
    batch, length, heads, size = _sizes(c)
    past, keys = (c.integer(0, 3), length) if form == "past" else (0, c.pick((length, 1, 4)))
    value_size = c.pick((size, c.extent())) if form == "new" else size
    cache = c.when(form == "past", Data((batch, heads, past, size)))
    split = Data((batch, heads, keys, size))
    c.outputs(c.integer(3, len(c.overload.outputs)) if form == "past" else 1, dtypes=["float32"] * 4)
    return Call(
        Data((batch, length, heads * size)),
        key=split if form == "split" else Data((batch, keys, heads * size)),
        value=split if form == "split" else Data((batch, keys, heads * value_size)),
        bias=c.optional(Data((heads * (2 * size + value_size),))),
        key_padding_mask=_mask(c, batch, length, past + keys, with_starts=False),
        attention_bias=attention_bias(c, batch, heads, length, past + keys),
        past_key=cache,
        past_value=cache,
        unidirectional=c.when(keys == length, Flag()),
        **_scores(c, heads),
    )


@declare("contrib-DecoderMaskedMultiHeadAttention")
def decoder_attention(c: Context) -> Call:
    """One token attends to itself and its cache, or to an encoder's keys."""
    if c.one_in(2):
        return _decoding_step(c, "mask_index", has_beams=c.one_in(2))
    batch, keys, heads, size = _sizes(c)
    gives_scores = c.one_in(2)
    c.outputs(4 if gives_scores else 1, omitted=(1, 2), dtypes=["float32"] * 4)
    return Call(
        Data((batch, 1, heads * size)),
        key=Data((batch, heads, keys, size)),
        value=Data((batch, heads, keys, size)),
        mask_index=c.optional(Data((batch, keys), _KEPT)),
        output_qk=gives_scores,
        **_scores(c, heads),
    )


def _decoding_step(c: Context, mask: str, *, has_beams: bool) -> Call:
    """The cache has room to spare, and `cache_indirection` says from which beam each of its tokens came."""
    prompts, past, heads, size = _sizes(c)
    beams = c.integer(2, 3) if has_beams else 1
    batch, capacity = prompts * beams, past + c.integer(1, 3)
    token, cache = Data((batch, 1, heads * size)), Data((batch, heads, capacity, size))
    c.outputs(3)
    return Call(
        token,
        token,
        token,
        bias=c.optional(Data((3 * heads * size,))),
        attention_bias=attention_bias(c, batch, heads, 1, past + 1),
        past_key=cache,
        past_value=cache,
        past_sequence_length=[past],
        beam_width=c.when(has_beams, [beams]),
        cache_indirection=c.when(has_beams, Indices((prompts, beams, capacity), beams)),
        past_present_share_buffer=True,
        **{mask: c.optional(Data((batch, past + 1), _KEPT))},
        **_scores(c, heads),
    )
