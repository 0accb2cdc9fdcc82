"""Operators on text and tokens."""

import itertools

from ...roles import Choice, Data, Flag, Indices, Scalar
from ..calls import Call, Context, declare
from .elementwise import any_shape

_TEXTS = ("a", "", "A b", " a  b ", "a,b,,c", "ab", "é", "漢 字")
_PATTERNS = ("a", "", ".*", "[a-z]+", r"\w+( \w+)*", "(?i)A.?", r"\p{Han}.*", "(a|b){2}")


@declare("RegexFullMatch")
def full_match(c: Context) -> Call:
    return Call(Data(any_shape(c), _TEXTS), pattern=Choice(_PATTERNS))


@declare("StringSplit")
def split(c: Context) -> Call:
    return Call(
        Data(any_shape(c), _TEXTS),
        delimiter=c.optional(Choice((",", " ", "", "ab", "字"))),
        maxsplit=c.optional(c.integer(0, 3)),
    )


@declare("StringNormalizer")
def normalize(c: Context) -> Call:
    """The default locale is one that a machine may lack."""
    return Call(
        Data(c.pick(((), (1,))) + c.shape(1), _TEXTS),
        case_change_action=c.optional(Choice(("NONE", "LOWER", "UPPER"))),
        is_case_sensitive=c.optional(Flag()),
        stopwords=c.optional(Data(c.shape(1), [text for text in _TEXTS if text])),
        locale=Choice(("C.UTF-8",)),
    )


@declare("TfIdfVectorizer")
def count_ngrams(c: Context) -> Call:
    """The pool holds the n-grams of each length in turn, and `ngram_counts` says where each length starts."""
    tokens = ("a", "b", "c") if c.dtype() == "string" else (1, 2, 3)
    longest = c.integer(1, 3)
    pool, starts, count = [], [], 0
    for length in range(1, longest + 1):
        starts.append(len(pool))
        for ngram in list(itertools.product(tokens, repeat=length))[c.integer(0, 2) :][: c.integer(1, 3)]:
            pool += ngram
            count += 1
    return Call(
        Data(c.shape(c.integer(1, 2)), tokens),
        min_gram_length=c.integer(1, longest),
        max_gram_length=longest,
        max_skip_count=c.integer(0, 2),
        mode=Choice(("TF", "IDF", "TFIDF")),
        ngram_counts=starts,
        ngram_indexes=Indices((count,), count, distinct=True),
        weights=c.optional(Scalar(shape=(count,))),
        **{"pool_strings" if c.dtype() == "string" else "pool_int64s": pool},
    )
