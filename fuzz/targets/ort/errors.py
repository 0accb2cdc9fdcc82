"""The templates of ONNX Runtime's errors."""

import re
from dataclasses import replace

from ...clues import template_of
from ...verdicts import Verdict

# What it puts before an error's own words: a status code, the node, a source location, a function, a failed condition.
_PREAMBLES = (
    re.compile(r".*(?: : [A-Z_]+ : |Status Message:|InferenceError\]|during initialization:)", re.DOTALL),
    re.compile(r".*\.(?:cc|cpp|h):\d+ [^(]*(?:\(.*?\)(?: const)?(?:::<?\w+\(.*?\)>?)*(?: \[with .*?\])? )?", re.DOTALL),
    re.compile(r".* was false\.", re.DOTALL),
)


def error_template(message: str) -> str:
    """A preamble stays if nothing follows it."""
    for preamble in _PREAMBLES:
        rest = preamble.sub("", message, count=1)
        if template_of(rest):
            message = rest
    return template_of(message)


def with_template(verdict: Verdict) -> Verdict:
    failure = verdict.failure
    if failure is None or failure.kind != "rejected-valid":
        return verdict
    return replace(verdict, failure=replace(failure, detail=error_template(failure.outcome.message)))
