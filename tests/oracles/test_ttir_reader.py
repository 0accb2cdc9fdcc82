"""The reader, and the facts."""

import contextlib

import pytest
import z3
from hypothesis import given, settings
from hypothesis import strategies as st

from fencepost.oracles import ttir
from fencepost.oracles.ttir.comparison import run_on
from fencepost.oracles.ttir.facts import facts_of
from planted.masked_loops import SOUND

T, P = "tensor<16x16xf32>", "tensor<16x16x!tt.ptr<f32>>"
TEXT = SOUND["canonical"][1]


def function(body):
    return f"tt.func public @k(%p: !tt.ptr<i32>, %f: !tt.ptr<f32>, %n: i32) {{\n{body}\ntt.return\n}}"


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ("", 1, "no tt.func"),
        (TEXT[: TEXT.index("scf.yield")], 21, "never closed"),
        (TEXT.replace("%padded, %c32", "%nothing, %c32"), 15, "%nothing is not defined"),
        (TEXT.replace("%n, %c31", "%n, %lanes"), 14, "does not fit its types"),
        (TEXT.replace("tensor<32xf32>", "tensor<99999999999xf32>"), 9, "1 to 1048576 elements"),
        (function("%x = tt.atomic_rmw nand, relaxed, gpu, %p, %n : (!tt.ptr<i32>, i32) -> i32"), 2, "needs one of"),
        (
            function("%x = tt.atomic_cas acquire, planet, %p, %n, %n : (!tt.ptr<i32>, i32, i32) -> i32"),
            2,
            "cta, gpu, sys",
        ),
        (function("%t = arith.constant true\n" + "scf.if %t {\n" * 40 + "}\n" * 40), 26, "nested more than"),
        ("module {\n" * 100_000, 65, "nested more than"),
        ("\n" * (3 << 20), (2 << 20) + 1, "past the limit"),
    ],
    ids=range(10),
)
def test_bad_text_is_refused_with_its_line(text, line, words):
    with pytest.raises(ttir.Unreadable, match=words) as refusal:
        ttir.read(text)
    assert refusal.value.line == line and not isinstance(refusal.value, ttir.Unmodelled)


def test_what_is_not_modelled_is_named():
    with pytest.raises(ttir.Unmodelled, match=r"line 2: tt\.novel"):
        ttir.read(function("%x = tt.novel %n : i32"))


def test_locations_give_the_users_own_line():
    aliases = '\n#a = loc("/lib/triton/language/standard.py":7:1)\n#b = loc("v"("/caf\\C3\\A9/my kernel.py":12:3))\n#c = loc(#c)'
    text = function(
        "tt.store %p, %n : !tt.ptr<i32> loc(callsite(#a at #b))\ntt.store %p,\n %n\n : !tt.ptr<i32> loc(#c)"
    )
    assert [each.source for each in facts_of(ttir.read(text + aliases)).accesses] == ["my kernel.py:12", ""]


RICH = function(f"""
%c0 = arith.constant 0 : i32
%c1 = arith.constant 1 : i32
%ps = tt.splat %f : !tt.ptr<f32> -> {P}
%a = tt.load %ps : {P}
%b = tt.load %ps {{isVolatile = true}} : {P}
%i = tt.load %p : !tt.ptr<i32>
%zero = arith.constant dense<0.0> : {T}
%less = arith.cmpf olt, %a, %zero : {T}
%yes = arith.constant dense<true> : tensor<16x16xi1>
%one = arith.cmpi eq, %n, %c1 : i32
BODY""")
SUM = f"""%s = "tt.reduce"(%a) <{{axis = 1 : i32}}> ({{
^bb0(%u: f32, %w: f32):
  %z = tt.get_program_id z : i32
  gpu.barrier
  %t = arith.addf %u, %w : f32
  tt.reduce.return %t : f32
}}) : ({T}) -> tensor<16xf32>
%e = tt.expand_dims %s {{axis = 1 : i32}} : tensor<16xf32> -> tensor<16x1xf32>
%v = tt.broadcast %e : tensor<16x1xf32> -> {T}"""
STORE = f"\ntt.store %ps, %v : {P}"


@pytest.mark.parametrize(
    ("body", "deps"),
    [
        (f"%v = arith.addf %a, %b : {T}" + STORE, (0, 1)),
        (f"%v = math.exp %b : {T}" + STORE, (1,)),
        (
            f"%w = tt.bitcast %a : {T} -> tensor<16x16xi32>\n%v = arith.sitofp %w : tensor<16x16xi32> to {T}" + STORE,
            (0,),
        ),
        (f'%v = tt.extern_elementwise %a {{pure = true, symbol = "s"}} : ({T}) -> {T}' + STORE, (0,)),
        (f"%v = arith.select %less, %b, %zero : tensor<16x16xi1>, {T}" + STORE, (0,)),
        (f"%w = arith.addf %a, %b : {T}\n%v = arith.select %yes, %b, %w : tensor<16x16xi1>, {T}" + STORE, (1,)),
        (f"%v = arith.select %yes, %a, %b : tensor<16x16xi1>, {T}" + STORE, ()),
        (f"%v = tt.dot %a, %a, %b : {T} * {T} -> {T}" + STORE, (1,)),
        (SUM + STORE, ()),
        (f"%v = tt.trans %a {{order = array<i32: 1, 0>}} : {T} -> {T}" + STORE, ()),
        (f"%w = arith.sitofp %i : i32 to f32\n%v = tt.splat %w : f32 -> {T}" + STORE, ()),
        (f"%v = scf.if %one -> ({T}) {{\nscf.yield %a : {T}\n}} else {{\nscf.yield %a : {T}\n}}" + STORE, ()),
        (
            f"%r = scf.for %k = %c0 to %n step %c1 iter_args(%v = %a) -> ({T}) : i32 {{{STORE}\nscf.yield %v : {T}\n}}",
            (),
        ),
        (f"%v = tt.load %ps, %less, %b : {P}", ()),
        (f"%v = tt.load %ps, %less, %b : {P}" + STORE, (3,)),
        (f"tt.store %ps, %b, %less : {P}", (0, 1)),
        (f"%v = tt.atomic_rmw fadd, relaxed, cta, %ps, %b, %less : ({P}, {T}, tensor<16x16xi1>) -> {T}", (0, 1)),
        (f"%v = tt.atomic_rmw fadd, relaxed, cta, %ps, %b : ({P}, {T}) -> {T}" + STORE, (3,)),
        ("%v = tt.atomic_cas acquire, sys, %p, %i, %n : (!tt.ptr<i32>, i32, i32) -> i32", (2,)),
        ("%q = tt.addptr %p, %i : !tt.ptr<i32>, i32\ntt.store %q, %n : !tt.ptr<i32>", ()),
    ],
)
def test_each_rule_of_dependencies(body, deps):
    assert facts_of(ttir.read(RICH.replace("BODY", body))).accesses[-1].deps == deps


WAITS = function("""
%c0 = arith.constant 0 : i32
%c1 = arith.constant 1 : i32
%y = tt.get_num_programs y : i32
%step = tt.load %p : !tt.ptr<i32>
%view = tt.bitcast %f : !tt.ptr<f32> -> !tt.ptr<i32>
%end = scf.for %i = %c0 to %n step %c1 iter_args(%q = %view) -> (!tt.ptr<i32>) : i32 {
  %old = tt.atomic_rmw umax, release, sys, %q, %n : (!tt.ptr<i32>, i32) -> i32
  ttg.barrier global_read|global_write
  %next = tt.addptr %q, %step : !tt.ptr<i32>, i32
  scf.yield %next : !tt.ptr<i32>
}
scf.while : () -> () {
  %seen = tt.atomic_cas acquire, gpu, %p, %c0, %c1 : (!tt.ptr<i32>, i32, i32) -> i32
  %busy = arith.cmpi ne, %seen, %c0 : i32
  scf.condition(%busy)
} do {
  scf.yield
}
%few = arith.cmpi slt, %n, %c1 : i32
scf.if %few {
  gpu.barrier
  %v = tt.load %f : !tt.ptr<f32>
}
tt.store %end, %c0 : !tt.ptr<i32>""")


def test_accesses_fences_and_waits():
    facts = facts_of(ttir.read(WAITS))
    _, update, lock, guarded, last = facts.accesses
    assert (update.base, update.element, update.atomic, update.in_loop) == (
        "f",
        "integer",
        ("umax", "release", "sys"),
        True,
    )
    assert str(update.value) == "n" and (lock.compare.as_long(), lock.value.as_long()) == (0, 1)
    assert (guarded.element, guarded.atomic, guarded.mask) == ("float", None, None)
    assert z3.is_true(z3.simplify(z3.substitute(guarded.path, (z3.BitVec("n", 32), z3.BitVecVal(0, 32)))))
    assert z3.is_false(z3.simplify(z3.substitute(guarded.path, (z3.BitVec("n", 32), z3.BitVecVal(1, 32)))))
    assert facts.observed(update.offset) == facts.observed(last.offset) == (0,)
    assert [(each.position, each.spaces, each.in_loop) for each in facts.fences] == [(1.5, 6, True), (2.5, 31, False)]
    assert [each.block_path for each in facts.fences] == [update.block_path, guarded.block_path]
    (wait,) = facts.whiles
    assert (wait.before, wait.after, wait.body, wait.carries, wait.parent) == ((2,), (), ("scf.yield",), False, None)
    assert facts.observed(wait.condition) == (2,) and lock.block_path == (*wait.block_path, wait.blocks[0])
    assert facts.program_axes == {1}


def test_a_combining_region_counts_for_axes_and_not_for_fences():
    facts = facts_of(ttir.read(RICH.replace("BODY", SUM + STORE)))
    assert (facts.program_axes, facts.fences) == ({2}, ())


@settings(max_examples=400, derandomize=True, deadline=None)
@given(st.sampled_from([TEXT, WAITS, RICH.replace("BODY", SUM + STORE)]), st.data())
def test_damaged_text_is_refused_or_has_a_meaning(text, data):
    words = text.replace("\n", " \n ").split(" ")
    for _ in range(data.draw(st.integers(1, 2))):
        at = data.draw(st.integers(0, len(words) - 1))
        words[at : at + data.draw(st.integers(0, 2))] = [
            data.draw(st.sampled_from(words) | st.text('%^@#":=,<>(){}[]x0-', max_size=3))
        ]
    try:
        module = ttir.read(" ".join(words))
        facts_of(module)
        with contextlib.suppress(ttir.Undefined):
            run_on(module, None, ttir.Inputs({each.name: 2 for each in module.kernel().parameters}), strict=True)
    except ttir.Unreadable as refusal:
        assert 1 <= refusal.line <= words.count("\n") + 1
