"""`repro.py` for IREE, and the input that its own tools take."""

import json

import onnx.printer

from ....oracles.allocations import Ruling
from ....oracles.tensor import Case, evaluate
from ....oracles.tensor.linalg import LINALG
from ...reproducer import FIND_ORACLES, indented, script
from ...target import Reproduction
from ...verdicts import Failure, Stage
from ...worker.calls.iree_messages import IMPORT
from ..excerpts import excerpt
from ..tensor.literals import WORDS, ending, literal
from . import programs
from .diagnostics import BYTE_COUNT
from .mlir import Writer

_RESPELLED = ("pack", "unpack", "sort")
_CHECK_SIZE = """\
context = ir.Context()
diagnostics = diagnostics_of(function_pass("{pass_name}", context), ir.Module.parse(text, context))
print(diagnostics or "accepted")
if not diagnostics:
    return "{if_accepted}\""""
_CHECK_COUNT = 'return "right" if set(re.findall(r"{pattern}", diagnostics)) <= {{"{size}"}} else "wrong"'
_REFUSED_IMPORT = """\
from iree.compiler.extras.onnx_importer import OnnxImportError
try:
    ir.Module.parse(import_onnx(onnx.parser.parse_model(text), ir.Context()), ir.Context())
except (OnnxImportError, ir.MLIRError) as error:
    print(error)
    return "refused\""""
_COMPILE = """\
session = new_session({flags})
try:
    bytecode = compile_text(session, text)
except ValueError:
    return "refused\""""
_RUN = """\
config = iree.runtime.Config("{driver}")
try:
    results = call(load_module(bytecode, config)["main"], [{arrays}])
except RUN_ERRORS as error:
    print(error)
    return "refused"
print(results)"""
_FIND_POISON = f"""\
{FIND_ORACLES}
from llvm.poison import poisoned  # fencepost's reader of LLVM IR, which needs z3-solver
uses = [use for llvm_ir in dumped_llvm_ir(folder) for use in poisoned(llvm_ir)]
print(uses)
return "wrong" if uses else "right\""""


class _Attempt:
    """The body of `attempt()`: the program's text, and steps on it."""

    def __init__(self, text: str) -> None:
        self.imports: set[str] = set()
        self._calls: list[str] = []
        self._steps = [f'text = """\n{text}"""']

    def add(self, *steps: str, uses: tuple[str, ...] = ()) -> None:
        """`uses` are the names that they need from `worker/calls/iree.py`."""
        self._steps += steps
        self._calls += uses

    def script(self, what: Reproduction, *, wrong: str, right: list[str]) -> bytes:
        body = indented("\n".join([excerpt("iree", *self._calls), *self._steps]))
        return script(what, f"def attempt():\n{body}", wrong=wrong, right=right, imports=self.imports, variables={})


def alloc_reproducer(text: str, pass_name: str, ruling: Ruling, what: Reproduction) -> dict[str, bytes]:
    must_reject = ruling.accepted is False
    attempt = _Attempt(text)
    check = _CHECK_SIZE.format(pass_name=pass_name, if_accepted="wrong" if must_reject else "right")
    attempt.add(check, uses=("function_pass", "diagnostics_of"))
    if ruling.accepted:
        attempt.add('return "wrong"')
    elif ruling.size is None:
        attempt.add('return "right"')
    else:
        attempt.imports.add("re")
        attempt.add(_CHECK_COUNT.format(pattern=BYTE_COUNT, size=ruling.size))
    command = f'iree-opt --pass-pipeline="builtin.module(func.func({pass_name}))" %s'
    if must_reject:
        command = f"not {command}"
    return {
        "repro.py": attempt.script(what, wrong="wrong", right=["right"]),
        "repro.mlir": f"// RUN: {command}\n{text}".encode(),
    }


def bounds_reproducer(case: Case, what: Reproduction) -> dict[str, bytes]:
    failure = what.failure
    if programs.option(case, "entry") == "onnx":
        model = programs.model(case)
        files = {"model.onnx": model.SerializeToString()}
        attempt = _Attempt(onnx.printer.to_text(model) + "\n")
        _add_import(attempt, failure)
    else:
        text = Writer(case).text
        command = f"iree-compile {' '.join(programs.build(case)['flags'])} %s -o %t"
        files = {"repro.mlir": f"// RUN: {command}\n{text}".encode()}
        attempt = _Attempt(text)
        if any(node.op in _RESPELLED for node in case.program.nodes):
            attempt.add("text = with_old_spellings(text, ir.Context())", uses=("with_old_spellings",))

    right = ["right"]
    if failure.outcome.step != IMPORT:
        _add_compilation(attempt, case, failure)
    match failure.stage:
        case Stage.RUN:
            right = _add_run(attempt, case, failure)
        case Stage.PROOF:
            attempt.add(_FIND_POISON, uses=("dumped_llvm_ir",))
            right.append("refused")  # To refuse is another defect, and no longer this one.
        case _:
            attempt.add('return "right"')
    return {"repro.py": attempt.script(what, wrong=WORDS.get(failure.kind, "wrong"), right=right), **files}


def _add_import(attempt: _Attempt, failure: Failure) -> None:
    attempt.add("import onnx.parser", uses=("import_onnx", "ir"))
    if failure.outcome.step == IMPORT:
        attempt.add(_REFUSED_IMPORT)
    else:
        attempt.add("text = import_onnx(onnx.parser.parse_model(text), ir.Context())")


def _add_compilation(attempt: _Attempt, case: Case, failure: Failure) -> None:
    flags = json.dumps(programs.build(case)["flags"])
    if programs.option(case, "backend") == "hip":
        flags = f"with_hip_spelling({flags})"
        attempt.add(uses=("with_hip_spelling",))
    if failure.stage is Stage.PROOF:
        attempt.imports.add("tempfile")
        attempt.add(f"flags = {flags}", "folder = tempfile.mkdtemp()", uses=("dump_flag",))
        flags = "[*flags, dump_flag(folder)]"
    attempt.add(_COMPILE.format(flags=flags), uses=("new_session", "compile_text"))


def _add_run(attempt: _Attempt, case: Case, failure: Failure) -> list[str]:
    """Returns the words that mean that IREE was right."""
    build = programs.build(case)
    feed = case.feeds[failure.input_set]
    if build["gpu"]:
        attempt.add("stage_results()", uses=("stage_results",))
    arrays = ", ".join(literal(feed[declared.name].array) for declared in case.program.inputs)
    attempt.add(_RUN.format(driver=build["driver"], arrays=arrays), uses=("RUN_ERRORS", "load_module", "call"))
    check, right = ending(evaluate(case.program, feed, LINALG).expectation)
    attempt.add(*check)
    return right
