"""The C oracle against gcc, and the LLVM IR oracle against the Language Reference."""

import ctypes
import platform
import shutil
import subprocess

import pytest

from fencepost.fuzz.targets.clang.judging import specification, unknowns
from fencepost.oracles import llvm
from fencepost.oracles.bitfield import (
    Assign,
    Copy,
    Member,
    Operand,
    Program,
    Read,
    Record,
    Undefined,
    layout_of,
    source,
)
from fencepost.oracles.llvm.poison import poisoned
from fencepost.oracles.llvm.words import variable
from fencepost.strategies.bitfields import bitfield_programs
from helpers import sample


@pytest.mark.skipif(not shutil.which("gcc") or platform.machine() != "x86_64", reason="needs gcc on x86-64")
def test_gcc_agrees_on_layout_and_values(tmp_path):
    programs = sample(bitfield_programs(architectures=["x86_64"], max_bit_int=0), 300)
    text = source.PRELUDE + "".join(source.render(each, f"f{at}") for at, each in enumerate(programs))
    subprocess.run(
        ["gcc", "-w", "-shared", "-fPIC", "-xc", "-", "-o", tmp_path / "a.so"], input=text, text=True, check=True
    )
    library, known = (
        ctypes.CDLL(tmp_path / "a.so"),
        {f"in{at}": 0x9E3779B97F4A7C15 * (at + 1) % 2**64 for at in range(4)},
    )
    for at, program in enumerate(programs):
        regions, (expected,) = specification(program, *unknowns(program, known))
        memory = {name: ctypes.create_string_buffer(len(regions[name].cells)) for name in ("p", "out")}
        library[f"f{at}"](memory["p"], (ctypes.c_uint64 * 4)(*known.values()), memory["out"])
        for label, region, start, word in expected.values:
            assert (int.from_bytes(memory[region], "little") >> start) % 2**word.bits == word.value, (
                label,
                source.render(program),
            )


def test_only_arm_aligns_a_struct_to_an_unnamed_bit_field():
    record = Record(((Member("char", 3), Member("int", 0, named=False), Member("char")),))
    assert [layout_of(record, each)[:2] for each in ("x86_64", "riscv64", "aarch64")] == [(5, 1), (5, 1), (8, 4)]


ONE, UNION = Operand("constant", 1), Record(((Member("int", 32),), (Member("char"),)))


@pytest.mark.parametrize(
    "body",
    [
        (Read(0, 0),),
        (Assign(0, 0, ONE), Assign(0, 1, ONE), Read(0, 0)),
        (Assign(0, 0, ONE), Assign(0, 0, ONE, "++")),
        (Copy(0, 1),),
        (Assign(0, 2, ONE),),
    ],
)
def test_undefined_programs_are_refused(body):
    program = Program(UNION, ("stack", "stack"), body)
    with pytest.raises(Undefined):
        specification(program, *unknowns(program))


def verdict(body, **semantics):
    """`%r` must be the byte `%x`."""
    text = f"define void @f(ptr %in, ptr %out) {{\nentry:\n  %x = load i8, ptr %in\n  %m = alloca i16\n{body}\n  store i8 %r, ptr %out\n  ret void\n}}"
    x = variable("x", 8)
    regions = {"in": llvm.Region.of(x), "out": llvm.Region.of(1)}
    found = llvm.check(text, "f", regions, [llvm.Outcome([llvm.Bits("r", "out", 0, x)])], **semantics)
    return found and found.kind


CANCELS = "\n%z = xor i8 %u, %u\n%r = or i8 %z, %x"
BRANCHES = "br i1 %c, label %a, label %b\na:\nbr label %b\nb:\n%r = phi i8 [ 0, %a ], [ %x, %entry ]"


@pytest.mark.parametrize(
    ("body", "under_undef", "under_poison"),
    [
        ("%u = load i8, ptr %m\n%z = and i8 %u, 0\n%r = or i8 %z, %x", None, "poison"),
        ("%u = load i8, ptr %m" + CANCELS, "wrong", "poison"),  # Each use of undef is another value.
        ("%l = load i8, ptr %m\n%u = freeze i8 %l" + CANCELS, None, None),
        ("store i8 %x, ptr %m\n%w = load i16, ptr %m\n%r = trunc i16 %w to i8", None, "poison"),
        ("store i8 %x, ptr %m\n%w = load i16, ptr %m\n%f = freeze i16 %w\n%r = trunc i16 %f to i8", None, "wrong"),
        ("%r = select i1 true, i8 %x, i8 poison", None, None),
        ("%y = add nsw i8 %x, 1\n%r = sub i8 %y, 1", "poison", "poison"),
        ("%y = add i8 %x, 1\n%r = sub i8 %y, 1", None, None),
        ("%r = or disjoint i8 %x, %x", "poison", "poison"),
        ("%z = shl i8 0, %x\n%r = or i8 %z, %x", "poison", "poison"),
        ("%w = zext nneg i8 %x to i16\n%r = trunc i16 %w to i8", "poison", "poison"),
        ("%z = udiv i8 0, %x\n%r = or i8 %z, %x", "undefined", "undefined"),
        ("%c = icmp eq i8 %x, 0\n" + BRANCHES, None, None),
        ("%c = icmp ult i8 %x, 2\n" + BRANCHES, "wrong", "wrong"),
        ("%c = load i1, ptr %m\n" + BRANCHES, "undefined", "undefined"),
        ("%w = load i32, ptr %m\n%r = add i8 %x, 0", "undefined", "undefined"),
    ],
)
def test_undef_poison_and_freeze(body, under_undef, under_poison):
    assert (verdict(body), verdict(body, uninitialised="poison")) == (under_undef, under_poison)


@pytest.mark.parametrize(
    "body", ["%r = fptoui float 1.0 to i8", "%r = call i8 @unknown()", "br label %l\nl:\nbr label %l\nn:"]
)
def test_what_is_outside_the_subset_is_not_judged(body):
    with pytest.raises(llvm.Outside):
        verdict(body)


@pytest.mark.parametrize(("field", "found"), [(0, []), (1, ["an allocation's size", "an address"])])
def test_poison_is_followed_field_by_field(field, found):
    text = f"""define void @f(ptr %p, i64 %n) {{
  %d = insertvalue {{ i64, i64 }} poison, i64 %n, 0
  %e = extractvalue {{ i64, i64 }} %d, {field}
  %s = mul i64 %e, 4
  %a = alloca float, i64 %s, align 64
  %q = getelementptr float, ptr %p, i64 %s
  %v = insertelement <2 x float> poison, float 1.0, i64 0
  store <2 x float> %v, ptr %q
  ret void
}}"""
    assert [what for what, _ in poisoned(text)] == found
