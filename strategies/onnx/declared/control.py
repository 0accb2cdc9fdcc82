"""Operators that run a subgraph."""

from collections.abc import Sequence

from ....oracles.tensor.case import Program, Shape
from ....oracles.tensor.onnx.types import ALL_CODES
from ...roles import Axis, Data, Flag, Indices
from ..calls import Call, Context, body, declare, sequence, spelled
from .elementwise import any_shape

_MOVABLE = ("float32", "int64", "float64", "float16", "uint8", "bool", "string")
_MOST_ITERATIONS = 4


def _integers(name: str, values: Sequence[int]) -> str:
    return f"int64[{len(values)}] {name} = {{{', '.join(map(str, values))}}}"


def _branch(dtype: str, shapes: Sequence[Shape], wrapper: str) -> Program:
    """Its results are filled with the condition, which it reads from outside."""
    constants = ", ".join(_integers(f"shape{index}", shape) for index, shape in enumerate(shapes))
    nodes = " ".join(
        f"t{index} = Expand(fill, shape{index}) r{index} = {wrapper}(t{index})" for index in range(len(shapes))
    )
    results = ", ".join(f"r{index}" for index in range(len(shapes)))
    return body(f"branch () => ({results}) <{constants}> {{ fill = Cast <to = {ALL_CODES[dtype]}> (cond) {nodes} }}")


@declare("If")
def branch(c: Context) -> Call:
    """The branches may differ in shape from opset 11, and give sequences from 13 and optional values from 16."""
    dtype = c.pick(_MOVABLE)
    wrapper = c.pick(("Identity", "SequenceConstruct", "Optional")[: 1 + (c.opset >= 13) + (c.opset >= 16)])
    shapes = [any_shape(c) for _ in range(c.integer(1, 3))]
    others = [any_shape(c) if c.opset >= 11 and c.one_in(2) else shape for shape in shapes]
    c.outputs(len(shapes))
    return Call(
        Data(c.pick(((), (1,)))),
        then_branch=_branch(dtype, shapes, wrapper),
        else_branch=_branch(dtype, others, wrapper),
    )


@declare("Loop")
def loop(c: Context) -> Call:
    """The body ends the loop too, so that no change to the count makes it endless."""
    dtype = c.dtype("V", _MOVABLE)
    tensor = f"{spelled(dtype)}[]"
    initial = Data(c.shape(c.rank(1)))
    steps = [
        (initial, tensor, "Identity(state)"),
        (initial, tensor, "Transpose(state)"),
        (initial, tensor, "Concat <axis = 0> (state, v_initial_0)"),
        (sequence(Data(any_shape(c))), f"seq({tensor})", "SequenceInsert(state, v_initial_0)"),
    ]
    state, state_type, step = c.pick(steps if c.opset >= 13 else steps[:3])
    scanned = [c.pick(("index", "kept", "v_initial_0")) for _ in range(c.integer(0, 2))]
    c.outputs(2 + len(scanned))
    graph = body(f"""
        loop (int64 index, bool going, {tensor} kept, {state_type} state)
            => (bool goes_on, {tensor} still_kept, {state_type} next {"".join(f", s{n}" for n in range(len(scanned)))})
        <int64 last = {{{c.integer(0, _MOST_ITERATIONS - 1)}}}> {{
            goes_on = Less(index, last)
            still_kept = Identity(kept)
            next = {step}
            {" ".join(f"s{number} = Identity({name})" for number, name in enumerate(scanned))}
        }}""")
    has_count = not c.one_in(4)
    count = c.when(has_count, c.integer(0, _MOST_ITERATIONS))
    return Call(count, c.when(c.one_in(2) or not has_count, Flag()), initial, state, body=graph)


def _scan_body(dtype: str, shapes: Sequence[Shape], sources: Sequence[int]) -> Program:
    """Its results are its inputs at the positions `sources`. ONNX Runtime wants at least their ranks."""
    types = [spelled(dtype) + (f"[{', '.join('?' * len(shape))}]" if shape else "") for shape in shapes]
    inputs = ", ".join(f"{each} x{index}" for index, each in enumerate(types))
    outputs = ", ".join(f"{types[source]} y{index}" for index, source in enumerate(sources))
    nodes = " ".join(f"y{index} = Identity(x{source})" for index, source in enumerate(sources))
    return body(f"scan ({inputs}) => ({outputs}) {{ {nodes} }}")


@declare("Scan")
def scan(c: Context) -> Call:
    """In opset 8 every operand has a batch axis first, and each member of the batch has a length of its own."""
    is_batched = c.has("sequence_lens")
    batch = (c.integer(1, 3),) if is_batched else ()
    length = c.integer(1, _MOST_ITERATIONS)
    states = [c.shape(c.rank(0, 2)) for _ in range(c.integer(0, 2))]
    slices = [c.shape(c.rank(0, 2)) for _ in range(c.integer(1, 2))]
    results = [c.integer(0, len(slices) - 1) for _ in range(c.integer(0 if states else 1, 2))]
    axes = [0 if is_batched else c.integer(0, len(shape)) for shape in slices]
    scans = [Data((*batch, *shape[:axis], length, *shape[axis:])) for shape, axis in zip(slices, axes, strict=True)]
    lengths = [c.optional(Indices(batch, length + 1, low=1))] if is_batched else []
    result_axes = [c.integer(0, len(slices[position])) for position in results]
    sources = [*range(len(states)), *(len(states) + position for position in results)]
    c.outputs(len(sources))
    return Call(
        *lengths,
        *(Data((*batch, *shape)) for shape in states),
        *scans,
        body=_scan_body(c.dtype("V", _MOVABLE), [*states, *slices], sources),
        num_scan_inputs=len(scans),
        directions=c.optional(Indices((len(scans),), 2)),
        scan_input_directions=c.optional(Indices((len(scans),), 2)),
        scan_input_axes=c.when(any(axes), Axis(max(map(len, slices)) + 1, axes, from_end=False)),
        scan_output_directions=c.when(results and c.one_in(2), Indices((len(results),), 2)),
        scan_output_axes=c.when(any(result_axes), Axis(max(map(len, slices)) + 1, result_axes, from_end=False)),
    )
