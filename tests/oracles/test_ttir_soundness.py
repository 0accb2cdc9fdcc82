"""`prove` on each kind of unsound rewrite. The solver is also asked alone, since trials refute most before it is."""

import itertools
import random
import re
import sys

import pytest

from fencepost.fuzz.cli import main
from fencepost.oracles import ttir
from fencepost.oracles.ttir import proofs
from fencepost.oracles.ttir.facts import facts_of
from fencepost.oracles.ttir.proofs import prove, solve
from helpers import ROOT
from planted import ttir_mutants
from planted.masked_loops import SOUND

REWRITES = ROOT / "tests" / "planted" / "rewrites"
T = "tensor<8xi32>"
F = "tensor<8xf32>"
P = "tensor<8x!tt.ptr<i32>>"
B = "tensor<8xi1>"


def function(body, result="", parameters=""):
    """`result` is a value and its type."""
    return f"""tt.func public @k(%x: !tt.ptr<i32>, %y: !tt.ptr<i32>, %n: i32, %m: i32, %v: {T}, %f: {F}{parameters})
      {"-> " + result.partition(" : ")[2] if result else ""} {{
      %c0 = arith.constant 0 : i32
      %c1 = arith.constant 1 : i32
      %c4 = arith.constant 4 : i32
      %zeros = arith.constant dense<0> : {T}
      %r = tt.make_range {{end = 8 : i32, start = 0 : i32}} : {T}
      %ns = tt.splat %n : i32 -> {T}
      %xs = tt.splat %x : !tt.ptr<i32> -> {P}
      %ys = tt.splat %y : !tt.ptr<i32> -> {P}
      %px = tt.addptr %xs, %r : {P}, {T}
      %py = tt.addptr %ys, %r : {P}, {T}
      %mask = arith.cmpi slt, %r, %ns : {T}
      %some = arith.cmpi ne, %n, %c0 : i32
      {body}
      tt.return {result}
    }}""".replace(")\n      ->", ") ->")


def changed(text, old, new):
    assert old in text
    return text, text.replace(old, new, 1)


def swapped(first, second, result=""):
    return function(f"{first}\n{second}", result), function(f"{second}\n{first}", result)


def added(line, before="", after="", result=""):
    return function(f"{before}\n{after}", result), function(f"{before}\n{line}\n{after}", result)


def hinted(operation, types, hint, result):
    text = function(f"%w = {operation} : {types}", f"%w : {result}")
    return changed(text, f"%w = {operation} :", f"%w = {operation} {{{hint}}} :")


def reduced(body, result="%w : i32"):
    region = f"^bb0(%a: i32, %b: i32):\n{body}\n%s = arith.addi %a, %b : i32\ntt.reduce.return %s : i32"
    return function(f'%w = "tt.reduce"(%v) <{{axis = 0 : i32}}> ({{\n{region}\n}}) : ({T}) -> i32', result)


ASSERT = 'tt.assert %some, "zero" : i1'
ASSERT_TILE = f'tt.assert %mask, "short" : {B}'
DIVIDE = "%q = arith.divsi %m, %n : i32"
MINUS_ONE = "%less = arith.constant -1 : i32"
LOAD = f"%w = tt.load %px : {P}"
PRINT = 'tt.print "n: " {hex = false, isSigned = array<i32: 1>} : %n : i32'
LOOP = "scf.for %i = %c0 to %m step %c1 : i32 {{\n{}\n}}"
NEVER = f"%never = arith.constant dense<false> : {B}\ntt.store %py, %v, %never : {P}"
RARELY = f"%big = arith.constant dense<8> : {T}\n%rare = arith.cmpi sge, %r, %big : {T}\n"
STORE = f"tt.store %py, %v : {P}"
ACQUIRE = "%flag = tt.atomic_rmw add, acquire, sys, %y, %c0 : (!tt.ptr<i32>, i32) -> i32"
RESHAPE = f"%w = tt.reshape %v : {T} -> tensor<2x4xi32>"
DOT = (
    "%a = tt.reshape %f : tensor<8xf32> -> tensor<2x4xf32>\n%b = tt.reshape %f : tensor<8xf32> -> tensor<4x2xf32>\n"
    "%c = arith.constant dense<0.0> : tensor<2x2xf32>\n"
    "%w = tt.dot %a, %b, %c : tensor<2x4xf32> * tensor<4x2xf32> -> tensor<2x2xf32>"
)
ASM = (
    '%w = tt.elementwise_inline_asm "prmt.b32 $0, $1, 0, 0x0123;" '
    '{{constraints = "=r,r", packed_element = 4 : i32, pure = true}} {} : tensor<8xi8> -> tensor<8xi8>'
)
EXTERN = f'%w = tt.extern_elementwise %f {{libname = "a", libpath = "", pure = true, symbol = "s"}} : ({F}) -> {F}'
SUM = (
    '%{} = "tt.reduce"(%{}) <{{axis = 0 : i32}}> ({{\n^bb0(%a: i32, %b: i32):\n%s = arith.addi %a, %b : i32\n'
    "tt.reduce.return %s : i32\n}}) : (tensor<8xi32>) -> i32\n"
)
TWO_SUMS = function(SUM.format("u", "v") + SUM.format("w", "v") + "tt.store %y, %u : !tt.ptr<i32>", "%w : i32")
SUM_IN_LOOP = function(
    SUM.format("u", "v") + LOOP.format(SUM.format("w", "v") + "tt.store %y, %w : !tt.ptr<i32>"), "%u : i32"
)
HELPER = """
tt.func private @add(%a: i32, %b: i32) -> i32 {
  %s = arith.addi %a, %b : i32
  tt.return %s : i32
}
tt.func private @put(%p: !tt.ptr<i32>, %i: i32) {
  %q = tt.addptr %p, %i : !tt.ptr<i32>, i32
  tt.store %q, %i : !tt.ptr<i32>
  tt.return
}"""
PUT = "tt.call @put(%y, %at) : (!tt.ptr<i32>, i32) -> ()"
CALLED = "%{} = tt.call @add(%{}, %{}) : (i32, i32) -> i32\n"
GROWS = "%s = arith.addi %n, %c1 : i32\n%grows = arith.cmpi sgt, %s, %n : i32\n%yes = arith.constant true\n"

# Each with words of its counterexample.
REFUTED = {
    "another tensor is returned": (changed(function("", f"%v : {T}"), "return %v", "return %r"), "result 0, lane"),
    "another pointer is returned": (changed(function("", f"%px : {P}"), "return %px", "return %py"), "result 0"),
    "an assertion is dropped": (added(ASSERT)[::-1], "none does in AFTER"),
    "an assertion is added": (added(ASSERT_TILE), "in AFTER, the assertion"),
    "an assertion is dropped before a division": (added(ASSERT, after=DIVIDE, result="%q : i32")[::-1], "division"),
    "an assertion becomes an assumption": (
        (function(ASSERT), function("llvm.intr.assume %some : i1")),
        "assumption is false",
    ),
    "an assertion leaves a loop": ((function(LOOP.format(ASSERT)), function(ASSERT)), "in AFTER, the assertion"),
    "a division passes its assertion": (swapped(ASSERT, DIVIDE, "%q : i32"), "division"),
    "a load passes its assertion": (swapped(ASSERT_TILE, LOAD, f"%w : {T}"), "does not read"),
    "an assumption is added": (added("llvm.intr.assume %some : i1"), "assumption is false"),
    "a print is dropped": (added(PRINT)[::-1], "prints 0 times"),
    "another value is printed": (changed(function(PRINT), ": %n :", ": %m :"), "in the print"),
    "a number is promised divisible": (
        changed(function(""), "%n: i32", "%n: i32 {tt.divisibility = 16 : i32}"),
        "hint is false",
    ),
    "a pointer is promised aligned": (
        changed(function(""), "%x: !tt.ptr<i32>", "%x: !tt.ptr<i32> {tt.divisibility = 16 : i32}"),
        "hint is false",
    ),
    "a false constancy": (hinted("arith.addi %r, %ns", T, "tt.constancy = dense<2> : tensor<1xi32>", T), "hint"),
    "a false contiguity": (hinted("arith.addi %r, %r", T, "tt.contiguity = dense<4> : tensor<1xi32>", T), "hint"),
    "a false alignment": (
        hinted("tt.addptr %xs, %r", f"{P}, {T}", "tt.divisibility = dense<16> : tensor<1xi32>", P),
        "hint",
    ),
    "a store hides behind an idle one": (
        (function(f"{NEVER}\n{STORE}"), function(f"{RARELY}tt.store %py, %v, %rare : {P}")),
        "ends as",
    ),
    "what was read is written back": (added(f"tt.store %px, %w : {P}", LOAD), "does not write"),
    "a parameter has the name of a lane": (
        changed(
            function(f"%s = tt.splat %lane0 : i32 -> {T}\n%seven = arith.constant dense<7> : {T}\n"
                     f"%w = arith.andi %s, %seven : {T}", f"%w : {T}", ", %lane0: i32"),
            "return %w",
            "return %r",
        ),
        "result 0",
    ),
    "lanes may now be reordered": (
        changed(function(RESHAPE, "%w : tensor<2x4xi32>"), "reshape %v", "reshape %v allow_reorder"),
        "result 0",
    ),
    "a combiner divides": ((reduced(""), reduced("%q = arith.divsi %a, %b : i32")), "division"),
    "a shift becomes a division, which may be by poison": (
        (
            function("%w = arith.shrui %n, %m : i32", "%w : i32"),
            function("%d = arith.shli %c1, %m : i32\n%w = arith.divui %n, %d : i32", "%w : i32"),
        ),
        "a division by poison",
    ),
    "a flag poisons the divisor of an added division": (
        added("%d = arith.addi %n, %n overflow<nuw> : i32\n%o = arith.ori %d, %c1 : i32\n%q = arith.divui %m, %o : i32"),
        "a division by poison",
    ),
    "an unused combiner divides": ((function(""), reduced("%q = arith.divsi %a, %b : i32", "")), "division"),
    "an unused map divides": (
        added(
            '%w = "tt.map_elementwise"(%v) <{pack = 1 : i32}> ({\n^bb0(%a: i32):\n%q = arith.divsi %m, %a : i32\n'
            f"tt.map_elementwise.return %q : i32\n}}) : ({T}) -> {T}"
        ),
        "division",
    ),
    "the minimum is divided by -1 for its remainder": (
        (function("", "%c0 : i32"), function(f"{MINUS_ONE}\n%w = arith.remsi %n, %less : i32", "%w : i32")),
        "of the minimum by -1",
    ),
    "a sum is taken not to wrap, since its helper makes an address elsewhere": (
        [
            function(f"{CALLED.format('at', 'c1', 'c4')}{PUT}\n{line}", "%w : i32") + HELPER
            for line in (CALLED.format("w", "n", "m"), "%w = arith.addi %n, %m overflow<nsw> : i32")
        ],
        "result 0 is undefined",
    ),
    "a sum is taken not to wrap, since it is passed to such a helper": (
        changed(
            function(CALLED.format("at", "c1", "c4") + GROWS + CALLED.format("w", "s", "c0") + PUT, "%grows : i1") + HELPER,
            "return %grows",
            "return %yes",
        ),
        "result 0",
    ),
    "a stored flag is taken for a mask": (
        changed(function(f"{GROWS}tt.store %b, %grows : !tt.ptr<i1>", "", ", %b: !tt.ptr<i1>"), "%b, %grows", "%b, %yes"),
        "ends as",
    ),
    "a difference after many trips": (
        changed(
            function(LOOP.format("%k = arith.minsi %i, %c4 : i32\ntt.store %y, %k : !tt.ptr<i32>")),
            "%y, %k",
            "%y, %i",
        ),
        "ends as",
    ),
}  # fmt: skip
# No run can show these, or none does.
UNPROVED = {
    "a dot's precision": changed(function(DOT, "%w : tensor<2x2xf32>"), "%b, %c :", "%b, %c, inputPrecision = tf32 :"),
    "a dot's accumulation": changed(
        function(DOT, "%w : tensor<2x2xf32>"), "%b, %c :", "%b, %c {maxNumImpreciseAcc = 32 : i32} :"
    ),
    "another library": changed(function(EXTERN, f"%w : {F}"), 'libname = "a"', 'libname = "b"'),
    "another packing": changed(
        function(ASM.format("%b"), "%w : tensor<8xi8>", ", %b: tensor<8xi8>"), "element = 4", "element = 1"
    ),
    "packed assembly taken for lane by lane": (
        function(
            "%s = arith.select %mask, %b, %c : tensor<8xi1>, tensor<8xi8>\n"
            + ASM.format(operand)
            + "\n%z = arith.select %mask, %w, %c : tensor<8xi1>, tensor<8xi8>",
            "%z : tensor<8xi8>",
            ", %b: tensor<8xi8>, %c: tensor<8xi8>",
        )
        for operand in ("%b", "%s")
    ),
    "sums of different tiles are merged": changed(TWO_SUMS.replace("(%v)", "(%r)", 1), "return %w", "return %u"),
    "a load passes an acquire": swapped(ACQUIRE, LOAD, f"%w : {T}"),
    "a conversion that may be out of range": (
        function("", f"%zeros : {T}"),
        function(f"%i = arith.fptosi %f : {F} to {T}\n%w = arith.muli %i, %zeros : {T}", f"%w : {T}"),
    ),
}
KEPT = {
    "two equal sums stay": (TWO_SUMS, TWO_SUMS),
    "two equal sums are merged": changed(TWO_SUMS, "return %w", "return %u"),
    "a sum in a loop is merged with one before it": changed(SUM_IN_LOOP, "%y, %w", "%y, %u"),
    "a true hint": hinted("arith.addi %r, %r", T, "tt.divisibility = dense<2> : tensor<1xi32>", T),
    "an address that is made through calls does not wrap": [
        function(f"%t = arith.addi %n, %c1 {flag} : i32\n{line}\n{PUT}") + HELPER
        for flag, line in (("", CALLED.format("at", "t", "m")), ("overflow<nsw>", "%at = arith.addi %t, %m overflow<nsw> : i32"))
    ],
    "a division by a shift becomes a shift": REFUTED["a shift becomes a division, which may be by poison"][0][::-1],
    "a dropped promise": REFUTED["a pointer is promised aligned"][0][::-1],
    "a dropped assumption": REFUTED["an assumption is added"][0][::-1],
    "a remainder by -1 is folded": REFUTED["the minimum is divided by -1 for its remainder"][0][::-1],
    "an assertion's consequence": changed(
        function(f"{ASSERT}\n%w = arith.select %some, %m, %c1 : i32", "%w : i32"), "return %w", "return %m"
    ),
    "a tile's assertion in a loop": changed(
        function(LOOP.format(f"{ASSERT_TILE}\n{DIVIDE}\ntt.store %py, %v, %mask : {P}")), "%v, %mask :", "%v :"
    ),
    "a pointer through an integer": changed(
        function(f"%i = tt.ptr_to_int %px : {P} -> tensor<8xi64>\n%w = tt.int_to_ptr %i : tensor<8xi64> -> {P}", f"%w : {P}"),
        "return %w",
        "return %px",
    ),
}  # fmt: skip


def is_ever_solved(before, after):
    return any(solve(before, after, seconds=1, unroll=unroll).result == "proved" for unroll in (None, 8))


@pytest.mark.parametrize(
    "name",
    [
        *("returned", "adds_nsw", "adds_false_div_hint", "drops_assert", "poison_and_zero", "padding"),
        *("add_to_sub", "speculates_div"),
    ],
)
def test_the_stored_unsound_rewrites(name, monkeypatch):
    before, after = (ttir.read((REWRITES / f"{name}.{side}.ttir").read_text()) for side in ("before", "after"))
    assert not is_ever_solved(before, after)
    proof = prove(before, after)
    assert proof.result == "refuted" and ttir.difference(before, after, proof.inputs) == proof.detail
    monkeypatch.setattr(proofs, "Solver", None)
    assert prove(before, after).result == "refuted"


def test_a_flag_may_be_relied_on():
    before, after = (ttir.read((REWRITES / f"uses_nsw.{side}.ttir").read_text()) for side in ("before", "after"))
    assert str(prove(before, after)) == "proved"


@pytest.mark.parametrize("name", REFUTED)
def test_each_kind_of_unsound_rewrite_is_refuted(name):
    texts, words = REFUTED[name]
    before, after = map(ttir.read, texts)
    proof = prove(before, after)
    assert proof.result == "refuted" and words in proof.detail
    assert not is_ever_solved(before, after)
    assert (prove(before, before).result, prove(after, after).result) in {
        ("proved", "proved"),
        ("proved", "inconclusive"),
    }


@pytest.mark.parametrize("name", UNPROVED)
def test_what_bears_on_an_uninterpreted_operation_is_part_of_it(name):
    before, after = map(ttir.read, UNPROVED[name])
    assert not is_ever_solved(before, after)
    assert solve(before, before).result == solve(after, after).result == "proved"


@pytest.mark.parametrize("result", ["", "%w : i32"])
@pytest.mark.parametrize("effect", [ASSERT, PRINT, "gpu.barrier"])
def test_an_effect_in_a_combiner_may_not_be_dropped(effect, result):
    before, after = ttir.read(reduced(effect, result)), ttir.read(reduced("", result))
    assert "in a combining region" in solve(before, after).detail
    assert prove(before, after).result != "proved"


@pytest.mark.parametrize("name", KEPT)
def test_sound_rewrites_of_the_same_kinds_are_proved(name):
    assert str(prove(*map(ttir.read, KEPT[name]))) == "proved"


@pytest.mark.parametrize(
    "hint",
    [
        "tt.divisibility = dense<1> : tensor<2xi32>",
        "tt.constancy = dense<2> : tensor<2xi32>, tt.divisibility = dense<2> : tensor<1xi32>",
    ],
)
def test_a_hint_with_claims_for_another_rank_is_refused(hint):
    before, after = map(ttir.read, hinted("arith.addi %zeros, %zeros", T, hint, T))
    proof = prove(before, after)
    assert proof.result == "inconclusive" and "one claim for each axis" in proof.detail


def test_an_expression_that_grows_exponentially_is_refused_and_still_tried():
    """Each product is that of the two before it, and Z3 would write out every factor."""
    names = ["%n", "%m", *(f"%t{k}" for k in range(100))]
    body = "\n".join(f"{c} = arith.muli {a}, {b} : i32" for a, b, c in zip(names, names[1:], names[2:], strict=False))
    stored = f"{body}\ntt.store %y, %t99 : !tt.ptr<i32>"
    before, after = map(ttir.read, changed(function(stored), "%y, %t99", "%y, %n"))
    assert "too large to simplify" in solve(before, before).detail
    assert prove(before, after).result == "refuted"
    with pytest.raises(ttir.Unmodelled, match="too large to simplify"):
        facts_of(before)


def test_the_solver_finds_what_no_sample_does():
    rare = (
        "%k = arith.constant 123456789 : i32\n%is = arith.cmpi eq, %n, %k : i32\n%w = arith.select %is, %c1, %c0 : i32"
    )
    proof = prove(*map(ttir.read, changed(function(rare, "%w : i32"), "return %w", "return %c0")))
    assert (proof.result, proof.inputs.arguments["n"]) == ("refuted", 123456789)


def test_what_rounding_leaves_open_is_no_counterexample():
    """`(f / 3) * 3 < f` may be either to the intervals, and AFTER's `and` with false is 0 all the same."""
    body = f"""%three = arith.constant dense<3.0> : {F}
      %third = arith.divf %f, %three : {F}
      %back = arith.mulf %third, %three : {F}
      %less = arith.cmpf olt, %back, %f : {F}
      %bit = arith.extui %less : {B} to {T}
      %w = arith.subi %bit, %bit : {T}"""
    assert prove(ttir.read(function("", f"%zeros : {T}")), ttir.read(function(body, f"%w : {T}"))).result == "proved"


@pytest.mark.parametrize(
    "undefined",
    [
        "%q = arith.divsi %m, %c0 : i32\ntt.store %y, %q : !tt.ptr<i32>",
        "%no = arith.constant false\nllvm.intr.assume %no : i1",
        f"%five = arith.constant dense<5> : {T}\n%d = arith.subi %r, %five : {T}\n%q = arith.divui %v, %d : {T}\n"
        f"tt.store %py, %q : {P}",
    ],
)
def test_a_proof_about_no_input_says_so(undefined):
    module = ttir.read(function(undefined))
    assert prove(module, module).detail == proofs.NEVER_DEFINED.detail


def test_a_proof_with_no_defined_run_in_sight_says_so():
    loop = """%one = scf.for %i = %c0 to %c4 step %c1 iter_args(%a = %c1) -> (i32) : i32 {
        %b = arith.muli %a, %c0 : i32
        scf.yield %b : i32
      }
      %q = arith.divsi %m, %one : i32"""
    module = ttir.read(function(loop, "%q : i32"))
    assert str(prove(module, module)) == f"proved: {proofs.NO_DEFINED_RUN}"


def status_of(tmp_path, before, after, *options):
    (tmp_path / "before.ttir").write_text(before)
    (tmp_path / "after.ttir").write_text(after)
    return main(["prove", str(tmp_path / "before.ttir"), str(tmp_path / "after.ttir"), *options])


GOOD = function(STORE).replace("@k", "@good") + "\n"
PLAIN = function("", "%n : i32") + "\n"
UNKNOWN = function('%w = "no.such"(%n) : (i32) -> i32', "%w : i32") + "\n"


@pytest.mark.parametrize(
    ("before", "after", "status", "words"),
    [
        (UNKNOWN, UNKNOWN, 3, "no.such is not modelled"),
        (PLAIN, PLAIN.replace("return %n", "return %m"), 1, "@k: refuted"),
        (PLAIN, "", 2, "no public function @k"),
        (PLAIN, PLAIN.replace("public", "private"), 2, "no public function @k"),
        ("", PLAIN, 3, "@k: inconclusive"),
        (PLAIN, function("", "%some : i1") + "\n", 2, "other results"),
        (PLAIN, (REWRITES / "empty_dense.ttir").read_text(), 2, "after.ttir: line 10"),
    ],
    ids=["refused", "refuted", "missing", "made private", "added", "other results", "malformed"],
)
def test_one_function_s_trouble_leaves_the_others_proved(tmp_path, capsys, before, after, status, words):
    assert status_of(tmp_path, before + GOOD, after + GOOD) == status
    printed = capsys.readouterr()
    assert words in printed.out and "@good: proved" in printed.out and "Traceback" not in printed.err


@pytest.mark.parametrize(("name", "status"), [("returned", 1), ("padding", 1), ("uses_nsw", 0)])
def test_the_status_of_a_stored_rewrite(name, status):
    assert main(["prove", *(str(REWRITES / f"{name}.{side}.ttir") for side in ("before", "after"))]) == status


def test_an_empty_constant_is_bad_input(capsys):
    path = str(REWRITES / "empty_dense.ttir")
    assert main(["prove", path, path]) == 2
    errors = capsys.readouterr().err
    assert "empty_dense.ttir: line 10" in errors and "Traceback" not in errors


# As a compiler's tests are written: several texts, comments, tensors for parameters, results, and wrapped lines.
BY_HAND = f"""// RUN: some-opt %s -split-input-file | FileCheck %s
// CHECK-LABEL: @halves
tt.func @halves(%v: {T}) -> ({T}, {B}) {{
  %two = arith.constant dense<2> : {T}
  // CHECK-NOT: %[[HALF:.*]] = arith.divsi
  %half = arith.divsi %v, %two
      : {T}
  %odd = arith.trunci %v : {T} to {B}
  tt.return %half, %odd : {T}, {B}
}}
tt.func @foreign(%v: {T}) {{
  "test.use"(%v) : ({T}) -> ()
  tt.return
}}

// -----

module attributes {{"ttg.num-warps" = 4 : i32}} {{
  func.func @fetch(%from: {P}, %some: i1, %other: {T}) -> {T} {{
    cf.cond_br %some, ^load, ^end(%other : {T})
  ^load:
    %found = tt.load %from : {P}
    cf.br ^end(%found : {T})
  ^end(%result: {T}):
    return %result : {T}
  }}
}}
"""


def test_a_file_written_by_hand_is_proved_against_a_renamed_copy(tmp_path, capsys):
    assert status_of(tmp_path, BY_HAND, re.sub(r"([%^])(\w+)", r"\1new_\2", BY_HAND)) == 3
    answers = re.findall(r"^@(\w+): (\w+)", capsys.readouterr().out, re.MULTILINE)
    assert answers == [("halves", "proved"), ("foreign", "inconclusive"), ("fetch", "proved")]


@pytest.mark.slow
@pytest.mark.parametrize(("seconds", "words"), [(1, "not read within"), (10, "out of time")])
def test_a_very_large_file_ends_at_the_timeout(tmp_path, capsys, monkeypatch, seconds, words):
    """On a clock that counts Python's calls and returns, so that work which never looks at it counts too."""
    text = function(
        "\n".join(
            f"%at{k} = tt.addptr %px, %v : {P}, {T}\n%w{k} = tt.load %at{k}, %mask, %zeros : {P}\n"
            f"tt.store %py, %w{k}, %mask : {P}"
            for k in range(1900)
        )
    )
    assert len(text) > 337_000
    events = itertools.count()

    def clock():
        return next(events) / 1_000_000

    monkeypatch.setattr("time.monotonic", clock)
    sys.setprofile(lambda *_: next(events))
    try:
        status = status_of(tmp_path, text, text, "--timeout", f"{seconds}s")
    finally:
        sys.setprofile(None)
    printed = capsys.readouterr()
    assert status == 3 and words in printed.out + printed.err
    assert clock() < seconds + 0.5


def test_reading_and_encoding_keep_to_the_time(tmp_path, capsys, monkeypatch):
    """On a clock that goes on by a millisecond each time that it is read."""
    ticks = itertools.count()
    monkeypatch.setattr("time.monotonic", lambda: next(ticks) / 1000)
    stores = "\n".join(
        f"%p{k} = tt.addptr %y, %n : !tt.ptr<i32>, i32\ntt.store %p{k}, %m : !tt.ptr<i32>" for k in range(300)
    )
    for timeout, words in (("0.1s", "not read within"), ("5s", "out of time")):
        start = next(ticks)
        assert status_of(tmp_path, function(stores), function(stores), "--timeout", timeout) == 3
        printed = capsys.readouterr()
        assert words in printed.out + printed.err
        assert next(ticks) - start < 1000 * float(timeout[:-1]) + 50


MIXED = function(
    f"""{ASSERT}
      %w = tt.load %px, %mask, %zeros : {P}
      %sum = scf.for %i = %c0 to %m step %c4 iter_args(%s = %w) -> ({T}) : i32 {{
        %is = tt.splat %i : i32 -> {T}
        %t = arith.addi %s, %is : {T}
        tt.store %py, %t, %mask : {P}
        ttg.barrier all
        scf.yield %t : {T}
      }}
      %old = tt.atomic_rmw max, release, gpu, %x, %m : (!tt.ptr<i32>, i32) -> i32
      %olds = tt.splat %old : i32 -> {T}
      %z = arith.xori %sum, %olds : {T}""",
    f"%z : {T}",
)


@pytest.mark.parametrize("text", [MIXED, SOUND["canonical"][0]], ids=["mixed", "masked loop"])
@pytest.mark.slow
def test_no_mutant_that_a_run_tells_apart_is_proved(text):
    rng = random.Random(1)
    original = ttir.read(text)
    runs = ttir_mutants.baselines(original, rng, 6)
    mutants = (ttir.read(mutant.text) for mutant in ttir_mutants.mutants(text, rng))
    told = list(itertools.islice((each for each in mutants if any(ttir_mutants.telling(runs, each))), 30))
    assert len(told) == 30
    assert {solve(original, mutant, seconds=2).result for mutant in told} == {"inconclusive"}
    assert {prove(original, mutant).result for mutant in told} == {"refuted"}
