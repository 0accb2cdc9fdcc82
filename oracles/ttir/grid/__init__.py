"""Whole grids, many programs at a time: a survey of their addresses, and a plain execution for their outputs."""

from .batch import Launch
from .plain import compute
from .reports import Behaviour, Outputs, Program, Spans, Survey, Suspects
from .surveys import survey

__all__ = ["Behaviour", "Launch", "Outputs", "Program", "Spans", "Survey", "Suspects", "compute", "survey"]
