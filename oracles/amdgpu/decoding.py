"""Each instruction that leaves control flow alone, as a step for the scheduler."""

import re

from ..ptx.simt.errors import Fault, Unknown
from ..ptx.simt.steps import Flow, Mask, Step
from . import accesses, instructions, intrinsics, waves
from .reader import Instruction
from .state import Block, Computation, Operands

_INTRINSICS = {**intrinsics.TABLE, **waves.TABLE, **accesses.TABLE}
_OVERLOADS = re.compile(r"(?:\.(?:p\d+|(?:v\d+)?(?:i\d+|b?f\d\d|p\d+)))+$")
_NO_RELEASE = re.compile(r"wavefront|singlethread|acquire$")  # in a fence that does nothing for other waves
_SHARED_COUNT = 0xF00  # in the operand of `s_waitcnt`
_WAIT_IN_ASSEMBLY = re.compile(r'void asm sideeffect "s_waitcnt [^";\\]*lgkmcnt\(0\)[^";\\]*", ')

SPECIAL = frozenset(
    [f"amdgcn.{name}.id.{axis}" for name in ("workitem", "workgroup") for axis in "xyz"]
    + ["amdgcn.implicitarg.ptr", "amdgcn.dispatch.ptr"]
)
"""The intrinsics whose values a block starts with."""
INERT = {
    "They steer the order of instructions.": ("amdgcn.sched.barrier", "amdgcn.sched.group.barrier", "amdgcn.iglp.opt"),
    "They steer the order of waves, and there is no clock here.": ("amdgcn.s.setprio", "amdgcn.s.sleep"),
    "The threads of a wave are always in step here.": ("amdgcn.wave.barrier",),
    "They are promises to the optimiser.": ("assume", "experimental.noalias.scope.decl"),
}
_INERT = frozenset(name for names in INERT.values() for name in names)


def _nothing(block: Block, mask: Mask) -> None:
    return None


def _trap(block: Block, mask: Mask) -> None:
    raise Fault("trap", "the kernel aborts")


def _intrinsic(callee: str, text: Operands) -> tuple[Computation, Flow]:
    name = callee.removeprefix("llvm.")
    if name == callee:
        raise Unknown(f"function {callee}")
    if name in _INERT:
        return _nothing, "plain"
    result, arguments = text.call()
    text.end()
    if name in SPECIAL:
        return lambda block, mask: block.values[name], "plain"
    if name == "trap":
        return _trap, "plain"
    if name == "amdgcn.s.waitcnt":
        return _nothing if arguments[0].number & _SHARED_COUNT else accesses.release, "plain"
    if product := waves.MFMA.fullmatch(name):
        return waves.multiply(product, result, arguments), "plain"
    entry = _INTRINSICS.get(name) or _INTRINSICS[_OVERLOADS.sub("", name)]
    return entry(result, arguments), "global" if name.startswith(accesses.BUFFER) else "plain"


def _computation(instruction: Instruction, text: Operands) -> tuple[Computation, Flow]:
    opcode = instruction.opcode
    if opcode == "fence":
        return _nothing if _NO_RELEASE.search(instruction.rest) else accesses.release, "plain"
    if opcode == "call" and instruction.callee:
        return _intrinsic(instruction.callee, text)
    if opcode == "call" and _WAIT_IN_ASSEMBLY.match(instruction.rest):
        return accesses.release, "plain"
    if opcode == "call":
        raise Unknown("inline assembly" if " asm " in instruction.rest else "a call through a pointer")
    flow = "plain"
    if opcode in accesses.OPCODES:
        computation, place = accesses.instruction(opcode, text)
        flow = "plain" if place.is_shared else "global"
    else:
        text.skip()
        computation = instructions.TABLE[opcode](opcode, text)
    text.end()
    return computation, flow


def decode(instruction: Instruction, text: Operands, scope: str) -> Step:
    """Raises `Unknown`, `ValueError` or `LookupError` unless all of it is modelled."""
    computation, flow = _computation(instruction, text)
    if instruction.result is None:
        return Step(None, flow, computation)
    name = scope + instruction.result
    return Step(None, flow, lambda block, mask: block.write(name, computation(block, mask), mask))
