"""The one place that reads ONNX Runtime's error messages."""

import re

from .answers import Refused, Unsupported

_REASONS = {
    "not.implemented": "not implemented",
    "official support": "opset too new",
    "only support|not (?:yet )?support|unsupported": "outside the kernel's stated limits",
    "only N can": "only the batch of a pool may be empty",
    "default CPU EP|Provider type for": "no kernel in this provider",
}
LACKS_FEATURE = "(?i)" + "|".join(_REASONS)
"""How it says that it lacks a feature. Reproducers use this pattern."""


def answer_for(error: Exception) -> Exception:
    """What the adapter raises for an error of ONNX Runtime's."""
    text = str(error)
    if kernel := re.search(r"Could not find an implementation for (\w+)", text):
        return Unsupported(f"no kernel for {kernel[1]}")
    if "Unsupported model IR version" in text:
        return Unsupported("the model's IR version is too new")
    for pattern, reason in _REASONS.items():
        if re.search(pattern, text, re.IGNORECASE):
            return Unsupported(reason)
    if isinstance(error, MemoryError) or re.search(r"bad_alloc|Failed to allocate memory", text):
        return MemoryError(text)
    return Refused(text)
