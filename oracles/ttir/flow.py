"""Which values reach which, through regions, branches and calls."""

import functools
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

from . import rules
from .syntax import Function, Module, Op, walk

# How many of each one's first operands decide what happens.
_CONTROL = {"scf.for": 3, "scf.if": 1, "scf.condition": 1, "cf.cond_br": 1, "llvm.intr.assume": 1, "tt.assert": 1}
_MASKS = {"tt.load": 1, "tt.atomic_load": 1, "tt.store": 2, "tt.atomic_store": 2, "tt.atomic_rmw": 2}  # by position
_UNSKIPPABLE = {*rules.DIVISIONS, *rules.FENCES, "llvm.intr.assume", "tt.assert", "tt.print", "tt.call"}
_POISONING_FLAGS = ("overflow", "exact", "nneg", "fastmath")
_MAX_CALL_DEPTH = 64  # No run goes deeper.

Edges = Mapping[int, Sequence[int]]


@dataclass(frozen=True)
class Flow:
    live: frozenset[int]  # values that an access, a decision or a result needs
    indices: frozenset[int]  # values that an address, a mask, a bound or a condition is computed from
    written: frozenset[int]  # pointers from which one that is written through is derived
    shadowed: frozenset[int]  # values whose poison must be told from their other undefined lanes: see `poison.py`
    unordered: frozenset[int]  # results of a reshape that may reorder, where no user depends on the order
    quotients: frozenset[int]  # results of an integer division that may be by zero, and what they are computed from
    # The `indices` in one call of a function, by its name and the positions of the results that are indices there.
    indices_in: Callable[[str, frozenset[int]], frozenset[int]]


def _reached(edges: Edges, seeds: Iterable[int], admit: Callable[[int], bool] = lambda value: True) -> frozenset[int]:
    found = set()
    pending = list(seeds)
    while pending:
        value = pending.pop()
        if value not in found and admit(value):
            found.add(value)
            pending += edges.get(value, ())
    return frozenset(found)


def _returned(function: Function) -> list[Sequence[int]]:
    return [block.ops[-1].operands for block in function.blocks.values() if block.ops[-1].name == "tt.return"]


class _Graph:
    def __init__(self, module: Module) -> None:
        self.module = module
        self.feeds: defaultdict[int, list[int]] = defaultdict(list)  # what each value is made from
        self.links: defaultdict[int, list[int]] = defaultdict(list)  # what it is handed to or from, unchanged
        self.users: defaultdict[int, list[Op]] = defaultdict(list)
        self.makers: dict[int, Op] = {}
        self.needed: list[int] = []
        self.steering: defaultdict[str, list[int]] = defaultdict(list)  # by function, as are the calls
        self.calls: defaultdict[str, list[Op]] = defaultdict(list)
        self._indices: dict[tuple[str, frozenset[int]], frozenset[int]] = {}
        self.targets: list[int] = []  # of writes
        for function in module.functions.values():
            for op in walk(list(function.blocks.values())):
                self._add(function, op)

    def _link(self, receivers: Sequence[int], *all_senders: Sequence[int]) -> None:
        for senders in all_senders:
            for receiver, sender in zip(receivers, senders, strict=True):
                self.feeds[receiver].append(sender)
                self.links[receiver].append(sender)
                self.links[sender].append(receiver)

    def _add(self, function: Function, op: Op) -> None:
        for value in op.operands:
            self.users[value].append(op)
        for value in op.results:
            self.makers[value] = op
        for label, passed in op.jumps:
            self._link(function.blocks[label].arguments, passed)
            for value in passed:
                self.users[value].append(op)
        self.steering[function.name] += op.operands[: _CONTROL.get(op.name, 0)]
        if op.name == "tt.print" or (op.name == "tt.return" and function.public):
            self.needed += op.operands
        if op.name in rules.DIVISIONS:  # One by zero is undefined behaviour, whether or not its result is used.
            self.needed += op.results
        ends = [region.ops[-1].operands for region in op.regions]
        if op.name in rules.ACCESSES:
            self._add_access(function, op)
        elif op.name == "scf.for":
            self._link(op.regions[0].arguments[1:], op.operands[3:], ends[0])
            self._link(op.results, op.regions[0].arguments[1:])
        elif op.name == "scf.while":
            self._link(op.regions[0].arguments, op.operands, ends[1])
            self._link(op.regions[1].arguments, ends[0][1:])
            self._link(op.results, ends[0][1:])
        elif op.name == "scf.if":
            self._link(op.results, *ends)
        elif op.name == "tt.call":
            callee = self.module.functions[op.attrs["callee"]]
            self.calls[function.name].append(op)
            self._link(callee.entry.arguments, op.operands)
            self._link(op.results, *_returned(callee))
        else:
            if any(inner.name in _UNSKIPPABLE for inner in walk(op.regions)):  # It matters even if nothing uses it.
                self.needed += op.results
            made_from = [*op.operands, *(value for end in ends for value in end)]
            for value in op.results:
                self.feeds[value] += made_from
            for region in op.regions:
                for value in region.arguments:
                    self.feeds[value] += op.operands

    def _add_access(self, function: Function, op: Op) -> None:
        types = self.module.types
        self.needed += op.operands
        if op.name in rules.WRITES:
            self.targets.append(op.operands[0])
        steering = self.steering[function.name]
        if types[op.operands[0]].descriptor:
            steering += op.operands[:-1] if op.name in rules.WRITES else op.operands
        else:
            steering += [value for at, value in enumerate(op.operands) if at in (0, _MASKS.get(op.name))]
        if op.name == "tt.load":
            self.feeds[op.results[0]] += op.operands[2:]  # `other`

    def indices_in(self, name: str, results: frozenset[int], depth: int = 0) -> frozenset[int]:
        """A helper that makes an address for one caller may make mere data for another, whose overflow is defined."""
        if (name, results) in self._indices or depth > _MAX_CALL_DEPTH:
            return self._indices.get((name, results), frozenset())
        self._indices[name, results] = frozenset()  # for a recursive call

        def operands(call: Op, *positions: int) -> list[int]:
            callee = self.module.functions[call.attrs["callee"]]
            inside = self.indices_in(callee.name, frozenset(positions), depth + 1)
            pairs = zip(callee.entry.arguments, call.operands, strict=True)
            return [given for parameter, given in pairs if parameter in inside]

        function = self.module.functions[name]
        pending = [*self.steering[name], *(values[at] for values in _returned(function) for at in results)]
        for call in self.calls[name]:
            pending += operands(call)
        found = set()
        while pending:
            value = pending.pop()
            if value in found:
                continue
            found.add(value)
            maker = self.makers.get(value)
            if maker and maker.name == "tt.call":
                pending += operands(maker, maker.results.index(value))
            elif value not in function.entry.arguments:
                pending += self.feeds.get(value, ())
        self._indices[name, results] = frozenset(found)
        return self._indices[name, results]

    def written(self) -> frozenset[int]:
        def is_address(value: int) -> bool:
            return self.module.types[value].kind == "pointer" or self.module.types[value].window

        direct = _reached(self.feeds, self.targets, is_address)
        numbers = [value for value in direct if value in self.makers and self.makers[value].name == "tt.int_to_ptr"]
        return direct | frozenset(filter(is_address, _reached(self.feeds, numbers)))

    def _may_make_poison(self, op: Op) -> bool:
        if op.name == "ub.poison" or any(flag in op.attrs for flag in _POISONING_FLAGS):
            return True
        if op.name not in rules.SHIFTS:
            return False
        amount = self.makers.get(op.operands[1])
        if amount is None or amount.name != "arith.constant":
            return True
        return not all(each in range(self.module.types[op.results[0]].bits) for each in amount.attrs["value"])

    def shadowed(self) -> frozenset[int]:
        """Those on the way from poison to an `and`, an `or` or a divisor, and all that a region or a call exchanges
        for them.
        """
        absorbing = [op for op in self.makers.values() if op.name in ("arith.andi", "arith.ori")]
        divisors = [op.operands[1] for op in self.makers.values() if op.name in rules.DIVISIONS]
        upstream = _reached(self.feeds, [*divisors, *(value for op in absorbing for value in op.operands)])
        fed = defaultdict(list)
        for value in upstream:
            for source in self.feeds.get(value, ()):
                fed[source].append(value)
        sources = [value for value in upstream if value in self.makers and self._may_make_poison(self.makers[value])]
        return _reached(self.links, _reached(fed, sources))

    def quotients(self) -> frozenset[int]:
        def may_be_zero(value: int) -> bool:
            maker = self.makers.get(value)
            return maker is None or maker.name != "arith.constant" or 0 in maker.attrs["value"]

        divisions = [value for value, op in self.makers.items() if op.name in rules.DIVISIONS]
        return _reached(self.feeds, (value for value in divisions if may_be_zero(self.makers[value].operands[1])))

    def _may_reorder(self, value: int) -> bool:
        return value in self.makers and "allow_reorder" in self.makers[value].attrs

    def _keeps_bag(self, value: int, user: Op) -> Sequence[int] | None:
        """Where the lanes go on to from this user, in whatever order they came; or None, if it needs their order."""
        types = self.module.types
        if user.name == "tt.histogram" or (user.name == "tt.reduce" and len(types[value].shape) == 1):
            if len(user.operands) == 1:
                return ()
            # The front end flattens all the operands of a reduction with no axis, and relies on their staying in step.
            if all(map(self._may_reorder, user.operands)):
                shapes = {types[self.makers[operand].operands[0]].shape for operand in user.operands}
                return () if len(shapes) == 1 else None
        if user.name == "tt.call":
            parameters = self.module.functions[user.attrs["callee"]].entry.arguments
            return [parameter for parameter, given in zip(parameters, user.operands, strict=True) if given == value]
        if user.name == "tt.reshape" or (rules.is_elementwise(user.name) and set(user.operands) == {value}):
            return user.results
        return None

    def unordered(self) -> frozenset[int]:
        came_from = defaultdict(list)
        ordered = []
        reshaped = set(filter(self._may_reorder, self.makers))
        seen = set(reshaped)
        pending = list(reshaped)
        while pending:
            value = pending.pop()
            for user in self.users.get(value, ()):
                onward = self._keeps_bag(value, user)
                if onward is None:
                    ordered.append(value)
                for later in onward or ():
                    came_from[later].append(value)
                    if later not in seen:
                        seen.add(later)
                        pending.append(later)
        return frozenset(reshaped) - _reached(came_from, ordered)


@functools.lru_cache(maxsize=16)
def flow_of(module: Module) -> Flow:
    graph = _Graph(module)
    steering = [value for values in graph.steering.values() for value in values]
    live = _reached(graph.feeds, graph.needed + steering)
    indices = _reached(graph.feeds, steering)
    return Flow(
        live, indices, graph.written(), graph.shadowed(), graph.unordered(), graph.quotients(), graph.indices_in
    )
