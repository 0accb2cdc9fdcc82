"""A tensor map, which tells the tensor memory accelerator (TMA) the shape of a tensor and of a box to copy.

Its 128 bytes are opaque to a kernel, so their layout is this machine's own. Axes count from the innermost.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from .simt.errors import Fault, Unknown
from .simt.proxy import UNIT
from .values import TYPES, Array

SIZE = 128
_FIELDS = {
    "global_address": "u8",
    "global_stride": "4u8",
    "global_dim": "5u4",
    "box_dim": "5u4",
    "element_stride": "5u4",
    **dict.fromkeys(("rank", "elemtype", "interleave_layout", "swizzle_mode", "fill_mode"), "u4"),
}
LAYOUT = np.dtype({"names": list(_FIELDS), "formats": list(_FIELDS.values()), "itemsize": SIZE})
_ELEMENTS = {0: "u8", 1: "u16", 2: "u32", 3: "s32", 4: "u64", 5: "s64", 6: "f16", 7: "f32", 9: "f64", 10: "bf16"}
_SWIZZLED_BYTES = (UNIT, 32, 64, 128)  # by mode
_LARGEST_BOX = 256
_BOX_ALIGNMENT = 128


@dataclass(frozen=True)
class TensorMap:
    """An argument that the host has made. `base` is a pointer as `launch` takes one, and axes count from the outermost.

    `strides` are in elements. `element` and `swizzle` are numbered as for `tensormap.replace`.
    """

    base: Any
    shape: Sequence[int]
    strides: Sequence[int]
    box: Sequence[int]
    element: int
    swizzle: int = 0
    fills_with_nan: bool = False

    def encoded(self, address: int) -> Array:
        fields = np.zeros(1, LAYOUT)
        rank = len(self.shape)
        size = TYPES[_element_type(self.element)].itemsize
        fields["global_address"] = address
        fields["rank"] = rank - 1
        fields["global_dim"][0, :rank] = self.shape[::-1]
        fields["global_stride"][0, : rank - 1] = [stride * size for stride in self.strides[-2::-1]]
        fields["box_dim"][0, :rank] = self.box[::-1]
        fields["element_stride"] = 1
        fields["elemtype"] = self.element
        fields["swizzle_mode"] = self.swizzle
        fields["fill_mode"] = self.fills_with_nan
        return fields.view(np.uint8)


def _element_type(number: int) -> str:
    if number not in _ELEMENTS:
        raise Unknown(f"a tensor map with elements of type {number}")
    return _ELEMENTS[number]


def swizzled(addresses: Array, span: int) -> Array:
    """Within each `span` bytes, units change places by the number of their line of 128 bytes."""
    return addresses ^ (addresses >> 7 & span // UNIT - 1) << 4


class Box(NamedTuple):
    """One copy, as its units of 16 bytes."""

    type: str
    shared: Array  # the address of each unit
    addresses: Array  # in global memory
    inside: Array  # how many of its bytes are in the tensor
    filler: Array  # a unit of what is read in place of the others


def _check(fields: Any, rank: int, size: int) -> None:
    """The limits of `cuTensorMapEncodeTiled`. Nothing says what a map does beyond them."""
    box = fields["box_dim"][:rank]
    row = int(box[0]) * size
    mode = int(fields["swizzle_mode"])
    problems = {
        "another rank than its copy": fields["rank"] != rank - 1,
        "interleaving": fields["interleave_layout"] != 0,
        "element strides": (fields["element_stride"][:rank] != 1).any(),
        "a base or stride that is no multiple of 16": any(
            int(each) % UNIT for each in (fields["global_address"], *fields["global_stride"][: rank - 1])
        ),
        "an extent of 0": not fields["global_dim"][:rank].all(),
        "a box beyond the limits": row % UNIT or not ((box > 0) & (box <= _LARGEST_BOX)).all(),
        "rows that do not fit its swizzle": mode >= len(_SWIZZLED_BYTES) or (mode and row != _SWIZZLED_BYTES[mode]),
        "an unknown fill": fields["fill_mode"] > 1,
    }
    for problem, is_present in problems.items():
        if is_present:
            raise Unknown(f"a tensor map with {problem}")


def box_at(encoded: Array, coordinates: Sequence[int], start: int, *, is_stored: bool) -> Box:
    """The box with its corner at these coordinates, and at byte `start` of shared memory."""
    fields = encoded.view(LAYOUT)[0]
    rank = len(coordinates)
    type_ = _element_type(int(fields["elemtype"]))
    size = TYPES[type_].itemsize
    _check(fields, rank, size)
    if start % _BOX_ALIGNMENT:
        raise Fault("misaligned", f"a tensor copy at byte {start} of shared memory")
    if coordinates[0] * size % UNIT:
        raise Unknown("a tensor copy whose rows do not start at a multiple of 16 bytes")
    if is_stored and min(coordinates) < 0:
        raise Unknown("a tensor copy to a negative coordinate, which the ISA forbids")
    extents = fields["global_dim"].tolist()
    box = fields["box_dim"].tolist()
    offsets = coordinates[0] * size + np.arange(0, box[0] * size, UNIT)
    inside = np.where(offsets < 0, 0, np.clip(extents[0] * size - offsets, 0, UNIT))
    for axis in range(1, rank):
        indices = coordinates[axis] + np.arange(box[axis])
        offsets = np.add.outer(indices * int(fields["global_stride"][axis - 1]), offsets).ravel()
        inside = np.multiply.outer((indices >= 0) & (indices < extents[axis]), inside).ravel()
    shared = swizzled(start + UNIT * np.arange(len(offsets)), _SWIZZLED_BYTES[fields["swizzle_mode"]])
    quiet_nan = (1 << 8 * size - 1) - 1
    filler = np.full(UNIT // size, quiet_nan if fields["fill_mode"] else 0, f"u{size}").view(np.uint8)
    return Box(type_, shared, offsets.view(np.uint64) + fields["global_address"], inside, filler)
