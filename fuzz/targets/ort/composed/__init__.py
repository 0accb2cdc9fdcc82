"""`ort-composed`: graphs in which inexact operators compose."""

from .target import COMPOSED

__all__ = ["COMPOSED"]
