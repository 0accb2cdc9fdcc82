"""`repro.py` for a program that IREE compiles."""

import onnx.printer

from ....oracles.tensor import Case, evaluate
from ....oracles.tensor.onnx import ONNX
from ...reproducer import FIND_ORACLES, indented, script
from ...target import Reproduction
from ..tensor.literals import WORDS, ending, literal
from . import programs
from .mlir import Writer

POISON = "poison"
_HEAD = '''\
import numpy as np, iree.compiler, iree.runtime
text = """
{text}"""
folder = tempfile.mkdtemp()'''
_IMPORT = """\
import onnx.parser
from iree.compiler.extras import onnx_importer
info = onnx_importer.ModelInfo(onnx.parser.parse_model(text))
module = info.create_module(context=iree.compiler.ir.Context()).operation
onnx_importer.NodeImporter.define_function(info.main_graph, module).import_all()
text = module.get_asm()"""
_COMPILE = """\
try:
    binary = iree.compiler.compile_str(text, extra_args={flags})
except iree.compiler.CompilerToolError as error:
    print(str(error)[:2000])
    return "crash" if "Stack dump" in str(error) or "Error code: -" in str(error) else "refused\""""
_RUN = """\
context = iree.runtime.SystemContext(config=iree.runtime.Config("{driver}"))
context.add_vm_module(module := iree.runtime.VmModule.copy_buffer(context.instance, binary))
try:
    results = context.modules[module.name].main({arguments})
    results = [np.array(each.to_host()) for each in {results}]
except (RuntimeError, ValueError, IndexError) as error:
    print(error)
    return "refused"
print(results)"""
_STAGE = "iree.runtime.array_interop.BufferCompatibility = type('', (), dict(IMPORTABLE=0))  # Copy results by staging."
_HIP_FLAG = """\
old = not any("rocm-target=" in each for each in iree.compiler.api.Session().get_flags())
gpu = f"--iree-{'hip' if old else 'rocm'}-target=gfx942\""""
_POISON = f"""\
{FIND_ORACLES}
from llvm.poison import poisoned  # fencepost's reader of LLVM IR, which needs z3-solver
texts = [open(f"{{folder}}/{{name}}").read() for name in os.listdir(folder) if "codegen.ll" in name]
print(found := [each for text in texts for each in poisoned(text)])
return "wrong" if found else "right\""""


def reproducer(case: Case, what: Reproduction, *, at_load: bool) -> dict[str, bytes]:
    """The compiler runs as a process of its own here, so its death is a word and no signal."""
    failure, build, imported = what.failure, programs.build(case), programs.option(case, "entry") == "onnx"
    text = onnx.printer.to_text(programs.model(case)) + "\n" if imported else Writer(case).text
    poison, right, wrong = failure.detail == POISON, ["right"], WORDS.get(failure.kind, "wrong")
    flags = (
        str(build["flags"]).replace("'", '"') + ' + [f"--iree-hal-dump-executable-intermediates-to={folder}"]' * poison
    )
    head = _HEAD.format(text=text).replace(
        "iree.compiler,", "iree.compiler, iree.compiler.ir," if imported else "iree.compiler,"
    )
    steps = [head if poison else head.rpartition("\n")[0], *[_IMPORT] * imported]
    if programs.option(case, "backend") == "hip":
        steps, flags = [*steps, "import iree.compiler.api", _HIP_FLAG], flags.replace(f'"{build["flags"][-1]}"', "gpu")
    steps += [_COMPILE.format(flags=flags), *[_STAGE] * (build["gpu"] and not at_load)]
    if poison:  # To refuse is another defect, and no longer this one.
        steps, right = [*steps, _POISON], ["right", "refused"]
    elif at_load:
        steps, wrong = [*steps, 'return "right"'], "refused" if failure.kind == "rejected-valid" else "crash"
    else:
        feed, single = case.feeds[failure.input_set], len(case.program.outputs) == 1
        arguments = ", ".join(literal(feed[each.name].array) for each in case.program.inputs)
        lines, right = ending(evaluate(case.program, feed, ONNX).expectation)
        steps += [
            _RUN.format(driver=build["driver"], arguments=arguments, results="[results]" if single else "results"),
            *lines,
        ]
    body = "def attempt():\n" + indented("\n".join(steps))
    files = {
        "repro.py": script(
            what,
            body,
            wrong=wrong,
            right=right,
            imports={"tempfile"} if poison else set(),
            variables={},
            by_word=at_load,
        )
    }
    if imported:
        return files | {"model.onnx": programs.model(case).SerializeToString()}
    return files | {"repro.mlir": f"// RUN: iree-compile {' '.join(build['flags'])} %s -o %t\n{text}".encode()}
