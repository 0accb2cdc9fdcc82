"""`repro.py` for ONNX Runtime, and the model and data in the layout of its own tests."""

import signal
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from onnx import numpy_helper

from ....oracles.expectation import Expectation, Huge, Returns
from ....oracles.tensor.case import NARROW_BITS, Feed, Program
from ....oracles.tensor.onnx.protos import storable
from ....oracles.tensor.values import Inexact, Value
from ...reproducer import indented, script
from ...target import Reproduction
from ...verdicts import Failure
from ...worker.calls.ort_types import PLUGINS, OrtBuild
from ...worker.ort_errors import LACKS_FEATURE
from ..excerpts import excerpt
from ..tensor.literals import WORDS, ending, literal
from .consistency import MISINFERRED, NO_ORACLE, UNWRITTEN
from .optimizers import LOST_KERNEL
from .sending import guarded_constants, sent_feed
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

_CONTRADICTIONS = {
    UNWRITTEN: """\
refilled = refilled_results(lambda: {run}, results)
print("With other bytes in fresh memory:", refilled or "the same")
return "wrong" if refilled else "right\"""",
    MISINFERRED: """\
inferred = [output.shape for output in session.get_outputs()]
print("Inferred:", inferred, "Real:", [getattr(result, "shape", None) for result in results])
return "wrong" if any(map(contradicts, inferred, results)) else "right\"""",
}
_VALUE_HELPERS = ("as_input", "ort_value", "results_of", "refilled_results")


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


def _source(value: Any) -> str:
    """Of anything in a worker's `Feed`."""
    if isinstance(value, np.ndarray):
        return literal(value)
    if isinstance(value, list):
        return f"[{', '.join(map(_source, value))}]"
    if isinstance(value, dict):
        return "{" + ", ".join(f'"{key}": {_source(each)}' for key, each in value.items()) + "}"
    return repr(value)


def _feed_source(feed: Mapping[str, Any], guard: str | None) -> str:
    entries = []
    for name, value in feed.items():
        source = _source(value)
        if isinstance(value, dict):
            source = f"as_input({source}, {_placing(guard)})"
        elif guard and isinstance(value, np.ndarray) and value.dtype.kind != "U":
            source = f'guarded({source}, "{guard}")'
        entries.append(f'"{name}": {source}')
    return "{" + ", ".join(entries) + "}"


def _placing(guard: str | None) -> str:
    return f'lambda array: guarded(array, "{guard}")' if guard else "np.array"


def _session(build: OrtBuild, how: Opening, constants: Mapping[str, Any], guard: str | None) -> tuple[list[str], str]:
    """The steps that prepare for a session, and the expression that opens it."""
    steps = []
    options = how.options
    if build["provider"] in PLUGINS:  # A plugin that is missing is not a refusal.
        steps.append(f"options = {options}")
        options = "options"
    execution = build.get("parallel", False), build.get("reuse", True), build.get("config", {})
    if execution != (False, True, {}):
        steps.append(excerpt("ort", "set_execution"))
        options = "set_execution({}, parallel={}, reuse={}, config={!a})".format(options, *execution)
    if extents := build.get("dimensions"):
        steps.append(excerpt("ort", "fix_dimensions"))
        options = f"fix_dimensions({options}, {extents!a})"
    if constants:
        entries = (f'"{name}": ort_value({_source(value)}, {_placing(guard)})' for name, value in constants.items())
        steps += [excerpt("ort", "with_initializers"), "initializers = {" + ", ".join(entries) + "}"]
        options = f"with_initializers({options}, initializers)"
    return steps, f'open_session(model, {options}, "{build["level"]}", {how.providers})'


def _call(session: str, *, is_packed: bool) -> str:
    return f"results_of({session}, feed)" if is_packed else f"{session}.run(None, feed)"


def _running(feeds: Sequence[str], session: str, *, is_checked: bool, is_packed: bool) -> list[str]:
    """The steps that print the outputs for the last feed and, if they are to be checked, leave them in `results`."""
    if len(feeds) == 1:
        given, calls, outputs = f"feed = {feeds[0]}", [], _call(session, is_packed=is_packed)
    else:
        given, calls = f"feeds = [{', '.join(feeds)}]", [f"session = {session}"]
        outputs = f"[{_call('session', is_packed=is_packed)} for feed in feeds][-1]"
    calls += [f"results = {outputs}", "print(results)"] if is_checked else [f"print({outputs})"]
    return [given, _RUN.format(calls=indented("\n".join(calls)), lacks=LACKS_FEATURE)]


def _contradicting(feed: str, session: str, failure: Failure, *, is_packed: bool) -> list[str]:
    """The steps in which ONNX Runtime contradicts itself."""
    helpers = [excerpt("ort_shapes", "contradicts")] if failure.detail == MISINFERRED else []
    run = _call("session", is_packed=is_packed)
    calls = indented(f"session = {session}\nresults = {run}\nprint(results)")
    last_lines = _CONTRADICTIONS[failure.detail].format(run=run)
    return [*helpers, f"feed = {feed}", _RUN.format(calls=calls, lacks=LACKS_FEATURE), last_lines]


def _may_give_packed(program: Program) -> bool:
    """Whether a result may be of a type that NumPy lacks: like an input's, or one that an attribute names."""
    dtypes = {each.dtype for each in (*program.inputs, *program.constants.values(), *program.declared)}
    attributes = (name for node in program.nodes for name in node.attributes)
    return not dtypes.isdisjoint(NARROW_BITS) or any(name in ("to", "value") or "type" in name for name in attributes)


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
    program: Program,
) -> dict[str, bytes]:
    """`feeds` are run in order, and the last one shows the failure."""
    failure = what.failure
    sent = [sent_feed(program, feed) for feed in feeds]
    has_died = failure.outcome.status == "died"
    is_plain = build["level"] == "ORT_DISABLE_ALL"
    may_need_guard = has_died and not failure.outcome.died_of(signal.SIGFPE)
    constants = guarded_constants(program, build["provider"]) if may_need_guard and is_plain else {}
    has_numbers = any(tensor.dtype != "string" for feed in feeds for tensor in feed.values())
    side = guard if has_died and (has_numbers or constants) else None
    how = opening(build["provider"])
    preparing, session = _session(build, how, constants, side)
    feed_sources = [_feed_source(feed, side) for feed in sent]
    if failure.detail in _CONTRADICTIONS:
        running = _contradicting(feed_sources[-1], session, failure, is_packed=_may_give_packed(program))
        right = ["right", "refused"]
    else:
        last_lines, right = ending(expectation)
        is_checked = isinstance(expectation, Returns | Huge)
        is_packed = expectation == NO_ORACLE and _may_give_packed(program)
        running = [*_running(feed_sources, session, is_checked=is_checked, is_packed=is_packed), *last_lines]
    called = [name for name in _VALUE_HELPERS if any(name in step for step in (*preparing, *running))]
    steps = [
        excerpt("guard", "guarded") if side else "import numpy as np",
        how.definitions,
        *([excerpt("ort_values", *called)] if called else []),
        _PARSE,
        *preparing,
        *running,
    ]
    body = f"MODEL = {_quoted(text)}\n\n\ndef attempt():\n" + indented("\n".join(steps))
    wrong = _symptom_word(failure)
    source = script(what, body, wrong=wrong, right=right, imports={"pathlib", "re"}, variables=VARIABLES)
    has_containers = any(declared.container for declared in program.inputs)
    return {"repro.py": source, "model.onnx": model, **({} if has_containers else test_data(feeds[-1], expectation))}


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
