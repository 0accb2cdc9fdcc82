"""`fencepost check`: the drivers for a user's own model and kernels."""

from ..errors import BadInput, HarnessError
from .launched import Launched
from .script import ScriptReport, check_script
from .up_to import Grown

__all__ = ["BadInput", "Grown", "HarnessError", "Launched", "ScriptReport", "check_script"]
