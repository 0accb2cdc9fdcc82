"""One call of an eager operator, valid, barely valid or not."""

import math
from collections.abc import Callable, Sequence

import numpy as np
from hypothesis import strategies as st

from ...oracles.checked import INT64
from ...oracles.tensor import Case, Input, Node, Program, Tensor
from ...oracles.tensor.case import Array, Attribute
from ..chooser import Chooser, chosen
from ..integers import boundary
from ..shapes import shape, wrapping_factors
from ..splits import SPLIT_KINDS, sizes_of_kind
from ..tensors import ramp, scattered

Made = tuple[Sequence[Array], dict[str, Attribute]]
_LIMITS = (INT64.max, INT64.min, INT64.max - 1, INT64.min + 1)
_MIDDLE = range(1 << 14, 1 << 31)  # A result of this size would be allocated and filled, which only costs time.


def _number(choose: Chooser, low: int, high: int) -> int:
    """Mostly in this range; else just outside it, or far away."""
    match choose.integer(0, 9):
        case 7:
            return choose.pick((high + 1, low - 1, 0, -1))
        case 8:
            return choose.pick(_LIMITS)
        case 9 if abs(far := boundary(choose, INT64.min, INT64.max)) not in _MIDDLE or abs(far) > 1 << 30:
            return far
    return choose.integer(low, high)


def _usually(choose: Chooser, usual: int, low: int, high: int) -> int:
    return _number(choose, low, high) if choose.one_in(2) else usual


def _count(choose: Chooser, extent: int) -> int:
    """A multiplier, whose product with `extent` may wrap to a small number."""
    if extent > 2 and choose.one_in(4):
        return -(-(1 << 64) // extent) + choose.integer(0, 2)
    return _number(choose, 0, 3)


def _tensor(choose: Chooser, least_rank: int = 1, most_rank: int = 3, low: int = 0) -> Array:
    return ramp(
        shape(choose, choose.integer(least_rank, most_rank), low, 96),
        choose.pick(("float32", "float32", "int64", "int8")),
    )


def _on_axis(make: Callable[[Chooser, int], dict[str, Attribute]]) -> Callable[[Chooser], Made]:
    def generate(choose: Chooser) -> Made:
        x = _tensor(choose)
        dim = choose.integer(0, x.ndim - 1)
        attributes = make(choose, x.shape[dim])
        return [x], {**attributes, "dim": choose.pick((dim - x.ndim, x.ndim, -x.ndim - 1)) if choose.one_in(8) else dim}

    return generate


def _as_strided(choose: Chooser) -> Made:
    x, size = _tensor(choose, 1, 1, 1), [_number(choose, 1, 3) for _ in range(choose.integer(1, 2))]
    return [x], {
        "size": tuple(size),
        "stride": tuple(_count(choose, min(n - 1, 8)) for n in size),
        "offset": choose.pick((0, _number(choose, 0, x.size), min(INT64.max, (1 << 64) // x.itemsize))),
    }


def _reshape(choose: Chooser) -> Made:
    x = _tensor(choose, 0)
    dims = choose.shuffled(wrapping_factors(choose, x.size, 64) if choose.one_in(4) else [*x.shape, 1])
    for _ in range(choose.pick((0, 1, 1, 2))):
        dims[choose.integer(0, len(dims) - 1)] = choose.pick((-1, -1, _number(choose, 0, 4)))
    return [x], {"shape": tuple(dims)}


def _expand(choose: Chooser) -> Made:
    x = _tensor(choose, 0, 2)
    added = (
        wrapping_factors(choose, choose.integer(0, 4), 64)
        if choose.one_in(5)
        else [_count(choose, x.size)] * choose.integer(0, 1)
    )
    return [x], {
        "shape": (
            *added,
            *(_number(choose, 0, 3) if n == 1 or choose.one_in(8) else choose.pick((n, -1)) for n in x.shape),
        )
    }


def _repeat(choose: Chooser) -> Made:
    x = _tensor(choose, 1, 2)
    return [x], {"counts": tuple(_count(choose, each) for each in (*[1] * choose.one_in(4), *x.shape))}


def _repeat_each(choose: Chooser) -> Made:
    x = _tensor(choose, 1, 2, 1)
    total = choose.integer(0, 6)
    counts = sizes_of_kind(choose, choose.pick(("valid",) * 3 + SPLIT_KINDS), total, len(x))
    return [x, np.array(counts, np.int64)], {"dim": 0, "total": total}


def _pad(choose: Chooser) -> Made:
    mode, count = choose.pick(("constant", "constant", "reflect", "replicate", "circular")), choose.pick((1, 1, 2, 3))
    x = _tensor(choose, count + (mode != "constant"), count + 1, int(mode != "constant")).astype("float32")
    pads = [_number(choose, 0, 2) for _ in range(2 * count)]
    if choose.one_in(6):  # Two that cancel, or whose sum wraps.
        pads[:2] = (far := choose.pick((INT64.max, 1 << 62, 1 << 32, 5))), choose.pick((-far, far, 1 - far))
    return [x], {"pads": tuple(pads), "mode": mode}


def _arange(choose: Chooser) -> Made:
    start, step = _usually(choose, 0, 0, 3), choose.pick((1, -1, _number(choose, -3, 3)))
    end = (
        start + step * choose.integer(0, 5) + choose.pick((0, 1, -1))
        if choose.one_in(2)
        else _usually(choose, choose.pick(_LIMITS), -5, 9)
    )
    return [], {"start": start, "end": max(INT64.min, min(INT64.max, end)), "step": step}


def _shuffle(choose: Chooser) -> Made:
    factor = choose.pick((2, 1, 3))
    x = ramp(
        (1, factor**2 * choose.pick((1, 2)), factor * choose.pick((1, 2)), factor)[choose.pick((0, 0, 1, 2)) :],
        "float32",
    )
    return [x], {
        "factor": choose.pick((factor, factor, factor + (1 << choose.pick((32, 62, 31))), _number(choose, 1, 4)))
    }


def _pool(axes: int, dilated: bool) -> Callable[[Chooser], Made]:
    def generate(choose: Chooser) -> Made:
        x = scattered(1, (1, *(choose.integer(1, 7) for _ in range(axes))), np.arange(-9, 9, dtype=np.float32))
        window: dict[str, Attribute] = {"kernel": _number(choose, 1, 4), "stride": _number(choose, 1, 3)}
        window |= {"padding": _number(choose, 0, 1) * choose.pick((0, 1)), "ceil": choose.integer(0, 1)}
        return [x], window | ({"dilation": _number(choose, 1, 2)} if dilated else {})

    return generate


def _indexed(
    *, same_rank: bool = False, dim: bool = True, rank: int | None = None, flat: bool = False
) -> Callable[[Chooser], Made]:
    def generate(choose: Chooser) -> Made:
        x = _tensor(choose, rank or 1, rank or 3)
        axis = choose.integer(0, x.ndim - 1) * dim
        extent = x.size if flat else x.shape[axis]
        dims = [choose.integer(1, n + choose.one_in(8)) for n in x.shape] if same_rank else [choose.pick((2, 1, 9, 0))]
        index = ramp(tuple(dims), "int64") * 3 % (extent or 1)
        if math.prod(dims):
            wrapped = choose.pick((1, -1)) * (1 << 32)  # as an index that is narrowed to 32 bits
            index.flat[choose.integer(0, index.size - 1)] = choose.pick(
                (0, -1, -extent, -extent - 1, extent, wrapped, _number(choose, 0, extent - 1))
            )
        return [x, index], {"dim": axis} if dim else {}

    return generate


def _split_vector(choose: Chooser, extent: int) -> dict[str, Attribute]:
    return {
        "sizes": tuple(
            sizes_of_kind(choose, choose.pick(("valid", "wrapping", *SPLIT_KINDS)), extent, choose.integer(2, 4))
        )
    }


GENERATORS: dict[str, Callable[[Chooser], Made]] = {
    "split_with_sizes": _on_axis(_split_vector),
    "split": _on_axis(lambda c, n: {"size": _number(c, 1, n)}),
    "chunk": _on_axis(lambda c, n: {"chunks": _number(c, 1, n + 1) if n else c.integer(-1, 3)}),
    "tensor_split": _on_axis(
        lambda c, n: {"at": c.integer(-1, n + 2) if c.one_in(3) else (_number(c, -n, n), _number(c, -n, n))}
    ),
    "narrow": _on_axis(lambda c, n: {"start": _number(c, -n, n), "length": _number(c, 0, n // 2 + 1)}),
    "slice": _on_axis(
        lambda c, n: {
            "start": _usually(c, 0, -n, n),
            "end": _usually(c, INT64.max, -n, n + 1),
            "step": _usually(c, c.pick((1, *_LIMITS[::2])), 1, 3),
        }
    ),
    "select": _on_axis(lambda c, n: {"index": _number(c, -n, n - 1)}),
    "unfold": _on_axis(lambda c, n: {"size": _number(c, 0, n), "step": _number(c, 1, 3)}),
    "roll": _on_axis(lambda c, n: {"shift": _number(c, -n, n)}),
    "repeat_interleave": _on_axis(lambda c, n: {"count": _count(c, n)}),
    **{"as_strided": _as_strided, "view": _reshape, "reshape": _reshape, "expand": _expand, "repeat": _repeat},
    **{"repeat_each": _repeat_each, "pad": _pad, "arange": _arange},
    **dict.fromkeys(("pixel_shuffle", "pixel_unshuffle", "channel_shuffle"), _shuffle),
    **{"max_pool1d": _pool(1, True), "max_pool2d": _pool(2, True), "avg_pool2d": _pool(2, False)},
    **dict.fromkeys(("index_select", "index_fill"), _indexed()),
    **dict.fromkeys(("gather", "scatter", "scatter_add"), _indexed(same_rank=True)),
    **{"index": _indexed(dim=False), "take": _indexed(dim=False, flat=True), "embedding": _indexed(dim=False, rank=2)},
}
WHOLE_STORAGE = ("as_strided", "view")
"""These depend on how their input is laid out, and so get a contiguous one."""


def call_cases(ops: Sequence[str] = tuple(GENERATORS)) -> st.SearchStrategy[Case]:
    """One call of one of these operators. The option `layout` says how its first input is stored.

    Shrinks towards a valid call on a small contiguous vector.
    """
    if not ops or not set(ops) <= set(GENERATORS):
        raise ValueError(f"ops must be some of {', '.join(GENERATORS)}, not {list(ops)}")

    def generate(choose: Chooser) -> Case:
        op = choose.steered("operator", ops)
        with choose.part(op):
            arrays, attributes = GENERATORS[op](choose)
        feed = {f"x{at}": Tensor(each) for at, each in enumerate(arrays)}
        inputs = tuple(Input(name, each.dtype, each.shape) for name, each in feed.items())
        layout = (
            "contiguous" if op in WHOLE_STORAGE else choose.pick(("contiguous", "contiguous", "transposed", "strided"))
        )
        program = Program(0, inputs, {}, (Node(op, tuple(feed), ("y",), attributes),), ("y",))
        return Case(program, (feed,), {"layout": layout, "guard": choose.pick(("end", "end", "start"))})

    return chosen(generate)
