"""The target of findings that hold a piece of the user's model as it is, because no oracle can express it."""

import base64
import io
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, TypeAlias

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from hypothesis import strategies as st
from pydantic import BaseModel

from ....oracles.expectation import Returns, Undecided, Unspecified
from ....oracles.tensor import Tensor, codec
from ....oracles.tensor.case import Array
from ....oracles.tensor.values import Inexact, Value, compare
from ...clues import Clues
from ...identity import Signature
from ...observation import Observation, Request
from ...reproducer import indented, script
from ...target import Facts, Probe, Reproduction, Target
from ...verdicts import Failure, Kind, Place, Verdict, expected_text, judge_outcome
from ...worker.calls.ort_types import OrtProgram
from ..excerpts import excerpt
from ..tensor.features import type_class
from ..tensor.judging import stage_of
from . import reproducer
from .base import LEVELS, build
from .errors import quotation, with_template
from .optimizers import guilty_optimizer, lost_kernels_refused
from .system import ORT, VARIABLES, provider_named, provider_problem, vector_bits_needed

_BODY = """\
here = pathlib.Path(__file__).parent
feed = {{}}
for name, array in zip({names}, np.load(here / "inputs.npz").values(), strict=True):
    feed[name] = array.astype(object) if array.dtype.kind == "U" else guarded(array, "{guard}")
def run(options, level):
    for key, value in {config}.items():
        options.add_session_config_entry(key, value)
    return open_session(here / "model.onnx", options, level, {providers}).run(None, feed)
plain = {plain}
options = {options}
try:
    results = run(options, "{level}")
except Exception as error:
    print(error)
    return "refused"
for a, b, slack in zip(results, plain, np.load(here / "slack.npz").values(), strict=False):
    if not isinstance(b, np.ndarray):
        continue
    near = a.shape == b.shape and (b.dtype.kind == "f" and abs(a - b) <= slack) | np.isinf(slack)
    if a.shape != b.shape or not np.all(near | (a == b) | (a != a) & (b != b)):
        print(a, "is not", b)
        return "wrong"
return "right"
"""

_Slack: TypeAlias = Array | float | None


def _mismatches(plain: Sequence[Any], optimized: Sequence[Any], slacks: Sequence[_Slack]) -> Iterator[tuple[int, str]]:
    for position, (want, got, slack) in enumerate(zip(plain, optimized, slacks, strict=True)):
        if not isinstance(want, np.ndarray):
            continue
        value: Value = want
        if slack is not None and want.dtype.kind != "U":
            value = Inexact(want, np.broadcast_to(slack, want.shape))
        if mismatch := compare(value, got):
            yield position, mismatch.detail


def difference(plain: Sequence[Any], optimized: Sequence[Any], slacks: Sequence[_Slack]) -> str | None:
    """The first output that differs by more than its slack. Only tensors are compared."""
    for position, detail in _mismatches(plain, optimized, slacks):
        return f"output {position} is {detail}"
    return None


def _archive(tensors: Iterable[Tensor]) -> bytes:
    buffer = io.BytesIO()
    np.savez(buffer, *(tensor.array for tensor in tensors))
    return buffer.getvalue()


@dataclass(frozen=True)
class ModelCase:
    model: bytes
    feed: Mapping[str, Tensor]
    options: Mapping[str, str]  # "optimize", and perhaps "provider" and "guard"
    slack: tuple[Tensor, ...] = ()  # for each output, how far it may be from the right one; () for any distance
    expected: tuple[Tensor, ...] = ()  # the right outputs, if they are not those of the unoptimized model
    may_refuse: str | None = None  # why a clean error is as good as those
    config: Mapping[str, str] = field(default_factory=dict)  # the session's entries

    @property
    def guard(self) -> str:
        return self.options.get("guard", "end")


class _Stored(BaseModel):
    model: str
    feed: dict[str, Any]
    optimize: Literal["off", "basic", "extended", "all"]
    provider: str = "CPU"
    guard: Literal["end", "start"] = "end"
    slack: list[Any] = []
    expected: list[Any] = []
    may_refuse: str | None = None
    config: dict[str, str] = {}


class ModelTarget(Target[ModelCase]):
    name = "ort-model"
    summary = "A piece of the user's own model"
    system = ORT
    oracle = "the same model with the optimizer off, or its nodes one by one, give or take what rounding can explain"
    searches = False

    def strategy(self, facts: Facts, options: Mapping[str, str]) -> st.SearchStrategy[ModelCase]:
        return st.nothing()

    def render(self, case: ModelCase) -> Request:
        levels = dict.fromkeys(("off", case.options["optimize"]))
        builds = [{**build(level, case.options), "config": dict(case.config)} for level in levels]
        feed = {name: tensor.array for name, tensor in case.feed.items()}
        return Request(program=OrtProgram(model=case.model, guard=case.guard), inputs=[feed], builds=builds)

    def judge(self, case: ModelCase, observation: Observation) -> list[Verdict]:
        plain = observation[0].runs[0]
        outcome = lost_kernels_refused(observation)[-1].runs[0]
        is_optimized = len(observation) > 1
        slacks = [tensor.array for tensor in case.slack]
        right = [tensor.array for tensor in case.expected] or plain.value
        source = "that its nodes must give one by one" if case.expected else "of the unoptimized model"
        if case.expected or (is_optimized and plain.status == "returned"):
            expectation = Returns(right, case.may_refuse)
        elif is_optimized and outcome.status == "returned":
            expectation = Undecided("no oracle")
        else:
            expectation = Unspecified("no oracle")

        def differs(_: object, results: list[Any]) -> str | None:
            return difference(right, results, slacks) if slacks else None

        def fail(kind: Kind, observed: str) -> Failure:
            graph = onnx.load_model_from_string(case.model).graph
            place = None
            if kind == "wrong-result":
                position, _ = next(_mismatches(right, outcome.value, slacks))
                place = Place(name=graph.output[position].name)
            return Failure(
                kind=kind,
                subject=tuple(sorted({node.op_type for node in graph.node})),
                rule=None,
                features=frozenset(),
                expected=expected_text(expectation, lambda _: f"the results {source}, up to rounding"),
                observed=observed,
                outcome=outcome,
                stage=stage_of(observation[-1]),
                place=place,
            )

        return [with_template(judge_outcome(expectation, outcome, compare=differs, fail=fail))]

    def clues(self, case: ModelCase, failure: Failure, probe: Probe[ModelCase]) -> Clues:
        def is_cured(names: Sequence[str]) -> bool:
            return not probe.fails(replace(case, options={**case.options, "without": " ".join(names)}))

        guilty = guilty_optimizer(is_cured) if case.options["optimize"] != "off" else ""
        provider = self.settings(case)["provider"]
        backend = "" if provider == "CPU" else provider
        # A model cannot be retyped as a Case can, so the type of its data counts unless that is float32.
        types = {type_class(tensor.array.dtype) for tensor in case.feed.values()}
        needed = sorted((types & {"", "half", "double"} or types) - {""})
        return Clues(
            subject=failure.subject,
            guilty_pass=guilty,
            template=failure.detail,
            features=(*needed, failure.kind) if needed and not failure.detail else (),
            backend=backend,
            summary=quotation(failure),
            formerly=Signature.named(ORT.name, [*failure.subject, guilty], failure.kind, backend).id,
        )

    def vector_bits(self, case: ModelCase, signature: Signature, facts: Facts) -> int | None:
        return vector_bits_needed(signature, facts)

    def encode(self, case: ModelCase) -> Any:
        return {
            "model": base64.b64encode(case.model).decode(),
            "feed": {name: codec.encode_tensor(tensor) for name, tensor in case.feed.items()},
            **self.settings(case),
            "slack": [codec.encode_tensor(tensor) for tensor in case.slack],
            "expected": [codec.encode_tensor(tensor) for tensor in case.expected],
            "may_refuse": case.may_refuse,
            "config": dict(case.config),
        }

    def decode(self, data: Any) -> ModelCase:
        stored = _Stored.model_validate(data)
        model = base64.b64decode(stored.model, validate=True)
        try:
            outputs = len(onnx.load_model_from_string(model).graph.output)
        except DecodeError:
            raise ValueError("model: not an ONNX model") from None
        if not {len(stored.slack), len(stored.expected)} <= {0, outputs} or not stored.provider.isalnum():
            raise ValueError("slack, expected or provider does not fit the model")
        feed = {name: codec.decode_tensor(tensor) for name, tensor in stored.feed.items()}
        options = {"optimize": stored.optimize, "provider": stored.provider, "guard": stored.guard}
        slack, expected = (tuple(map(codec.decode_tensor, tensors)) for tensors in (stored.slack, stored.expected))
        return ModelCase(model, feed, options, slack, expected, stored.may_refuse, stored.config)

    def settings(self, case: ModelCase) -> Mapping[str, str]:
        return {
            "provider": case.options.get("provider", "CPU"),
            "optimize": case.options["optimize"],
            "guard": case.guard,
        }

    def lacks(self, facts: Facts, settings: Mapping[str, str]) -> str | None:
        return provider_problem(facts, provider_named(settings.get("provider", "CPU")))

    def reproducer(self, case: ModelCase, what: Reproduction) -> dict[str, bytes]:
        died = what.failure.outcome.status == "died"
        how = reproducer.opening(self.settings(case)["provider"])
        plain = f'run({how.options}, "{LEVELS["off"]}")'
        if case.expected:
            plain = 'list(np.load(here / "expected.npz").values())'
        running = _BODY.format(
            guard=case.guard,
            config=ascii(dict(case.config)),
            names=ascii(list(case.feed)),
            options=how.options,
            providers=how.providers,
            plain="[]" if died else plain,
            level=LEVELS[case.options["optimize"]],
        )
        body = "def attempt():\n" + indented("\n".join([excerpt("guard", "guarded"), how.definitions, running]))
        wrong = "refused" if what.failure.kind == "rejected-valid" else "wrong"
        right = ["right", "refused"] if died or case.may_refuse else ["right"]
        return {
            "repro.py": script(what, body, wrong=wrong, right=right, imports={"pathlib"}, variables=VARIABLES),
            "model.onnx": case.model,
            "inputs.npz": _archive(case.feed.values()),
            "slack.npz": _archive(case.slack),
            **({"expected.npz": _archive(case.expected)} if case.expected else {}),
            **reproducer.test_data(case.feed, Unspecified("")),
        }


MODEL_TARGET = ModelTarget()
