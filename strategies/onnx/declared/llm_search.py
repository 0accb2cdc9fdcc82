"""The operators that generate text by running a decoder, here one that looks up each token's logits in a table."""

from typing import Any

from ....oracles.tensor.case import Program
from ...roles import Choice, Data, Flag, Indices, Scalar
from ..calls import Call, Context, body, declare

_GPT, _T5, _WHISPER = range(3)
_SELF = ("key_self_0", "value_self_0")
_CROSS = ("key_cross_0", "value_cross_0")
_STATE = "float[batch, 1, ?, 1]"  # one head, of size one


def _logits(vocabulary: int, ids: str) -> str:
    """Nodes that give `logits`, and as `step` what the tokens add to a cache."""
    table = ", ".join(str((token + 1) * (other + 2) % 7) for token in range(vocabulary) for other in range(vocabulary))
    return f"""
        table = Constant <value = float[{vocabulary}, {vocabulary}] {{{table}}}> ()
        logits = Gather (table, {ids})
        axes = Constant <value = int64[2] {{1, 3}}> ()
        numbers = Cast <to = 1> ({ids})
        step = Unsqueeze (numbers, axes)
    """


def _gpt_decoder(vocabulary: int) -> Program:
    cache = "float[2, batch, 1, ?, 1]"
    inputs = ", ".join(f"int32[batch, ?] {name}" for name in ("input_ids", "position_ids", "attention_mask"))
    return body(f"""
        decoder ({inputs}, {cache} past_0) => (float[batch, ?, {vocabulary}] logits, {cache} present_0) {{
            {_logits(vocabulary, "input_ids")}
            first = Constant <value = int64[1] {{0}}> ()
            key = Unsqueeze (step, first)
            both = Concat <axis = 0> (key, key)
            present_0 = Concat <axis = 3> (past_0, both)
        }}""")


def _encoder(vocabulary: int, model: int) -> Program:
    """It takes the decoder's first step too. Whisper's input is a spectrogram, which has no mask."""
    if model == _WHISPER:
        inputs = "float[batch, ?, ?] encoder_input_ids"
        source = "source = ReduceMax <axes = [1], keepdims = 0> (encoder_input_ids)"
    else:
        inputs = "int32[batch, ?] encoder_input_ids, int32[batch, ?] encoder_attention_mask"
        source = "source = Cast <to = 1> (encoder_input_ids)"
    caches = ", ".join(f"{_STATE} present_{name}" for name in (*_SELF, *_CROSS))
    return body(f"""
        encoder ({inputs}, int32[batch, ?] decoder_input_ids)
            => (float[batch, ?, {vocabulary}] logits, float[batch, ?, 1] encoder_hidden_states, {caches}) {{
            {_logits(vocabulary, "decoder_input_ids")}
            {source}
            last = Constant <value = int64[1] {{2}}> ()
            encoder_hidden_states = Unsqueeze (source, last)
            present_key_self_0 = Identity (step)
            present_value_self_0 = Neg (step)
            present_key_cross_0 = Unsqueeze (source, axes)
            present_value_cross_0 = Neg (present_key_cross_0)
        }}""")


def _decoder(vocabulary: int, model: int) -> Program:
    mask = "" if model == _WHISPER else "int32[batch, ?] encoder_attention_mask,"
    pasts = ", ".join(f"{_STATE} past_{name}" for name in (*_SELF, *_CROSS))
    presents = ", ".join(f"{_STATE} present_{name}" for name in _SELF)
    return body(f"""
        decoder (int32[batch, 1] input_ids, {mask} {pasts}) => (float[batch, 1, {vocabulary}] logits, {presents}) {{
            {_logits(vocabulary, "input_ids")}
            present_key_self_0 = Concat <axis = 2> (past_key_self_0, step)
            present_value_self_0 = Concat <axis = 2> (past_value_self_0, step)
        }}""")


def _generation(c: Context, model: int, batch: int, length: int, vocabulary: int) -> dict[str, Any]:
    """What every search takes. No mask rules out more than one token, so that every beam has a way on."""
    longest = length + c.integer(1 if model == _GPT else 2, 4)  # An encoder must leave its decoder a step.
    allowed = [1] * (vocabulary - 1) + [c.integer(0, 1)]
    token = Indices((), vocabulary)
    return {
        "input_ids": Indices((batch, length), vocabulary, dtype="int32"),
        "max_length": [longest],
        "min_length": c.when(c.has("num_beams") or c.one_in(2), [c.integer(0, longest - 1)]),
        "repetition_penalty": c.optional(Scalar(shape=(1,))),
        "vocab_mask": c.optional(allowed),
        "prefix_vocab_mask": c.optional([allowed] * batch),
        "attention_mask": c.when(model != _WHISPER and c.one_in(2), Data((batch, length), (1,))),
        "model_type": Choice((_GPT, _T5, _WHISPER), model),
        "encoder": None if model == _GPT else _encoder(vocabulary, model),
        "decoder": _gpt_decoder(vocabulary) if model == _GPT else _decoder(vocabulary, model),
        "init_decoder": _gpt_decoder(vocabulary) if model == _GPT and c.one_in(4) else None,
        "eos_token_id": token,
        "pad_token_id": token,
        "decoder_start_token_id": c.when(model != _GPT, token),
        "no_repeat_ngram_size": c.optional(c.integer(0, 3)),
        "vocab_size": c.optional(vocabulary),
    }


@declare("contrib-GreedySearch contrib-Sampling")
def greedy_search(c: Context) -> Call:
    batch, length, vocabulary = c.integer(1, 3), c.integer(1, 3), c.integer(8, 10)
    c.outputs(1)
    return Call(
        **_generation(c, _GPT, batch, length, vocabulary),
        presence_mask=c.optional(Data((batch, vocabulary), (0, 1))),
        seed=c.optional([c.integer(0, 3)]),
        temperature=c.optional(Scalar()),
        top_p=c.optional(Scalar((0.5, 0.9))),
        min_tokens_to_keep=c.optional(c.integer(1, 3)),
        presence_penalty=c.optional(Scalar()),
        filter_value=c.optional(Scalar((-1e20, -1e4))),
        custom=c.optional(Flag()),
    )


@declare("contrib-BeamSearch contrib-WhisperBeamSearch")
def beam_search(c: Context) -> Call:
    """The kernel requires `min_length` and `length_penalty`, although the schema does not."""
    model = _WHISPER if c.op == "WhisperBeamSearch" else c.pick((_GPT, _T5))
    batch, length, vocabulary, beams = c.integer(1, 2), c.integer(1, 3), c.integer(8, 10), c.integer(1, 3)
    operands = _generation(c, model, batch, length, vocabulary)
    if model == _WHISPER:
        operands["input_ids"] = Data((batch, *c.shape(2)), dtype="float32")
        operands["decoder_input_ids"] = c.optional(Indices((batch, length), vocabulary))
    c.outputs(c.integer(1, 3))
    return Call(
        **operands,
        num_beams=[beams],
        num_return_sequences=[c.integer(1, beams)],
        length_penalty=Scalar(shape=(1,)),
        temperature=c.optional(Scalar(shape=(1,))),
        early_stopping=c.optional(Flag()),
    )


@declare("contrib-NGramRepeatBlock")
def n_gram_repeat_block(c: Context) -> Call:
    batch, length, vocabulary = c.shape(3)
    return Call(Indices((batch, length), vocabulary), Data((batch, vocabulary)), ngram_size=c.integer(1, 3))
