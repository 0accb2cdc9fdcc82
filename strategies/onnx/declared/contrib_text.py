"""Contrib operators on strings and tokens."""

from ...roles import Choice, Data, Fixed, Flag, Indices, Sizes
from ..calls import Call, Context, declare

_TEXTS = ("a b", "", "one, two;three", " ", "é漢字 ß", "aab  ba ", "x")
_SEPARATORS = ([" "], [""], [",", ";", " "], ["a+"], ["漢", r"\s"], ["b*"])
_TOKENS = ("[a-z]+", ".", r"\S+", "a|漢字", "b*")


@declare("contrib-Tokenizer")
def tokenizer(c: Context) -> Call:
    separators, token = c.pick(_SEPARATORS), c.pick(_TOKENS)
    separates = c.one_in(2)
    by_character = separators == [""] if separates else token == "."
    return Call(
        Data(c.shape(c.integer(1, 2), 0), _TEXTS),
        separators=c.when(separates, Fixed(separators)),
        tokenexp=c.when(not separates, Choice(_TOKENS, token)),
        mincharnum=1 if by_character else c.integer(1, 3),
        mark=Flag(),
        pad_value=Choice(("#", "")),
    )


@declare("contrib-WordConvEmbedding")
def word_conv_embedding(c: Context) -> Call:
    """The character 0 is padding."""
    words, filters, depth = c.shape(3)
    window, alphabet = c.integer(1, 3), 1 + c.extent()
    return Call(
        Indices((words, window + c.integer(0, 3)), alphabet, low=0 if c.one_in(4) else 1),
        W=Data((filters, 1, window, depth)),
        B=Data((filters,)),
        C=Data((alphabet, depth)),
        embedding_size=c.optional(filters),
        conv_window_size=c.optional(window),
        char_embedding_size=c.optional(depth),
    )


@declare("contrib-BifurcationDetector")
def bifurcation_detector(c: Context) -> Call:
    length, shortest = c.extent(), c.integer(1, 2)
    matched = c.integer(0, length)
    vocabulary = range(c.integer(1, 3))
    return Call(
        src_tokens=Data((length,), vocabulary),
        cur_tokens=Data((c.extent(),), vocabulary),
        prev_suffix_match_idx=Sizes(c.pick((matched, [matched]))),
        pred_tokens=c.optional(Data((length + 1 - matched,), vocabulary)),
        min_ngram_size=c.optional(shortest),
        max_ngram_size=c.optional(shortest + c.integer(0, 2)),
    )
