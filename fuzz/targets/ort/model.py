"""The target of findings that hold a piece of the user's model as it is, because no oracle can express it."""

import base64
import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from hypothesis import strategies as st
from pydantic import BaseModel

from ....oracles.expectation import Returns, Undecided, Unspecified
from ....oracles.tensor import Tensor, codec
from ....oracles.tensor.case import Array
from ....oracles.tensor.values import Inexact, Value, compare
from ...identity import Signature
from ...observation import Observation, Request
from ...reproducer import indented, script
from ...target import Facts, Probe, Reproduction, Target
from ...verdicts import Failure, Kind, Verdict, expected_text, judge_outcome
from . import reproducer
from .base import LEVELS, build
from .optimizers import guilty_optimizer, lost_kernels_refused
from .system import ORT, VARIABLES, provider_named, provider_problem

_BODY = """
def attempt():
    import numpy as np, onnxruntime as ort
{guarded}
    here = pathlib.Path(__file__).parent
    arrays = np.load(here / "inputs.npz").values()
    feed = {{name: a.astype(object) if a.dtype.kind == "U" else guarded(a) for name, a in zip({names}, arrays)}}
    def run(level):
        options = ort.SessionOptions()
        options.graph_optimization_level = level
        options.intra_op_num_threads, options.enable_cpu_mem_arena = 1, False{provider}
        return ort.InferenceSession(here / "model.onnx", options{providers}).run(None, feed)
    plain = {plain}
    try:
        results = run(ort.GraphOptimizationLevel.{level})
    except Exception as error:
        print(error)
        return "refused"
    for a, b, slack in zip(results, plain, np.load(here / "slack.npz").values()):
        if not isinstance(b, np.ndarray):
            continue
        near = a.shape == b.shape and (b.dtype.kind == "f" and abs(a - b) <= slack) | np.isinf(slack)
        if a.shape != b.shape or not np.all(near | (a == b) | (a != a) & (b != b)):
            print(a, "is not the unoptimized", b)
            return "wrong"
    return "right"
"""


def difference(plain: Sequence[Any], optimized: Sequence[Any], slacks: Sequence[Array | float | None]) -> str | None:
    """The first output that differs by more than its slack. Only tensors are compared."""
    for position, (want, got, slack) in enumerate(zip(plain, optimized, slacks, strict=True)):
        if isinstance(want, np.ndarray):
            value: Value = (
                want if slack is None or want.dtype.kind == "U" else Inexact(want, np.broadcast_to(slack, want.shape))
            )
            if mismatch := compare(value, got):
                return f"output {position} is {mismatch.detail}"
    return None


@dataclass(frozen=True)
class ModelCase:
    model: bytes
    feed: Mapping[str, Tensor]
    options: Mapping[str, str]  # "optimize", and perhaps "provider"
    slack: tuple[Tensor, ...] = ()  # for each output, how far it may be from the unoptimized one; () for any distance


class _Stored(BaseModel):
    model: str
    feed: dict[str, Any]
    optimize: Literal["off", "basic", "extended", "all"]
    provider: str = "CPU"
    slack: list[Any] = []


class ModelTarget(Target[ModelCase]):
    name = "ort-model"
    summary = "A piece of the user's own model"
    system = ORT
    searches = False

    def strategy(self, facts: Facts, options: Mapping[str, str]) -> st.SearchStrategy[ModelCase]:
        return st.nothing()

    def render(self, case: ModelCase) -> Request:
        builds = [build(level, case.options) for level in dict.fromkeys(("off", case.options["optimize"]))]
        return Request({"model": case.model, "guard": "end"}, [{k: v.array for k, v in case.feed.items()}], builds)

    def judge(self, case: ModelCase, observation: Observation) -> list[Verdict]:
        plain, outcome = observation[0].runs[0], lost_kernels_refused(observation)[-1].runs[0]
        if len(observation) > 1 and plain.status == "returned":
            expectation = Returns(plain.value)
        else:
            expectation = (
                Unspecified("no oracle")
                if outcome.status != "returned" or len(observation) == 1
                else Undecided("no oracle")
            )

        def differs(_: object, results: list[Any]) -> str | None:
            return difference(plain.value, results, [each.array for each in case.slack]) if case.slack else None

        def fail(kind: Kind, observed: str) -> Failure:
            ops = sorted({node.op_type for node in onnx.load_model_from_string(case.model).graph.node})
            expected = expected_text(expectation, lambda _: "the results of the unoptimized model, up to rounding")
            return Failure(kind, tuple(ops), None, frozenset(), expected, observed, outcome)

        return [judge_outcome(expectation, outcome, compare=differs, fail=fail)]

    def signature(self, case: ModelCase, failure: Failure, probe: Probe[ModelCase]) -> Signature:
        def cured(name: str) -> bool:
            return not probe.fails(replace(case, options={**case.options, "without": name}))

        guilty = [guilty_optimizer(cured)] if case.options["optimize"] != "off" else []
        provider = self.settings(case)["provider"]
        return Signature.named(
            ORT.name, [*failure.subject, *guilty], failure.kind, "" if provider == "CPU" else provider
        )

    def encode(self, case: ModelCase) -> Any:
        return {
            "model": base64.b64encode(case.model).decode(),
            "feed": {name: codec.encode_tensor(tensor) for name, tensor in case.feed.items()},
            **self.settings(case),
            "slack": [codec.encode_tensor(each) for each in case.slack],
        }

    def decode(self, data: Any) -> ModelCase:
        stored = _Stored.model_validate(data)
        model = base64.b64decode(stored.model, validate=True)
        try:
            outputs = len(onnx.load_model_from_string(model).graph.output)
        except DecodeError:
            raise ValueError("model: not an ONNX model") from None
        if len(stored.slack) not in (0, outputs) or not stored.provider.isalnum():
            raise ValueError("slack or provider does not fit the model")
        feed = {name: codec.decode_tensor(tensor) for name, tensor in stored.feed.items()}
        options = {"optimize": stored.optimize, "provider": stored.provider}
        return ModelCase(model, feed, options, tuple(map(codec.decode_tensor, stored.slack)))

    def settings(self, case: ModelCase) -> Mapping[str, str]:
        return {"provider": case.options.get("provider", "CPU"), "optimize": case.options["optimize"]}

    def lacks(self, facts: Facts, settings: Mapping[str, str]) -> str | None:
        return provider_problem(facts, provider_named(settings.get("provider", "CPU")))

    def reproducer(self, case: ModelCase, what: Reproduction) -> dict[str, bytes]:
        def archive(tensors: Any) -> bytes:
            np.savez(buffer := io.BytesIO(), *(each.array for each in tensors))
            return buffer.getvalue()

        died = what.failure.outcome.status == "died"
        lines = reproducer.provider_lines(self.settings(case)["provider"])
        body = _BODY.format(
            guarded=indented(reproducer.guarded("end")).rstrip(),
            names=ascii(list(case.feed)),
            provider=lines["provider"].replace("\n", "\n        "),
            providers=lines["providers"],
            plain="[]" if died else "run(ort.GraphOptimizationLevel.ORT_DISABLE_ALL)",
            level=LEVELS[case.options["optimize"]],
        )
        wrong = "refused" if what.failure.kind == "rejected-valid" else "wrong"
        right, imports = ["right", *["refused"] * died], {"ctypes", "mmap", "pathlib"}
        return {
            "repro.py": script(what, body, wrong=wrong, right=right, imports=imports, variables=VARIABLES),
            "model.onnx": case.model,
            "inputs.npz": archive(case.feed.values()),
            "slack.npz": archive(case.slack),
            **reproducer.test_data(case.feed, Unspecified("")),
        }


MODEL_TARGET = ModelTarget()
