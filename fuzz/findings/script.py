"""The first release's import path for `fencepost.fuzz.reproducer`. Other packages' targets use it."""

from ..reproducer import FIND_ORACLES, ORACLE_VARIABLES, ORACLES, indented, script

__all__ = ["FIND_ORACLES", "ORACLES", "ORACLE_VARIABLES", "indented", "script"]
