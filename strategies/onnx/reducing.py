"""Generators for reductions, scans and selections along axes."""

from collections.abc import Iterator

from .draft import Draft, Operands, drafts

REDUCTIONS = "ReduceSum ReduceProd ReduceMean ReduceMax ReduceMin ReduceL1 ReduceL2 ReduceSumSquare ReduceLogSum"


@drafts(f"{REDUCTIONS} ReduceLogSumExp")
def reduce(g: Draft) -> Iterator[Operands]:
    dtype, rank, keepdims = g.dtype(), g.rank(), g.pick((None, 0))
    noop = g.pick((None, None, 1)) if g.has("noop_with_empty_axes") else None
    axes = None if g.one_in(4) else g.axes(rank)[0]
    if axes is not None and g.breaks(6):
        axes = [*axes, g.beyond(-rank, rank - 1)]
    for _ in g.sweep():
        yield g.call(
            g.data(g.shape(rank), dtype, extreme=True), axes=axes, keepdims=keepdims, noop_with_empty_axes=noop
        )


@drafts("ArgMax ArgMin")
def arg_extreme(g: Draft) -> Iterator[Operands]:
    dtype, rank, keepdims = g.dtype(), g.rank(), g.pick((None, 0))
    axis, last = g.axis(rank)[0], g.pick((None, 1)) if g.has("select_last_index") else None
    for _ in g.sweep():
        x = g.data(g.shape(rank), dtype, extreme=True)
        yield g.call(x, axis=axis or None, keepdims=keepdims, select_last_index=last)


@drafts("CumSum")
def cumsum(g: Draft) -> Iterator[Operands]:
    dtype, index, rank = g.dtype(), g.dtype(1), g.rank()
    exclusive, reverse = g.pick((None, 1)), g.pick((None, 1))
    for _ in g.sweep():
        axis = g.axis(rank)[0]
        axis = g.scalar(axis if index == "int64" else min(max(axis, -(2**31)), 2**31 - 1), index)
        yield g.call(g.data(g.shape(rank), dtype, extreme=True), axis, exclusive=exclusive, reverse=reverse)


@drafts("TopK")
def top_k(g: Draft) -> Iterator[Operands]:
    dtype, rank = g.dtype(), g.rank(1)
    (written, axis), largest, ordered = g.axis(rank), g.pick((None, 0)), g.pick((None, None, None, 0))
    for _ in g.sweep():
        shape = g.shape(rank)
        k = [g.beyond(0, shape[axis]) if g.breaks(3) else g.pick((shape[axis], g.integer(0, shape[axis])))]
        k = g.miscounted(k, 1) if g.breaks(10) else k
        yield g.call(g.data(shape, dtype, extreme=True), K=k, outputs=2, axis=written, largest=largest, sorted=ordered)
