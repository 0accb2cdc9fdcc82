"""A function's parameters as the values that it is called with, for symbolic runs and trials alike."""

from collections.abc import Sequence
from typing import NamedTuple

from .flow import flow_of
from .syntax import Function, Module, Op, Type


class Part(NamedTuple):
    """A parameter, or one of the values that make up a descriptor: the first has its name, and the others NAME[N]."""

    name: str
    type: Type
    divisibility: int


def parts_of(function: Function, names: Sequence[str] = ()) -> list[Part]:
    """`names` take the place of the parameters' own."""
    found = []
    for at, parameter in enumerate(function.parameters):
        name = names[at] if names else parameter.name
        first, *others = parameter.type.parts
        found.append(Part(name, first, parameter.divisibility))
        found += [Part(f"{name}[{number}]", type_, 1) for number, type_ in enumerate(others, 1)]
    return found


def scalars_of(function: Function) -> list[Part]:
    """Those that are single numbers."""
    return [part for part in parts_of(function) if part.type.kind != "pointer" and not part.type.shape]


def hint_on(function: Function, part: Part) -> Op:
    """The promise of a scalar's divisibility, as an operation would make it."""
    is_promised = part.divisibility > 1 and not part.type.shape
    return Op("tt.func", function.line, attrs={"tt.divisibility": (part.divisibility,)} if is_promised else {})


def written_parameters(module: Module, name: str | None) -> set[int]:
    """The positions of the pointers that a kernel may write through."""
    return {at for at, each in enumerate(module.kernel(name).entry.arguments) if each in flow_of(module).written}
