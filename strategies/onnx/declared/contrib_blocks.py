"""Contrib operators on weights that are quantized in blocks, and packed several to a byte."""

import math

import numpy as np

from ...roles import Axis, Choice, Data, Fixed, Flag, Indices, Sizes
from ..calls import Call, Context, declare

_BYTES = (0, 1, 0x18, 0x7F, 0x80, 0xA5, 0xFF)
_SCALES = (1.0, 0.5, 0.25, -2.0)
_BLOCK_SIZES = (16, 32, 64, 128, 256)
# Any two or four of these make a finite float, so they may stand anywhere in a block that has its own scale.
_FINITE_BYTES = (0, 1, 0x18, 0x3C, 0x80, 0xA5)
# A block's elements and bytes, by the IDs of ONNX Runtime's docs/PackedWeightFormats.md.
_PACKED_FORMATS = {
    0: (1, 4),
    1: (1, 2),
    2: (32, 18),
    6: (32, 22),
    8: (32, 34),
    13: (256, 176),
    14: (256, 210),
    16: (256, 66),
    17: (256, 74),
    18: (256, 98),
    20: (32, 18),
    22: (256, 82),
    23: (256, 136),
    30: (1, 2),
    42: (64, 18),
}


def _blocked_extent(c: Context, block: int) -> int:
    """Whole blocks, or with a last one that is partly filled."""
    return block * c.integer(1, 3 if block < 128 else 2) - c.pick((0, 0, 0, 1, block // 2, block - 1))


def _rows(c: Context, length: int) -> Data:
    return Data((*c.pick(((), (), (1,), (2,))), c.pick((1, 2, 3, 5)), length))


@declare("contrib-MatMulNBits")
def matmul_n_bits(c: Context) -> Call:
    bits, block = c.pick((4, 4, 8, 2)), c.pick((16, 32, *_BLOCK_SIZES))
    k, n = _blocked_extent(c, block), c.extent()
    blocks = math.ceil(k / block)
    if bits == 8 or not c.one_in(3):
        zero_points = Data((n, math.ceil(blocks * bits / 8)), _BYTES, dtype="uint8")
    else:
        zero_points = Data((n, blocks), (0.0, 1.0, 2.5), dtype=c.dtype())
    return Call(
        _rows(c, k),
        B=Data((n, blocks, block * bits // 8), _BYTES),
        scales=Data(c.pick(((n, blocks), (n * blocks,))), _SCALES),
        zero_points=c.optional(zero_points),
        g_idx=c.when(c.one_in(3) and bits == 4, Indices((k,), blocks)),
        bias=c.optional(Data((n,), constant=True)),  # Shape inference needs its extent.
        K=k,
        N=n,
        bits=Choice((2, 4, 8), bits),
        block_size=block,
        accuracy_level=c.optional(Choice((0, 4, 1, 2, 3))),
    )


@declare("contrib-MatMulBnb4")
def matmul_bnb4(c: Context) -> Call:
    block = c.pick(_BLOCK_SIZES)
    k, n = c.pick((c.extent(), _blocked_extent(c, 16))), c.extent()
    transposed = not c.one_in(3)
    return Call(
        _rows(c, k if transposed else n),
        B=Data((math.ceil(n * k / 2),), _BYTES),
        absmax=Data((math.ceil(n * k / block),), _SCALES),
        K=k,
        N=n,
        block_size=block,
        quant_type=Choice((0, 1)),
        transB=transposed,
        training_mode=c.optional(Flag()),
    )


@declare("contrib-MatMulFpQ4")
def matmul_fp_q4(c: Context) -> Call:
    """Its kernel needs AVX-512."""
    k, n, has_offset = _blocked_extent(c, 32), c.extent(), c.integer(0, 1)
    block = np.frombuffer(np.float32(0.5).tobytes() + bytes([8] * has_offset) + bytes(range(0, 256, 16)), np.uint8)
    return Call(
        _rows(c, k),
        B=Fixed(np.tile(block, n * math.ceil(k / 32))),
        B_shape=Sizes([k, n]),
        blk_quant_type=Choice((0, 1, 2), has_offset),
    )


@declare("contrib-GatherBlockQuantized")
def gather_block_quantized(c: Context) -> Call:
    dtype, rank, block = c.dtype(), c.integer(2, 3), c.pick(_BLOCK_SIZES[:2])
    in_bytes, is_float = dtype == "uint8", "float" in dtype
    bits = c.pick((4, 8, 2)) if in_bytes and c.has("bits") else 4
    packing = 8 // bits if in_bytes else 1
    gathered, quantized = (0, rank - 1) if in_bytes else (c.integer(0, rank - 1), c.integer(0, rank - 1))
    shape = [c.integer(1, 4) for _ in range(rank)]
    shape[quantized] = math.ceil(_blocked_extent(c, block) / packing)
    scales = [1 if is_float and c.one_in(3) else extent for extent in shape]
    block = 0 if is_float and c.one_in(3) else block  # One block spans the axis.
    scales[quantized] = math.ceil(shape[quantized] * packing / block) if block else 1
    zero_points = [math.ceil(extent / packing) if axis == quantized else extent for axis, extent in enumerate(scales)]
    return Call(
        Data(shape),
        indices=Indices(c.shape(c.rank(0, 2), 0), shape[gathered], low=-shape[gathered]),
        scales=Data(scales, _SCALES),
        zero_points=c.when(c.one_in(2) and not is_float, Data(zero_points)),
        gather_axis=Axis(rank, gathered),
        quantize_axis=Axis(rank, quantized),
        block_size=block,
        bits=Choice((2, 4, 8), bits),
    )


@declare("contrib-GatherPacked")
def gather_packed(c: Context) -> Call:
    formats = tuple(_PACKED_FORMATS)
    packed_type, rows, blocks = c.pick(formats), c.integer(1, 4), c.integer(1, 3)
    elements, size = _PACKED_FORMATS[packed_type]
    return Call(
        Data((rows, blocks * size), _FINITE_BYTES),
        Indices(c.pick(((), (1,), (3,), (2, 2), (0,))), rows),
        K=blocks * elements,
        packed_type=Choice(formats, packed_type),
        output_dtype=Choice((1, 10, 16), c.type_code("output")),
    )
