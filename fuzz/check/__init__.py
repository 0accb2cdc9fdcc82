"""`fencepost check`: the drivers for a user's own model and kernels."""

from ..errors import BadInput, HarnessError
from .launched import Launched
from .script import ScriptReport, check_script

__all__ = ["BadInput", "HarnessError", "Launched", "ScriptReport", "check_script"]
