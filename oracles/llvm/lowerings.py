"""Ways in which a front end could protect a bit-field's read-modify-write from poison, as rewrites of its IR."""

from collections.abc import Callable
from dataclasses import replace

from .reader import Module
from .syntax import POINTER, Function, Instruction, Operand, Type

LOWERINGS = ("emitted", "freeze-stores", "zero-slot", "freeze-first")


def _reloads(function: Function) -> set[str]:
    """The loads that are masked, merged with new bits, and stored back."""
    made = {each.result: each for each in function.instructions() if each.operands}
    found = set()
    for store in function.instructions():
        if store.opcode != "store" or store.refusal:
            continue
        step: Instruction | None = store
        for opcode in ("or", "and", "load"):
            source = made.get(name) if step and isinstance(name := step.operands[0].value, str) else None
            step = source if source and source.opcode == opcode else None
        if step and step.operands[0].value == store.operands[1].value:
            found.add(step.result)
    return found


def _rewritten(function: Function, rewrite: Callable[[Instruction], list[Instruction]]) -> Function:
    blocks = {label: [new for old in block for new in rewrite(old)] for label, block in function.blocks.items()}
    return replace(function, blocks=blocks)


def _freezing_reloads(function: Function, opcode: str) -> Function:
    reloads = _reloads(function)

    def rewrite(each: Instruction) -> list[Instruction]:
        if each.opcode != "load" or each.result not in reloads:
            return [each]
        raw = Operand(each.type, f"{each.result} before freezing")
        freeze = Instruction(opcode, each.text, each.result, each.type, [raw, each.operands[0]])
        return [replace(each, result=raw.value), freeze]

    return _rewritten(function, rewrite)


def _zeroing_slots(function: Function, module: Module) -> Function:
    """Each aggregate on the stack is filled with zeros when its life begins."""
    slots = [each for each in function.instructions() if each.opcode == "alloca" and not each.type.is_scalar]
    sizes = {each.result: module.layout.size(each.type) for each in slots}
    with_lifetimes = function.with_lifetimes()

    def rewrite(each: Instruction) -> list[Instruction]:
        begins_here = each.opcode == "alloca" and each.result not in with_lifetimes
        slot = each.result if begins_here else function.allocation_started_by(each)
        if slot is None or slot not in sizes:
            return [each]
        operands = [
            Operand(POINTER, slot),
            Operand(Type("int", 8), 0),
            Operand(Type("int", 64), sizes[slot]),
            Operand(Type("int", 1), 0),
        ]
        return [each, Instruction("call", each.text, operands=operands, labels=["@llvm.memset"])]

    return _rewritten(function, rewrite)


def lowering(name: str, module: Module) -> Callable[[Function], Function]:
    rewrites: dict[str, Callable[[Function], Function]] = {
        "emitted": lambda function: function,
        "freeze-stores": lambda function: _freezing_reloads(function, "freeze"),
        "zero-slot": lambda function: _zeroing_slots(function, module),
        "freeze-first": lambda function: _freezing_reloads(function, "freeze.first"),
    }
    return rewrites[name]
