"""The reader passes over nothing, and a refusal affects one function."""

import contextlib
import random
import re

import pytest

from fencepost.oracles import ttir
from fencepost.oracles.ttir import attributes, rules
from fencepost.oracles.ttir.memory import Endless
from fencepost.oracles.ttir.reader import read_functions

T = "tensor<4xi32>"
F = "tensor<4xf32>"
P = "tensor<4x!tt.ptr<i32>>"
D = "!tt.tensordesc<1x4xf32>"

# One line for each form that an operation can have. `@@` is where its attributes go.
EVERY_FORM = f"""#layout = #ttg.blocked<{{order = [0]}}>
module attributes {{"ttg.num-warps" = 4 : i32}} {{
tt.func private @twice(%x: i32 @@) -> i32 attributes {{noinline = false}} {{
  %c = arith.cmpi slt, %x, %x @@ : i32
  cf.cond_br %c, ^bb1(%x : i32), ^bb2 @@
^bb1(%y: i32):
  tt.return @@ %y : i32
^bb2:
  cf.br ^bb1(%x : i32) @@
}}
tt.func public @k(%p: !tt.ptr<i32> {{tt.divisibility = 16 : i32}}, %f: !tt.ptr<f32>, %n: i32 @@) {{
  %one = arith.constant @@ 1 : i32
  %wide = arith.extsi %one @@ : i32 to i64
  %list = arith.constant dense<[1, 2, 3, 0x4]> : tensor<4xi32, #layout>
  %r = tt.make_range {{end = 4 : i32, start = 0 : i32}} : {T}
  %id = tt.get_program_id x @@ : i32
  %ps = tt.splat %p @@ : !tt.ptr<i32> -> {P}
  %at = tt.addptr %ps, %r @@ : {P}, {T}
  %m = arith.cmpi slt, %r, %list : {T}
  %v = tt.load %at, %m, %r cacheModifier = ca @@ : {P}
  %sum = arith.addi %v, %r overflow<nsw> @@ : {T}
  %moved = arith.shrsi %sum, %v exact @@ : {T}
  %low = arith.andi %moved, %r : {T}
  %x = arith.sitofp %low @@ : {T} to {F}
  %y = arith.mulf %x, %x fastmath<nnan,contract> @@ : {F}
  %z = tt.clampf %y, %x, %x, propagateNan = all @@ : {F}
  %e = tt.extern_elementwise %z {{libname = "", libpath = "", pure = true, symbol = "__nv_expf"}} : ({F}) -> {F}
  %row = tt.reshape %e allow_reorder @@ : {F} -> tensor<1x4xf32>
  %d = tt.make_tensor_descriptor %f, [%n, %n], [%wide, %wide] @@ : <f32>, <1x4xf32>
  tt.descriptor_store %d[%id, %one], %row @@ : {D}, tensor<1x4xf32>
  %rows = tt.descriptor_gather %d[%r, %one] @@ : ({D}, {T}, i32) -> tensor<4x4xf32>
  %square = tt.dot %rows, %rows, %rows, inputPrecision = tf32 @@ : tensor<4x4xf32> * tensor<4x4xf32> -> tensor<4x4xf32>
  %b = tt.make_tensor_ptr %f, [%wide, %wide], [%wide, %wide], [%id, %id] @@ : <tensor<4x4xf32>>
  %next = tt.advance %b, [%one, %one] @@ : <tensor<4x4xf32>>
  tt.store %next, %square {{boundaryCheck = array<i32: 0>}} : !tt.ptr<tensor<4x4xf32>>
  %both = tt.cat %v, %r @@ : {T} -> tensor<8xi32>
  %total = "tt.reduce"(%both) <{{axis = 0 : i32}}> ({{
  ^bb0(%a: i32, %o: i32):
    %s = arith.addi %a, %o : i32
    tt.reduce.return %s @@ : i32
  }}) @@ : (tensor<8xi32>) -> i32
  %mapped = "tt.map_elementwise"(%v) <{{pack = 1 : i32}}> ({{
  ^bb0(%a: i32):
    %s = tt.call @twice(%a) @@ : (i32) -> i32
    tt.map_elementwise.return %s : i32
  }}) @@ : ({T}) -> {T}
  %end = scf.for %i = %id to %n step %one iter_args(%acc = %total) -> (i32) : i32 {{
    %old = tt.atomic_rmw add, acq_rel, gpu, %p, %acc @@ : (!tt.ptr<i32>, i32) -> i32
    scf.yield @@ %old : i32
  }} @@
  %last = scf.while (%w = %end) : (i32) -> i32 {{
    %again = arith.cmpi eq, %w, %one : i32
    scf.condition(%again) @@ %w : i32
  }} do {{
  ^bb0(%u: i32):
    scf.yield %n : i32
  }} attributes {{tt.num_stages = 2 : i32}}
  %few = arith.cmpi ult, %last, %n : i32
  scf.if %few {{
    ttg.barrier global_read|global_write @@
    llvm.intr.assume %few @@ : i1
  }} else {{
    tt.print "v" {{hex = false, isSigned = array<i32: 1>}} : %v : {T}
  }} @@
  tt.assert %m, "in range" @@ : tensor<4xi1>
  tt.atomic_store release, gpu, %at, %mapped, %m @@ : {P}
  tt.return @@
}}
}}
"""
PLAIN = EVERY_FORM.replace("@@", "")


def function(body, parameters="%p: !tt.ptr<i32>, %n: i32, %x: f32"):
    return f"tt.func public @k({parameters}) {{\n{body}\ntt.return\n}}\n"


def first_op(body):
    return ttir.read(function(body)).kernel().entry.ops[0]


def run(module):
    kernel = module.kernel()
    pointers = [parameter for parameter in kernel.parameters if parameter.type.kind == "pointer"]
    buffers = [Endless(name, type_.pointee, {}, salt) for salt, (name, type_, _) in enumerate(pointers)]
    arguments = [ttir.Pointer(each.name) if each in pointers else 2 for each in kernel.parameters]
    return ttir.execute(module, kernel, (1,), arguments, buffers, max_work=2000)


def test_every_form_is_read_and_runs():
    assert [event.kind for event in run(ttir.read(PLAIN)).events].count("atomic") == 3


def _with_one(insertion):
    """The text with `insertion` in each of the marked places in turn."""
    pieces = EVERY_FORM.split("@@")
    return ["".join(pieces[:at]) + insertion + "".join(pieces[at:]) for at in range(1, len(pieces))]


def test_an_unknown_attribute_is_refused_wherever_it_stands():
    marked = _with_one("{novel = 1 : i32}")
    dictionaries = [found.end() for found in re.finditer(r"\{(?=\"?[\w.-]+\"? = )", PLAIN)][1:]
    added = [PLAIN[:at] + "novel = 1, " + PLAIN[at:] for at in dictionaries]
    assert len(marked) > 30 and len(added) > 8
    for text in marked + added:
        with pytest.raises(ttir.Unmodelled, match="`novel` on") as refusal:
            ttir.read(text)
        assert refusal.value.line <= text.count("\n", 0, text.index("novel")) + 1


@pytest.mark.slow
def test_an_unknown_word_is_passed_over_only_in_a_value_that_has_no_meaning():
    skipped = re.finditer(r'#layout =.*|(num-warps"|noinline|num_stages) =[^}]*|"in range"', PLAIN)
    places = {gap.start() for gap in re.finditer(r"[ \n]", PLAIN)}
    places -= {at for found in skipped for at in range(found.start(), found.end() + 1)}
    assert len(places) > 600
    for at in sorted(places):
        with pytest.raises(ttir.Unreadable):
            ttir.read(f"{PLAIN[:at]} novel {PLAIN[at:]}")


@pytest.mark.parametrize(
    ("body", "named"),
    [
        ("%a = arith.addi %n, %n overflow<nsw, sometimes> : i32", "overflow = <nsw,sometimes>"),
        ("%a = arith.andi %n, %n overflow<nsw> : i32", "`overflow` on arith.andi"),
        ("%a = arith.truncf %x upward : f32 to f16", "`upward` on arith.truncf"),
        ("%a = tt.fp_to_fp %x, rounding = rtp : f32 -> f16", "rounding = rtp"),
        ("%a = arith.cmpf true, %x, %x : f32", "the predicate `true`"),
        ("%a = math.addi %n, %n : i32", "math.addi"),
        ("%a = arith.index_cast %n : i32 to index", "arith.index_cast"),
        ("%a = arith.trunci %n : i32 to i4", "the type i4"),
        ("%a = tt.bitcast %p : !tt.ptr<i32> -> !tt.ptr<i32, 3>", "the type !tt.ptr<i32,3>"),
        ("%a = arith.constant dense_resource<blob> : tensor<4xi32>", "dense_resource"),
        ("tt.store %p, %n {ignore_cta} : !tt.ptr<i32>", "`ignore_cta` on tt.store"),
        ("tt.store %p, %n {tt.constancy = 4 : i32} : !tt.ptr<i32>", "a hint on a tt.store"),
        ("%a = arith.addi %n, %n {tt.divisibility = 0 : i32} : i32", "tt.divisibility = 0"),
        ("%a = tt.atomic_poll acquire, gpu, %p, %n timeout %n : !tt.ptr<i32>, i32 -> i1", "`timeout`"),
        ('%a = tt.elementwise_inline_asm "x" {pure = false} -> i64', "with side effects"),
        ('"use"(%n) : (i32) -> ()', "use is not modelled"),
    ],
)
def test_what_has_no_meaning_here_is_named(body, named):
    with pytest.raises(ttir.Unmodelled, match=re.escape(named)) as refusal:
        ttir.read(function(body))
    assert refusal.value.line == 2


@pytest.mark.parametrize(
    "body",
    [
        "%a = arith.constant dense< > : tensor<64xi32>",
        "%a = arith.constant 256 : i8",
        "%a = arith.constant 1.5 : i32",
        "%a = arith.constant dense<[1, 2, 3]> : tensor<4xi32>",
        "%a = arith.extsi %n : i32 to i8",
        "%a = arith.addi %n, %n : i64",
        "%a = tt.load %p : !tt.ptr<f32>",
        "%a = tt.load %p {isVolatile = true, isVolatile = false} : !tt.ptr<i32>",
        "%a = tt.atomic_load release, gpu, %p : (!tt.ptr<i32>) -> i32",
        "%c = arith.cmpi eq, %n, %n : i32\ncf.cond_br %c, ^a, ^b\n^a:\n%v = arith.addi %n, %n : i32\ncf.br ^b\n"
        "^b:\ntt.store %p, %v : !tt.ptr<i32>",
    ],
)
def test_malformed_text_is_not_called_unmodelled(body):
    with pytest.raises(ttir.Unreadable) as refusal:
        ttir.read(function(body))
    assert not isinstance(refusal.value, ttir.Unmodelled)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("%a = tt.load %p : !tt.ptr<i32>", "%a = tt.load %p evictionPolicy = evict_last {isVolatile = false}"),
        ("%a = arith.addf %x, %x : f32", "%a = arith.addf %x, %x fastmath<none>"),
        ("%a = arith.cmpi ugt, %n, %n : i32", '%a = "arith.cmpi"(%n, %n) <{predicate = 8 : i64}>'),
        ("%a = arith.cmpf ord, %x, %x : f32", '%a = "arith.cmpf"(%x, %x) <{predicate = 7 : i64}>'),
        (
            "%a = arith.addi %n, %n overflow<nuw, nsw> : i32",
            '%a = "arith.addi"(%n, %n) <{overflowFlags = #arith.overflow<nsw, nuw>}>',
        ),
        (
            "%a = tt.atomic_rmw umax, release, cta, %p, %n : (!tt.ptr<i32>, i32) -> i32",
            '%a = "tt.atomic_rmw"(%p, %n) <{atomic_rmw_op = 8 : i32, scope = 2 : i32, sem = 3 : i32}>',
        ),
        (
            "%a = arith.addi %n, %n {tt.divisibility = 8 : i32} : i32",
            "%a = arith.addi %n, %n {tt.divisibility = dense<8> : tensor<1xi32>}",
        ),
    ],
)
def test_two_spellings_of_one_operation_are_read_alike(one, other):
    a = first_op(one)
    b = first_op(f"{other} : {one.rpartition(' : ')[2]}")
    assert (a.name, a.words, a.attrs, a.operands) == (b.name, b.words, b.attrs, b.operands)


def test_a_long_constant_is_read_from_its_bytes():
    op = first_op('%a = arith.constant dense<"0x0100FFFF"> : tensor<2xi16>')
    assert [int(value, 16) for value in op.attrs["value"]] == [1, 0xFFFF]


GENERIC = """"builtin.module"() ({
  "tt.func"() <{arg_attrs = [{tt.divisibility = 16 : i32}, {}], function_type = (!tt.ptr<i32>, i32) -> (), sym_name = "k"}> ({
  ^bb0(%p: !tt.ptr<i32>, %n: i32):
    %0 = "arith.constant"() <{value = 0 : i32}> : () -> i32
    %1 = "arith.constant"() <{value = 1 : i32}> : () -> i32
    %2 = "scf.for"(%0, %n, %1, %n) ({
    ^bb0(%i: i32, %sum: i32):
      %3 = "arith.addi"(%sum, %i) <{overflowFlags = #arith.overflow<none>}> : (i32, i32) -> i32
      "scf.yield"(%3) : (i32) -> ()
    }) : (i32, i32, i32, i32) -> i32
    "tt.store"(%p, %2) : (!tt.ptr<i32>, i32) -> ()
    "tt.return"() : () -> ()
  }) {noinline = false} : () -> ()
}) : () -> ()"""


def test_the_generic_form():
    module = ttir.read(GENERIC)
    (buffer,) = run(module).buffers
    assert module.kernel("k").parameters[0].divisibility == 16
    assert buffer.read(run(module).events[0].offsets, 4).tolist() == [[3], [3]]


SEVERAL = """
module {
  tt.func private @odd() { "novel"() : () -> ()
    tt.return }
  tt.func private @middle() { tt.call @odd() : () -> ()
    tt.return }
  tt.func @top() { tt.call @middle() : () -> ()
    tt.return }
  func.func @good() { return }
  llvm.func @foreign()
}
// -----
tt.func private @odd() { tt.return }
tt.func @top() { tt.call @odd() : () -> ()
  tt.return }
{-# external_resources: { pipeline: "a<b" } #-}
"""


def test_a_refusal_affects_one_function_and_its_callers():
    module = ttir.read(SEVERAL)
    assert module.public == ["top", "good", "foreign", "top#2"]
    assert list(module.functions) == ["good", "odd#2", "top#2"]
    assert [function.name for function in module.reached("top#2")] == ["top#2", "odd#2"]
    for name, problem in ((None, "line 3: novel"), ("top", "line 3: novel"), ("foreign", "line 10: llvm.func")):
        with pytest.raises(ttir.Unmodelled, match=problem):
            module.kernel(name)


def test_a_malformed_function_fails_only_the_strict_reading():
    text = SEVERAL + function("%a = arith.addi %n, %missing : i32")
    with pytest.raises(ttir.Unreadable, match="%missing is not defined"):
        ttir.read(text)
    assert read_functions(text).kernel("good").name == "good"


def test_reading_ends_at_its_deadline():
    with pytest.raises(TimeoutError):
        read_functions(PLAIN, deadline=-1)


def test_the_tables_name_only_known_operations():
    owners = {owner for entry in attributes.NO_MEANING for owner in entry.owners} | set(attributes.WORDS)
    assert all(map(rules.is_known, owners - {attributes.MODULE, attributes.FUNCTION, attributes.PARAMETER}))


def damaged(text, chance):
    words = re.findall(r"[%^@!#]?[\w.-]+|\s+|.", text)
    for _ in range(chance.randint(1, 2)):
        at = chance.randrange(len(words))
        alike = [word for word in words if word[:1] == words[at][:1] or (word[:1].isalnum() and words[at].isalnum())]
        replacement = chance.choice([chance.choice(alike), chance.choice(alike), chance.choice(words), ""])
        words[at : at + chance.choice([0, 1, 1, 1, 2, 5])] = [replacement]
    return "".join(words)


@pytest.mark.parametrize("text", [PLAIN, GENERIC, SEVERAL], ids=["custom", "generic", "several"])
def test_damaged_text_is_refused_or_runs(text):
    chance = random.Random(1)
    outcomes = set()
    for _ in range(300):
        mutant = damaged(text, chance)
        try:
            module = ttir.read(mutant)
            outcomes.add("read")
            with contextlib.suppress(ttir.Undefined):
                run(module)
        except ttir.Unreadable as refusal:
            outcomes.add("refused")
            assert 1 <= refusal.line <= mutant.count("\n") + 1
    assert outcomes == {"read", "refused"}
