"""`repro.py` and `repro.c` for clang."""

from ....oracles import llvm
from ....oracles.llvm.words import joined
from ...reproducer import FIND_ORACLES, indented, script
from ...target import Reproduction
from ...verdicts import Stage
from ..excerpts import excerpt
from .builds import BitfieldCase, builds, text
from .judging import Aspect, Counterexample, specification, unknowns

_COMPILE = '''\
source = """\\
{source}"""
{tools} = find_tools()
try:
    output = compile_c(compiler, source, "{flags}".split())
except subprocess.CalledProcessError:
    return "crash"'''
_CALL = """\
with tempfile.TemporaryDirectory() as folder:
    library = load_library(linker, output, folder)
before = bytes.fromhex("{memory}")
result = call(library.f, before, [{inputs}], {outputs})
for label, region, start, bits, want in {values}:
    if (got := (int.from_bytes(result[region], "little") >> start) % (1 << bits)) != want:
        print(label, "is", got, "and not", want)
        return "wrong"
return "wrong" if result["beside"] or any(result["p"][at] != before[at] for at in {untouched}) else "right\""""
_PROVE = """\
{find_oracles}
from llvm import Bits, Outcome, Region, Word, check  # fencepost's meaning of LLVM IR, which needs z3-solver
regions = dict(p=Region.of({p}, {alignment}), inputs=Region.of(Word(256, {inputs:#x})), out=Region.of({out}))
values = [Bits(label, region, start, Word(bits, want)) for label, region, start, bits, want in {values}]
violation = check(output.decode(), "f", regions, [Outcome(values, {untouched})]{semantics})
print(violation)
return "wrong" if violation else "right\""""


def reproducer(case: BitfieldCase, what: Reproduction) -> dict[str, bytes]:
    failure = what.failure
    build = builds(case)[failure.build]
    source = "".join(text(case, "f"))
    flags = " ".join(build["flags"])
    functions = ["find_tools", "compile_c"]
    tools = "compiler, _"
    imports: set[str] = set()
    if failure.stage is Stage.COMPILE:
        ending = 'return "right"'
    elif build["emits_ir"]:
        ending = _proof(case, failure.witness)
    else:
        ending = _call(case, failure.witness)
        functions += ["load_library", "call"]
        tools = "compiler, linker"
        imports.add("tempfile")
    steps = [excerpt("clang", *functions), _COMPILE.format(source=source, tools=tools, flags=flags), ending]
    body = "def attempt():\n" + indented("\n".join(steps))
    wrong = "crash" if failure.stage is Stage.COMPILE else "wrong"
    return {
        "repro.py": script(what, body, wrong=wrong, right=["right"], imports=imports, variables={}),
        "repro.c": f"// RUN: %clang {flags} %s -o -\n{source}".encode(),
    }


def _values(expected: llvm.Outcome) -> list[tuple[str, str, int, int, int]]:
    return [(label, region, start, word.bits, word.value) for label, region, start, word in expected.values]


def _call(case: BitfieldCase, witness: Counterexample) -> str:
    inputs, memory = unknowns(case.program, witness.known)
    regions, (expected,) = specification(case.program, inputs, memory)
    return _CALL.format(
        memory=memory.value.to_bytes(len(regions["p"].cells), "little").hex(),
        inputs=", ".join(hex(word.value) for word in inputs),
        outputs=len(regions["out"].cells) // 8,
        values=_values(expected),
        untouched=[byte for _, _, byte in expected.untouched],
    )


def _proof(case: BitfieldCase, witness: Counterexample) -> str:
    inputs, memory = unknowns(case.program, witness.known)
    regions, (expected,) = specification(case.program, inputs, memory)
    return _PROVE.format(
        find_oracles=FIND_ORACLES,
        p=f"Word({memory.bits}, {memory.value:#x})" if "filled" in case.program.objects else len(regions["p"].cells),
        alignment=regions["p"].alignment,
        inputs=joined(inputs).value,
        out=len(regions["out"].cells),
        values=_values(expected),
        untouched=list(expected.untouched) if witness.aspect is Aspect.LOCATION else [],
        semantics=f', uninitialised="{case.uninitialised}", lowered="{case.lowering}"' if case.what_if else "",
    )
