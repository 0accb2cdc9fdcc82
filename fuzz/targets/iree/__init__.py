"""Targets for IREE."""

from .alloc import AllocTarget
from .bounds import BoundsTarget

TARGETS = (AllocTarget(), BoundsTarget())
