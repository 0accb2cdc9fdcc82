"""The operations that move lanes about, over any domain."""

from collections.abc import Sequence

from .domain import Domain, Value, either, union
from .rules import short
from .syntax import Op, Type


def crossed(results: Sequence[Value], *operands: Value) -> list[Value]:
    """Results that depend on the operands, but not lane for lane."""
    reached = union(x.deps | x.mixed for x in operands)
    return [x._replace(deps=0, mixed=x.deps | x.mixed | reached) if x.deps or reached else x for x in results]


def widened(domain: Domain, x: Value) -> Value:
    """A signed integer as an i64."""
    return x._replace(type=x.type.of("i64"), data=domain.bits.resize(x.data, 64, True))


def spread(domain: Domain, x: Value, shape: tuple[int, ...], axis: int = 0) -> Value:
    """A scalar or a vector, along every other axis."""
    lying = tuple(x.type.lanes if other == axis else 1 for other in range(len(shape)))
    return domain.broadcast(domain.reshape(x, lying), shape)


def stacked(domain: Domain, op: Op, xs: Sequence[Value]) -> Value:
    """Tensors of one shape, along a new last axis."""
    shape = (*xs[0].type.shape, len(xs))
    columns = [domain.broadcast(domain.reshape(x, (*x.type.shape, 1)), shape) for x in xs]
    result = columns[-1]
    for at in reversed(range(len(xs) - 1)):
        here = Value(Type("i1", (len(xs),)), domain.arange(0, len(xs)) == at)
        result = domain.select(op, spread(domain, here, shape, len(shape) - 1), columns[at], result)
    return result


def unstacked(domain: Domain, op: Op, x: Value) -> list[Value]:
    *shape, count = x.type.shape
    places = (domain.constant(op, Type("i32", (*shape, 1)), [at]) for at in range(count))
    return [domain.reshape(domain.gather(x, at, len(shape)), tuple(shape)) for at in places]


def _gathered(domain: Domain, op: Op, x: Value, indices: Value) -> Value:
    at = widened(domain, indices)
    axis = op.attrs["axis"]
    outside = either(at.undefined, (at.data < 0) | (at.data >= x.type.shape[axis]))
    found = domain.gather(x, at, axis)
    return domain.select(op, Value(at.type.of("i1"), outside, outside), found, found)


def moved(domain: Domain, op: Op, xs: Sequence[Value], shape: tuple[int, ...]) -> list[Value]:
    """One of `rules.MOVES`, whose results have this shape."""
    x = xs[0]
    match short(op.name):
        case "splat":
            return [spread(domain, x, shape)]
        case "broadcast":
            return [domain.broadcast(x, shape)]
        case "trans":
            return [domain.transpose(x, op.attrs["order"])]
        case "join":
            return [stacked(domain, op, xs)]
        case "split":
            return unstacked(domain, op, x)
        case "gather":
            return [_gathered(domain, op, x, xs[1])]
    return [domain.reshape(x, shape)]
