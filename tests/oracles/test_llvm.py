"""The LLVM IR oracle against the Language Reference. Each rule is shown broken, beside a twin that keeps it."""

import re

import pytest

from fencepost.oracles import llvm
from fencepost.oracles.llvm import vocabulary
from fencepost.oracles.llvm.poison import poisoned
from fencepost.oracles.llvm.words import variable

MODULE = """\
@k = private unnamed_addr constant [2 x i8] c"\\00\\07", align 1
declare noalias ptr @malloc(i64 noundef) allockind("alloc,uninitialized") allocsize(0) "alloc-family"="malloc"
declare void @free(ptr allocptr captures(none))
define void @f(ptr {in} %in, ptr {out} %out) {function} {{
entry:
  %x = load i8, ptr %in
  %m = alloca [4 x i8], align 4
{body}
  ret void
}}
{rest}
!0 = !{{}}
!1 = !{{!"root"}}
!2 = !{{!"char", !1, i64 0}}
!3 = !{{!"int", !2, i64 0}}
!4 = !{{!"float", !2, i64 0}}
!5 = !{{!"pair", !3, i64 0, !3, i64 4}}
!char = !{{!2, !2, i64 0}}
!int = !{{!3, !3, i64 0}}
!float = !{{!4, !4, i64 0}}
!first = !{{!5, !3, i64 0}}
!second = !{{!5, !3, i64 4}}
"""
COPY = "store i8 %x, ptr %out"
THROUGH_Q = "store i8 %x, ptr %q; %r = load i8, ptr %q; store i8 %r, ptr %out"
FROM_M = "%r = load i8, ptr %m; store i8 %r, ptr %out"
START = "call void @llvm.lifetime.start.p0(ptr %m)"
END = "call void @llvm.lifetime.end.p0(ptr %m)"
HEAP = "%q = call ptr @malloc(i64 4)"
FREE = "call void @free(ptr %q)"
X = variable("x", 8)


def judge(body=COPY, rest="", **attributes):
    """`@f` must leave the byte `%x` in the first of the two bytes at `%out`. Lines end in semicolons."""
    fields = {"in": "", "out": "", "function": "", **attributes}
    rest = re.sub("; ?", "\n", rest)
    text = MODULE.format(body=body.replace("; ", "\n"), rest=rest, **fields)
    regions = {"in": llvm.Region.of(X), "out": llvm.Region.of(2)}
    return llvm.check(text, "f", regions, [llvm.Outcome([llvm.Bits("r", "out", 0, X)], [("neighbour", "out", 1)])])


def twins(*parts):
    """The right and the wrong program, from parts in which `«right|wrong»` marks where they differ."""
    return ([re.sub(r"«(.*?)\|(.*?)»", side, each) for each in parts] for side in (r"\1", r"\2"))


def assert_only_the_second_is(found, *parts, names=("body", "rest")):
    right, wrong = (judge(**dict(zip(names, each, strict=False))) for each in twins(*parts))
    assert right is None
    assert wrong is not None
    assert found in f"{wrong.kind}: {wrong.description}"


@pytest.mark.parametrize(
    ("body", "found"),
    [
        (f"{START}; store i8 %x, ptr %m; «|{END}; »{FROM_M}", "r is poison"),
        (f"{START}; {END}; «{START}; |»store i8 %x, ptr %m; {COPY}", "outside its lifetime"),
        (f"store i8 %x, ptr %m; «|{START}; »{COPY}", "outside its lifetime"),
        (f"{START}; {END}; «%r = load i8, ptr %m|store i8 0, ptr %m»; {COPY}", "outside its lifetime"),
        (f"{HEAP}; «{THROUGH_Q}; {FREE}|{FREE}; {THROUGH_Q}»", "released"),
        (f"{HEAP}; {FREE}; «call void @free(ptr null)|{FREE}»; {COPY}", "released"),
        (f"{HEAP}; call void @free(ptr «%q|%m»); {COPY}", "frees what"),
        (f"{HEAP}; %e = getelementptr i8, ptr %q, i64 «0|1»; call void @free(ptr %e); {COPY}", "frees what"),
        (f"«%r = load i8, ptr @k|store i8 0, ptr @k»; {COPY}", "constant @k"),
        (f"call void @llvm.memset.p0.i64(ptr @k, i8 0, i64 «0|1», i1 false); {COPY}", "constant @k"),
        (f"call void @llvm.memset.p0.i64(ptr %m, i8 0, i64 «4|-1», i1 false); {COPY}", "out of bounds"),
        (f"call void @llvm.memcpy.p0.p0.i64(ptr null, ptr poison, i64 «0|1», i1 false); {COPY}", "no valid pointer"),
        (f"call void @llvm.memset.p0.i64(ptr align «4|8» %m, i8 0, i64 4, i1 false); {COPY}", "misaligned"),
        (f"%q = getelementptr i8, ptr %m, i64 1; store i16 0, ptr %q«, align 1|»; {COPY}", "misaligned"),
    ],
)
def test_the_life_of_memory(body, found):
    assert_only_the_second_is(found, body)


@pytest.mark.parametrize(
    "operands",
    [
        "«memmove|memcpy».p0.p0.i64(ptr %q, ptr %m, i64 2",
        "memcpy.p0.p0.i64(ptr «%m|%q», ptr %m, i64 2",
        "memcpy.p0.p0.i64(ptr %m, ptr %q, i64 «1|2»",
    ],
)
def test_a_copy_may_overlap_only_wholly(operands):
    assert_only_the_second_is(
        "overlap", f"%q = getelementptr i8, ptr %m, i64 1; call void @llvm.{operands}, i1 false); {COPY}"
    )


@pytest.mark.parametrize(
    ("there", "back", "flag"),
    [
        ("inbounds i8, ptr %m, i64 «4|5»", "«-4|-5»", "inbounds"),
        ("«|inbounds» i8, ptr %m, i64 -1", "1", "inbounds"),
        ("«|inbounds» [4 x i8], ptr %m, i64 2, i64 -8", "0", "inbounds"),
        ("«nusw|nuw» i8, ptr %two, i64 -2", "0", "nuw"),
        ("«nusw|nuw» i8, ptr %two, i8 -2", "0", "nuw"),
        ("«|nusw» i32, ptr %m, i64 4611686018427387904", "0", "nusw"),
        ("«|nuw» i32, ptr %m, i64 4611686018427387904", "0", "nuw"),
        ("«|nusw» i8, ptr %m, i128 18446744073709551616", "0", "nusw"),
        ("nusw i8, ptr %m, i64 «-4|-4096»", "«4|4096»", "nusw"),
    ],
)
def test_a_false_flag_makes_an_address_poison(there, back, flag):
    body = f"%two = getelementptr i8, ptr %m, i64 2; %far = getelementptr {there}"
    body += f"; %q = getelementptr i8, ptr %far, i64 {back}"
    assert_only_the_second_is(f"`{flag}` is false", f"{body}; {THROUGH_Q}")
    _, (unused,) = twins(body)
    assert judge(f"{unused}; {COPY}") is None


def test_a_constant_address_keeps_its_flags_and_its_place():
    address = "getelementptr (i8, ptr getelementptr «|inbounds» (i8, ptr @k, i64 3), i64 -2)"
    assert_only_the_second_is("`inbounds` is false", f"%r = load i8, ptr {address}; {COPY}")
    found = judge("%q = getelementptr inbounds i8, ptr %m, i64 9; " + THROUGH_Q)
    assert found.out_of_bounds[:2] == ("%m", 9)


def test_a_struct_is_stored_with_the_padding_at_its_end():
    body = "%e = getelementptr i8, ptr %m, i64 3; store i8 %x, ptr %e"
    body += "; store «<{ i16, i8 }>|{ i16, i8 }» zeroinitializer, ptr %m; %r = load i8, ptr %e; store i8 %r, ptr %out"
    assert_only_the_second_is("wrong", body)


PADDING = "store i1 false, ptr %m; %w = load «i1|i8», ptr %m; %z = zext «i1|i8» %w to i16; %n = trunc i16 %z to i8"
PADDING += "; %r = or i8 %n, %x; store i8 %r, ptr %out"
NARROWED = (
    "store i8 VALUE, ptr %m; %w = load i1, ptr %m; %n = zext i1 %w to i8; %r = or i8 %n, %x; store i8 %r, ptr %out"
)


def test_the_padding_of_an_odd_width_is_unspecified_until_llvm_23():
    old, new = (f'!9 = !{{!"clang version {each}"}}' for each in ("22.1.8", "23.1.0"))
    assert_only_the_second_is("wrong", PADDING)
    assert_only_the_second_is("wrong", PADDING, old)
    assert [judge(body, new) for (body,) in twins(PADDING)] == [None, None]
    assert judge(NARROWED.replace("VALUE", "0"), old).kind == "wrong"
    assert_only_the_second_is("poison", NARROWED.replace("VALUE", "«0|2»"), new)


@pytest.mark.parametrize(
    ("body", "found"),
    [
        ("%c = icmp «|samesign» eq i8 %x, 1; %r = select i1 %c, i8 1, i8 %x", "poison"),
        ("%h = and i8 %x, «15|31»; %l = and i8 %x, -16; %r = or disjoint i8 %h, %l", "poison"),
        ("%w = zext i8 %x to i16; %r = trunc «nuw|nsw» i16 %w to i8", "poison"),
        ("%w = zext «|nneg» i8 %x to i16; %r = trunc i16 %w to i8", "poison"),
        ("%z = lshr «|exact» i8 %x, 7; %n = and i8 %z, 0; %r = or i8 %n, %x", "poison"),
        ("%d = or i8 undef, «1|0»; %z = udiv i8 0, %d; %r = or i8 %z, %x", "traps"),
        ("%z = srem i8 «-127|-128», -1; %r = or i8 0, %x", "traps"),
        ("%z = sdiv i8 poison, «1|-1»; %r = or i8 0, %x", "traps"),
        ("%z = urem <2 x i8> splat (i8 1), <i8 1, i8 «1|0»>; %r = or i8 0, %x", "traps"),
        ("%r = load i8, ptr %in, !range !«all|some»", "poison"),
        ("%l = load i8, ptr %in, !range !some«|, !noundef !0»; %r = or i8 0, %x", "poison reaches"),
        ("store i8 0, ptr %m; %l = load «{ i8 }|{ i8, i8 }», ptr %m, !noundef !0; %r = or i8 0, %x", "reaches"),
        ("%r = call «|range(i8 0, -1)» i8 @llvm.umax.i8(i8 %x, i8 0)", "poison"),
        ("%c = icmp ule i8 %x, «-1|-2»; call void @llvm.assume(i1 %c); %r = or i8 0, %x", "is false"),
    ],
)
def test_flags_and_metadata_of_values(body, found):
    ranges = "!all = !{i8 0, i8 7, i8 7, i8 0};!some = !{i8 0, i8 7}"
    assert_only_the_second_is(found, f"{body}; store i8 %r, ptr %out", ranges)


@pytest.mark.parametrize(
    ("pointer", "metadata"),
    [
        ("«%m|null»", "!nonnull !0, !noundef !0"),
        ("«%m|@k»", "!align !four, !noundef !0"),
        ("«%m|@k»", "!dereferenceable !four"),
        ("«%m|null»", "!dereferenceable !four"),
        ("«null|@k»", "!dereferenceable_or_null !four"),
    ],
)
def test_metadata_of_a_loaded_pointer(pointer, metadata):
    body = f"%s = alloca ptr; store ptr {pointer}, ptr %s; %q = load ptr, ptr %s, {metadata}; {COPY}"
    assert_only_the_second_is("undefined", body, "!four = !{i64 4}")


@pytest.mark.parametrize(
    ("type_", "attributes", "argument"),
    [
        ("{ i8, i8 }", "noundef", "{ i8 1, i8 «2|undef» }"),
        ("[1 x <2 x i8>]", "noundef", "[<2 x i8> <i8 1, i8 «2|poison»>]"),
        ("ptr", "noundef", "getelementptr inbounds (i8, ptr @k, i64 «2|3»)"),
        ("ptr", "noundef nonnull", "«@k|null»"),
        ("ptr", "«|noundef» nonnull", "null"),
        ("ptr", "noundef align «1|2»", "@k"),
        ("ptr", "dereferenceable(«2|3»)", "@k"),
        ("ptr", "dereferenceable«_or_null|»(1)", "null"),
        ("i8", "noundef range(i8 -1, «4|3»)", "3"),
        ("<2 x i8>", "noundef range(i8 0, 2)", "<i8 1, i8 «0|2»>"),
        ("float", "noundef nofpclass(nan «pzero|zero»)", "-0.0"),
        ("double", "noundef nofpclass(«qnan inf|snan»)", "0x7FF0000000000001"),
        ("half", "noundef nofpclass(«norm nsub|128»)", "0xH0001"),
    ],
)
@pytest.mark.parametrize("place", ["argument", "parameter", "result", "call's result"])
def test_attributes_of_a_value_hold_wherever_they_are_written(type_, attributes, argument, place):
    at = {each: attributes if each == place else "" for each in ("argument", "parameter", "result", "call's result")}
    call = f"""%v = call {at["call's result"]} {type_} @g({type_} {at["argument"]} {argument}); {COPY}"""
    callee = f"define {at['result']} {type_} @g({type_} {at['parameter']} %a) {{; ret {type_} %a; }}"
    assert_only_the_second_is("undefined", call, callee)


@pytest.mark.parametrize(
    ("name", "attributes", "found"),
    [
        ("in", "«readonly|readnone»", "`readnone`"),
        ("in", "«readonly|writeonly»", "poison"),
        ("in", "«|initializes((0, 1))»", "poison"),
        ("out", "«writeonly|readonly»", "`readonly`"),
        ("out", "initializes((0, «1|2»))", "stray-store"),
        ("out", "«dead_on_unwind|dead_on_return»", "poison"),
        ("out", "writable dereferenceable(«1|2»)", "stray-store"),
        ("out", "sret(«i16|i32»)", "out of bounds"),
        ("function", "memory(«argmem|inaccessiblemem»: readwrite)", "memory effects"),
        ("function", "memory(readwrite, argmem: «readwrite|read»)", "memory effects"),
        ("function", "memory(«readwrite|write»)", "poison"),
        ("function", "«argmemonly|readonly»", "memory effects"),
        ("function", "«willreturn|noreturn»", "`noreturn`"),
    ],
)
def test_attributes_of_the_function_itself(name, attributes, found):
    assert_only_the_second_is(found, attributes, names=[name])


STORES = "store i8 %v, ptr %a; ret void"
TWO = "define void @g(ptr {} %a, ptr %b, i8 %v) {{; {}; }}"


@pytest.mark.parametrize(
    ("body", "callee", "found"),
    [
        (f"call void @g(ptr «|readonly» %m, ptr null, i8 %x); {FROM_M}", TWO.format("", STORES), "`readonly`"),
        (f"call void @g(ptr %m, ptr null, i8 %x) «#1|#0»; {FROM_M}", TWO.format("", STORES), "memory effects"),
        (f"«|tail» call void @g(ptr %m, ptr null, i8 %x); {FROM_M}", TWO.format("", STORES), "tail call"),
        (f"call void @g(ptr %m, ptr null, i8 %x); {FROM_M}", TWO.format("«|dead_on_return(1)»", STORES), "poison"),
        (
            f"call void @g(ptr %m, ptr «%in|%m», i8 %x); {FROM_M}",
            TWO.format("noalias", f"%l = load i8, ptr %b; {STORES}"),
            "`noalias`",
        ),
        (
            f"call void @g(ptr %m, ptr %m, i8 %x); {COPY}",
            TWO.format("noalias", "%l = load i8, ptr %b; «%k = load i8|store i8 0», ptr %a; ret void"),
            "`noalias`",
        ),
        (
            f"store i8 %x, ptr %m; call void @g(ptr %m, ptr null, i8 %x); {FROM_M}",
            TWO.format("initializes((«1, 2|0, 1»))", "ret void"),
            "wrong",
        ),
        (
            "store i8 %x, ptr %m; call void @g(ptr %m, ptr %out, i8 %x)",
            TWO.format("writeonly", "«store i8 %v, ptr %a; |»%l = load i8, ptr %a; store i8 %l, ptr %b; ret void"),
            "poison",
        ),
        (
            f"store i8 %x, ptr %m; call void @g(ptr «byval(i8)|» %m, ptr null, i8 0); {FROM_M}",
            TWO.format("«byval(i8)|»", STORES),
            "wrong",
        ),
        (
            f"tail call void @g(ptr byval(i8) align «4|8» %m, ptr null, i8 0); {COPY}",
            TWO.format("byval(i8) align «4|8»", STORES),
            "misaligned",
        ),
        (
            f"%s = alloca ptr; call void @g(ptr %m, ptr %s, i8 0); %q = load ptr, ptr %s; {THROUGH_Q}",
            TWO.format("captures(«provenance|address, read_provenance»)", "store ptr %a, ptr %b; ret void"),
            "not to capture",
        ),
        (
            f"%s = alloca ptr; call void @g(ptr %m, ptr %s, i8 0); %q = load ptr, ptr %s; %l = load i8, ptr %q; {COPY}",
            TWO.format("«captures(read_provenance)|nocapture»", "store ptr %a, ptr %b; ret void"),
            "not to capture",
        ),
        (
            f"%q = call ptr @g(ptr %m); {THROUGH_Q}",
            "define ptr @g(ptr captures(«ret: address, provenance|none») %a) {; ret ptr %a; }",
            "not to capture",
        ),
        (
            f"%q = call ptr @g(ptr %m); {THROUGH_Q}",
            "define ptr @g(ptr %a) {; %l = alloca i8; ret ptr «%a|%l»; }",
            "released",
        ),
        (
            f"%q = call ptr @g(ptr %m); {THROUGH_Q}",
            "define noalias ptr @g(ptr %a) {; %h = call ptr @malloc(i64 1); ret ptr «%h|%a»; }",
            "no new allocation",
        ),
        (
            f"{HEAP}; call void @g(ptr %q); {COPY}",
            "define void @g(ptr %a) nofree {; %h = call ptr @malloc(i64 1); call void @free(ptr «%h|%a»); ret void; }",
            "`nofree`",
        ),
        (
            f"{HEAP}; call void @g(ptr %q, ptr %q, i8 0); {COPY}",
            TWO.format("nofree", "call void @free(ptr «%b|%a»); ret void"),
            "`nofree`",
        ),
        (
            "%r = call i8 @g(i8 «%x|0», i8 %x); store i8 %r, ptr %out",
            "define i8 @g(i8 returned %a, i8 %b) {; ret i8 %b; }",
            "wrong",
        ),
    ],
)
def test_attributes_of_a_call(body, callee, found):
    groups = ";attributes #0 = { nounwind memory(none) };attributes #1 = { memory(argmem: write) }"
    assert_only_the_second_is(found, body, callee + groups)


def test_what_a_function_does_to_its_own_stack_is_no_memory_effect():
    callee = "define i8 @g(i8 %v) memory(none) {; %s = alloca i8; store i8 %v, ptr %s; %l = load i8, ptr %s"
    callee += "; %z = load i8, ptr @k; %r = or i8 %l, %z; ret i8 %r; }"
    assert judge("%r = call i8 @g(i8 %x); store i8 %r, ptr %out", callee) is None


def test_each_path_of_a_callee_returns_to_its_own_memory():
    callee = "define void @g(ptr writeonly initializes((0, 1)) %a, i8 %v) {; %c = icmp eq i8 %v, 0"
    callee += "; switch i1 %c, label %other [; i1 true, label %zero; ];zero:; «store i8 0, ptr %a; |»ret void"
    callee += ";other:; store i8 %v, ptr %a; ret void; }"
    assert_only_the_second_is("wrong", f"store i8 %x, ptr %m; call void @g(ptr %m, i8 %x); {FROM_M}", callee)


@pytest.mark.parametrize("tags", ["!int «!char|!float»", "!first «!int|!second»", "«!float|!second» !float"])
def test_accesses_of_types_that_cannot_alias_do_not_meet(tags):
    store, load = tags.split()
    body = f"store i32 0, ptr %m, !tbaa {store}; %l = load i32, ptr %m, !tbaa {load}; {COPY}"
    assert_only_the_second_is("`!tbaa`", body)


@pytest.mark.parametrize(
    ("fields", "found"), [("i64 «0|1», i64 1, !char", "wrong"), ("i64 0, i64 1, «!int|!float»", "`!tbaa`")]
)
def test_a_copy_keeps_only_the_fields_that_it_names(fields, found):
    body = "call void @llvm.memcpy.p0.p0.i64(ptr %m, ptr %in, i64 1, i1 false), !tbaa.struct !fields"
    body += "; %r = load i8, ptr %m, !tbaa !int; store i8 %r, ptr %out"
    assert_only_the_second_is(found, body, f"!fields = !{{{fields}}}")


@pytest.mark.parametrize(
    ("name", "program"),
    [
        ("fancy", {"body": "%r = add fancy i8 %x, 0"}),
        ("exact", {"body": "%r = add exact i8 %x, 0"}),
        ("nnan", {"body": "%r = select nnan i1 true, float 0.0, float 0.0"}),
        ("nnan", {"body": "br label %b; b:; %r = phi nnan float [ 0.0, %entry ]"}),
        ("volatile", {"body": "store volatile i8 0, ptr %m"}),
        ("volatile", {"body": "call void @llvm.memset.p0.i64(ptr %m, i8 0, i64 1, i1 true)"}),
        ("atomic", {"body": "%r = load atomic i8, ptr %m seq_cst, align 1"}),
        ("!invariant.load", {"body": "%r = load i8, ptr %m, !invariant.load !0"}),
        ("!noalias", {"body": "store i8 0, ptr %m, !noalias !0"}),
        ("!fancy", {"body": "br label %b, !fancy !0; b:"}),
        ("addrspace", {"body": "%r = alloca i8, align 1, addrspace(5)"}),
        ("addrspace(1)", {"body": "%r = load i8, ptr addrspace(1) null"}),
        ("inrange", {"body": "%r = load i8, ptr getelementptr inrange(0, 1) (i8, ptr @k, i64 0)"}),
        ("vscale", {"body": "%r = alloca <vscale x 2 x i8>"}),
        ("x86_fp80", {"body": "%r = alloca x86_fp80"}),
        ("ptrtoint", {"body": "%r = ptrtoint ptr %m to i64"}),
        ('"align"', {"body": 'call void @llvm.assume(i1 true) [ "align"(ptr %m, i64 64) ]'}),
        ("llvm.umax.fancy", {"body": "%r = call i8 @llvm.umax.fancy.i8(i8 0, i8 0)"}),
        (
            "unordered",
            {"body": "call void @llvm.memcpy.element.unordered.atomic.p0.p0.i64(ptr %m, ptr %m, i64 1, i32 1)"},
        ),
        ("freeze_all", {"body": "call void @freeze_all(ptr %m)"}),
        ("allocsize", {"body": "%q = call ptr @malloc(i64 1) allocsize(0, 0)"}),
        ("lifetime", {"body": "call void @llvm.lifetime.end.p0(ptr %out)"}),
        ("recursion", {"body": "call void @f(ptr %in, ptr %out)"}),
        ("fastcc", {"body": "call fastcc void @g()", "rest": "define void @g() {; ret void; }"}),
        ("signext", {"body": "call void @g(i8 signext 0)", "rest": "define void @g(i8 zeroext %a) {; ret void; }"}),
        ("another type", {"body": "call void @g(i16 0)", "rest": "define void @g(i8 %a) {; ret void; }"}),
        ("weak", {"body": "call void @g()", "rest": "define weak void @g() {; ret void; }"}),
        ("thread_local", {"body": "%r = load i8, ptr @t", "rest": "@t = thread_local constant i8 0"}),
        ("variable @t", {"body": "%r = load i8, ptr @t", "rest": "@t = global i8 0"}),
        ("swifterror", {"out": "swifterror"}),
        ("captures(fancy)", {"out": "captures(fancy)"}),
        ("null_pointer_is_valid", {"function": "#0", "rest": "attributes #0 = { null_pointer_is_valid }"}),
        ('"fancy"', {"function": '"fancy"="true"'}),
        ("fancy", {"function": "memory(readwrite, fancy: none)"}),
        ("layout E", {"rest": 'target datalayout = "E-m:e"'}),
        ("layout p:32:32", {"rest": 'target datalayout = "e-p:32:32"'}),
    ],
)
def test_what_is_not_modelled_is_refused_by_name(name, program):
    with pytest.raises(llvm.Outside, match=re.escape(name).replace("signext", "(sign|zero)ext")):
        judge(**program)


@pytest.mark.parametrize(
    ("body", "named"),
    [
        ("store i16 %x, ptr %out", "%x with another type"),
        ("%r = add i16 %x, 1", "%x with another type"),
        ("%r = extractvalue {i8, i8} %x, 0", "%x with another type"),
        ("%r = call i8 @g()", "another type of result"),
        ("br label %nowhere", "%nowhere, which is no block"),
        ("br label %next; next:; %r = phi i8 [0, %other]", "no value for %entry"),
        ("%r = shufflevector <1 x i8> <i8 1>, <1 x i8> <i8 2>, <1 x i32> <i32 2>", "past the end"),
        ("%r = getelementptr {i8, i8}, ptr %m, i32 0, i32 2", "a field that its type lacks"),
        ("%r = getelementptr i8, ptr %m, i32 0, i32 0", "a field that its type lacks"),
        ("%r = load i8, ptr %in, align 0", "`align 0`"),
        ("call void @free(ptr align 3 null)", "`align 3`"),
    ],
)
def test_malformed_ir_is_refused_and_not_judged(body, named):
    with pytest.raises(llvm.Outside, match=named):
        judge(f"{body}; {COPY}", "define i8 @g() {; ret void; }")


def test_what_has_no_meaning_changes_nothing():
    body = "%r = load i8, ptr %in, !nontemporal !0, !dbg !0\t;a comment; store i8 «%r|0», ptr %out"
    assert_only_the_second_is(
        "wrong", body, 'local_unnamed_addr uwtable(sync) "target-cpu"="x"', names=["body", "function"]
    )
    words = [word for words in vocabulary.WITHOUT_MEANING.values() for word in words.split()]
    assert len(words) == len(set(words))


def test_a_refusal_affects_only_its_own_function():
    odd = "define x86_fp80 @odd(i8 fancy %a, ...) {; %r = fancy i8 %a; }"
    assert judge(rest=odd) is None
    text = "define token @odd() {\n  unreachable\n}\ndefine void @g() {\n  %a = alloca i8, i64 poison\n  ret void\n}"
    found = poisoned(text)
    assert next(found)[0] == "an allocation's size"
    with pytest.raises(llvm.Outside, match="token"):
        next(found)


def test_an_address_that_cannot_be_read_is_not_taken_for_clean():
    with pytest.raises(llvm.Outside, match="vscale"):
        list(poisoned("define void @g() {\n  %v = load <vscale x 2 x i8>, ptr poison\n  ret void\n}"))
