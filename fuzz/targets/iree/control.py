"""Branches and loops over tensors, as MLIR's scf dialect."""

from collections.abc import Callable

from .builder import Builder, Value, is_float, listed, names_and_types


def _yield(*values: Value) -> str:
    return f"scf.yield {names_and_types(values)}"


def _condition(builder: Builder, a: Value, on: str) -> str:
    zero = builder.index(0)
    if on == "extent":
        rest = builder.emit(f"arith.remui {builder.index(a.dims[0])}, {builder.index(2)} : index")
        return builder.emit(f"arith.cmpi ne, {rest}, {zero} : index")
    first = builder.emit(f"tensor.extract {a.name}[{listed([zero] * a.rank)}] : {a.type}")
    comparison = "cmpf ogt" if is_float(a.element) else "cmpi sgt"
    return builder.emit(f"arith.{comparison}, {first}, {builder.scalar(0, a.element)} : {a.element}")


def _branch(builder: Builder, element: str, a: Value, b: Value, on: str, then: str, otherwise: str = "") -> Value:
    b = builder.cast_like(b, a)
    condition = _condition(builder, a, on)
    taken = builder.region(lambda: _yield(builder.combined(then, a, b)))
    not_taken = builder.region(lambda: _yield(builder.combined(otherwise, b, a) if otherwise else a))
    return a._replace(name=builder.emit(f"scf.if {condition} -> ({a.type}) {taken} else {not_taken}"))


def _loop(
    builder: Builder, element: str, a: Value, b: Value, form: str, combine: str, swap: int, trips: int | None = None
) -> Value:
    b = builder.cast_like(b, a)
    zero, one = builder.index(0), builder.index(1)
    end = builder.index(a.dims[0] if trips is None else trips)
    trip = builder.argument()
    left, right = a._replace(name=builder.argument()), a._replace(name=builder.argument())
    carried = f"{left.name} = {a.name}, {right.name} = {b.name}"
    types = f"{a.type}, {a.type}"

    def next_values() -> tuple[Value, Value]:
        result = builder.combined(combine, left, right)
        return (right, result) if swap else (result, right)

    if form == "for":
        body = builder.region(lambda: _yield(*next_values()))
        name = builder.emit(f"scf.for {trip} = {zero} to {end} step {one} iter_args({carried}) -> ({types}) {body}", 2)
        return a._replace(name=f"{name}#0")

    def test() -> str:
        goes_on = builder.emit(f"arith.cmpi slt, {trip}, {end} : index")
        return f"scf.condition({goes_on}) {left.name}, {right.name}, {trip} : {types}, index"

    def step() -> str:
        names = listed(value.name for value in next_values())
        return f"scf.yield {names}, {builder.arith('addi', trip, 1)} : {types}, index"

    head = f"scf.while ({carried}, {trip} = {zero}) : ({types}, index) -> ({types}, index) {builder.region(test)}"
    body = builder.region(step, f"{left.name}: {a.type}, {right.name}: {a.type}, {trip}: index")
    name = builder.emit(f"{head} do {body}", 3)
    return a._replace(name=f"{name}#0")


def _recurrence(builder: Builder, element: str, x: Value, combine: str) -> Value:
    one, end = builder.index(1), builder.index(x.dims[0])
    row = builder.argument()
    carried = x._replace(name=builder.argument())

    def step() -> str:
        this = builder.extract_slice(carried, 0, row, 1, 1)
        previous = builder.extract_slice(carried, 0, builder.arith("subi", row, 1), 1, 1)
        offsets = [row, *[0] * (x.rank - 1)]
        return _yield(builder.insert_slice(builder.combined(combine, this, previous), carried, offsets, [1] * x.rank))

    head = f"scf.for {row} = {one} to {end} step {one} iter_args({carried.name} = {x.name}) -> ({x.type})"
    return x._replace(name=builder.emit(f"{head} {builder.region(step)}"))


WRITERS: dict[str, Callable[..., Value]] = {"branch": _branch, "loop": _loop, "recurrence": _recurrence}
