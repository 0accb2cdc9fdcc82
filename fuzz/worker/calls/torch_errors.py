"""The one place that reads PyTorch's error messages. The driver imports this too."""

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


def one_line(error: BaseException) -> str:
    text = " ".join(str(error).split())
    return text if len(text) < 300 else f"{text[:150]} ... {text[-150:]}"


def answer_for(error: Exception, step: str = "") -> Exception:
    """What the adapter raises for an error of PyTorch's."""
    name = type(error).__name__
    text = one_line(error)
    if any(part in name for part in _NO_ANSWER) or "not implemented for" in text:
        return Unsupported(name)
    if isinstance(error, MemoryError):
        return error
    return Refused(f"{name}: {text}", step=step, fatal="CUDA error" in str(error))
