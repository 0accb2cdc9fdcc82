"""One call of an ATen operator, and how much of its results PyTorch promises."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Literal, TypeAlias, cast, get_args

import numpy as np

from .tensor.case import Array, Change, Tensor

Layout: TypeAlias = Literal[
    "contiguous", "transposed", "strided", "offset", "column-major", "channels-last", "padded-rows", "unit-strides",
    "overlapping", "conjugated",
]  # fmt: skip
LAYOUTS: tuple[Layout, ...] = get_args(Layout)
Check: TypeAlias = Literal[
    "survival", "strides", "meta", "decomposition", "inductor-decomposition", "out", "in-place", "backward"
]
"""What the call is held against. With "survival" it must only give results or a clean error."""

COMPILED_FORMS: tuple[Check, ...] = ("meta", "decomposition", "inductor-decomposition")
"""Those that `torch.compile` relies on."""

EVERY_OPERAND = "all"
RETYPED = Change(EVERY_OPERAND, "type")
"""The one change that leaves a call valid, if its operator has a kernel for the type."""


@dataclass(frozen=True)
class Operand:
    """A tensor. `values` are in a type of NumPy's that holds those of `dtype`, which is PyTorch's name."""

    values: Tensor
    dtype: str
    layout: Layout = "contiguous"


@dataclass(frozen=True)
class Named:
    """A type, a layout or a memory format, such as `torch.float32`."""

    name: str


Argument: TypeAlias = "bool | int | float | complex | str | Named | Operand | tuple[Argument, ...] | None"


@dataclass(frozen=True)
class AtenCall:
    op: str  # an overload, such as "add.Tensor"
    arguments: Mapping[str, Argument]
    changes: tuple[Change, ...] = ()  # from a valid call
    check: Check = "survival"
    twin: str = ""  # the `out=` or in-place overload
    extra_layout: Layout | Literal["", "resized", "widened"] = ""  # of the `out=` tensors, or the results' gradients
    has_values: bool = False  # Its results' values are defined, and not only their shapes and types.
    guard: Literal["end", "start"] = "end"

    @property
    def is_valid(self) -> bool:
        return set(self.changes) <= {RETYPED}


def operands_in(argument: Argument) -> Iterator[Operand]:
    if isinstance(argument, Operand):
        yield argument
    elif isinstance(argument, tuple):
        for item in argument:
            yield from operands_in(item)


def all_operands(arguments: Mapping[str, Argument]) -> list[Operand]:
    return [operand for argument in arguments.values() for operand in operands_in(argument)]


def mapped(function: Callable[[Argument], Argument], argument: Argument) -> Argument:
    """Applied to it, or to each item of a list."""
    return tuple(mapped(function, item) for item in argument) if isinstance(argument, tuple) else function(argument)


def is_internal(op: str) -> bool:
    """Whether only PyTorch's own code is meant to call it, with operands that it has checked."""
    name = op.partition(".")[0]
    if name.startswith("__"):
        return False
    prefixes = ("_", "native_", "mkldnn_", "slow_conv", "thnn_", "batch_norm_", "unsafe_")
    return name.startswith(prefixes) or name.endswith(("_forward", "_jvp")) or "_backward" in name


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


# Their results are fresh memory, or depend on strides by definition.
_OPEN_VALUES = _names(
    """empty empty_like empty_strided empty_permuted new_empty new_empty_strided resize resize_as _resize_output
    _empty_affine_quantized _empty_per_channel_affine_quantized _make_dep_token _functional_assert_async
    as_strided as_strided_copy as_strided_scatter _reshape_alias is_set_to _fused_sdp_choice"""
)
# Of several writes to one place, any may be the last.
_SCATTERS = _names("scatter index_put _index_put_impl _unsafe_index_put put index_copy max_unpool2d max_unpool3d")
# Their gradient goes to the largest or smallest of several rounded sums. Of equal sums, the order of adding picks any.
_EXTREMES_OF_SUMS = _names("linalg_matrix_norm linalg_norm linalg_cond")
# How many of the first results are defined. The others say which of equal elements was taken, or are notes for the
# backward pass that each implementation takes in its own way.
_DEFINED_VALUES = dict.fromkeys(_names("sort topk kthvalue mode median nanmedian _ctc_loss"), 1)
_DEFINED_FORMS = {
    **dict.fromkeys(
        _names("embedding_bag _embedding_bag _embedding_bag_forward_only _linalg_det _batch_norm_impl_index"), 1
    ),
    "_scaled_dot_product_flash_attention_for_cpu": 1,
    "mkldnn_rnn_layer": 3,
}
_MODERATE = 2.0**16
_COARSEST_ROUNDING = 2.0**-7  # bfloat16's


def is_defined(op: str, arguments: Mapping[str, Argument], output: int, *, values: bool) -> bool:
    """Whether that result has one right shape and type, and with `values` one right value."""
    if output >= _DEFINED_FORMS.get(op, output + 1):
        return False
    return not values or arguments.get("stable") is True or output < _DEFINED_VALUES.get(op, output + 1)


def has_values(op: str, arguments: Mapping[str, Argument], traits: frozenset[str]) -> bool:
    """`op` is the operator, without its overload. `traits` are PyTorch's tags, and "gradient" in a backward pass."""
    if op in _OPEN_VALUES or "nondeterministic_seeded" in traits or arguments.get("sorted") is False:
        return False
    operands = all_operands(arguments)
    if (op in _SCATTERS and _may_collide(arguments)) or not _is_in_order(arguments):
        return False
    if arguments.get("assume_unique") and any(_has_repeats(operand.values.array) for operand in operands):
        return False
    if "max_pool" in op and _may_miss_the_input(arguments):
        return False
    if "upsample" in op and "nearest" not in op and operands and operands[0].values.array.dtype.kind in "iu":
        return False  # Some kernels interpolate integers in fixed point.
    numbers = [np.array(value) for value in arguments.values() if isinstance(value, float | complex)]
    arrays = [
        array for array in (*(operand.values.array for operand in operands), *numbers) if array.dtype.kind in "fc"
    ]
    # With huge values, the order of a formula decides what overflows. Only real elementwise functions have a
    # defined result at infinities and NaN, and no quantized value stands for NaN.
    if any(operand.dtype.startswith("q") for operand in operands) and any(np.isnan(array).any() for array in arrays):
        return False
    if "pointwise" in traits and all(array.dtype.kind == "f" for array in arrays):
        arrays = [array[np.isfinite(array)] for array in arrays]
    if not all((abs(array.astype(complex)) < _MODERATE).all() for array in arrays):
        return False
    return not ("gradient" in traits and op in _EXTREMES_OF_SUMS and _has_tied_sums(op, arguments))


def _is_in_order(arguments: Mapping[str, Argument]) -> bool:
    """The preconditions on sorted operands, which would be too dear for PyTorch to check."""
    for name in ("offsets", "boundaries", "sorted_sequence", "bins"):
        for operand in operands_in(arguments.get(name)):
            array = operand.values.array
            if array.ndim and not (array[..., 1:] >= array[..., :-1]).all():
                return False
    offsets, indices = arguments.get("offsets"), arguments.get("indices")
    if arguments.get("include_last_offset") and isinstance(offsets, Operand) and isinstance(indices, Operand):
        return offsets.values.array.reshape(-1)[-1:].tolist() == [indices.values.array.size]
    return True


def _has_repeats(array: Array) -> bool:
    return len(np.unique(array)) < array.size


def _has_tied_sums(op: str, arguments: Mapping[str, Argument]) -> bool:
    """A matrix norm of order 1 is the largest sum of a column, and of order -1 the least. An infinite order is open."""
    order, x, axes = arguments.get("ord", arguments.get("p")), arguments.get("self"), arguments.get("dim") or (-2, -1)
    if not isinstance(order, int | float) or abs(order) != 1 or not isinstance(x, Operand):
        return False
    try:
        matrices = [np.moveaxis(x.values.array.astype(complex), cast(tuple[int, ...], axes), (-2, -1))]
        if op == "linalg_cond":
            matrices.append(np.linalg.inv(matrices[0]))
    except (TypeError, ValueError, OverflowError):  # A vector norm, damaged axes, or a singular matrix.
        return False
    for matrix in matrices:
        sums = np.sort(-order * abs(matrix).sum(-2))
        if sums.shape[-1] > 1 and np.isclose(sums[..., 0], sums[..., 1], rtol=_COARSEST_ROUNDING, atol=0).any():
            return True
    return False


def _may_miss_the_input(arguments: Mapping[str, Argument]) -> bool:
    """A dilated window may step over a short axis. It then holds only padding, and its maximum has no position."""
    dilations, x = arguments.get("dilation"), arguments.get("self")
    if not isinstance(dilations, tuple) or not isinstance(x, Operand):
        return False
    extents = x.values.shape[::-1] if len(dilations) > 1 else [min(x.values.shape[-3:], default=0)]
    return any(isinstance(step, int) and step > extent for step, extent in zip(dilations[::-1], extents, strict=False))


def _may_collide(arguments: Mapping[str, Argument]) -> bool:
    """Negative positions count from the end, and so may meet others."""
    positions = [operand.values.array for name in ("index", "indices") for operand in operands_in(arguments.get(name))]
    positions = [array for array in positions if array.dtype != bool]
    return any(_has_repeats(array) or (array < 0).any() for array in positions)
