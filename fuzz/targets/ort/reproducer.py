"""`repro.py` for ONNX Runtime, and the model and data in the layout of its own tests."""

from collections.abc import Mapping, Sequence

from onnx import numpy_helper

from ....oracles.expectation import Expectation, Huge, Returns
from ....oracles.tensor import Tensor
from ....oracles.tensor.case import Feed
from ....oracles.tensor.onnx.protos import storable
from ....oracles.tensor.values import Inexact, Value
from ...reproducer import indented, script
from ...target import Reproduction
from ...verdicts import Failure
from ...worker.ort_errors import LACKS_FEATURE
from ..tensor.literals import WORDS, ending, literal
from .optimizers import LOST_KERNEL
from .system import VARIABLES

_GUARDED = """\
def guarded(a):  # A copy whose {side} touches an inaccessible page.
    pad, size = 1 << 20, (a.nbytes // mmap.PAGESIZE + 1) * mmap.PAGESIZE
    memory = np.frombuffer(mmap.mmap(-1, size + 2 * pad), np.uint8)
    for start in (0, pad + size):
        ctypes.CDLL(None).mprotect(ctypes.c_void_p(memory.ctypes.data + start), pad, 0)
    np.copyto(copy := np.ndarray(a.shape, a.dtype, memory, {offset}), a)
    return copy"""

# A user's own build may have no onnx beside it.
_PARSE = """\
try:
    import onnx.parser
    model = onnx.parser.parse_model(MODEL).SerializeToString()
except ImportError:
    model = pathlib.Path(__file__).with_name("model.onnx").read_bytes()"""

_RUN = """\
options = ort.SessionOptions()
options.graph_optimization_level = ort.GraphOptimizationLevel.{level}
options.intra_op_num_threads, options.enable_cpu_mem_arena = 1, False{provider}
{feeds}
try:
    session = ort.InferenceSession(model, options{providers})
    print({bind}{run})
except Exception as error:
    print(error)
    return "unsupported" if re.search(r"{lacks}", str(error)) else "refused\""""

_NO_FALLBACK = '\noptions.add_session_config_entry("session.disable_cpu_ep_fallback", "1")'
_WEBGPU = """
import onnxruntime_ep_webgpu as plugin
ort.register_execution_provider_library("webgpu", plugin.get_library_path())
options.add_provider_for_devices([d for d in ort.get_ep_devices() if d.ep_name == plugin.get_ep_name()][:1], {})"""


def guarded(side: str) -> str:
    return _GUARDED.format(side=side, offset="pad" if side == "start" else "pad + size - a.nbytes")


def provider_lines(provider: str) -> dict[str, str]:
    """The lines that set up a provider, and the last argument of `InferenceSession`."""
    if provider == "WebGpu":
        return {"provider": _NO_FALLBACK + _WEBGPU, "providers": ""}
    return {"provider": _NO_FALLBACK * (provider != "CPU"), "providers": f', ["{provider}ExecutionProvider"]'}


def _symptom_word(failure: Failure) -> str:
    return "unsupported" if failure.outcome.message.startswith(LOST_KERNEL) else WORDS.get(failure.kind, "wrong")


def reproducer(
    text: str,
    model: bytes,
    feeds: Sequence[Feed],
    expectation: Expectation[tuple[Value, ...]],
    settings: Mapping[str, str],
    what: Reproduction,
) -> dict[str, bytes]:
    """`feeds` are run in order, and the last one shows the failure."""
    guard = what.failure.outcome.status == "died" and any(t.dtype != "string" for feed in feeds for t in feed.values())

    def argument(tensor: Tensor) -> str:
        return f"guarded({literal(tensor.array)})" if guard and tensor.dtype != "string" else literal(tensor.array)

    dicts = ["{" + ", ".join(f'"{name}": {argument(tensor)}' for name, tensor in feed.items()) + "}" for feed in feeds]
    last_lines, right = ending(expectation)
    steps = [
        "import numpy as np, onnxruntime as ort",
        *[guarded(settings["guard"])] * guard,
        _PARSE,
        _RUN.format(
            **provider_lines(settings["provider"]),
            level=settings["level"],
            lacks=LACKS_FEATURE,
            bind="results := " * isinstance(expectation, Returns | Huge),
            feeds=f"feed = {dicts[0]}" if len(dicts) == 1 else f"feeds = [{', '.join(dicts)}]",
            run="session.run(None, feed)" if len(dicts) == 1 else "[session.run(None, feed) for feed in feeds][-1]",
        ),
        *last_lines,
    ]
    quoted = f'r"""\n{text}\n"""' if text.isascii() and '"""' not in text else ascii(text)
    body = f"MODEL = {quoted}\n\n\ndef attempt():\n" + indented("\n".join(steps))
    imports = {"pathlib", "re", *("ctypes", "mmap") * guard}
    source = script(what, body, wrong=_symptom_word(what.failure), right=right, imports=imports, variables=VARIABLES)
    return {"repro.py": source, "model.onnx": model, **test_data(feeds[-1], expectation)}


def test_data(feed: Feed, expectation: Expectation[tuple[Value, ...]]) -> dict[str, bytes]:
    """`test_data_set_0/`. An input that must be refused has no outputs."""

    def proto(value: Value, name: str | None) -> bytes:
        if isinstance(value, list):
            return numpy_helper.from_list([storable(each) for each in value], name).SerializeToString()
        array = value.array if isinstance(value, Inexact) else value
        return numpy_helper.from_array(storable(array), name).SerializeToString()

    outputs = expectation.values if isinstance(expectation, Returns) else ()
    files = {f"input_{i}.pb": proto(tensor.array, name) for i, (name, tensor) in enumerate(feed.items())}
    files |= {f"output_{i}.pb": proto(value, None) for i, value in enumerate(outputs)}
    return {f"test_data_set_0/{name}": content for name, content in files.items()}
