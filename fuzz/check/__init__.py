"""`fencepost check`: the drivers for a user's own model and kernels."""

from ..errors import BadInput, HarnessError
from .script import ScriptReport, check_script
from .session import Launched

__all__ = ["BadInput", "HarnessError", "Launched", "ScriptReport", "check_script"]
