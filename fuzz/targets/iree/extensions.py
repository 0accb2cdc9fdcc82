"""LinalgExt's operations, as MLIR."""

from collections.abc import Callable

from .builder import BINARY, Builder, Value, identity_of, is_float, listed, names_and_types


def _region(element: str, operation: str, result: str) -> str:
    """It yields what `operation` makes of `%a` and `%b`, or without one `%a`."""
    body = f"  %r = {operation} %a, %b : {element}\n" if operation else ""
    yielded = "%r" if operation else "%a"
    return f"{{\n^bb0(%a: {element}, %b: {element}):\n{body}  iree_linalg_ext.yield {yielded} : {result}\n}}"


def _comparison(element: str, predicate: str) -> str:
    return _region(element, f"arith.cmpf o{predicate}," if is_float(element) else f"arith.cmpi s{predicate},", "i1")


def _addition(element: str) -> str:
    return _region(element, f"arith.{BINARY['Add'].on(element)}", element)


def _first_result(builder: Builder, operation: str, outs: list[Value], region: str) -> Value:
    text = f"iree_linalg_ext.{operation} outs({names_and_types(outs)}) {region} -> {listed(out.type for out in outs)}"
    name = builder.emit(text, len(outs))
    return outs[0]._replace(name=f"{name}#0" if len(outs) > 1 else name)


def _sort(builder: Builder, element: str, x: Value, axis: int, descending: int) -> Value:
    order = _comparison(element, "gt" if descending else "lt")
    operation = f"sort dimension({axis}) ins({names_and_types([x])})"
    return _first_result(builder, operation, [builder.empty(element, x.dims)], order)


def _topk(builder: Builder, element: str, x: Value, axis: int, k: int) -> Value:
    dims = (*x.dims[:axis], k, *x.dims[axis + 1 :])
    outs = [builder.filled(element, dims, identity_of("Max", element)), builder.filled("i32", dims, 0)]
    operation = f"topk dimension({axis}) ins({names_and_types([x])})"
    return _first_result(builder, operation, outs, _comparison(element, "gt"))


def _scan(builder: Builder, element: str, x: Value, axis: int, inclusive: int) -> Value:
    outs = [builder.filled(element, x.dims, 0), builder.filled(element, x.dims[:axis] + x.dims[axis + 1 :], 0)]
    operation = f"scan dimension({axis}) inclusive({str(bool(inclusive)).lower()}) ins({names_and_types([x])})"
    return _first_result(builder, operation, outs, _addition(element))


def _scatter(builder: Builder, element: str, x: Value, rows: Value, updates: Value, accumulate: int) -> Value:
    if isinstance(rows.dims[0], int) != isinstance(updates.dims[0], int):  # The verifier wants them to be alike.
        updates = builder.cast_like(updates, updates._replace(dims=(rows.dims[0], *updates.dims[1:])))
    unique = str(not accumulate).lower()
    operation = f"scatter dimension_map = [0] unique_indices({unique}) ins({names_and_types([updates, rows])})"
    return _first_result(builder, operation, [x], _addition(element) if accumulate else _region(element, "", element))


WRITERS: dict[str, Callable[..., Value]] = {"sort": _sort, "topk": _topk, "scan": _scan, "scatter": _scatter}
