"""Many more of PyTorch's operators, in outline: a result's shape, roughly its type, and none of its values.

That is enough to compose them. A program that has one is judged by eager PyTorch, which may also refuse it.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..case import Array, Node, Program, Shape
from ..operator import Call, Dialect, Operator, table
from .registry import OPERATORS, SPELLINGS

OUTLINES: dict[str, Operator] = {}
_entry = table(OUTLINES)

_MOVES = frozenset(
    """slice transpose flip roll cat unfold flatten repeat_interleave pad select size iota""".split()  # noqa: SIM905
)


class Traits(NamedTuple):
    takes: str  # the kinds of NumPy's types that its first operand may have
    gives: str  # "" for the operand's type, "float", "wide" for int64 in place of an integer, or a type
    rounds: bool
    jumps: bool  # A tiny change of an operand may change it by much.


TRAITS: dict[str, Traits] = {}
GROUPS: dict[str, list[str]] = {}
"""The operators that take the same operands and attributes."""


def _blank(c: Call, shape: Sequence[int], *operands: Array) -> Array:
    takes, gives, _, _ = TRAITS[c.operator.name]
    c.undecided(operands[0].dtype.kind not in takes, "another element type")
    floats = [x.dtype for x in operands if x.dtype.kind == "f"]
    dtype = np.result_type(*(floats or [x.dtype for x in operands if x.ndim] or operands))
    if gives not in ("", "float", "wide"):
        dtype = np.dtype(gives)
    elif gives and not floats:
        dtype = np.dtype("float32" if gives == "float" else "int64")
    return np.broadcast_to(np.zeros((), dtype), c.sized(shape, dtype))


def _group(name: str, rows: str) -> Callable[[Callable[..., Shape]], None]:
    """Each row has a name, `Traits` in short, and a spelling. The decorated function gives the result's shape."""

    def register(shape_of: Callable[..., Shape]) -> None:
        def meaning(c: Call, *operands: Array, **attributes: Any) -> Array:
            return _blank(c, shape_of(c, *(x.shape for x in operands), **attributes), *operands)

        for row in rows.strip().splitlines():
            op, takes, gives, manner, spelling = row.split(maxsplit=4)
            SPELLINGS[op] = spelling.replace("F.", "torch.nn.functional.")
            TRAITS[op] = Traits(takes, gives.strip("-"), rounds="r" in manner, jumps="j" in manner)
            GROUPS.setdefault(name, []).append(op)
            rules = "axis-out-of-range not-broadcastable size-overflow"
            _entry(op, rules=rules, classes="negative-axis huge", strength="shape")(meaning)

    return register


def _fits(c: Call, holds: object) -> None:
    c.undecided(not holds, "operands of another shape")


@_group(
    "unary",
    """
    abs           fiu  -     -  {0}.abs()
    neg           fiu  -     -  -{0}
    relu          fiu  -     -  {0}.relu()
    square        fiu  -     -  {0}.square()
    cube          fiu  -     r  {0} ** 3
    clamp         fiu  -     -  {0}.clamp(1, 5)
    clone         fiub -     -  {0}.clone()
    nan_to_num    f    -     -  {0}.nan_to_num()
    halve         fiub float -  {0} * 0.5
    sign          fiu  -     j  {0}.sign()
    floor         f    -     j  {0}.floor()
    ceil          f    -     j  {0}.ceil()
    round         f    -     j  {0}.round()
    trunc         f    -     j  {0}.trunc()
    frac          f    -     j  {0}.frac()
    signbit       fi   bool  j  ({0} + 0).signbit()
    logical_not   fiub bool  j  {0}.logical_not()
    bitwise_not   iub  -     j  ~{0}
    threshold     fi   -     j  F.threshold({0}, 1, -2)
    hardshrink    f    -     j  F.hardshrink({0}, 1.5)
    exp           fiub float r  {0}.clamp(max=5).exp()
    expm1         fiub float r  {0}.clamp(max=5).expm1()
    sin           fiub float r  {0}.sin()
    cos           fiub float r  {0}.cos()
    tanh          fiub float r  {0}.tanh()
    atan          fiub float r  {0}.atan()
    asinh         fiub float r  {0}.asinh()
    sigmoid       fiub float r  {0}.sigmoid()
    erf           fiub float r  {0}.erf()
    sinc          fiu  float r  {0}.sinc()
    log1p         fiu  float r  {0}.abs().log1p()
    sqrt          fiu  float r  ({0}.abs() + 1).sqrt()
    rsqrt         fiu  float r  ({0}.abs() + 1).rsqrt()
    gelu          f    -     r  F.gelu({0})
    silu          f    -     r  F.silu({0})
    elu           f    -     r  F.elu({0})
    mish          f    -     r  F.mish({0})
    softplus      f    -     r  F.softplus({0})
    hardswish     f    -     r  F.hardswish({0})
    leaky_relu    f    -     -  F.leaky_relu({0}, 0.25)
    logsigmoid    f    -     r  F.logsigmoid({0})
    to_float32    fiub float32 - {0}.float()
    to_float64    fiub float64 - {0}.double()
    to_float16    fiub float16 r {0}.half()
    to_bfloat16   fiub float16 r {0}.bfloat16()
    to_bool       fiub bool  j  {0}.bool()
    to_int64      fiub int64 j  {0}.long()
    to_int32      iub  int32 j  {0}.int()
    to_int16      iub  int16 j  {0}.short()
    to_int8       iub  int8  j  {0}.char()
    to_uint8      iub  uint8 j  {0}.byte()
    truncate      f    int8  j  {0}.clamp(-99, 99).char()
    """,
)
def _unary(c: Call, x: Shape) -> Shape:
    return x


@_group(
    "binary",
    """
    plus          fiub -     -  {0} + {1}
    minus         fiu  -     -  {0} - {1}
    times         fiub -     -  {0} * {1}
    add_scaled    fiu  -     -  torch.add({0}, {1}, alpha=3)
    maximum       fiub -     -  torch.maximum({0}, {1})
    minimum       fiub -     -  torch.minimum({0}, {1})
    fmax          fiu  -     -  torch.fmax({0}, {1})
    addcmul       fiu  -     -  torch.addcmul({0}, {0}, {1}, value=2)
    lt            fiub bool  j  {0} < {1}
    ge            fiub bool  j  {0} >= {1}
    eq            fiub bool  j  {0} == {1}
    logical_and   fiub bool  j  torch.logical_and({0}, {1})
    logical_xor   fiub bool  j  torch.logical_xor({0}, {1})
    choose        fiub -     j  torch.where({1} > 0, {0}, {1})
    masked_fill   fiub -     j  torch.where({1} > 1, 1, {0})
    floor_divide  fiu  -     j  {0} // ({1} + 3 * ({1} == 0))
    trunc_divide  fiu  -     j  torch.div({0}, {1} + 3 * ({1} == 0), rounding_mode="trunc")
    remainder     fiu  -     j  {0} % {1}.masked_fill({1} == 0, 3)
    fmod          fiu  -     j  {0}.fmod({1}.masked_fill({1} == 0, 3))
    bitwise_and   iub  -     j  {0} & {1}
    bitwise_xor   iub  -     j  {0} ^ {1}
    shift_left    iu   -     j  {0} << ({1} & 3)
    shift_right   iu   -     j  {0} >> ({1} & 7)
    divide        fiub float r  {0} / ({1}.abs() + 1)
    hypot         f    -     r  torch.hypot({0}, {1}.abs() + 1)
    logaddexp     f    -     r  torch.logaddexp({0}, {1})
    lerp          f    -     -  torch.lerp({0}, {1}, 0.25)
    """,
)
def _binary(c: Call, x: Shape, y: Shape) -> Shape:
    return c.broadcast(x, y)


@_group(
    "reduction",
    """
    total         fiub wide  -  {0}.sum({dim})
    largest       fiub -     -  {0}.amax({dim})
    smallest      fiub -     -  {0}.amin({dim})
    max_values    fiub -     -  {0}.max({dim}).values
    max_indices   fiub int64 j  {0}.max({dim}).indices
    argmin        fiu  int64 j  {0}.argmin({dim})
    prod          fiu  wide  r  {0}.clamp(-1, 1).prod({dim})
    any           fiub bool  j  {0}.any({dim})
    all           fiub bool  j  {0}.all({dim})
    count_nonzero fiub int64 j  {0}.count_nonzero({dim})
    mean          f    -     r  {0}.mean({dim})
    var           f    -     r  {0}.var({dim}, correction=0)
    logsumexp     fiu  float r  {0}.logsumexp({dim})
    norm          f    -     r  torch.linalg.vector_norm({0}.abs() + 1, dim={dim})
    """,
)
def _reduction(c: Call, x: Shape, dim: int) -> Shape:
    axis = c.axis(dim, len(x))
    _fits(c, x[axis])
    return x[:axis] + x[axis + 1 :]


@_group(
    "whole",
    """
    total_of_all  fiub wide  -  {0}.sum()
    max_of_all    fiub -     -  {0}.max()
    argmax_of_all fiu  int64 j  {0}.argmax()
    mean_of_all   f    -     r  {0}.mean()
    """,
)
def _whole(c: Call, x: Shape) -> Shape:
    _fits(c, math.prod(x))
    return ()


@_group(
    "along",
    """
    running_sum   fiub wide  -  {0}.cumsum({dim})
    cumprod       fiu  wide  r  {0}.clamp(-1, 1).cumprod({dim})
    cummax        fiu  -     -  {0}.cummax({dim}).values
    logcumsumexp  f    -     r  {0}.logcumsumexp({dim})
    softmax       f    -     r  {0}.softmax({dim})
    log_softmax   f    -     r  {0}.log_softmax({dim})
    normalize     f    -     r  F.normalize({0}.abs() + 1, dim={dim})
    centre        fiu  -     -  {0} - {0}.amax({dim}, keepdim=True)
    sort          fiu  -     -  {0}.sort(dim={dim}, stable=True).values
    argsort       fiu  int64 j  {0}.argsort(dim={dim}, stable=True)
    diff          fiu  -     -  {0}.diff(dim={dim}, prepend={0}.narrow({dim}, 0, 1))
    slice_scatter fiub -     -  {0}.slice_scatter({0}.narrow({dim}, 0, 1), {dim}, 0, 1)
    select_scatter fiub -    -  {0}.select_scatter({0}.select({dim}, 0), {dim}, -1)
    """,
)
def _along(c: Call, x: Shape, dim: int) -> Shape:
    _fits(c, x[c.axis(dim, len(x))])
    return x


@_group(
    "indexed",
    """
    gather_by     fiub -     j  {0}.gather({dim}, {1}.long() % {0}.size({dim}))
    add_at        fiu  -     j  {0}.scatter_add({dim}, {1}.long() % {0}.size({dim}), {0})
    scatter_max   fiu  -     j  {0}.scatter_reduce({dim}, {1}.long() % {0}.size({dim}), -{0}, "amax")
    scatter_value fiub -     j  {0}.scatter({dim}, {1}.long() % {0}.size({dim}), 1)
    index_add     fiu  -     j  {0}.index_add({dim}, {1}.flatten()[: {0}.size({dim})].long() % {0}.size({dim}), {0})
    fill_at       fiub -     j  {0}.index_fill({dim}, {1}.flatten()[:2].long() % {0}.size({dim}), 1)
    """,
)
def _indexed(c: Call, x: Shape, positions: Shape, dim: int) -> Shape:
    c.axis(dim, len(x))
    _fits(c, x == positions and math.prod(x))
    return x


@_group(
    "matrix",
    """
    tril          fiub -     -  {0}.tril(1)
    triu          fiub -     -  {0}.triu(-1)
    contiguous_t  fiub -     -  {0}.mT.clone(memory_format=torch.contiguous_format).mT
    zero_diagonal fiub -     -  {0}.diagonal_scatter(torch.zeros_like({0}.diagonal(0, -2, -1)), 0, -2, -1)
    layer_norm    f    -     r  F.layer_norm({0}, {0}.shape[-1:], eps=0.5)
    group_norm    f    -     r  F.group_norm({0}[None], 1, eps=0.5)[0]
    batch_norm    f    -     r  F.batch_norm({0}, None, None, training=True, eps=0.5)
    matmul        fi   -     r  {0} @ ({0}.mT @ {0}.clamp(-1, 1))
    conv1d        f    -     r  F.conv1d({0}.flatten(0, -2)[:, None], {0}.new_ones(1, 1, 3), padding=1).view_as({0})
    """,
)
def _matrix(c: Call, x: Shape) -> Shape:
    _fits(c, len(x) >= 2 and math.prod(x) and x[-1] ** 2 * math.prod(x[:-2]) <= c.max_elements)
    return x


@_group(
    "window",
    """
    max_window    f    -     -  F.max_pool1d({0}, {size}, {step}, {padding}, ceil_mode={ceil} == 1)
    avg_window    f    -     r  F.avg_pool1d({0}, {size}, {step}, {padding}, {ceil} == 1)
    avg_inside    f    -     r  F.avg_pool1d({0}, {size}, {step}, {padding}, {ceil} == 1, count_include_pad=False)
    """,
)
def _window(c: Call, x: Shape, size: int, step: int, padding: int, ceil: int) -> Shape:
    _fits(c, len(x) in (2, 3) and math.prod(x) and step > 0 and 0 <= 2 * padding <= size <= x[-1] + 2 * padding)
    count = (x[-1] + 2 * padding - size + (step - 1 if ceil else 0)) // step + 1
    return (*x[:-1], count - 1 if (count - 1) * step >= x[-1] + padding else count)


@_group(
    "resampling",
    """
    adaptive_avg  f    -     r  F.adaptive_avg_pool1d({0}, {size})
    adaptive_max  f    -     -  F.adaptive_max_pool1d({0}, {size})
    linear        f    -     r  F.interpolate({0}.flatten(0, -2)[None], {size}, mode="linear").view(*{0}.shape[:-1], -1)
    """,
)
def _resampling(c: Call, x: Shape, size: int) -> Shape:
    _fits(c, len(x) in (2, 3) and math.prod(x) and size > 0)
    return (*x[:-1], size)


@_group("unsqueeze", "unsqueeze fiub - - {0}.unsqueeze({dim})")
def _unsqueeze(c: Call, x: Shape, dim: int) -> Shape:
    axis = c.axis(dim, len(x) + 1)
    return (*x[:axis], 1, *x[axis:])


@_group("diagonal", "diagonal fiub - - {0}.diagonal({offset})")
def _diagonal(c: Call, x: Shape, offset: int) -> Shape:
    _fits(c, len(x) >= 2)
    return (*x[2:], max(0, min(x[0] + min(offset, 0), x[1] - max(offset, 0))))


@_group(
    "copies",
    """
    broadcast     fiub -     -  {0}.expand({count}, *{0}.shape)
    stack         fiub -     -  torch.stack([{0}] * {count})
    """,
)
def _copies(c: Call, x: Shape, count: int) -> Shape:
    _fits(c, 0 < count < 16)
    return (count, *x)


@_group(
    "mutation",
    """
    add_          fiu  -     -  {0}.add_({1}.to({0}.dtype, copy=True))
    mul_          fiu  -     -  {0}.mul_({1}.to({0}.dtype, copy=True))
    copy_         fiub -     -  {0}.copy_({1}.clone())
    masked_fill_  fiub -     j  {0}.masked_fill_({1} > 1, 1)
    index_put_    fiub -     j  {0}.index_put_([{1}.flatten()[:2].long() % {0}.size(0)], {0}.new_ones(()))
    """,
)
def _mutation(c: Call, x: Shape, y: Shape) -> Shape:
    _fits(c, x and x[0] and c.broadcast(x, y) == x)
    return x


@_group(
    "unbacked",
    """
    masked_select fiub -     j  {0}[{0} > 1]
    nonzero       fiub int64 j  {0}.nonzero()[:, -1]
    unique        fiu  -     j  {0}.unique()
    counted       fiub int64 j  torch.arange(({0} > 1).sum().item())
    repeated      fiub -     j  {0}.flatten().repeat_interleave({0}.flatten().long() % 2)
    """,
)
def _unbacked(c: Call, x: Shape) -> Shape:
    """The data decides its length, which is at most this."""
    _fits(c, x)
    return (math.prod(x),)


COMPOSED = Dialect({**{name: OPERATORS[name] for name in _MOVES}, **OUTLINES})
"""With the exact operators that only move elements."""

_VIEWS = frozenset({"slice", "transpose", "select", "unsqueeze", "diagonal", *GROUPS["mutation"]})
# They overlap, or are views only for some types or strides, which a compiler is free to choose.
_UNSURE_VIEWS = frozenset({"flatten", "unfold", "broadcast", *(op for op in TRAITS if op.startswith("to_"))})


def storages(nodes: Sequence[Node]) -> dict[str, str]:
    """For each value that may be a view, the one whose memory it has."""
    found: dict[str, str] = {}
    for node in nodes:
        if node.op in _VIEWS | _UNSURE_VIEWS:
            found[node.outputs[0]] = found.get(node.inputs[0], node.inputs[0])
    return found


def hazard(nodes: Sequence[Node], dtypes: Mapping[str, str]) -> str | None:
    """Why eager and compiled results may rightly differ by more than rounding, if they may.

    A compiler keeps half-precision intermediates in single precision, so all arithmetic on them counts as rounded.
    """
    memory = storages(nodes)
    written = {memory[node.outputs[0]] for node in nodes if node.op in GROUPS["mutation"]}
    if any(node.op in _UNSURE_VIEWS and memory[node.outputs[0]] in written for node in nodes):
        return "a write to memory that may or may not be shared"
    rounded = set()
    for node in nodes:
        (result,) = node.outputs
        traits = TRAITS.get(node.op)
        has_rounded = any(memory.get(name, name) in rounded for name in node.inputs)
        if traits and traits.jumps and has_rounded:
            return f"{node.op} of a rounded value"
        if node.op in GROUPS["mutation"] and dtypes[node.inputs[0]][0] != "f" and dtypes[node.inputs[1]][0] == "f":
            return "floats written to integers, which they may not fit"
        if has_rounded or (traits and dtypes[result][0] == "f" and (traits.rounds or dtypes[result] == "float16")):
            rounded.add(memory.get(result, result))
    return None


def coarsest(program: Program) -> str:
    """The floating type with the fewest digits that it computes in."""
    ops = {node.op for node in program.nodes}
    if "to_bfloat16" in ops:
        return "bfloat16"
    return "float16" if "to_float16" in ops or any(x.dtype == "float16" for x in program.inputs) else "float32"
