"""Operators that pick or move elements, other than those that have generators."""

from ...roles import Axis, Choice, Data, Flag, Indices
from ..calls import Call, Context, declare
from .elementwise import any_shape


@declare("NonZero")
def non_zero(c: Context) -> Call:
    return Call(Data(any_shape(c)))


@declare("Unique")
def unique(c: Context) -> Call:
    shape = c.shape(c.rank(1), low=0)
    if c.one_in(4):
        c.outputs(4, omitted=[c.integer(1, 2)])
    return Call(Data(shape), axis=c.optional(Axis(len(shape))), sorted=c.optional(Flag()))


@declare("ReverseSequence")
def reverse_sequence(c: Context) -> Call:
    shape = c.shape(c.rank(2))
    time_axis = c.integer(0, 1)
    return Call(
        Data(shape),
        sequence_lens=Indices((shape[1 - time_axis],), shape[time_axis] + 1),
        time_axis=Axis(2, time_axis, from_end=False),
        batch_axis=Axis(2, 1 - time_axis, from_end=False),
    )


@declare("Scatter")
def scatter(c: Context) -> Call:
    shape = c.shape(c.rank(1))
    axis = c.integer(0, len(shape) - 1)
    updated = [c.integer(1, extent) for extent in shape]
    return Call(Data(shape), Indices(updated, shape[axis]), Data(updated), axis=Axis(len(shape), axis))


@declare("DynamicSlice")
def dynamic_slice(c: Context) -> Call:
    shape = c.shape(c.rank(1))
    has_axes = c.one_in(2)
    axes = c.shuffled(range(len(shape)))[: c.integer(1, len(shape))] if has_axes else list(range(len(shape)))
    starts, ends = ([c.integer(-shape[axis], shape[axis]) for axis in axes] for _ in range(2))
    return Call(Data(shape), starts, ends, axes=c.when(has_axes, Axis(len(shape), axes)))


@declare("TensorScatter")
def tensor_scatter(c: Context) -> Call:
    """The first axis is the batch. A circular write may start anywhere."""
    cache = c.shape(c.rank(2))
    axis = c.integer(1, len(cache) - 1)
    length = c.integer(1, cache[axis])
    mode = c.pick(("linear", "circular"))
    starts = cache[axis] - length + 1 if mode == "linear" else 2 * cache[axis]
    return Call(
        Data(cache),
        Data((*cache[:axis], length, *cache[axis + 1 :])),
        write_indices=c.optional(Indices(cache[:1], starts)),
        axis=Axis(len(cache), axis),
        mode=Choice(("linear", "circular"), mode),
    )


@declare("ArrayFeatureExtractor")
def extract_features(c: Context) -> Call:
    shape = c.shape(c.rank(1))
    return Call(Data(shape), Indices(c.shape(c.integer(1, 2)), shape[-1]))
