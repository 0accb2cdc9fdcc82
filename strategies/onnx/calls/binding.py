"""A declaration's call, matched with its schema and given values."""

import re
from dataclasses import dataclass, field
from typing import Any

from ....oracles.tensor.case import Array, Container, Input, Program
from ...chooser import Chooser
from ...roles import Role, as_role
from .declaring import Absent, Call, Context, Members
from .fallbacks import attribute_by_type, input_by_type
from .overloads import Formal, Overload

_ATTRIBUTE_TYPES = {"INT": "int64", "FLOAT": "float32", "STRING": "string"}


@dataclass
class Part:
    """One tensor of an operand. That of an absent operand is drawn only if a change adds it."""

    role: Role
    dtype: str
    array: Array | None = None

    def value(self, choose: Chooser) -> Array:
        if self.array is None:
            self.array = self.role.valid(choose, self.dtype)
        return self.array


@dataclass
class Operand:
    name: str  # in the model
    kind: str  # "INPUT", or an attribute's kind
    present: bool
    optional: bool
    variable: str = ""
    container: Container = ""
    parts: dict[str, Part] = field(default_factory=dict)  # by member; a plain tensor is ""
    structure: Program | Input | None = None  # of an attribute that is a graph or a type


@dataclass
class Bound:
    """It has every formal input and attribute, present or not."""

    overload: Overload
    operands: list[Operand]
    results: list[str | None]  # each output's type; "" leaves it to inference, and None omits the output


def bind(context: Context, call: Call) -> Bound:
    overload = context.overload
    inputs = _inputs(overload, call)
    for formal, given in inputs:  # Types that the declaration insists on come first.
        if isinstance(given, Role) and given.dtype:
            context.dtype(formal.variable, [given.dtype])
    operands = [_input(context, formal, given) for formal, given in inputs]
    operands += [_attribute(context, name, call.named.get(name)) for name in overload.attributes]
    for operand in operands:
        if operand.present:
            with context.choose.part(operand.name):
                for part in operand.parts.values():
                    part.value(context.choose)
    if context.results is None:
        return Bound(overload, operands, [""] * context.pick(output_counts(overload)))
    return Bound(overload, operands, context.results)


def output_counts(overload: Overload) -> range:
    options = [formal.option for formal in overload.outputs]
    least = max([1, *(index + 1 for index, option in enumerate(options) if option != "Optional")])
    return range(least, len(options) + (3 if "Variadic" in options else 1))


def _inputs(overload: Overload, call: Call) -> list[tuple[Formal, Any]]:
    """A variadic input becomes several, with one to spare."""
    pairs = []
    for position, formal in enumerate(overload.inputs):
        name = re.sub(r"\W", "_", formal.name)
        if formal.option == "Variadic":
            rest = list(call.inputs[position:])
            for number, given in enumerate([*rest, Absent(rest[-1]) if rest else None]):
                pairs.append((Formal(f"{name}_{number}", formal.variable, "Optional" if number else "Single"), given))
        else:
            given = call.inputs[position] if position < len(call.inputs) else call.named.get(formal.name)
            pairs.append((formal._replace(name=name), given))
    return pairs


def _input(context: Context, formal: Formal, given: Any) -> Operand:
    present = given is not None and not isinstance(given, Absent)
    operand = Operand(formal.name, "INPUT", present, formal.option == "Optional", formal.variable)
    if isinstance(given, Absent):
        given = given.operand
    if given is None:
        given = input_by_type(context.allowed(formal.variable), (1,))
    members = given if isinstance(given, Members) else Members("", {"": given})
    operand.container = members.container
    dtype = context.dtype(formal.variable, container=members.container)
    types = {"keys": members.container.removesuffix("-map"), "shape": "int64", "indices": "int64"}
    for member, each in members.roles.items():
        role = as_role(each)
        operand.parts[member] = Part(role, role.dtype or types.get(member, dtype))
    if members.container:  # Even an empty one has a type.
        operand.structure = Input(formal.name, dtype, None, members.container)
    return operand


def _attribute(context: Context, name: str, given: Any) -> Operand:
    kind, required = context.overload.attributes[name]
    operand = Operand(name, kind, given is not None and not isinstance(given, Absent), not required)
    if isinstance(given, Absent):
        given = given.operand
    if given is None:
        given = attribute_by_type(kind)
    if isinstance(given, Program | Input):
        operand.structure = given
    elif given is not None:
        role = as_role(given)
        dtype = _ATTRIBUTE_TYPES.get(kind.removesuffix("S"), role.dtype or "float32")
        operand.parts[""] = Part(role, dtype)
    return operand
