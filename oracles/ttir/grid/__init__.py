"""Whole grids, many programs at a time: a survey of their addresses, and a plain execution for their outputs."""

from .reports import Outputs, Program, Spans, Survey, Suspects

__all__ = ["Outputs", "Program", "Spans", "Survey", "Suspects"]
