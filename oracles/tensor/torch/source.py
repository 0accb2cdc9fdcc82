"""A program as a Python function, `f`, of its inputs."""

import string

from ..case import Program
from .registry import SPELLINGS

_ON_NUMBERS = {"add", "sub", "mul", "floordiv", "mod", "less"}


def numbers_in(program: Program) -> set[str]:
    """The values that are Python numbers, and not tensors."""
    found = {name for name, each in program.constants.items() if not each.shape}
    for node in program.nodes:
        found |= {*node.outputs} if node.op == "size" or (node.op in _ON_NUMBERS and found >= {*node.inputs}) else set()
    return found


def fault(program: Program) -> str | None:
    """Why it cannot be written, if it cannot."""
    numbers, uses = numbers_in(program), [name for node in program.nodes for name in node.inputs] + [*program.outputs]
    for node in program.nodes:
        fields = {
            field.partition(".")[0] for _, field, *_ in string.Formatter().parse(SPELLINGS.get(node.op, "{?}")) if field
        }
        if (
            fields != {*map(str, range(len(node.inputs))), *node.attributes}
            or len(node.outputs) != 1
            or "" in node.inputs
        ):
            return f"{node.op} is unknown, or has other operands"
        allowed = node.inputs if node.op in _ON_NUMBERS or node.op == "iota" else node.inputs[2:]
        if numbers & {*node.inputs} - {*allowed} or (node.op == "iota" and node.inputs[0] not in numbers):
            return f"{node.op} takes a number for a tensor, or a tensor for a number"
        if node.op == "neg_" and (
            uses.count(node.inputs[0]) > 1 or node.inputs[0] not in [x.name for x in program.inputs]
        ):
            return "only an input that nothing else uses may be changed in place"
    return None


def render(program: Program) -> str:
    spelled = {
        name: f"torch.tensor({each.array.tolist()}, dtype=torch.{each.dtype})"
        if each.shape
        else f"({each.array})"
        if each.array < 0
        else str(each.array)
        for name, each in program.constants.items()
    }
    lines = []
    for node in program.nodes:
        attributes = {
            name: repr(list(each) if isinstance(each, tuple) else each) for name, each in node.attributes.items()
        }
        lines.append(
            f"{node.outputs[0]} = {SPELLINGS[node.op].format(*(spelled.get(x, x) for x in node.inputs), **attributes)}"
        )
    lines.append(f"return [{', '.join(program.outputs)}]")
    return f"def f({', '.join(each.name for each in program.inputs)}):\n" + "".join(f"    {each}\n" for each in lines)
