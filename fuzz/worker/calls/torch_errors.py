"""The one place that reads PyTorch's error messages. The driver imports this too."""

from __future__ import annotations

import re

from ..answers import Refused, Unsupported

INDEX_CHECK = "index out of bounds"
"""What compiled C++ prints before it refuses an index by aborting."""

# Parts of the names of exception classes, which move between modules from one release to the next.
_NO_ANSWER = (
    "DataDependent",
    "DynamicOutputShape",
    "RecompileLimit",
    "FailOnCacheLimit",
    "Unsupported",
    "NotImplemented",
)
_COMPILER_ERROR = re.compile(r"\berror: (.+)")
_CURLY_QUOTES = str.maketrans("\u2018\u2019", "''")


def one_line(error: BaseException | str) -> str:
    text = " ".join(str(error).split())
    return text if len(text) < 300 else f"{text[:150]} ... {text[-150:]}"


def _wrapped_by(error: BaseException) -> BaseException | None:
    """Dynamo, Inductor and Triton each wrap an error in their own, with the program's text and general advice."""
    name = type(error).__name__
    if name in ("TorchRuntimeError", "LoweringException"):
        return error.__context__
    return getattr(error, "inner_exception", None) or error.__cause__


def _complaint(error: BaseException) -> str:
    """The class and the text of the innermost error. Of a compiler's output, only its first error."""
    name = type(error).__name__
    if name == "CppCompileError":
        output = getattr(error, "output", "").translate(_CURLY_QUOTES)
        found = _COMPILER_ERROR.search(output)
        return f"{name}: {one_line(found[1] if found else output)}"
    if inner := _wrapped_by(error):
        return _complaint(inner)
    return f"{name}: {one_line(getattr(error, 'error_message', None) or error)}"


def lacks_feature(error: BaseException) -> bool:
    return any(part in type(error).__name__ for part in _NO_ANSWER) or "not implemented for" in str(error)


def answer_for(error: Exception, step: str = "") -> Exception:
    """What the adapter raises for an error of PyTorch's."""
    name = type(error).__name__
    if lacks_feature(error):
        return Unsupported(name)
    if isinstance(error, MemoryError):
        return error
    return Refused(_complaint(error), step=step, fatal="CUDA error" in str(error))


def split_error(message: str) -> tuple[str, str]:
    """The class and the text of an error, which Python prints with a colon between them."""
    name, _, text = message.partition(": ")
    return name, text
