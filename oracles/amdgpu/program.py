"""A kernel as one list of steps, with each call expanded in place. A step is decoded when it is first reached."""

import functools
import itertools
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ..ptx.simt.errors import Fault, Unknown
from ..ptx.simt.steps import Barrier, Mask, Step
from ..ptx.values import Array
from . import accesses, decoding
from .reader import Function, Instruction, Module, block_order
from .state import Block, Operand, Operands
from .tokens import Tokens
from .types import Type

_MOST_STEPS = 1 << 19  # once calls are expanded
_SYNCHRONISING = re.compile(r"^(?:atomicrmw|cmpxchg|load (?:atomic|volatile))|buffer\.atomic")
# It counts the waves that arrive, at whichever instruction.
_BARRIER = Barrier(
    lambda block: np.zeros(len(block.lanes), int), None, waits=True, aligned=False, is_plain=True, reduce=None
)


@dataclass
class _Frame:
    """One expansion of a function."""

    function: Function
    scope: str
    callers: tuple[str, ...] = ()
    result: str | None = None  # the caller's name for it
    starts: dict[str, int] = field(default_factory=dict)  # the address of each basic block
    end: int | None = None  # None for the kernel


class _Place(NamedTuple):
    instruction: Instruction
    decode: Callable[[], Step]


def parameters_of(function: Function) -> list[tuple[str, Type]]:
    text = Tokens(function.parameters)
    found = []
    for _ in text.listed(")"):
        type_ = text.type()
        text.skip()
        name = text.next()
        if name[0] != "%":
            raise Unknown(f"a parameter that is {name}")
        found.append((name, type_))
    return found


def _assigning(names: Sequence[str], operands: Sequence[Operand]) -> Step:
    """All at once."""

    def assign(block: Block, mask: Mask) -> None:
        for name, value in zip(names, [operand.read(block) for operand in operands], strict=True):
            block.write(name, value, mask)

    return Step(None, "plain", assign)


def _unreachable(block: Block, mask: Mask) -> None:
    raise Fault("trap", "a thread reaches code that the compiler took for unreachable")


class Program:
    def __init__(self, module: Module) -> None:
        self._module = module
        self._places: list[_Place] = []
        self._scopes = itertools.count(1)
        self._expand(_Frame(module.entry, ""))
        self.steps: list[Step | None] = [None] * len(self._places)
        self.synchronises = any(_SYNCHRONISING.search(each.text) for each in module.instructions)

    def instruction(self, address: int) -> Instruction:
        return self._places[address].instruction

    def decode(self, address: int) -> Step:
        step = self.steps[address] = self._places[address].decode()
        return step

    def _add(self, instruction: Instruction, decode: Callable[..., Step], *arguments: object) -> None:
        self._places.append(_Place(instruction, functools.partial(decode, *arguments)))

    def _text(self, frame: _Frame, instruction: Instruction) -> Operands:
        return Operands(instruction.rest, frame.scope, self._module)

    def _expand(self, frame: _Frame) -> None:
        for label in block_order(frame.function):
            frame.starts[label] = len(self._places)
            *body, last = frame.function.blocks[label]
            for instruction in body:
                if instruction.opcode != "phi":
                    self._expand_instruction(frame, instruction)
            self._expand_terminator(frame, label, last)

    def _expand_instruction(self, frame: _Frame, instruction: Instruction) -> None:
        name = instruction.callee or ""
        function = self._module.functions.get(name)
        if name == "llvm.amdgcn.s.barrier":
            self._add(instruction._replace(opcode="barrier"), lambda: Step(None, "barrier", barrier=_BARRIER))
            self._add(instruction, Step, None, "plain", accesses.after_barrier)
        elif function and name not in frame.callers and len(self._places) < _MOST_STEPS:
            result = instruction.result and frame.scope + instruction.result
            callee = _Frame(function, str(next(self._scopes)), (*frame.callers, name), result)
            self._add(instruction, self._enter, frame, instruction, callee)
            self._expand(callee)
            callee.end = len(self._places)
        else:
            self._add(instruction, lambda: decoding.decode(instruction, self._text(frame, instruction), frame.scope))

    def _expand_terminator(self, frame: _Frame, label: str, instruction: Instruction) -> None:
        """Each edge is two steps: its `phi`s, and the jump."""
        if instruction.opcode == "ret":
            self._add(instruction, self._give_result, frame, instruction)
            self._add(instruction, lambda: Step(None, "exit") if frame.end is None else _jump(frame.end))
        elif instruction.opcode == "unreachable":
            self._add(instruction, Step, None, "plain", _unreachable)
        elif instruction.opcode != "br" or len(instruction.targets) != 1:
            self._add(instruction, self._choose, frame, instruction, len(self._places) + 1)
        for target in instruction.targets:
            self._add(instruction, self._phis, frame, label, target)
            self._add(instruction, lambda target=target: _jump(frame.starts[target]))

    def _enter(self, frame: _Frame, instruction: Instruction, callee: _Frame) -> Step:
        _, arguments = self._text(frame, instruction).call()
        return _assigning([callee.scope + name for name, _ in parameters_of(callee.function)], arguments)

    def _give_result(self, frame: _Frame, instruction: Instruction) -> Step:
        if frame.result is None:
            return Step(None, "plain")
        return _assigning([frame.result], [self._text(frame, instruction).typed()])

    def _choose(self, frame: _Frame, instruction: Instruction, first_edge: int) -> Step:
        text = self._text(frame, instruction)
        chooser = text.typed()
        if instruction.opcode == "br":
            return Step(
                lambda block: ~block.in_every_lane(chooser.read(block))[:, 0], "branch", targets=(first_edge + 2,)
            )
        if instruction.opcode != "switch":
            raise ValueError(instruction.opcode)
        text.expect("label")
        text.next()
        text.expect("[")
        cases = []
        for _ in text.listed("]"):
            cases.append(text.typed().number)
            text.expect("label")
            text.next()

        def edge(block: Block) -> Array:
            equal = block.in_every_lane(chooser.read(block)) == np.array(cases, chooser.type.dtype)
            return (equal * np.arange(1, len(cases) + 1)).sum(1)

        return Step(None, "table", targets=tuple(range(first_edge, first_edge + 2 * len(cases) + 1, 2)), selector=edge)

    def _phis(self, frame: _Frame, source: str, target: str) -> Step:
        names = []
        operands = []
        for phi in itertools.takewhile(lambda each: each.opcode == "phi", frame.function.blocks[target]):
            text = self._text(frame, phi)
            text.skip()
            type_ = text.type()
            incoming = {}
            while text.take("["):
                value = text.value(type_)
                text.expect(",")
                incoming[text.next()] = value
                text.expect("]")
                text.take(",")
            names.append(f"{frame.scope}{phi.result}")
            operands.append(incoming[f"%{source}"])
        return _assigning(names, operands)


def _jump(address: int) -> Step:
    return Step(None, "branch", targets=(address,))
