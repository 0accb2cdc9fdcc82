"""The templates of ONNX Runtime's errors."""

import re
import textwrap
from collections.abc import Sequence
from dataclasses import replace

from ...clues import template_of
from ...verdicts import Failure, Verdict

_QUOTED = 100  # characters
# What it puts before an error's own words: a status code, the node, a source location, a function, a failed condition.
_PREAMBLES = (
    re.compile(r".*(?: : [A-Z_]+ : |Status Message:|InferenceError\]|during initialization:)", re.DOTALL),
    re.compile(r".*\.(?:cc|cpp|h):\d+ [^(]*(?:\(.*?\)(?: const)?(?:::<?\w+\(.*?\)>?)*(?: \[with .*?\])? )?", re.DOTALL),
    re.compile(r".* was false\.", re.DOTALL),
)


def own_words(message: str) -> str:
    """A preamble stays if nothing follows it."""
    for preamble in _PREAMBLES:
        rest = preamble.sub("", message, count=1)
        if template_of(rest):
            message = rest
    return " ".join(message.split())


def error_template(message: str, operators: Sequence[str] = ()) -> str:
    """Without the names of these operators, since their relatives say the same under their own."""
    words = [word for word in own_words(message).split() if word not in operators]
    return template_of(" ".join(words))


def quotation(failure: Failure) -> str:
    """Of a refusal, for a title. Empty for any other failure."""
    if failure.kind != "rejected-valid":
        return ""
    return f'"{textwrap.shorten(own_words(failure.outcome.message), _QUOTED, placeholder=" ...")}"'


def with_template(verdict: Verdict) -> Verdict:
    failure = verdict.failure
    if failure is None or failure.kind != "rejected-valid":
        return verdict
    return replace(verdict, failure=replace(failure, detail=error_template(failure.outcome.message, failure.subject)))
