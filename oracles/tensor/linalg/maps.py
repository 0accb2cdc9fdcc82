"""The indexing maps of a structured operation, as text: `n,2*h+r|r,f|n,h,f`.

Bars separate the operands, and the result comes last. Each letter is a loop, and the loops are nested in the order of
the alphabet. A loop that the result lacks is a reduction.
"""

import functools
import re
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, TypeVar

E = TypeVar("E")

_TERM = re.compile(r"(?:([1-9]\d?)\*)?([a-z])|(\d\d?)")


class Subscript(NamedTuple):
    """Along one axis: an offset, plus each loop's counter times its factor."""

    factors: Mapping[str, int]
    offset: int

    @property
    def loop(self) -> str | None:
        """The loop that it is, if it is no more than that."""
        return next(iter(self.factors)) if list(self.factors.values()) == [1] and not self.offset else None


class Maps(NamedTuple):
    operands: tuple[tuple[Subscript, ...], ...]
    result: tuple[str, ...]

    @property
    def loops(self) -> list[str]:
        return sorted({loop for operand in self.operands for subscript in operand for loop in subscript.factors})


def _subscript(text: str) -> Subscript:
    factors = {}
    offset = 0
    for term in text.split("+"):
        found = _TERM.fullmatch(term)
        if found is None or found[2] in factors:
            raise ValueError(f"{text!r} is no subscript")
        if found[2]:
            factors[found[2]] = int(found[1] or 1)
        else:
            offset += int(found[3])
    return Subscript(factors, offset)


@functools.lru_cache(maxsize=1024)
def parse(text: str) -> Maps:
    """Raises `ValueError`."""
    *operands, result = [part.split(",") if part else [] for part in text.split("|")]
    maps = Maps(tuple(tuple(map(_subscript, operand)) for operand in operands), tuple(result))
    if len(set(result)) < len(result) or not set(result) <= set(maps.loops) or not operands:
        raise ValueError(f"the result of {text!r} must have distinct loops of its operands")
    return maps


def loop_extents(
    maps: Maps, shapes: Sequence[Sequence[E]], arith: Callable[[str, E | int, E | int], E | int]
) -> dict[str, E | int]:
    """A loop runs over the axis that it stands for alone, or else as far as its window stays inside the operand.

    `arith` has the names of MLIR's `arith` dialect. Raises `ValueError` if the operands do not fix a loop.
    """
    axes = [
        axis for operand, shape in zip(maps.operands, shapes, strict=True) for axis in zip(operand, shape, strict=True)
    ]
    extents: dict[str, E | int] = {}
    for subscript, extent in sorted(axes, key=lambda axis: not isinstance(axis[1], int)):  # A static one says more.
        if subscript.loop:
            extents.setdefault(subscript.loop, extent)
    for subscript, extent in axes:
        unknown = [loop for loop in subscript.factors if loop not in extents]
        if len(unknown) == 1 and unknown[0] in maps.result:
            room = arith("subi", extent, subscript.offset + 1)
            for loop, factor in subscript.factors.items():
                if loop in extents:
                    room = arith("subi", room, arith("muli", arith("subi", extents[loop], 1), factor))
            extents[unknown[0]] = arith("addi", arith("divsi", room, subscript.factors[unknown[0]]), 1)
    if len(extents) < len(maps.loops):
        raise ValueError("a loop has no extent")
    return extents


MATMULS = {
    "matmul": "m,k|k,n|m,n",
    "batch_matmul": "b,m,k|b,k,n|b,m,n",
    "matvec": "m,k|k|m",
    "vecmat": "k|k,n|n",
    "batch_matvec": "b,m,k|b,k|b,m",
    "dot": "k|k|",
    "batch_reduce_matmul": "b,m,k|b,k,n|m,n",
    "mmt4d": "m,k,a,c|n,k,b,c|m,n,a,b",
}
# X, Y and Z are the windows along the spatial axes x, y and z, whose own loops are p, q and r.
CONVOLUTIONS = {
    "conv_2d_nhwc_hwcf": "n,X,Y,c|p,q,c,f|n,x,y,f",
    "conv_2d_nchw_fchw": "n,c,X,Y|f,c,p,q|n,f,x,y",
    "conv_2d_nhwc_fhwc": "n,X,Y,c|f,p,q,c|n,x,y,f",
    "depthwise_conv_2d_nhwc_hwc": "n,X,Y,c|p,q,c|n,x,y,c",
    "depthwise_conv_2d_nchw_chw": "n,c,X,Y|c,p,q|n,c,x,y",
    "depthwise_conv_2d_nhwc_hwcm": "n,X,Y,c|p,q,c,m|n,x,y,c,m",
    "conv_1d_nwc_wcf": "n,X,c|p,c,f|n,x,f",
    "conv_1d_ncw_fcw": "n,c,X|f,c,p|n,f,x",
    "depthwise_conv_1d_nwc_wc": "n,X,c|p,c|n,x,c",
    "conv_2d_ngchw_gfchw": "n,g,c,X,Y|g,f,c,p,q|n,g,f,x,y",
    "conv_3d_ndhwc_dhwcf": "n,X,Y,Z,c|p,q,r,c,f|n,x,y,z,f",
}
POOLINGS = {
    **{f"pooling_nhwc_{name}": "n,X,Y,c|p,q|n,x,y,c" for name in ("sum", "max", "min")},
    **{f"pooling_nchw_{name}": "n,c,X,Y|p,q|n,c,x,y" for name in ("sum", "max")},
    **{f"pooling_nwc_{name}": "n,X,c|p|n,x,c" for name in ("sum", "max", "min")},
    **{f"pooling_ncw_{name}": "n,c,X|p|n,c,x" for name in ("sum", "max")},
}
NAMED = {"matmul": MATMULS, "convolution": CONVOLUTIONS, "pooling": POOLINGS}
"""linalg's named operations, by our operator."""


def spatial_axes(op: str, form: str) -> int:
    return sum(letter.isupper() for letter in NAMED[op][form])


def of_named(op: str, form: str, strides: Sequence[int], dilations: Sequence[int]) -> Maps:
    """Raises `ValueError`."""
    if form not in NAMED[op] or not len(strides) == len(dilations) == spatial_axes(op, form):
        raise ValueError(f"no {op} {form} with these strides and dilations")
    text = NAMED[op][form]
    for axis, window, stride, dilation in zip("xyz", "pqr", strides, dilations, strict=False):
        text = text.replace(axis.upper(), f"{stride}*{axis}+{dilation}*{window}")
    return parse(text)


def reduction_of(form: str) -> str:
    """Of a named operation."""
    return {"max": "Max", "min": "Min"}.get(form.rpartition("_")[2], "Add")
