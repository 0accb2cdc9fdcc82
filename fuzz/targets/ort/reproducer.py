"""`repro.py` for ONNX Runtime, and the model and data in the layout of its own tests."""

from collections.abc import Sequence
from typing import NamedTuple

from onnx import numpy_helper

from ....oracles.expectation import Expectation, Huge, Returns
from ....oracles.tensor.case import Feed
from ....oracles.tensor.onnx.protos import storable
from ....oracles.tensor.values import Inexact, Value
from ...reproducer import indented, script
from ...target import Reproduction
from ...verdicts import Failure
from ...worker.calls.ort_types import PLUGINS, OrtBuild
from ...worker.ort_errors import LACKS_FEATURE
from ..excerpts import excerpt
from ..tensor.literals import WORDS, ending, literal
from .optimizers import LOST_KERNEL
from .system import VARIABLES

# A user's own build may have no onnx beside it.
_PARSE = """\
try:
    import onnx.parser
    model = onnx.parser.parse_model(MODEL).SerializeToString()
except ImportError:
    model = pathlib.Path(__file__).with_name("model.onnx").read_bytes()"""

_RUN = """\
try:
{calls}\
except Exception as error:
    print(error)
    return "unsupported" if re.search(r"{lacks}", str(error)) else "refused\""""


class Opening(NamedTuple):
    """How a reproducer opens a session with one provider, as source."""

    definitions: str
    options: str  # an expression, which may fail without that being the symptom
    providers: str


def opening(provider: str) -> Opening:
    if provider in PLUGINS:
        options = f'plugin_options("{provider}", "{PLUGINS[provider]}")'
        return Opening(excerpt("ort", "open_session", "plugin_options"), options, "None")
    providers = f'["{provider}ExecutionProvider"]'
    if provider == "CPU":
        return Opening(excerpt("ort", "open_session"), "ort.SessionOptions()", providers)
    return Opening(excerpt("ort", "open_session", "device_options"), "device_options()", providers)


def _symptom_word(failure: Failure) -> str:
    return "unsupported" if failure.outcome.step == LOST_KERNEL else WORDS.get(failure.kind, "wrong")


def _feed_source(feed: Feed, guard: str | None) -> str:
    entries = []
    for name, tensor in feed.items():
        value = literal(tensor.array)
        if guard and tensor.dtype != "string":
            value = f'guarded({value}, "{guard}")'
        entries.append(f'"{name}": {value}')
    return "{" + ", ".join(entries) + "}"


def _running(feeds: Sequence[str], build: OrtBuild, how: Opening, *, is_checked: bool) -> list[str]:
    """The steps that print the outputs for the last feed and, if they are to be checked, leave them in `results`."""
    steps = []
    options = how.options
    if build["provider"] in PLUGINS:  # A plugin that is missing is not a refusal.
        steps.append(f"options = {options}")
        options = "options"
    execution = build.get("parallel", False), build.get("reuse", True), build.get("config", {})
    if execution != (False, True, {}):
        steps.append(excerpt("ort", "set_execution"))
        options = "set_execution({}, parallel={}, reuse={}, config={!a})".format(options, *execution)
    session = f'open_session(model, {options}, "{build["level"]}", {how.providers})'
    calls = []
    if len(feeds) == 1:
        steps.append(f"feed = {feeds[0]}")
        outputs = f"{session}.run(None, feed)"
    else:
        steps.append(f"feeds = [{', '.join(feeds)}]")
        calls.append(f"session = {session}")
        outputs = "[session.run(None, feed) for feed in feeds][-1]"
    calls += [f"results = {outputs}", "print(results)"] if is_checked else [f"print({outputs})"]
    return [*steps, _RUN.format(calls=indented("\n".join(calls)), lacks=LACKS_FEATURE)]


def _quoted(text: str) -> str:
    if not text.isascii() or '"""' in text:
        return ascii(text)
    return 'r"""' + text.replace("\n{\n", " {\n") + '"""'


def reproducer(
    what: Reproduction,
    *,
    text: str,
    model: bytes,
    feeds: Sequence[Feed],
    expectation: Expectation[tuple[Value, ...]],
    build: OrtBuild,
    guard: str,
) -> dict[str, bytes]:
    """`feeds` are run in order, and the last one shows the failure."""
    has_numbers = any(tensor.dtype != "string" for feed in feeds for tensor in feed.values())
    is_guarded = what.failure.outcome.status == "died" and has_numbers
    how = opening(build["provider"])
    feed_sources = [_feed_source(feed, guard if is_guarded else None) for feed in feeds]
    last_lines, right = ending(expectation)
    steps = [
        excerpt("guard", "guarded") if is_guarded else "import numpy as np",
        how.definitions,
        _PARSE,
        *_running(feed_sources, build, how, is_checked=isinstance(expectation, Returns | Huge)),
        *last_lines,
    ]
    body = f"MODEL = {_quoted(text)}\n\n\ndef attempt():\n" + indented("\n".join(steps))
    wrong = _symptom_word(what.failure)
    source = script(what, body, wrong=wrong, right=right, imports={"pathlib", "re"}, variables=VARIABLES)
    return {"repro.py": source, "model.onnx": model, **test_data(feeds[-1], expectation)}


def test_data(feed: Feed, expectation: Expectation[tuple[Value, ...]]) -> dict[str, bytes]:
    """`test_data_set_0/`. An input that must be refused has no outputs."""

    def proto(value: Value, name: str | None) -> bytes:
        if isinstance(value, list):
            return numpy_helper.from_list([storable(item) for item in value], name).SerializeToString()
        array = value.array if isinstance(value, Inexact) else value
        return numpy_helper.from_array(storable(array), name).SerializeToString()

    outputs = expectation.values if isinstance(expectation, Returns) else ()
    files = {f"input_{i}.pb": proto(tensor.array, name) for i, (name, tensor) in enumerate(feed.items())}
    files |= {f"output_{i}.pb": proto(value, None) for i, value in enumerate(outputs)}
    return {f"test_data_set_0/{name}": content for name, content in files.items()}
