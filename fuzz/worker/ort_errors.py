"""How ONNX Runtime says that it lacks a feature. Reproducers use the same pattern."""

import re

_REASONS = {
    "not.implemented": "not implemented",
    "official support": "opset too new",
    "only support|not (?:yet )?support|unsupported": "outside the kernel's stated limits",
    "only N can": "only the batch of a pool may be empty",
    "default CPU EP|Provider type for": "no kernel in this provider",
}
LACKS_FEATURE = "(?i)" + "|".join(_REASONS)


def lacking(error: str) -> str:
    """The feature that the error says is missing, or nothing."""
    kernel = re.search(r"Could not find an implementation for (\w+)", error)
    reasons = (reason for pattern, reason in _REASONS.items() if re.search(pattern, error, re.IGNORECASE))
    return f"no kernel for {kernel[1]}" if kernel else next(reasons, "")
