"""Tensor programs as plain data, and their meaning. The validity rules of each system live in a subpackage."""

from .case import Case, Input, Node, Program, Tensor
from .evaluate import Evaluation, evaluate

__all__ = ["Case", "Evaluation", "Input", "Node", "Program", "Tensor", "evaluate"]
