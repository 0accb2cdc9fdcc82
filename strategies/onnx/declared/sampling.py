"""Operators that draw random numbers. Each call has a seed, so that its runs can be compared."""

from ...roles import Choice, Data, Flag, Scalar
from ..calls import Call, Context, declare
from .elementwise import any_shape

_FLOAT, _INT32, _INT64, _DOUBLE = 1, 6, 7, 11
_SEED = Scalar((1.0, 7.0, 0.0))


@declare("Dropout")
def dropout(c: Context) -> Call:
    return Call(
        Data(any_shape(c)),
        ratio=c.optional(Scalar((0.5, 0.0, 0.25))),
        training_mode=c.optional(Flag()),
        seed=_SEED,
    )


@declare("RandomNormal RandomUniform RandomNormalLike RandomUniformLike")
def random_tensor(c: Context) -> Call:
    shape = c.shape(c.rank(1), low=0)
    needs_type = c.has("input") and c.dtype() not in ("float32", "float64")
    return Call(
        input=Data(shape),
        shape=list(shape),
        dtype=c.when(needs_type or c.one_in(2), Choice((_FLOAT, _DOUBLE))),
        mean=c.optional(Scalar()),
        scale=c.optional(Scalar()),
        low=c.optional(Scalar((0.0, -1.0))),
        high=c.optional(Scalar()),
        seed=_SEED,
    )


@declare("Multinomial")
def multinomial(c: Context) -> Call:
    return Call(
        Data(c.shape(2), (0.0, -1.0, 2.0, -20.0)),
        sample_size=c.optional(c.extent()),
        dtype=c.optional(Choice((_INT32, _INT64))),
        seed=_SEED,
    )
