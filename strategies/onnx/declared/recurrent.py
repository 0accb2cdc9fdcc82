"""Recurrent layers."""

from ...roles import Choice, Data, Flag, Indices, Scalar
from ..calls import Call, Context, declare

_DIRECTIONS = ("forward", "reverse", "bidirectional")
_GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}
_FUNCTIONS = {"RNN": 1, "GRU": 2, "LSTM": 3}
# With the number of coefficients that each takes: none, alpha, or alpha and beta.
_ACTIVATIONS = {
    "Tanh": 0,
    "Sigmoid": 0,
    "Relu": 0,
    "Softsign": 0,
    "Softplus": 0,
    "LeakyRelu": 1,
    "ThresholdedRelu": 1,
    "Elu": 1,
    "Affine": 2,
    "ScaledTanh": 2,
    "HardSigmoid": 2,
}


@declare("RNN GRU LSTM")
def recurrent(c: Context) -> Call:
    """ONNX Runtime has no kernel for `layout=1`, and those that it lists for float64 are empty."""
    c.dtype(among=[each.dtype for each in c.allowed("T") if each.dtype != "float64"])
    steps, batch, features = c.shape(3)
    hidden = c.pick((1, 2, 3, 4, 9))
    direction = c.pick(_DIRECTIONS)
    passes = 2 if direction == "bidirectional" else 1
    gates = _GATES[c.op] * hidden
    has_activations = c.one_in(3)
    activations = [c.pick(list(_ACTIVATIONS)) for _ in range(passes * _FUNCTIONS[c.op])]
    alphas, betas = (sum(_ACTIVATIONS[name] >= needed for name in activations) for needed in (1, 2))
    if c.op == "RNN":  # Its kernel wants one of each for each direction.
        alphas = betas = passes
    if c.one_in(4):
        c.outputs(len(c.overload.outputs), omitted=[c.integer(0, len(c.overload.outputs) - 2)])
    return Call(
        Data((steps, batch, features)),
        W=Data((passes, gates, features)),
        R=Data((passes, gates, hidden)),
        B=c.optional(Data((passes, 2 * gates))),
        sequence_lens=c.optional(Indices((batch,), steps + 1)),
        initial_h=c.optional(Data((passes, batch, hidden))),
        initial_c=c.optional(Data((passes, batch, hidden))),
        P=c.optional(Data((passes, 3 * hidden))),
        hidden_size=hidden,
        direction=Choice(_DIRECTIONS, direction),
        activations=c.when(has_activations, activations),
        activation_alpha=c.when(has_activations and alphas, Scalar(shape=(alphas,))),
        activation_beta=c.when(has_activations and betas, Scalar(shape=(betas,))),
        clip=c.optional(Scalar()),
        input_forget=c.optional(Flag()),
        linear_before_reset=c.optional(Flag()),
        layout=c.optional(False),
    )
