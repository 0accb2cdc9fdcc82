"""The meaning of TTIR, over any value domain: frames, control flow, and which operation means what."""

import functools
from collections.abc import Sequence
from typing import Any

from . import accesses, elementwise, poison, rules
from .attributes import HINTS
from .branches import graph_of
from .domain import Arm, Breach, Domain, Loop, Trip, Value, either, union
from .flow import Flow, flow_of
from .moves import crossed, moved, spread, stacked, unstacked
from .syntax import Block, Function, Module, Op, Type, Unmodelled

MAX_DEPTH = 64

_NESTING = {*rules.STRUCTURED, "tt.call"}
_EFFECTS = {*rules.ACCESSES, *rules.FENCES, *_NESTING, "llvm.intr.assume", "tt.assert", "tt.print"}
_MAY_BE_MAPPED = {"arith.constant", "ub.poison", "scf.if", "tt.call", *rules.OPAQUE}

Frame = dict[int, list[Value]]
"""For each value, its parts. For one with a shadow (see `poison.py`), that is under the complement of its number."""


class Interpreter:
    """One program of one kernel."""

    def __init__(self, module: Module, domain: Domain, flow: Flow | None = None) -> None:
        """Only the values in `flow.live` are computed."""
        self._module = module
        self._flow = flow or flow_of(module)
        self._domain = domain
        self._depth = 0
        self._indices = frozenset[int]()  # of the call that is running
        self._path: tuple[int, ...] = ()
        self._calls: tuple[int, ...] = ()  # the block path of the call that is running
        self._scalar_owner: Op | None = None  # the reduction, scan or map whose region is running
        self._mapped: tuple[int, ...] = ()  # Inside tt.map_elementwise, each scalar stands for a tile of this shape,
        self._reached: Any = None  # and these are the lanes that have come this way, if not all.

    def call(self, function: Function, arguments: list[Value]) -> list[Value]:
        """Arguments and results are flat lists of `Type.parts`. The caller checks each `Parameter.divisibility`."""
        start = Op("tt.func", function.line)
        passed = [*arguments, *self._clean_shadows(start, function.entry.arguments)]
        results = self._call(function, passed, None)
        return results[: sum(len(type_.parts) for type_ in function.results)]

    # Frames

    def _type(self, name: int) -> Type:
        type_ = self._module.types[name if name >= 0 else ~name]
        if name < 0:
            type_ = rules.BOOL if type_.window else type_.of("i1")
        return Type(type_.element, self._mapped) if self._mapped else type_

    def _with_shadows(self, names: Sequence[int]) -> Sequence[int]:
        """What is handed to a region, a block or a function: the values, then the shadows of those that have one."""
        shadowed = self._flow.shadowed
        return [*names, *(~name for name in names if name in shadowed)] if shadowed else names

    def _clean_shadows(self, op: Op, names: Sequence[int]) -> list[Value]:
        return [poison.clean(self._domain, op, self._type(name)) for name in names if name in self._flow.shadowed]

    def _get(self, op: Op, frame: Frame, names: Sequence[int]) -> list[Value]:
        """Only a value that nothing needs has been left out. One stands in for it, to keep the others' places."""
        found = []
        for name in names:
            if name in frame:
                found += frame[name]
            elif name < 0:
                found.append(poison.clean(self._domain, op, self._type(name)))
            else:
                found += [self._domain.poison(op, part) for part in self._type(name).parts]
        if self._mapped:  # A scalar may come from outside the region.
            found = [x if x.type.shape else crossed([spread(self._domain, x, self._mapped)], x)[0] for x in found]
        return found

    def _passed(self, op: Op, frame: Frame, names: Sequence[int]) -> list[Value]:
        return self._get(op, frame, self._with_shadows(names))

    def _bind(self, frame: Frame, names: Sequence[int], values: Sequence[Value]) -> None:
        at = 0
        for name in names:
            count = len(self._module.types[name].parts) if name >= 0 else 1
            if at < len(values):  # A domain need not say what a load finds, if nothing needs it.
                frame[name] = list(values[at : at + count])
            at += count

    def _decided(self, op: Op, frame: Frame, name: int) -> Value:
        """A condition or a bound."""
        (x,) = self._get(op, frame, [name])
        if x.undefined is not None and not self._mapped:
            self._domain.require(op, x.undefined, Breach.CONDITION)
        return x

    # Functions and blocks

    def _call(self, function: Function, arguments: list[Value], site: Op | None) -> list[Value]:
        """A kernel has no `site`."""
        frame: Frame = {}
        self._bind(frame, self._with_shadows(function.entry.arguments), arguments)
        for name, hints in zip(function.entry.arguments, function.hints, strict=False):
            if site is None and not self._type(name).shape:
                hints = {hint: claims for hint, claims in hints.items() if hint != "tt.divisibility"}
            if hints and name in self._flow.live:
                self._hinted(Op("tt.func", function.line, results=(name,), attrs=hints), frame)
        outer = self._calls, self._indices
        steering = frozenset(at for at, name in enumerate(site.results if site else ()) if name in self._indices)
        self._indices = self._flow.indices_in(function.name, steering)
        self._calls = self._path
        results = self._follow(function, frame, "", arguments, None)
        self._calls, self._indices = outer
        return results

    def _follow(
        self, function: Function, frame: Frame, label: str, passed: list[Value], until: str | None
    ) -> list[Value]:
        """Go from block to block. Returns what is passed to the block `until`, or else the function's results."""
        while label != until:
            block = function.blocks[label]
            end = self._block(block, frame, passed)
            if end.name == "tt.return":
                return self._passed(end, frame, end.operands)
            way = 0
            if end.name == "cf.cond_br":
                way = self._only_way(end, self._decided(end, frame, end.operands[0]))
            if way is not None:
                label, names = end.jumps[way]
                passed = crossed(self._passed(end, frame, names))
                continue
            graph = graph_of(function)
            if graph.has_loop:
                raise Unmodelled(end.line, "a branch that may go either way, in a function with a loop of branches")
            join = graph.joins.get(label)
            then, otherwise = (
                functools.partial(self._follow, function, frame, to, crossed(self._passed(end, frame, names)), join)
                for to, names in end.jumps
            )
            self._enter(end)
            passed = self._branch(end, self._get(end, frame, end.operands)[0], then, otherwise)
            self._depth -= 1
            if join is None:
                break
            label = join
        return passed

    def _only_way(self, op: Op, condition: Value) -> int | None:
        """The successor, if the domain takes just one. That needs no nesting, however long the chain or the loop."""
        taken = []

        def take(way: int) -> list[Value]:
            taken.append(way)
            return []

        if not self._mapped:
            self._domain.branch(op, condition, lambda: take(0), lambda: take(1))
        return taken[0] if len(taken) == 1 else None

    def _branch(self, op: Op, condition: Value, then: Arm, otherwise: Arm) -> list[Value]:
        if not self._mapped:
            return crossed(self._domain.branch(op, condition, then, otherwise), condition)
        outer = self._reached
        arms = []
        for arm, lanes in ((then, condition.data), (otherwise, ~condition.data)):
            self._reached = lanes if outer is None else outer & lanes
            arms.append(arm())
        self._reached = outer
        chosen = [self._domain.select(op, condition, a, b) for a, b in zip(*arms, strict=True)]
        return crossed(chosen, condition, *arms[0], *arms[1])

    def _enter(self, op: Op) -> None:
        self._depth += 1
        if self._depth > MAX_DEPTH:
            raise Unmodelled(op.line, f"a nest of more than {MAX_DEPTH} calls, regions and branches")

    def _block(self, block: Block, frame: Frame, passed: Sequence[Value]) -> Op:
        """Run all but the last operation, which is returned."""
        end = block.ops[-1]
        outer = self._path
        self._path = self._calls + block.path
        self._enter(end)
        self._bind(frame, self._with_shadows(block.arguments), passed)
        live = self._flow.live
        for op in block.ops[:-1]:
            if op.name in _EFFECTS or not live.isdisjoint(op.results):
                self._step(op, frame)
        self._depth -= 1
        self._path = outer
        self._domain.spend(end, 1)
        return end

    def _region(self, block: Block, frame: Frame, passed: Sequence[Value]) -> list[Value]:
        end = self._block(block, frame, passed)
        return self._passed(end, frame, end.operands)

    def _on_scalars(self, op: Op, frame: Frame, arguments: Sequence[Value]) -> list[Value]:
        """The region of a reduction, a scan or a map."""
        body = op.regions[0]
        self._scalar_owner = op
        end = self._block(body, frame, [*arguments, *self._clean_shadows(op, body.arguments)])
        self._scalar_owner = None
        return self._get(end, frame, end.operands)

    # Operations

    def _step(self, op: Op, frame: Frame) -> None:
        domain = self._domain
        types = [self._type(name) for name in op.results]
        if self._scalar_owner:
            self._check_inside(self._scalar_owner, op)
        domain.spend(op, types[0].lanes if types else 1)
        xs = self._get(op, frame, op.operands)
        if op.name in _NESTING:
            passed = self._nested(op, frame)
            count = sum(len(type_.parts) for type_ in types)
            results = [*domain.computed(op, xs, passed[:count]), *passed[count:]]
            self._bind(frame, self._with_shadows(op.results), results)
        else:
            results = self._apply(op, xs, types, frame)
            if self._flow.shadowed and results:
                results = self._follow_poison(op, frame, xs, results)
            self._bind(frame, op.results, domain.computed(op, xs, results))
        if op.attrs and any(hint in op.attrs for hint in HINTS) and op.results[0] in self._flow.live:
            self._hinted(op, frame)

    def _hinted(self, op: Op, frame: Frame) -> None:
        if self._mapped:
            raise Unmodelled(op.line, "a hint inside tt.map_elementwise")
        self._domain.hinted(op, frame[op.results[0]][0])

    def _check_inside(self, owner: Op, op: Op) -> None:
        if any(self._module.types[name].shape for name in (*op.operands, *op.results)):
            raise Unmodelled(op.line, f"{op.name} on tensors inside {owner.name}")
        if self._mapped and not (rules.is_elementwise(op.name) or op.name in _MAY_BE_MAPPED):
            raise Unmodelled(op.line, f"{op.name} inside {owner.name}")

    def _follow_poison(self, op: Op, frame: Frame, xs: list[Value], results: list[Value]) -> list[Value]:
        """Give the results their shadows, and keep an `and` or an `or` from absorbing poison."""
        shadowed = self._flow.shadowed
        if any(self._type(name).window for name in (*op.operands, *op.results)):
            return results
        shadows = [self._get(op, frame, [~name])[0] if name in shadowed else None for name in op.operands]
        if op.name in ("arith.andi", "arith.ori"):
            lanes = either(*map(poison.lanes_of, xs, shadows))
            results = [poison.undefined_at(self._domain, op, results[0], lanes)]
        elif op.name in rules.DIVISIONS and (lanes := poison.lanes_of(xs[1], shadows[1])) is not None:
            self._domain.divided_by_poison(op, lanes if self._reached is None else lanes & self._reached)
        if not shadowed.isdisjoint(op.results):
            made = poison.shadows_of(self._domain, op, xs, shadows, results)
            self._bind(frame, [~name for name in op.results], made)
        return results

    def _apply(self, op: Op, xs: list[Value], types: list[Type], frame: Frame) -> list[Value]:
        domain = self._domain
        name = op.name
        if rules.is_elementwise(name) or name in rules.OPAQUE:
            return self._lane_by_lane(op, xs, types)
        if name in rules.MOVES:
            results = moved(domain, op, xs, types[0].shape)
            if "allow_reorder" in op.attrs and types[0].lanes > 1 and op.results[0] not in self._flow.unordered:
                results = [domain.reordered(op, results[0])]
            return crossed(results, *xs)
        if name in rules.ACCESSES:
            return self._access(op, xs, types)
        if name in rules.COLLECTIVES:
            results = domain.collective(op, xs, types, lambda a, b: self._on_scalars(op, frame, a + b))
            return [x._replace(deps=xs[2].deps if name == "tt.dot" else 0) for x in crossed(results, *xs)]
        match name:
            case "arith.constant":
                return [domain.constant(op, types[0], op.attrs["value"])]
            case "ub.poison":
                return [domain.poison(op, part) for part in types[0].parts]
            case "tt.make_range":
                return [Value(types[0], domain.arange(op.attrs["start"], types[0].lanes))]
            case "tt.get_program_id" | "tt.get_num_programs":
                return [Value(types[0], domain.position("xyz".index(op.words[0]), count=name != "tt.get_program_id"))]
            case "tt.make_tensor_ptr" | "tt.make_tensor_descriptor":
                return accesses.made_window(domain, op, xs)
            case "tt.advance":
                return accesses.advanced(domain, xs, len(types[0].shape))
            case "tt.map_elementwise":
                return self._map(op, xs, frame)
            case "llvm.intr.assume":
                domain.claimed(op, xs[0], Breach.ASSUMPTION, Breach.OPEN_ASSUMPTION)
            case "tt.assert":
                domain.asserted(op, xs[0])
            case "tt.print":
                domain.printed(op, xs)
            case "gpu.barrier" | "ttg.barrier":
                domain.fence(op, self._path, union(rules.SPACES[word] for word in op.words or ["all"]))
            case _:
                raise Unmodelled(op.line, name)
        return []

    def _lane_by_lane(self, op: Op, xs: list[Value], types: list[Type]) -> list[Value]:
        domain = self._domain
        deps = union(x.deps for x in xs)
        mixed = union(x.mixed for x in xs)
        if types[0].window:  # a select
            count = len(types[0].parts)
            pairs = zip(xs[1 : 1 + count], xs[1 + count :], strict=True)
            return crossed([domain.select(op, xs[0], a, b) for a, b in pairs], *xs)
        if op.name == "arith.select":  # It depends lane for lane only on what reaches it whichever way it goes.
            certain = xs[0].deps | xs[1].deps & xs[2].deps
            mixed |= deps & ~certain
            deps = certain
        if op.name in rules.OPAQUE:
            results = domain.floating(op, rules.short(op.name), xs, types)
        else:
            is_index = op.results[0] in self._indices
            results = [elementwise.computed(domain, op, xs, types[0], is_index=is_index, reached=self._reached)]
        return [x._replace(deps=deps, mixed=mixed) for x in results] if deps or mixed else results

    def _access(self, op: Op, xs: list[Value], types: list[Type]) -> list[Value]:
        window = self._type(op.operands[0])
        if window.descriptor:
            tile = types[0] if types else self._type(op.operands[-1])
            return accesses.through_descriptor(self._domain, op, self._path, window, xs, tile)
        if window.window:
            return accesses.through_block_pointer(self._domain, op, self._path, window, xs)
        return accesses.through_pointers(self._domain, op, self._path, xs)

    def _map(self, op: Op, xs: list[Value], frame: Frame) -> list[Value]:
        """All lanes go through the region at once, and through both arms of each branch."""
        domain = self._domain
        pack = op.attrs["pack"]
        if pack > 1:
            domain.note(op, "which lanes are packed together is the compiler's choice")
        self._mapped = (xs[0].type.lanes // pack,)
        slots = [slot for x in xs for slot in unstacked(domain, op, domain.reshape(x, (*self._mapped, pack)))]
        found = self._on_scalars(op, frame, slots)
        self._mapped = ()
        packs = [stacked(domain, op, found[at : at + pack]) for at in range(0, len(found), pack)]
        return crossed([domain.reshape(x, xs[0].type.shape) for x in packs], *xs, *found)

    def _nested(self, op: Op, frame: Frame) -> list[Value]:
        """The results, then their shadows."""
        if op.name == "tt.call":
            return self._call(self._module.functions[op.attrs["callee"]], self._passed(op, frame, op.operands), op)
        if op.name == "scf.if":
            then, otherwise = (functools.partial(self._region, arm, frame, []) for arm in op.regions)
            return self._branch(op, self._decided(op, frame, op.operands[0]), then, otherwise)
        return crossed(self._domain.loop(self._for(op, frame) if op.name == "scf.for" else self._while(op, frame)))

    def _for(self, op: Op, frame: Frame) -> Loop:
        domain = self._domain
        bits = domain.bits
        bounds = [self._decided(op, frame, name) for name in op.operands[:3]]
        counter_type = bounds[0].type
        if "unsigned" in op.attrs:  # A domain counts in signed numbers.
            bounds = [x._replace(type=rules.INT64, data=bits.resize(x.data, 64, False)) for x in bounds]
        start, end, step = (x.data for x in bounds)
        domain.require(op, step <= 0, Breach.STEP)
        last = end - 1 - bits.remainder(end - 1 - start, step, False)
        wraps = last + step >= 1 << counter_type.bits if "unsigned" in op.attrs else last + step < last
        domain.require(op, (start < end) & wraps, Breach.COUNTER)

        def trip(counter: Value | None, carried: list[Value]) -> Trip:
            assert counter is not None
            if "unsigned" in op.attrs:
                counter = counter._replace(type=counter_type, data=bits.resize(counter.data, counter_type.bits, False))
            return Trip(self._region(op.regions[0], frame, [counter, *crossed(carried)]))

        return Loop(op, self._path, bounds, self._passed(op, frame, op.operands[3:]), trip)

    def _while(self, op: Op, frame: Frame) -> Loop:
        def trip(_: Value | None, carried: list[Value]) -> Trip:
            end = self._block(op.regions[0], frame, crossed(carried))
            goes_on = self._decided(op, frame, end.operands[0])
            passed = self._passed(end, frame, end.operands[1:])
            body = functools.partial(self._region, op.regions[1], frame, crossed(passed))
            return Trip(self._domain.branch(op, goes_on, body, lambda: carried), goes_on, passed)

        return Loop(op, self._path, [], self._passed(op, frame, op.operands), trip)
