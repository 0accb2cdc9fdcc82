"""Contrib variants of the LSTM."""

from ...roles import Data, Indices, Scalar
from ..calls import Call, Context, declare
from .contrib_quantized import SCALES
from .recurrent import recurrent


def _lstm(c: Context) -> Call:
    """A call of the standard's LSTM, whose operands have the same names."""
    c.op = "LSTM"
    return recurrent(c)


@declare("contrib-DynamicQuantizeLSTM")
def quantized_lstm(c: Context) -> Call:
    """Its weights are the LSTM's, transposed. They have one zero point, even if it is given for each column."""
    call = _lstm(c)
    for name in "WR":
        passes, gates, depth = call.named[name].shape
        parameters = c.pick(((passes,), (passes, gates)))
        call.named[name] = Data((passes, depth, gates))
        call.named[f"{name}_scale"] = Data(parameters, SCALES)
        call.named[f"{name}_zero_point"] = Scalar((0,) if c.dtype(name) == "int8" else (0, 1, 128), parameters)
    return call


@declare("contrib-AttnLSTM")
def attention_lstm(c: Context) -> Call:
    """Each step's input is followed by the attention: the output of the layer `AW`, or without it the context."""
    c.dtype(among=["float32"])  # The kernel is registered for doubles too, but refuses them.
    call = _lstm(c)
    steps, batch, features = call.inputs[0].shape
    passes, gates, hidden = call.named["R"].shape
    memory_steps, depth, attention, layer = (c.integer(1, 4) for _ in range(4))
    has_layer = c.one_in(2)
    call.named |= {
        "W": Data((passes, gates, features + (layer if has_layer else depth))),
        "sequence_lens": c.optional(Indices((batch,), steps + 1, low=1)),
        "QW": Data((passes, hidden, attention)),
        "MW": Data((passes, depth, attention)),
        "V": Data((passes, attention)),
        "M": Data((batch, memory_steps, depth)),
        "memory_seq_lens": c.optional(Indices((batch,), memory_steps + 1, low=1)),
        "AW": c.when(has_layer, Data((passes, depth + hidden, layer))),
    }
    return call
