"""`repro.py` and `repro.c` for clang."""

from ...reproducer import FIND_ORACLES, indented, script
from ...target import Reproduction
from . import builds, judging

_HEAD = '''\
source = """\\
{source}"""
clang = [os.environ.get("FENCEPOST_CC", "clang")]
linker = [*clang, "-nostdlib"]
if importlib.util.find_spec("ziglang") and "FENCEPOST_CC" not in os.environ:
    clang, linker = ([sys.executable, "-m", "ziglang", tool] for tool in ("clang", "ld.lld"))
with tempfile.TemporaryDirectory() as folder:
    flags = "{flags}".split()
    if subprocess.run([*clang, "-x", "c", "-", *flags, "-o", f"{{folder}}/a"], input=source, text=True).returncode:
        return "crash"'''
_CALL = """\
    subprocess.run([*linker, "-shared", f"{{folder}}/a", "-o", f"{{folder}}/a.so"])
    f = ctypes.CDLL(f"{{folder}}/a.so").f
before, p, out = ({memory:#x}).to_bytes({size}, "little"), mmap.mmap(-1, 4096), (ctypes.c_uint64 * {outputs})()
p[:] = before.ljust(4096, b"\\xa5")
f(ctypes.byref(ctypes.c_char.from_buffer(p)), (ctypes.c_uint64 * 4)({inputs}), out)
for label, region, start, bits, want in {values}:
    if (got := (int.from_bytes({{"p": p, "out": out}}[region], "little") >> start) % (1 << bits)) != want:
        print(label, "is", got, "and not", want)
        return "wrong"
return "wrong" if any(p[at] != before[at] for at in {untouched}) or set(p[{size} :]) != {{0xA5}} else "right\""""
_CHECK = f"""\
    ir = open(f"{{{{folder}}}}/a").read()
{FIND_ORACLES}
from llvm import Bits, Outcome, Region, Word, check  # fencepost's meaning of LLVM IR, which needs z3-solver
regions = dict(p=Region.of({{p}}, {{alignment}}), inputs=Region.of(Word(256, {{inputs:#x}})), out=Region.of({{out}}))
values = [Bits(label, region, start, Word(bits, want)) for label, region, start, bits, want in {{values}}]
print(found := check(ir, "f", regions, [Outcome(values, {{untouched}})]{{semantics}}))
return "wrong" if found else "right\""""


def reproducer(case: builds.BitfieldCase, what: Reproduction) -> dict[str, bytes]:
    failure, source, build = what.failure, "".join(builds.text(case, "f")), builds.builds(case)[what.failure.build]
    flags = " ".join(build["flags"])
    steps = _HEAD.format(source=source, flags=flags)
    if failure.expected == judging.COMPILES:
        steps += '\nreturn "right"'
    else:
        inputs, memory = judging.unknowns(case.program, failure.witness)
        regions, (expected,) = judging.specification(case.program, inputs, memory)
        values = [(each.label, each.region, each.start, *each.word) for each in expected.values]
        size, out = len(regions["p"].cells), len(regions["out"].cells)
        if build["label"] in builds.STAGES:
            steps += "\n" + _CHECK.format(
                p=f"Word({memory.bits}, {memory.value:#x})" if "filled" in case.program.objects else size,
                alignment=regions["p"].alignment,
                inputs=sum(each.value << 64 * at for at, each in enumerate(inputs)),
                out=out,
                values=values,
                untouched=list(expected.untouched) if failure.detail == "location" else [],
                semantics=f', uninitialised="{case.uninitialised}", lowered="{case.lowering}"' * case.what_if,
            )
        else:
            untouched, given = [byte for *_, byte in expected.untouched], ", ".join(hex(each.value) for each in inputs)
            fields = {"memory": memory.value, "size": size, "outputs": out // 8, "values": values}
            steps += "\n" + _CALL.format(**fields, inputs=given, untouched=untouched)
    imports = {"importlib.util", "tempfile"} | {name for name in ("ctypes", "mmap") if f"{name}." in steps}
    wrong = "crash" if failure.expected == judging.COMPILES else "wrong"
    return {
        "repro.py": script(
            what, "def attempt():\n" + indented(steps), wrong=wrong, right=["right"], imports=imports, variables={}
        ),
        "repro.c": f"// RUN: %clang {flags} %s -o -\n{source}".encode(),
    }
