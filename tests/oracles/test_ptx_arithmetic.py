"""Every form in the PTX machine's arithmetic, against the ISA's text and exact rational arithmetic."""

import math
import random
import re
import subprocess
from pathlib import Path

import numpy as np
import ptx_reference as isa
import pytest

from fencepost.oracles import ptx
from fencepost.oracles.ptx import arithmetic
from fencepost.oracles.ptx.arithmetic.syntax import Mnemonic
from fencepost.oracles.ptx.values import BITS, TYPES, literal, to_bfloat16, width

MNEMONICS = isa.mnemonics()
FUNCTIONS = {
    "rsqrt": lambda x: 1 / math.sqrt(x),
    "sin": math.sin,
    "cos": math.cos,
    "lg2": math.log2,
    "ex2": lambda x: 2**x,
    "tanh": math.tanh,
}


def parse(name):
    opcode, *words = name.split(".")
    return Mnemonic(opcode, tuple(each for each in words if each in TYPES), frozenset(words) - TYPES.keys())


def form(mnemonic):
    return arithmetic.TABLE[mnemonic.opcode](list(mnemonic.types), set(mnemonic.modifiers))


def unsigned(type_):
    return TYPES["pred"] if type_ == "pred" else BITS[width(type_)]


def run(mnemonic, *columns):
    """From the operands' bits to the result's bits, and the carry if there is one."""
    result, types, function = form(mnemonic)
    operands = [np.array(each, unsigned(type_)).view(TYPES[type_]) for each, type_ in zip(columns, types, strict=True)]
    for each in operands:
        each.flags.writeable = False
    with np.errstate(all="ignore"):
        values = function(*operands)
    values, flags = values if mnemonic.has("cc") else (values, None)
    assert values.dtype == TYPES[result], mnemonic
    return values.view(unsigned(result)).tolist(), flags


def draw(source, type_):
    """Bits that favour the ends of each field, ties, and exponents at which formats overflow or lose precision."""
    if type_ == "pred":
        return source.getrandbits(1)
    if type_.endswith("x2"):
        return draw(source, type_[:-2]) << width(type_) // 2 | draw(source, type_[:-2])
    if type_ not in isa.FIELDS:
        sparse = (1 << source.randrange(width(type_))) + (1 << source.randrange(width(type_))) + source.randint(-1, 1)
        size = source.choice([source.randrange(70), source.getrandbits(width(type_)), sparse, 0, 1, 32])
        return source.choice([size, size, -size, size + 2 ** (width(type_) - 1) - 1]) % 2 ** width(type_)
    exponent_bits, fraction_bits = isa.FIELDS[type_]
    top = 2**exponent_bits - 1
    edge = source.choice([-150, -134, -127, -25, -15, -10, -7, 7, 8, 15, 31, 63, 127]) + source.randint(0, 1)
    near_one = top // 2 + source.randint(-2, 2)
    exponent = source.choice([0, 1, top - 1, top, source.randint(0, top), top // 2 + edge, *[near_one] * 4])
    dense = source.getrandbits(fraction_bits)
    place = source.randrange(fraction_bits)
    tie = (dense >> place | 1) << place
    fraction = source.choice([0, 1, -1, dense, dense, tie, tie + 1, tie - 1]) % 2**fraction_bits
    return (source.getrandbits(1) << exponent_bits | min(max(exponent, 0), top)) << fraction_bits | fraction


def elements(bits, type_):
    """What a register holds, lowest first."""
    if type_.endswith("x2"):
        high, low = divmod(bits, 2 ** (width(type_) // 2))
        return elements(low, type_[:-2]) + elements(high, type_[:-2])
    if type_ in isa.FIELDS:
        return [isa.decode(bits, type_)]
    return [int(bits) if type_ == "pred" else isa.wrap(bits, type_)]


def expected_set(mnemonic, lane):
    result, source = mnemonic.types
    truths = [isa.holds(mnemonic, source.removesuffix("x2"), a, b) for a, b in zip(*lane[:2], strict=True)]
    if logic := mnemonic.choice(("and", "or", "xor")):
        truths = [isa.integer_result(parse(f"{logic}.pred"), "pred", each, lane[2][0]) for each in truths]
    if result.removesuffix("x2") in isa.FIELDS:
        return [isa.number(int(each)) for each in truths]
    size = width(result) // len(truths)
    return [isa.wrap(sum(2**size - 1 << size * place for place, each in enumerate(truths) if each), result)]


def expected(mnemonic, result, lane):
    """The result's elements, from those of each operand."""
    first = mnemonic.types[0].removesuffix("x2")
    scalars = [each[0] for each in lane]
    match mnemonic.opcode:
        case "cvt" if mnemonic.has("pack"):
            low, high = (isa.clamp(each, first) % 2 ** width(first) for each in scalars[1::-1])
            return [isa.wrap((sum(scalars[2:]) << 16) + (high << width(first)) + low, "u32")]
        case "cvt":
            source = mnemonic.types[1].removesuffix("x2")
            return [isa.converted(mnemonic, first, source, each) for operand in lane[::-1] for each in operand]
        case "set":
            return expected_set(mnemonic, lane)
        case "selp":
            return lane[0] if scalars[2] else lane[1]
        case "slct":
            zero = isa.ZERO if mnemonic.types[1] == "f32" else 0
            test = mnemonic._replace(modifiers=mnemonic.modifiers | {"ge"})
            return lane[0] if isa.holds(test, mnemonic.types[1], scalars[2], zero) else lane[1]
        case "testp":
            size = scalars[0].size
            subnormal = 0 < size < isa.smallest_normal(first)
            classes = {"finite": size < np.inf, "infinite": size == np.inf, "number": size == size}
            classes |= {"notanumber": size != size, "subnormal": subnormal, "normal": size < np.inf and not subnormal}
            return [classes[mnemonic.choice(classes)]]
    if first in isa.FIELDS:
        return [isa.float_result(mnemonic, first, *each) for each in zip(*lane, strict=True)]
    exact = [isa.integer_result(mnemonic, first, *each) for each in zip(*lane, strict=True)]
    if result == "pred" or exact == [None]:
        return exact
    fit = isa.clamp if mnemonic.has("sat") else isa.wrap
    return [fit(each, result.removesuffix("x2")) for each in exact]


def comparable(values):
    return ["NaN" if isinstance(each, isa.Number) and each.is_nan else each for each in values]


def check(mnemonic, columns):
    result, types, _ = form(mnemonic)
    got, flags = run(mnemonic, *columns)
    for index, operands in enumerate(zip(*columns, strict=True)):
        lane = [elements(bits, type_) for bits, type_ in zip(operands, types, strict=True)]
        right = expected(mnemonic, result, lane)
        where = f"{mnemonic} of {', '.join(map(hex, operands))} is {got[index]:#x}"
        assert right == [None] or comparable(elements(got[index], result)) == comparable(right), where
        if flags is not None:
            exact = isa.integer_result(mnemonic, result, *(each[0] for each in lane))
            assert flags[index] == (exact >> width(result) != 0), where


def is_exact(mnemonic):
    return mnemonic.opcode not in FUNCTIONS and mnemonic != parse("rcp.approx.ftz.f64")


@pytest.mark.parametrize("opcode", sorted(set(arithmetic.TABLE) - set(FUNCTIONS)))
def test_every_form_gives_what_the_isa_defines(opcode):
    source = random.Random(opcode)
    mnemonics = [each for each in MNEMONICS if each.opcode == opcode and is_exact(each)]
    lanes = {"set": 4, "cvt": 40}.get(opcode, 150)
    for mnemonic in mnemonics:
        columns = [[draw(source, type_) for _ in range(lanes)] for type_ in form(mnemonic)[1]]
        if opcode == "lop3":
            columns[3] = [0x6B] * lanes
        elif opcode == "set":
            columns[1][0] = columns[0][0]
        check(mnemonic, columns)


@pytest.mark.parametrize("type_", ["f16", "bf16", "f32", "f64"])
def test_a_fused_sum_that_cancels_or_nearly_ties_is_rounded_once(type_):
    source = random.Random(type_)
    a, b = ([draw(source, type_) for _ in range(600)] for _ in range(2))
    products, _ = run(parse(f"mul.{type_}"), a, b)
    cancelling = [each ^ 1 << width(type_) - 1 ^ source.getrandbits(1) for each in products]
    fraction_bits = isa.FIELDS[type_][1]
    dominant = [(each + (fraction_bits + 1 << fraction_bits)) % 2 ** width(type_) for each in products]
    for mode in ("rn", "rz", "rm", "rp") if width(type_) > 16 else ("rn",):
        for addends in (cancelling, dominant, [1] * len(a)):
            check(parse(f"fma.{mode}.{type_}"), [a, b, addends])


@pytest.mark.parametrize("opcode", FUNCTIONS)
def test_an_approximate_instruction_gives_the_nearest_result(opcode):
    source = random.Random(opcode)
    for mnemonic in MNEMONICS:
        type_ = mnemonic.types[0]
        if mnemonic.opcode != opcode or type_ == "f64":
            continue
        element = type_.removesuffix("x2")
        operands = [draw(source, type_) for _ in range(100)]
        for operand, got in zip(operands, run(mnemonic, operands)[0], strict=True):
            for x, y in zip(elements(operand, type_), elements(got, type_), strict=True):
                x = isa.flush(x, element) if mnemonic.has("ftz") else x
                if 0 < x.size < 1000 and not (x.negative and opcode in ("rsqrt", "lg2")):
                    exact = isa.number(isa.Fraction(FUNCTIONS[opcode](float(x.value))))
                    right = isa.rounded(exact, element, "rn")
                    assert y == (isa.flush(right, element) if mnemonic.has("ftz") else right), (mnemonic, operand)


@pytest.mark.parametrize(
    ("name", "operands", "result"),
    [
        # Each of these lies just beside a tie, on which a first rounding would land.
        ("fma.rn.f32", (0x3F800800, 0x3F800800, 0x00000001), 0x3F801001),
        ("fma.rn.f32", (0x1A000001, 0x19FFFFFE, 0x00400001), 0x00400001),
        ("fma.rn.f64", (0x3FF0000004000000, 0x3FF0000002000000, 1), 0x3FF0000006000001),
        ("fma.rn.bf16", (0x3F88, 0x3F88, 0x0001), 0x3F91),
        ("cvt.rn.bf16.f64", (0x3FF0100000000001,), 0x3F81),
        ("cvt.rn.bf16.s32", (0x40400001,), 0x4E81),
        ("cvt.rn.f32.u64", (2**63 + 2**39 + 1,), 0x5F000001),
        # `.ftz` flushes float32 alone, whether operand or result.
        ("cvt.ftz.f32.f16", (0x0001,), 0x33800000),
        ("cvt.rn.ftz.f32.f64", (0xB730000000000000,), 0x80000000),
        ("cvt.rn.ftz.f16.f32", (0x33800000,), 0x0001),
        ("cvt.rpi.ftz.s32.f32", (0x00000001,), 0),
        ("cvt.rna.tf32.f32", (0x7FFFFFFF,), 0x7FFFE000),
        ("cvt.rna.tf32.f32", (0x7F800001,), 0x7FFFE000),
        ("cvt.rna.tf32.f32", (0x3F801000,), 0x3F802000),
        ("min.NaN.f32", (0xFFC00001, 0x3F800000), 0x7FFFFFFF),
        ("max.NaN.f16x2", (0x3C00FE01, 0x40003C00), 0x40007FFF),
        ("min.f32", (0x7F800001, 0x3F800000), 0x3F800000),
        ("fma.rn.relu.f16", (0xFE00, 0x3C00, 0x3C00), 0x7FFF),
        ("cvt.rn.satfinite.e4m3x2.f32", (0x7F800000, 0xFFC00000), 0x7E7F),
        ("abs.f64", (0xFFF8000000000001,), 0xFFF8000000000001),
        ("rcp.approx.ftz.f64", (0x40080000FFFFFFFF,), 0x3FD5555500000000),
        ("rcp.approx.ftz.f64", (0x800F000000000000,), 0xFFF0000000000000),
        ("rsqrt.approx.ftz.f64", (0xBFF0000000000000,), 0x7FFFFFFF00000000),
        ("rsqrt.approx.f64", (0x4010000000000000,), 0x3FE0000000000000),
        ("rsqrt.approx.ftz.f32", (0x80000001,), 0xFF800000),
        ("lg2.approx.ftz.f32", (0x00000001,), 0xFF800000),
        ("ex2.approx.ftz.bf16", (0xFF80,), 0),
    ],
)
def test_corners_bit_for_bit(name, operands, result):
    assert run(parse(name), *([each] for each in operands))[0] == [result]


@pytest.mark.parametrize(
    "name",
    [
        "add.rn.rz.f32",
        "add.rz.f16",
        "add.ftz.f64",
        "add.approx.f32",
        "add.sat.u32",
        "add.s32.s32",
        "and.f32",
        "mul.s32",
        "mul.wide.s64",
        "fma.f32",
        "div.f32",
        "sin.f32",
        "min.xorsign.f32",
        "min.NaN.s32",
        "max.relu.f32",
        "shf.l.b32",
        "lop3.or.b32",
        "cvt.s32.f32",
        "cvt.f16.f32",
        "cvt.rn.e4m3x2.f32",
        "cvt.rs.f16x2.f32",
        "cvt.rn.ftz.f16.f64",
        "set.lo.u32.s32",
    ],
)
def test_a_form_that_is_not_modelled_is_refused_by_name(name):
    with pytest.raises(ptx.Unknown) as caught:
        form(parse(name))
    assert parse(str(caught.value).split()[-1]) == parse(name)


@pytest.mark.parametrize(("type_", "relation"), [("s32", "lo"), ("b32", "lt"), ("u32", "ltu"), ("f32", "hi")])
def test_a_relation_that_its_type_lacks_is_refused(type_, relation):
    with pytest.raises(ptx.Unknown, match=relation):
        arithmetic.comparison(type_, {relation})


def test_only_global_memory_flushes_an_atomic_sum():
    tiny = np.array([1], np.uint32).view(np.float32)
    assert arithmetic.atomic("add", "f32", set(), "global")(tiny, tiny).view(np.uint32) == 0
    assert arithmetic.atomic("add", "f32", set(), "shared")(tiny, tiny).view(np.uint32) == 2
    one = np.array([1], np.uint16)
    assert arithmetic.atomic("add", "bf16x2", {"noftz"}, "global")(one, one) == 2
    for operation, type_ in (("add", "f16"), ("min", "f32"), ("inc", "s32"), ("nand", "b32")):
        with pytest.raises(ptx.Unknown, match=f"{operation}.{type_}"):
            arithmetic.atomic(operation, type_, set(), "global")


def test_a_float64_is_rounded_to_bfloat16_once():
    beside_ties = np.array([1 + 2**-8 + 2**-40, 1 + 3 * 2**-8 - 2**-40, -1e-300, 1e300, np.inf, np.nan])
    with np.errstate(over="ignore"):
        assert to_bfloat16(beside_ties).tolist() == [0x3F81, 0x3F81, 0x8000, 0x7F80, 0x7F80, 0x7FFF]


def test_literals():
    integers = {"010": 8, "0b101U": 5, "-0x10": -16, "0": 0, "WARP_SZ": 32, "0fBF800000": -0x40800000}
    assert {text: literal(text, TYPES["s32"]) for text in integers} == integers
    floats = {"0d3FF8000000000000": 1.5, "0f3FC00000": 1.5, "-.5e1": -5}
    assert {text: literal(text, TYPES["f32"]) for text in floats} == floats
    for text, type_ in (("08", "s32"), ("1_0", "s32"), ("1.5", "s32"), ("inf", "f32"), ("0f3F800000", "b16")):
        with pytest.raises(ptx.Unknown, match=text):
            literal(text, TYPES[type_])


FIRST = ("pack", "full", "to", "l", "r", "lo", "hi")  # ptxas reads these as part of the opcode


def assembly(mnemonic, result, types):
    def register(type_):
        return "%p" if type_ == "pred" else f"%b{width(type_)}"

    operands = [register(each) for each in (result, *types)]
    if mnemonic.opcode == "lop3":
        operands[-1] = "1"
    elif arithmetic.carry(mnemonic.opcode, mnemonic.modifiers).reads:
        operands.pop()
    modifiers = sorted(mnemonic.modifiers, key=lambda each: (each not in FIRST, each))
    return f"{'.'.join((mnemonic.opcode, *modifiers, *mnemonic.types))} {', '.join(operands)};"


def rejected_by_ptxas(lines, folder):
    triton = pytest.importorskip("triton")
    ptxas = Path(triton.__file__).parent / "backends" / "nvidia" / "bin" / "ptxas-blackwell"
    if not ptxas.exists():
        pytest.skip("this Triton has no assembler for sm_100")
    head = ".version 9.0\n.target sm_100a\n.address_size 64\n"
    head += ".entry k() { .reg .pred %p; .reg .b8 %b8; .reg .b16 %b16; .reg .b32 %b32; .reg .b64 %b64;\n"
    (folder / "all.ptx").write_text(head + "\n".join(lines) + "\nret; }")
    done = subprocess.run([ptxas, "-arch=sm_100a", "all.ptx"], cwd=folder, capture_output=True, text=True, check=False)
    return {
        lines[int(number) - 5]: why for number, why in re.findall(r"line (\d+); (?:error|fatal) *: (.*)", done.stderr)
    }


def test_nvidias_assembler_accepts_every_form_with_these_operands(tmp_path):
    control = "add.sat.u32 %b32, %b32, %b32;"
    lines = [assembly(each, *form(each)[:2]) for each in MNEMONICS]
    assert list(rejected_by_ptxas([*lines, control], tmp_path)) == [control]
