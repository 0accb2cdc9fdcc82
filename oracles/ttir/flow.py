"""Which values reach which, through regions, branches and calls."""

import functools
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from . import rules
from .syntax import Module, walk

_CONTROL = {"scf.for": 3, "scf.if": 1, "scf.condition": 1, "cf.cond_br": 1, "llvm.intr.assume": 1, "tt.assert": 1}


@dataclass(frozen=True)
class Flow:
    live: frozenset[int]  # values that an access or a decision needs
    indices: frozenset[int]  # values that an address, a mask, a bound or a condition is computed from
    written: frozenset[int]  # pointers from which one that is written through is derived


@functools.lru_cache(maxsize=16)
def flow_of(module: Module) -> Flow:
    feeds: defaultdict[int, list[int]] = defaultdict(list)
    needed, steering, targets = [], [], []

    def link(receivers: Sequence[int], *senders: Sequence[int]) -> None:
        for each in senders:
            for receiver, sender in zip(receivers, each, strict=True):
                feeds[receiver].append(sender)

    for function in module.functions.values():
        for op in walk(list(function.blocks.values())):
            ends = [region.ops[-1].operands for region in op.regions]
            steering += op.operands[: _CONTROL.get(op.name, 0)]
            for label, passed in op.jumps:
                link(function.blocks[label].arguments, passed)
            if op.name == "tt.print" or (op.name == "tt.return" and function.public):
                needed += op.operands
            if op.name in rules.LOADS | rules.WRITES:
                needed += op.operands
                targets += op.operands[: op.name in rules.WRITES]
                steering += [each for each in op.operands[1:] if module.types[each].element == "i1"]
                steering += op.operands[
                    : len(op.operands) - (op.name in rules.WRITES) if "descriptor" in op.name else 1
                ]
            elif op.name == "scf.for":
                link(op.regions[0].arguments[1:], op.operands[3:], ends[0])
                link(op.results, op.regions[0].arguments[1:])
            elif op.name == "scf.while":
                link(op.regions[0].arguments, op.operands, ends[1])
                link(op.regions[1].arguments, ends[0][1:])
                link(op.results, ends[0][1:])
            elif op.name == "scf.if":
                link(op.results, *ends)
            elif op.name == "tt.call":
                callee = module.functions[op.attrs["callee"]]
                link(callee.entry.arguments, op.operands)
                link(op.results, *(b.ops[-1].operands for b in callee.blocks.values() if b.ops[-1].name == "tt.return"))
            else:
                for result in op.results:
                    feeds[result] += [*op.operands, *(each for end in ends for each in end)]

    def reached(seeds: Iterable[int], admit: Callable[[int], bool] = lambda value: True) -> frozenset[int]:
        found, pending = set(), list(seeds)
        while pending:
            if (value := pending.pop()) not in found and admit(value):
                found.add(value)
                pending += feeds[value]
        return frozenset(found)

    pointers = reached(targets, lambda value: module.types[value].kind == "pointer" or module.types[value].window)
    return Flow(reached(needed + steering), reached(steering), pointers)
