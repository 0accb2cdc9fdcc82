"""The meaning of TTIR, over any value domain."""

from collections.abc import Sequence
from typing import Any

from . import integers, rules
from .domain import Access, Atomic, Breach, Domain, Loop, Trip, Value, either, union
from .flow import Flow, flow_of
from .rules import short
from .syntax import Block, Function, Module, Op, Type, Unmodelled, Unreadable

_MAX_DEPTH = 48
_HINTS = ("tt.divisibility", "tt.contiguity", "tt.constancy")
_EFFECTS = {*rules.LOADS, *rules.WRITES, *rules.FENCES, "scf.for", "scf.if", "scf.while", "tt.call"}
_EFFECTS |= {"llvm.intr.assume", "tt.assert", "tt.print"}
_INT64 = Type("i64")

# A window is several values: its base, then its extents, strides and offsets.
Frame = dict[int, list[Value]]


def _parts(type_: Type) -> list[Type]:
    return [Type(f"*{type_.element}"), *[_INT64] * 3 * len(type_.shape)] if type_.window else [type_]


def _crossed(results: Sequence[Value], *operands: Value) -> list[Value]:
    """Results that depend on the operands, but not lane for lane."""
    reached = union(each.deps | each.mixed for each in operands)
    return [x._replace(deps=0, mixed=x.deps | x.mixed | reached) if x.deps or reached else x for x in results]


class Interpreter:
    """One program of one kernel."""

    def __init__(self, module: Module, domain: Domain, flow: Flow | None = None) -> None:
        """Only the values in `flow.live` are computed."""
        self._module = module
        self._flow = flow or flow_of(module)
        self._domain = domain
        self._bits = domain.bits
        self._depth = 0
        self._path: tuple[int, ...] = ()
        self._calls: tuple[int, ...] = ()  # the block path of the call that is running

    def call(self, function: Function, arguments: list[Value]) -> list[Value]:
        outer, self._calls = self._calls, self._path
        results = self._jump(function, {}, "", arguments)
        self._calls = outer
        return results

    def _jump(self, function: Function, frame: Frame, label: str, arguments: list[Value]) -> list[Value]:
        block = function.blocks[label]
        end = block.ops[-1]
        self._depth += 1
        if self._depth > _MAX_DEPTH:
            raise Unmodelled(end.line, f"a chain of more than {_MAX_DEPTH} calls and branches")
        values = self._block(block, frame, arguments)

        def taken(number: int) -> list[Value]:
            label, passed = end.jumps[number]
            return self._jump(function, frame, label, _crossed(self._get(end, frame, passed)))

        if end.name == "cf.cond_br":
            values = self._domain.branch(end, self._decided(end, values[0]), lambda: taken(0), lambda: taken(1))
        elif end.name == "cf.br":
            values = taken(0)
        self._depth -= 1
        return values

    def _get(self, op: Op, frame: Frame, values: Sequence[int]) -> list[Value]:
        """Only a value that nothing needs has been left out. One stands in for it, to keep the others' places."""
        found = []
        for value in values:
            if value not in frame and value in self._flow.live:
                raise Unreadable(op.line, "an operand is not defined on every path")
            found += frame.get(value) or [self._poison(op, each) for each in _parts(self._module.types[value])]
        return found

    def _bind(self, frame: Frame, names: Sequence[int], values: Sequence[Value]) -> None:
        at = 0
        for name in names:
            type_ = self._module.types[name]
            count = len(_parts(type_)) if type_.window else 1
            frame[name], at = list(values[at : at + count]), at + count

    def _block(self, block: Block, frame: Frame, arguments: Sequence[Value]) -> list[Value]:
        outer, self._path = self._path, self._calls + block.path
        self._bind(frame, block.arguments, arguments)
        live = self._flow.live
        for op in block.ops[:-1]:
            if op.name in _EFFECTS or not live.isdisjoint(op.results):
                types = [self._module.types[each] for each in op.results]
                self._domain.spend(op, types[0].lanes if types else 1)
                operands = self._get(op, frame, op.operands)
                results = self._domain.computed(op, operands, self._apply(op, list(operands), types, frame))
                self._bind(frame, op.results, results)
                if op.attrs and len(results) == 1 and any(each in op.attrs for each in _HINTS):
                    self._domain.hinted(op, results[0])
        self._path = outer
        self._domain.spend(block.ops[-1], 1)
        return self._get(block.ops[-1], frame, block.ops[-1].operands)

    def _number(self, op: Op, type_: Type, value: int | float | str) -> Value:
        return self._domain.constant(op, type_, [value])

    def _poison(self, op: Op, type_: Type) -> Value:
        return self._domain.poison(op, type_)

    def _decided(self, op: Op, x: Value) -> Value:
        if x.undefined is not None:
            self._domain.require(op, x.undefined, Breach.CONDITION)
        return x

    def _apply(self, op: Op, xs: list[Value], types: list[Type], frame: Frame) -> list[Value]:
        domain, name = self._domain, op.name
        if rules.is_elementwise(name) or name in rules.OPAQUE:
            deps, mixed = union(each.deps for each in xs), union(each.mixed for each in xs)
            if name == "arith.select":
                mixed |= deps & ~(deps := xs[0].deps | xs[1].deps & xs[2].deps)
            results = self._elementwise(op, xs, types)
            return [each._replace(deps=deps, mixed=mixed) for each in results] if deps or mixed else results
        if name in rules.MOVES:
            return _crossed(self._moved(op, xs, types[0]), *xs)
        if name in rules.LOADS or name in rules.WRITES:
            return self._windowed(op, xs) if self._module.types[op.operands[0]].window else self._access(op, xs)
        match name:
            case "arith.constant":
                return [domain.constant(op, types[0], op.attrs["value"])]
            case "ub.poison":
                return [self._poison(op, each) for each in _parts(types[0])]
            case "tt.make_range":
                return [Value(types[0], domain.arange(op.attrs["start"], types[0].lanes))]
            case "tt.get_program_id" | "tt.get_num_programs":
                return [Value(types[0], domain.position("xyz".index(op.words[0]), count=name != "tt.get_program_id"))]
            case "tt.make_tensor_ptr" | "tt.make_tensor_descriptor":
                zeros = [self._number(op, _INT64, 0)] * len(types[0].shape) * (name != "tt.make_tensor_ptr")
                return [xs[0], *map(self._wide, xs[1:]), *zeros]
            case "tt.advance":
                return self._advanced(xs, len(types[0].shape))
            case "tt.dot" | "tt.histogram" | "tt.reduce" | "tt.scan":
                results = domain.collective(op, xs, types, lambda a, b: self._block(op.regions[0], frame, a + b))
                return [x._replace(deps=xs[2].deps if name == "tt.dot" else 0) for x in _crossed(results, *xs)]
            case "llvm.intr.assume":
                domain.claimed(op, xs[0], Breach.ASSUMPTION, Breach.OPEN_ASSUMPTION)
            case "tt.assert":
                domain.asserted(op, xs[0])
            case "tt.print":
                domain.printed(op, xs)
            case "gpu.barrier" | "ttg.barrier":
                domain.fence(op, self._path, union(rules.SPACES[word] for word in op.words or ["all"]))
            case "tt.call":
                return self.call(self._module.functions[op.attrs["callee"]], xs)
            case "scf.if":
                then, otherwise = (lambda arm=arm: self._block(arm, frame, []) for arm in op.regions)
                return _crossed(domain.branch(op, self._decided(op, xs[0]), then, otherwise), xs[0])
            case "scf.for" | "scf.while":
                return _crossed(self._loop(op, xs, frame))
        return []

    def _loop(self, op: Op, xs: list[Value], frame: Frame) -> list[Value]:
        def trip(counter: Value | None, carried: list[Value]) -> Trip:
            if counter:
                return Trip(self._block(op.regions[0], frame, [counter, *_crossed(carried)]))
            goes_on, *passed = self._block(op.regions[0], frame, _crossed(carried))

            def body() -> list[Value]:
                return self._block(op.regions[1], frame, _crossed(passed))

            return Trip(self._domain.branch(op, self._decided(op, goes_on), body, lambda: carried), goes_on, passed)

        bounds = [self._decided(op, each) for each in xs[: 3 * (op.name == "scf.for")]]
        if bounds:
            start, end, step = (each.data for each in bounds)
            self._domain.require(op, step <= 0, Breach.STEP)
            last = end - 1 - self._bits.remainder(end - 1 - start, step, False)
            self._domain.require(op, (start < end) & (last + step < last), Breach.COUNTER)
        return self._domain.loop(Loop(op, self._path, bounds, xs[len(bounds) :], trip))

    def _elementwise(self, op: Op, xs: list[Value], types: list[Type]) -> list[Value]:
        name, x, type_, bits = short(op.name), xs[0] if xs else None, types[0], self._bits
        if x is None or op.name in rules.OPAQUE:
            return self._domain.floating(op, name, xs, types)
        if name in integers.BINARY:
            return [self._binary(op, name, *xs)]
        match name:
            case "cmpi":
                a, b = (bits.resize(each.data, 8, True) if x.type.bits == 1 else each.data for each in xs)
                return [
                    Value(type_, integers.PREDICATES[op.words[0]](bits, a, b), either(x.undefined, xs[1].undefined))
                ]
            case "absi":
                return [x if x.type.bits == 1 else Value(type_, bits.pick(x.data < 0, -x.data, x.data), x.undefined)]
            case "extsi" | "extui" | "trunci":
                return [Value(type_, bits.resize(x.data, type_.bits, name == "extsi"), x.undefined)]
            case "select":
                condition = x if x.type.shape == type_.shape else self._spread(x, type_.shape)
                return [self._domain.select(op, condition, xs[1], xs[2])]
            case "addptr":
                return [self._offset(x, xs[1])]
            case "bitcast" if x.type.kind == type_.kind != "float":
                return [x._replace(type=type_)]
            case "ptr_to_int":
                self._domain.note(op, "an address is used as a number")
        return self._domain.floating(op, name, xs, types)

    def _binary(self, op: Op, name: str, x: Value, y: Value) -> Value:
        rule, bits, a, b = integers.BINARY[name], self._bits, x.data, y.data
        undefined, flag = either(x.undefined, y.undefined), x.type.bits == 1
        if undefined is not None and name in ("andi", "ori"):  # A known 0 decides an `and`, and all ones an `or`.
            for each in (x, y):
                yielding = (each.data if name == "andi" else ~each.data) if flag else each.data != -(name == "ori")
                undefined = undefined & either(yielding, each.undefined)
        if widen := flag and name not in ("andi", "ori", "xori"):
            a, b = bits.resize(a, 8, rule.signed), bits.resize(b, 8, rule.signed)
        if rule.undefined:
            undefined = either(undefined, broken := rule.undefined(bits, a, b))
            if "div" in name or "rem" in name:
                self._domain.require(
                    op, broken if y.undefined is None else broken & ~y.undefined, Breach.DIVISION, fatal=False
                )
        if self._domain.strict and name in integers.MAY_OVERFLOW and op.results[0] in self._flow.indices:
            undefined = either(undefined, integers.overflows(bits, name, a, b))
        if self._domain.watches_wraps and name in integers.MAY_OVERFLOW and op.results[0] in self._flow.indices:
            self._domain.wrapped(op, integers.overflows(bits, name, a, b), x, y)
        data = rule.value(bits, a, b)
        return Value(x.type, bits.resize(data, 1, False) if widen else data, undefined)

    def _wide(self, x: Value) -> Value:
        return x._replace(type=x.type.of("i64"), data=self._bits.resize(x.data, 64, True))

    def _offset(self, pointer: Value, elements: Value) -> Value:
        data = pointer.data + self._wide(elements).data * pointer.type.pointee.bytes
        return pointer._replace(data=data, undefined=either(pointer.undefined, elements.undefined))

    def _spread(self, x: Value, shape: tuple[int, ...], axis: int = 0) -> Value:
        """A scalar or a vector, along every other axis."""
        lying = tuple(x.type.lanes if each == axis else 1 for each in range(len(shape)))
        return self._domain.broadcast(self._domain.reshape(x, lying), shape)

    def _moved(self, op: Op, xs: list[Value], type_: Type) -> list[Value]:
        domain, x, shape = self._domain, xs[0], type_.shape
        match short(op.name):
            case "splat":
                return [self._spread(x, shape)]
            case "broadcast":
                return [domain.broadcast(x, shape)]
            case "trans":
                return [domain.transpose(x, [int(each) for each in op.attrs["order"]])]
            case "join":
                a, b = (domain.broadcast(domain.reshape(each, (*shape[:-1], 1)), shape) for each in xs)
                first = Value(Type("i1", (2,)), domain.arange(0, 2) == 0)
                return [domain.select(op, self._spread(first, shape, len(shape) - 1), a, b)]
            case "split":
                halves = (self._number(op, Type("i32", (*shape, 1)), half) for half in (0, 1))
                return [domain.reshape(domain.gather(x, each, len(shape)), shape) for each in halves]
            case "gather":
                at, axis = self._wide(xs[1]), op.attrs["axis"]
                outside = either(at.undefined, (at.data < 0) | (at.data >= x.type.shape[axis]))
                found = domain.gather(x, at, axis)
                return [domain.select(op, Value(type_.of("i1"), outside, outside), found, found)]
        if "allow_reorder" in op.words or op.attrs.get("allow_reorder"):
            return [domain.reordered(op, domain.reshape(x, shape))]
        return [domain.reshape(x, shape)]

    def _advanced(self, xs: list[Value], rank: int) -> list[Value]:
        """A window, then one step for each axis."""
        moved = [
            a._replace(data=a.data + self._wide(b).data, undefined=either(a.undefined, b.undefined))
            for a, b in zip(xs[-2 * rank : -rank], xs[-rank:], strict=True)
        ]
        return [*xs[: -2 * rank], *moved]

    def _windowed(self, op: Op, xs: list[Value]) -> list[Value]:
        """An access through a block pointer or a descriptor, as one through a tensor of pointers."""
        window, stores = self._module.types[op.operands[0]], op.name in rules.WRITES
        shape, rank, stored = window.shape, len(window.shape), [xs.pop()] if stores else []
        checked, padded = op.attrs.get("boundaryCheck", ()), op.attrs.get("padding") == 1
        if "descriptor" in op.name:
            xs, checked, padded = self._advanced(xs, rank), range(rank), True
        pointer, mask = self._spread(xs[0], shape), self._number(op, Type("i1", shape), 1)
        for axis, length in enumerate(shape):
            extent, stride, start = (self._spread(each, shape) for each in xs[1 + axis :: rank])
            lanes = self._wide(Value(Type("i32", (length,)), self._domain.arange(0, length)))
            at, unknown = start.data + self._spread(lanes, shape, axis).data, either(start.undefined, extent.undefined)
            pointer = self._offset(pointer, Value(start.type, at * stride.data, either(unknown, stride.undefined)))
            if axis in checked:
                mask = Value(mask.type, mask.data & (at >= 0) & (at < extent.data), either(mask.undefined, unknown))
        (pointer,) = _crossed([pointer], *xs)
        filler = [self._number(op, pointer.type.pointee, 0)] if padded and not stores else []
        return self._access(op, [pointer, *stored, mask, *filler])

    def _access(self, op: Op, xs: list[Value]) -> list[Value]:
        rest: list[Any] = [*xs[1:], None, None]
        access = Access(op, self._domain.accesses, self._path, xs[0], None)
        if op.name in rules.LOADS:
            access = access._replace(mask=rest[0])
        elif op.name == "tt.atomic_cas":
            access = access._replace(compare=rest[0], value=rest[1], atomic=Atomic("cas", *op.words[:2]))
        else:
            atomic = Atomic(*op.words[:3]) if op.name == "tt.atomic_rmw" else None
            access = access._replace(value=rest[0], mask=rest[1], atomic=atomic)
        self._domain.accesses += 1
        mask, unknown = access.mask, access.pointer.undefined
        if mask and mask.undefined is not None:
            # A float's atomic maximum is masked by its sign, which rounding may leave open.
            self._domain.require(op, mask.undefined, Breach.MASK, fatal=access.atomic is None)
        if unknown is not None:
            self._domain.require(op, unknown & mask.data if mask else unknown, Breach.ADDRESS)
        found = self._domain.access(access)
        if found is None:
            return []
        if mask:
            other = rest[1] if access.kind == "load" and rest[1] else self._domain.masked_off(access, found.type)
            found = self._domain.select(op, mask, found, other)
        return [_crossed([found], *xs)[0]._replace(deps=1 << access.number)]
