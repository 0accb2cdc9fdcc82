"""How ONNX Runtime says that it lacks a feature. Reproducers use the same pattern."""

import re

LACKS_FEATURE = re.compile(
    r"(?i)not.implemented|official support|only support|not (?:yet )?support|unsupported|default CPU EP|only N can"
)
