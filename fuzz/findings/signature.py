"""The first release's import path for `fencepost.fuzz.identity`. Other packages' targets use it."""

from ..identity import Signature, cause_of

__all__ = ["Signature", "cause_of"]
