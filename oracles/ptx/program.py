"""A kernel as one list of steps, with each call expanded in place. A step is decoded when it is first reached."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from . import accesses, barriers, calls, matrices, mbarriers, warps
from .entries import types_and_modifiers, unknown
from .instructions import decode
from .simt.errors import Unknown
from .simt.steps import Step
from .state import Action, Block, Mask, Operands, Reader
from .syntax import Function, Instruction, Kernel, Operand
from .values import Array
from .variables import Layout

_MOST_STEPS = 1 << 19  # once calls are expanded
_DEEPEST_CALL = 64
_END = Instruction(None, "exit", (), (), "}")
_ORDERINGS = {"acquire", "release", "acq_rel"}
_STRONG = {"volatile", "relaxed", *_ORDERINGS}


@dataclass
class _Frame:
    """One expansion of a function. `addresses` has that of each instruction, and then of its end."""

    operands: Operands
    addresses: list[int] = field(default_factory=list)


class _Place(NamedTuple):
    """A call that is expanded has three: where threads whose guard is false skip it, its start, and its end."""

    instruction: Instruction
    frame: _Frame
    role: Literal["", "skip", "enter", "return"] = ""
    callee: _Frame | None = None


def _synchronises(instruction: Instruction) -> bool:
    """Whether it shows that blocks may wait for each other, or care about their order."""
    if instruction.opcode == "ld":
        return not _STRONG.isdisjoint(instruction.modifiers)
    return instruction.opcode in ("atom", "red") and "shared" not in instruction.modifiers


def _uses_proxy(instruction: Instruction) -> bool:
    return instruction.opcode in ("wgmma", "mbarrier", "tensormap") or "bulk" in instruction.modifiers


class Program:
    def __init__(self, kernel: Kernel) -> None:
        self.layout = Layout(kernel)
        self.initial: dict[str, Array] = {}  # of each register and literal
        self.fresh: dict[tuple[int, int], dict[str, Array]] = {}  # a new block's registers, by threads and lanes
        self._kernel = kernel
        self._operands: dict[str, Operands] = {}
        self._places: list[_Place] = []
        entry = _Frame(Operands(kernel, kernel.entry, self.layout, self.initial))
        self._expand(entry, ())
        self._places.append(_Place(_END, entry))
        self.steps: list[Step | None] = [None] * len(self._places)
        self.has_proxy = any(_uses_proxy(place.instruction) for place in self._places)
        self.synchronises = self.has_proxy or any(_synchronises(place.instruction) for place in self._places)

    def instruction(self, address: int) -> Instruction:
        return self._places[address].instruction

    def _expand(self, frame: _Frame, callers: tuple[str, ...]) -> None:
        for instruction in frame.operands.function.instructions:
            frame.addresses.append(len(self._places))
            function = self._callee(instruction, callers) if instruction.opcode == "call" else None
            if function is None:
                self._places.append(_Place(instruction, frame))
                continue
            if function.name not in self._operands:
                self._operands[function.name] = Operands(self._kernel, function, self.layout, self.initial)
            callee = _Frame(self._operands[function.name])
            if instruction.guard:
                self._places.append(_Place(instruction, frame, "skip", callee))
            self._places.append(_Place(instruction, frame, "enter", callee))
            self._expand(callee, (*callers, function.name))
            self._places.append(_Place(instruction, frame, "return", callee))
        frame.addresses.append(len(self._places))

    def _callee(self, instruction: Instruction, callers: tuple[str, ...]) -> Function | None:
        """The function to expand. A call that has none is refused if it is reached, unless the driver provides it."""
        call = calls.parts_of(instruction)
        function = self._kernel.functions.get(call.name) if call else None
        if function is None or function.refusal or function.name in callers:
            return None
        return function if len(callers) < _DEEPEST_CALL and len(self._places) < _MOST_STEPS else None

    def decode(self, address: int) -> Step:
        place = self._places[address]
        instruction = place.instruction
        operands = place.frame.operands
        guard = operands.reader(instruction.guard, "pred") if instruction.guard else None
        if instruction.opcode == "call":
            step = self._call(place, guard)
        elif instruction.opcode in ("bra", "brx", "ret", "exit"):
            step = _jump(instruction, place.frame, guard)
        elif instruction.opcode in ("bar", "barrier") and "warp" not in instruction.modifiers:
            step = Step(guard, "barrier", barrier=barriers.decode(instruction, operands))
        else:
            step = _operation(instruction, operands, guard)
        self.steps[address] = step
        return step

    def _call(self, place: _Place, guard: Reader | None) -> Step:
        caller = place.frame.operands
        call = calls.parts_of(place.instruction)
        if any(types_and_modifiers("call", place.instruction.modifiers)):
            raise unknown(place.instruction)
        if call is None:
            raise Unknown("a call through a pointer")
        if place.callee is None:
            if function := self._kernel.functions.get(call.name):
                raise Unknown(function.refusal or f"a call of {call.name} that is recursive, or too deep to expand")
            return Step(guard, "plain", calls.provided(call, caller))
        if place.role == "skip" and guard:
            return Step(lambda block: ~guard(block), "branch", targets=(place.callee.addresses[-1] + 1,))
        passing = calls.entering if place.role == "enter" else calls.returning
        return Step(None, "plain", passing(call, caller, place.callee.operands))


def _jump(instruction: Instruction, frame: _Frame, guard: Reader | None) -> Step:
    function = frame.operands.function
    types, modifiers = types_and_modifiers(instruction.opcode, instruction.modifiers)

    def address_of(label: Operand) -> int:
        if not isinstance(label, str) or label not in function.labels or label in function.branch_targets:
            raise Unknown(f"label {label}")
        return frame.addresses[function.labels[label]]

    match (instruction.opcode, *types, *modifiers), instruction.operands:
        case ("bra",), (label,):
            return Step(guard, "branch", targets=(address_of(label),))
        case ("ret",), () if not frame.operands.is_entry:
            return Step(guard, "branch", targets=(frame.addresses[-1],))
        case ("ret" | "exit",), ():
            return Step(guard, "exit")
        case ("brx", "idx"), (index, str(table)) if table in function.branch_targets:
            targets = tuple(map(address_of, function.branch_targets[table]))
            return Step(guard, "table", targets=targets, selector=frame.operands.reader(index, "u32"))
        case _:
            raise unknown(instruction)


def _operation(instruction: Instruction, operands: Operands, guard: Reader | None) -> Step:
    opcode = instruction.opcode
    action = decode(instruction, operands)
    if opcode in warps.TABLE:
        return Step(guard, "collective", action, selector=operands.reader(instruction.operands[-1], "b32"))
    if opcode in matrices.TABLE or opcode == "wgmma":
        return Step(guard, "collective", action)
    if opcode == "mbarrier" and "try_wait" in instruction.modifiers:
        return Step(guard, "wait", action, selector=mbarriers.condition(instruction, operands))
    if opcode in ("cp", "tensormap") and "global" in instruction.modifiers:
        return Step(guard, "global", action)
    if opcode not in ("ld", "ldu", "st", "atom", "red"):
        return Step(guard, "plain", action)
    named = {modifier.partition("::")[0] for modifier in instruction.modifiers}
    space = next((each for each in accesses.SPACES if each in named), "generic")
    if space == "shared" and named & _ORDERINGS:
        action = _with_own_ordering(action)
    return Step(guard, "global" if space in ("global", "generic") else "plain", action)


def _with_own_ordering(action: Action) -> Action:
    def ordering(block: Block, mask: Mask) -> None:
        block.shared.has_own_ordering = True
        action(block, mask)

    return ordering
