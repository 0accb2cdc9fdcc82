"""The target for clang."""

from .target import BitfieldTarget

TARGETS = (BitfieldTarget(),)
