"""The form in which an operation is declared."""

from collections.abc import Callable
from typing import NamedTuple

from ..language import Type
from ..operations import Lanes


class Operation(NamedTuple):
    """Each function takes the list of operands (their types, lanes or source text), and then the attributes.

    The rule must check every attribute that the spelling prints. Any `TypeError` or `ValueError` from it means that
    the expression is ill-typed.
    """

    rule: Callable[..., Type]
    meaning: Callable[..., Lanes]
    spelling: Callable[..., str]
    takes_numbers: bool = False  # whether a constant operand may be spelled as a Python number
    first_extent: int | None = None  # where a tile's extents start in the attributes, which they then end


def called(name: str) -> Callable[..., str]:
    """The spelling of a function of `tl` whose arguments are the operands and then the attributes."""
    return lambda operands, *attributes: f"tl.{name}({', '.join([*operands, *map(repr, attributes)])})"


def called_with_list(name: str) -> Callable[..., str]:
    return lambda operands, *attributes: f"tl.{name}({operands[0]}, {list(attributes)})"


def helper(name: str, parameters: str, *lines: str) -> dict[str, str]:
    return {name: f"@triton.jit\ndef {name}({parameters}):\n" + "".join(f"    {line}\n" for line in lines)}
