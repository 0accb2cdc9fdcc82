"""Which programs the operators' oracles can judge."""

from ..case import Program, unusual_part
from .registry import OPERATORS
from .schema import program_fault


def has_oracles(program: Program) -> bool:
    """Whether each node has an oracle, and keeps to its schema in types that the oracles compute with."""
    if any(node.op not in OPERATORS or "" in node.outputs for node in program.nodes):
        return False
    return not unusual_part(program) and not program_fault(program)
