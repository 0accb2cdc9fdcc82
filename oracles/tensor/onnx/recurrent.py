"""RNN, GRU and LSTM."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from ..bounded import Bounded, bounded, where
from ..case import Array
from ..operator import Call
from ..values import Inexact
from .elementary import FUNCTIONS
from .registry import VALUES, operator

_Activation = Callable[[Bounded], Bounded]
_GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}
_DEFAULTS = {"RNN": ("Tanh",), "GRU": ("Sigmoid", "Tanh"), "LSTM": ("Sigmoid", "Tanh", "Tanh")}
_BACKWARDS = {"forward": (False,), "reverse": (True,), "bidirectional": (False, True)}
_ACTIVATIONS: dict[str, _Activation] = {
    "Relu": lambda x: x.clip(0, np.inf),
    **{name: FUNCTIONS[name] for name in ("Sigmoid", "Tanh", "Softsign", "Softplus")},
}
# The spec does not say which of the listed coefficients each of these takes, so their results are open.
_WITH_COEFFICIENTS = ("Affine", "LeakyRelu", "ThresholdedRelu", "ScaledTanh", "HardSigmoid", "Elu")


@dataclass(frozen=True)
class _Cell:
    """One direction of a layer. The first axis of each array is the gate."""

    w: Array
    r: Array
    w_bias: Array
    r_bias: Array
    peepholes: Array
    functions: Sequence[_Activation]
    clip: float

    def gate(self, number: int, x: Bounded, h: Bounded, *others: Bounded) -> Bounded:
        """What goes into its activation."""
        biases = bounded(self.w_bias[number]), bounded(self.r_bias[number])
        return self.clipped(_total([(x, self.w[number]), (h, self.r[number])], [*biases, *others]))

    def clipped(self, value: Bounded) -> Bounded:
        return value.clip(-self.clip, self.clip)


def _total(products: Sequence[tuple[Bounded, Array]], addends: Sequence[Bounded]) -> Bounded:
    """The sum, in any order, of the addends and of each left factor times its transposed weights."""
    pairs = [(left, bounded(weights.T)) for left, weights in products]
    value = sum(left.value @ right.value for left, right in pairs) + sum(each.value for each in addends)
    magnitude = sum(left.peak @ right.peak for left, right in pairs) + sum(each.peak for each in addends)
    inherited = sum(left.error @ right.peak + abs(left.value) @ right.error for left, right in pairs)
    steps = sum(len(right.value) + 1 for _, right in pairs) + len(addends)
    rounding = pairs[0][0].rounded(magnitude, 0.0, steps).error
    return pairs[0][0].rounded(value, inherited + sum(each.error for each in addends) + rounding)


def _gru(cell: _Cell, x: Bounded, h: Bounded, *, linear_before_reset: bool) -> Bounded:
    f, g = cell.functions
    update, reset = f(cell.gate(0, x, h)), f(cell.gate(1, x, h))
    if linear_before_reset:
        recurrence = reset * _total([(h, cell.r[2])], [bounded(cell.r_bias[2])])
        candidate = g(cell.clipped(_total([(x, cell.w[2])], [bounded(cell.w_bias[2]), recurrence])))
    else:
        candidate = g(cell.gate(2, x, reset * h))
    # The bound is that of the form multiplied out, which covers the others.
    return candidate - update * candidate + update * h


def _lstm(cell: _Cell, x: Bounded, h: Bounded, memory: Bounded) -> tuple[Bounded, Bounded]:
    f, g, output_function = cell.functions
    input_gate = f(cell.gate(0, x, h, memory * cell.peepholes[0]))
    forget_gate = f(cell.gate(2, x, h, memory * cell.peepholes[2]))
    memory = forget_gate * memory + input_gate * g(cell.gate(3, x, h))
    output_gate = f(cell.gate(1, x, h, memory * cell.peepholes[1]))
    # The spec clips "the input of activations", and runtimes commonly leave this one alone.
    return output_gate * output_function(memory.opened(memory.peak > cell.clip)), memory


def _activations(c: Call, names: Sequence[str] | None, passes: int) -> list[list[_Activation]]:
    """Those of each direction."""
    op = c.operator.name
    count = len(_DEFAULTS[op])
    c.unspecified(names == (), "an empty attribute")
    names = names or _DEFAULTS[op] * passes
    c.unspecified(not set(names) <= {*_ACTIVATIONS, *_WITH_COEFFICIENTS}, "an unknown activation")
    c.require(len(names) == count * passes or (op, len(names)) == ("RNN", 2), "activation-count")  # as its default
    c.may_refuse(not set(names) <= {"Relu", "Tanh", "Sigmoid"}, "the spec calls this activation optional")
    functions = [_ACTIVATIONS.get(name, lambda x: x.opened(True)) for name in names]
    return [functions[side * count : (side + 1) * count] for side in range(passes)]


def _shaped(c: Call, operand: Array | None, shape: tuple[int, ...], like: Array, rule: str) -> Array:
    """Zeros, if it is omitted."""
    c.require(operand is None or operand.shape == shape, rule)
    return np.zeros(shape, like.dtype) if operand is None else operand


def _stacked(parts: Sequence[Bounded], axis: int = 0) -> Bounded:
    values, errors = np.stack([part.value for part in parts], axis), np.stack([part.error for part in parts], axis)
    return Bounded(values, errors, parts[0].dtype)


def _pass(
    c: Call, cell: _Cell, x: Array, lengths: Array, h: Bounded, memory: Bounded, backwards: bool, linear: bool
) -> tuple[Bounded, Bounded, Bounded]:
    """Every step's state, and the last ones. The spec gives none past a length, nor to an empty sequence."""
    states = []
    for step in reversed(range(len(x))) if backwards else range(len(x)):
        now, new_memory = bounded(x[step]), memory
        if c.operator.name == "LSTM":
            new, new_memory = _lstm(cell, now, h, memory)
        elif c.operator.name == "GRU":
            new = _gru(cell, now, h, linear_before_reset=linear)
        else:
            new = cell.functions[0](cell.gate(0, now, h))
        is_live = (step < lengths)[:, None]
        h, memory = where(is_live, new, h), where(is_live, new_memory, memory)
        states.append(new.opened(~is_live))
    is_empty = (lengths == 0)[:, None]
    return _stacked(states[::-1] if backwards else states), h.opened(is_empty), memory.opened(is_empty)


@operator(
    "RNN GRU LSTM",
    rules="rank-not-three weights-shape bias-length state-shape batch-mismatch length-out-of-range activation-count",
    classes=f"empty ragged bidirectional {VALUES}",
)
def recurrent(
    c: Call,
    x: Array,
    w: Array,
    r: Array,
    bias: Array | None = None,
    lengths: Array | None = None,
    initial_h: Array | None = None,
    initial_c: Array | None = None,
    peepholes: Array | None = None,
    activation_alpha: Sequence[float] | None = None,
    activation_beta: Sequence[float] | None = None,
    activations: Sequence[str] | None = None,
    clip: float = np.inf,
    direction: str = "forward",
    hidden_size: int | None = None,
    input_forget: int = 0,
    layout: int = 0,
    linear_before_reset: int = 0,
) -> tuple[Array | Inexact, ...]:
    c.unspecified(direction not in _BACKWARDS or not clip > 0, "an unknown direction, or no room between the clips")
    c.require(x.ndim == w.ndim == r.ndim == 3, "rank-not-three")
    c.may_refuse(hidden_size is None, "runtimes commonly require hidden_size")
    c.may_refuse(activation_alpha is not None or activation_beta is not None, "the number of coefficients is not given")
    x = x.swapaxes(0, 1) if layout else x
    (steps, batch, features), hidden = x.shape, r.shape[2] if hidden_size is None else hidden_size
    passes, gates = len(_BACKWARDS[direction]), _GATES[c.operator.name]
    c.require(
        (w.shape, r.shape) == ((passes, gates * hidden, features), (passes, gates * hidden, hidden)), "weights-shape"
    )
    bias = _shaped(c, bias, (passes, 2 * gates * hidden), x, "bias-length")
    peepholes = _shaped(c, peepholes, (passes, 3 * hidden), x, "weights-shape")
    state = (batch, passes, hidden) if layout else (passes, batch, hidden)
    h, memory = (_shaped(c, each, state, x, "state-shape").swapaxes(0, layout) for each in (initial_h, initial_c))
    lengths = np.full(batch, steps) if lengths is None else lengths
    c.require(len(c.ints(lengths)) == batch, "batch-mismatch")
    c.require(((lengths >= 0) & (lengths <= steps)).all(), "length-out-of-range")
    c.unspecified(0 in (x.size, hidden), "an empty layer, or an empty input")
    functions = _activations(c, activations, passes)
    c.note("ragged", (lengths < steps).any())
    c.note("bidirectional", passes == 2)
    c.note_values(x, w, r, bias, h, memory, peepholes)
    results = []
    for side, backwards in enumerate(_BACKWARDS[direction]):
        w_bias, r_bias = bias[side].reshape(2, gates, hidden)
        cell = _Cell(
            w=w[side].reshape(gates, hidden, features),
            r=r[side].reshape(gates, hidden, hidden),
            w_bias=w_bias,
            r_bias=r_bias,
            peepholes=peepholes[side].reshape(3, hidden),
            functions=functions[side],
            clip=clip,
        )
        starts = bounded(h[side]), bounded(memory[side])
        results.append(_pass(c, cell, x, lengths, *starts, backwards, bool(linear_before_reset)))
    every, last, last_memory = zip(*results, strict=True)
    y = _stacked(every, 1).moved(lambda each: np.moveaxis(each, 2, 0) if layout else each)
    # The spec does not say how the input and forget gates are coupled.
    return tuple(
        each.opened(input_forget).result() for each in (y, _stacked(last, layout), _stacked(last_memory, layout))
    )
