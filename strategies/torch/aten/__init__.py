"""Calls of any ATen operator: a valid one that was recorded from the release, with none, one or two changes."""

from .cases import Overload, aten_calls

__all__ = ["Overload", "aten_calls"]
