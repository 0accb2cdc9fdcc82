"""What IREE's own messages say. No other module reads them."""

import re

BYTE_COUNT = r"(?:Got|uses) (-?\d+) bytes"
_SIZE_CHECK = re.compile("exceeded|overflows|unbounded|unsupported dynamic")
_ALLOCATION = re.compile(r"stack allocation|shared memory|large vector sizes")
_UNSUPPORTED = re.compile(
    r"failed to legalize operation '(?:torch|onnx)|"
    r"unsupported|not supported|unimplemented|NYI|Unhandled ONNX|must be non-negative|"
    r"does not have integral number of total bytes",  # IREE's own tests expect this refusal.
    re.IGNORECASE,
)
_LONGEST_REASON = 100
_TEMPLATE_WORDS = 7


def is_from_size_check(message: str) -> bool:
    """Whether a size check's diagnostic is its ruling on the allocations, and no complaint about something else."""
    return _SIZE_CHECK.search(message) is not None


def byte_count(message: str) -> int | None:
    """The size that a size check reports."""
    found = re.search(BYTE_COUNT, message)
    return int(found[1]) if found else None


def is_about_allocation(message: str) -> bool:
    """Whether it refuses a size. An allocation with no bound at all is another matter."""
    return _ALLOCATION.search(message) is not None and "unbounded" not in message


def unsupported(message: str) -> str | None:
    """A short reason, if the compiler says that it lacks a feature."""
    found = _UNSUPPORTED.search(message)
    if not found:
        return None
    return re.sub(r"<.*|%\w+", "", message)[:_LONGEST_REASON] or found[0]


def template(message: str) -> str:
    """What stays of an error from one program to the next."""
    words = re.findall(r"[A-Za-z]{3,}", re.sub(r"<.*>|%\w+", "", message))
    return " ".join(words[:_TEMPLATE_WORDS]).lower()


def runtime_template(message: str) -> str:
    """The same for a status of the runtime, which reads "FILE:LINE: CODE; MESSAGE"."""
    return template(message.partition("; ")[2] or message)
