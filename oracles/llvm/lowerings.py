"""Ways in which a front end could protect a bit-field's read-modify-write from poison, as rewrites of its IR."""

from collections.abc import Callable
from dataclasses import replace

from .syntax import Function, Instruction, Module, Operand, Type

LOWERINGS = ("emitted", "freeze-stores", "zero-slot", "freeze-first")
_POINTER, _BYTE, _SIZE = Type("ptr", 64), Type("int", 8), Type("int", 64)


def _reloads(function: Function) -> set[str]:
    """The loads that are masked, merged with new bits, and stored back."""
    made = {each.result: each for block in function.blocks.values() for each in block}
    found = set()
    for store in (each for block in function.blocks.values() for each in block if each.opcode == "store"):
        step: Instruction | None = store
        for opcode in ("or", "and", "load"):
            source = made.get(name) if step and isinstance(name := step.operands[0].value, str) else None
            step = source if source and source.opcode == opcode else None
        if step and step.operands[0].value == store.operands[1].value:
            found.add(step.result)
    return found


def lowering(name: str, module: Module) -> Callable[[Function], Function]:
    def rewrite(function: Function) -> Function:
        reloads, slots = _reloads(function) if name.startswith("freeze") else (), {}

        def replaced(each: Instruction) -> list[Instruction]:
            if each.opcode == "load" and each.result in reloads:
                raw = Operand(each.type, f"{each.result} before freezing")
                opcode = "freeze" if name == "freeze-stores" else "freeze.first"
                return [
                    replace(each, result=raw.value),
                    Instruction(opcode, each.text, each.result, each.type, [raw, each.operands[0]]),
                ]
            if name != "zero-slot":
                return [each]
            if each.opcode == "alloca" and each.type.members:
                slots[each.result] = module.size(each.type)
            if each.opcode == "bitcast" and each.operands[0].value in slots:
                slots[each.result] = slots[each.operands[0].value]
            starts = each.opcode == "call" and each.labels[0].startswith("@llvm.lifetime.start")
            if (slot := each.operands[-1].value if starts else each.result * (each.opcode == "alloca")) not in slots:
                return [each]
            operands = [Operand(_POINTER, slot), Operand(_BYTE, 0), Operand(_SIZE, slots[slot])]
            return [each, Instruction("call", each.text, operands=operands, labels=["@llvm.memset"])]

        return replace(
            function, blocks={k: [x for each in block for x in replaced(each)] for k, block in function.blocks.items()}
        )

    return rewrite
