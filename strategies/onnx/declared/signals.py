"""Fourier transforms, and their windows."""

from ...roles import Axis, Data, Flag, Scalar
from ..calls import Call, Context, declare

_LENGTHS = (4, 1, 2, 3, 5, 8, 12, 16)  # Powers of two have an algorithm of their own.


@declare("BlackmanWindow HammingWindow HannWindow")
def cosine_window(c: Context) -> Call:
    return Call(c.pick(_LENGTHS), periodic=c.optional(Flag()), output_datatype=c.optional(c.type_code("output")))


@declare("MelWeightMatrix")
def mel_weights(c: Context) -> Call:
    """Both edges lie under half of the sample rate."""
    return Call(
        num_mel_bins=c.extent(),
        dft_length=c.pick((8, 16, 17, 64)),
        sample_rate=c.pick((8000, 16000)),
        lower_edge_hertz=Scalar((0.0, 20.0, 500.0)),
        upper_edge_hertz=Scalar((3000.0, 1000.0)),
        output_datatype=c.optional(c.type_code("output")),
    )


@declare("DFT")
def fourier_transform(c: Context) -> Call:
    """The last axis holds real numbers or complex ones. Half of a spectrum is complex, and its signal is real."""
    shape = [c.integer(1, 3) for _ in range(c.integer(2, 3))]
    default_axis = 1 if c.opset < 20 else len(shape) - 1
    axis = c.integer(0 if c.opset >= 20 else 1, len(shape) - 1)
    inverse, onesided = c.one_in(3), c.one_in(3)
    shape[axis] = c.pick(_LENGTHS) + (inverse and onesided)
    parts = 1 + inverse if onesided else c.integer(1, 2)
    return Call(
        Data((*shape, parts)),
        dft_length=c.optional(c.pick(_LENGTHS)),
        axis=c.when(axis != default_axis or c.one_in(2), Axis(len(shape) + 1, axis)),
        inverse=inverse,
        onesided=onesided,
    )


@declare("STFT")
def short_time_transform(c: Context) -> Call:
    frame = c.pick(_LENGTHS)
    onesided, has_window = c.one_in(2), c.one_in(2)
    return Call(
        Data((c.integer(1, 3), frame + c.integer(0, 9), 1 if onesided else c.integer(1, 2))),
        frame_step=c.integer(1, 4),
        window=c.when(has_window, Data((frame,))),
        frame_length=c.when(c.one_in(2) or not has_window, frame),
        onesided=onesided,
    )
