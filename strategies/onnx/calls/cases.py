"""One-node programs of any operator: a valid call, with none, one or two changes."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from hypothesis import strategies as st

from ....oracles.tensor.case import Array, Attribute, Case, Floats, Input, Node, Program, Strings, Tensor
from ....oracles.tensor.onnx.schema import OPSETS
from ...chooser import Chooser, chosen
from ...roles import make_changes
from ..draft import GENERATORS
from ..single import declare
from .binding import Bound, Operand, bind
from .changes import change
from .declaring import DECLARATIONS, Context
from .fallbacks import by_generator, by_schema
from .overloads import Overload, standard_overloads

_BESIDE_OTHER_DOMAINS = 17  # the default domain's opset, which subgraphs use
_MOST_WEIGHT = 12


def call_cases(
    overloads: Mapping[str, Sequence[Overload]] | None = None, *, changed: bool = True
) -> st.SearchStrategy[Case]:
    """One call of one of `overloads` (default: the standard's operators), with one input set.

    It is a valid call with none, one or two changes, which `Case.changes` lists; without `changed`, with none. For an
    operator that has no declaration it is one that its schema allows, and `changes` is None unless there are some.
    Shrinks towards no change, no optional operand, and small run-time inputs with static shapes.
    """
    if overloads is None:
        overloads = standard_overloads({"": OPSETS[-1], "ai.onnx.ml": 3})
    if not overloads:
        raise ValueError("call_cases() needs at least one operator")
    weighted = [name for name, versions in overloads.items() for _ in range(_weight(name, versions[-1]))]

    def generate(choose: Chooser) -> Case:
        name = choose.steered("operator", weighted)
        versions = overloads[name]
        context = Context(choose, choose.pick([*[versions[-1]] * len(versions), *versions]))
        style = choose.pick(("static", "undeclared", "undeclared", "undeclared", "static", "symbolic"))
        form = choose.pick(("inputs", "inputs", "inputs", "parameters", "parameters", "mixed"))
        declaration = DECLARATIONS.get(name) or (by_generator if name in GENERATORS else by_schema)
        with choose.part(name):
            bound = bind(context, declaration(context))
        changes = tuple(make_changes(choose, lambda: change(bound, choose))) if changed else ()
        case = _case(choose, bound, style, form)
        return replace(case, changes=changes if changes or name in DECLARATIONS else None)

    return chosen(generate)


def _weight(name: str, overload: Overload) -> int:
    """An operator with more operands has more ways of being wrong. One with a generator has a target of its own."""
    if name in GENERATORS and name not in DECLARATIONS:
        return 1
    return min(_MOST_WEIGHT, len(overload.inputs) + (len(overload.attributes) + 1) // 2) or 1


def _case(choose: Chooser, bound: Bound, style: str, form: str) -> Case:
    names, inputs, constants, feed, attributes = [], [], {}, {}, {}
    for operand in bound.operands:
        if operand.kind != "INPUT":
            if operand.present:
                attributes[operand.name] = _attribute(choose, operand)
            continue
        names.append(operand.name if operand.present else "")
        if not operand.present:
            continue
        tensors = {member: Tensor(part.value(choose)) for member, part in operand.parts.items()}
        if isinstance(operand.structure, Input):
            inputs.append(operand.structure)
            feed |= {f"{operand.name}.{member}": tensor for member, tensor in tensors.items()}
            continue
        tensor = tensors[""]
        is_constant = len(names) > 1 if form == "parameters" else form == "mixed" and choose.one_in(2)
        if is_constant or operand.parts[""].role.constant:
            constants[operand.name] = tensor
        else:
            inputs.append(Input(operand.name, tensor.dtype, declare(operand.name, [tensor.shape], style)))
            feed[operand.name] = tensor
    while names and not names[-1]:
        names.pop()
    overload = bound.overload
    outputs = tuple("" if dtype is None else f"out{index}" for index, dtype in enumerate(bound.results))
    program = Program(
        opset=_BESIDE_OTHER_DOMAINS if overload.domain else overload.opset,
        inputs=tuple(inputs),
        constants=constants,
        nodes=(Node(overload.op, tuple(names), outputs, attributes, overload.domain),),
        outputs=tuple(filter(None, outputs)),
        domains={overload.domain: overload.opset} if overload.domain else {},
        declared=tuple(Input(name, dtype, None) for name, dtype in zip(outputs, bound.results, strict=True) if dtype),
    )
    return Case(program, (feed,))


def _attribute(choose: Chooser, operand: Operand) -> Attribute:
    if operand.structure is not None:
        return operand.structure
    array: Array = operand.parts[""].value(choose)
    values = tuple(array.reshape(-1).tolist())
    match operand.kind:
        case "TENSOR":
            return Tensor(array)
        case "INTS":
            return values
        case "FLOATS":
            return Floats(values)
        case "STRINGS":
            return Strings(values)
        case _:
            return values[0]
