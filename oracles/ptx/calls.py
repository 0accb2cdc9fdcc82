"""Passing parameters to a function and results back, and the functions that the driver provides."""

from collections.abc import Sequence
from typing import NamedTuple

from .accesses import call_parameter, set_call_parameter
from .simt.errors import AssertionFailed, Unknown
from .state import Action, Block, Mask, Operands
from .syntax import Instruction, Variable


class Call(NamedTuple):
    name: str
    results: tuple[str, ...]
    arguments: tuple[str, ...]


def parts_of(instruction: Instruction) -> Call | None:
    """None for a call through a pointer, or a malformed one."""
    match instruction.operands:
        case (str(name),):
            return Call(name, (), ())
        case (str(name), tuple(arguments)):
            return Call(name, (), arguments)
        case (tuple(results), str(name)):
            return Call(name, results, ())
        case (tuple(results), str(name), tuple(arguments)):
            return Call(name, results, arguments)
        case _:
            return None


def _parameters(operands: Operands, names: Sequence[str], sizes: Sequence[int]) -> list[str]:
    """The keys of the caller's `.param` variables, which must be as large as the callee's."""
    if len(names) != len(sizes):
        raise Unknown(f"a call with {len(names)} values in place of {len(sizes)}")
    for name, size in zip(names, sizes, strict=True):
        variable = operands.function.variables.get(name)
        if variable is None or (variable.space, variable.size) != ("param", size):
            raise Unknown(f"{name.partition('$')[0]} as a parameter of {size} bytes")
    return [operands.key(name) for name in names]


def _copying(sources: Sequence[str], targets: Sequence[str]) -> Action:
    """LLVM leaves a parameter unwritten if its value is undefined."""

    def copy(block: Block, mask: Mask) -> None:
        for source, target in zip(sources, targets, strict=True):
            if source in block.parameters:
                data = block.parameters[source]
                set_call_parameter(block, target, data.shape[1], slice(None), data, mask)

    return copy


def _both_sides(
    caller: Operands, names: Sequence[str], callee: Operands, variables: Sequence[Variable]
) -> tuple[list[str], list[str]]:
    outer = _parameters(caller, names, [variable.size for variable in variables])
    return outer, [callee.key(variable.name) for variable in variables]


def entering(call: Call, caller: Operands, callee: Operands) -> Action:
    outer, inner = _both_sides(caller, call.arguments, callee, callee.function.parameters)
    return _copying(outer, inner)


def returning(call: Call, caller: Operands, callee: Operands) -> Action:
    outer, inner = _both_sides(caller, call.results, callee, callee.function.results)
    return _copying(inner, outer)


def provided(call: Call, caller: Operands) -> Action:
    """`vprintf` prints nothing here. It leaves its result unwritten, so code that reads that is refused."""
    if call.name == "vprintf":
        _parameters(caller, call.arguments, (8, 8))
        return lambda block, mask: None
    if call.name != "__assertfail":
        raise Unknown(f"function {call.name}")
    keys = _parameters(caller, call.arguments, (8, 8, 4, 8, 8))

    def fail(block: Block, mask: Mask) -> None:
        lane = block.lanes_in(mask)[0]
        message, file, line = (int.from_bytes(call_parameter(block, key)[lane].tobytes(), "little") for key in keys[:3])
        memory = block.launch.global_memory
        raise AssertionFailed(memory.text(message), memory.text(file), line)

    return fail
