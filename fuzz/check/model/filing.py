"""Handing a failure of the user's model to the pipeline, as the most telling case that still shows it."""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import onnx

from ....oracles.expectation import Returns
from ....oracles.tensor import Case, Tensor
from ....oracles.tensor.values import Inexact, Value
from ...target import Target
from ...targets.ort.calls import CALLS
from ...targets.ort.composed.target import COMPOSED
from ...targets.ort.model import MODEL_TARGET, ModelCase
from ...targets.ort.targets import GRAPHS, OPERATORS
from ...targets.tensor import editing
from ...targets.tensor.options import with_options
from ...triage.describing import Failing
from ...triage.pipeline import Pipeline
from ...triage.shrinking import failures
from ...verdicts import Kind, Verdict
from .cases import is_modelled, restated, size_of
from .graph import Form, Piece, Scope
from .rounding import quantized_operator
from .runner import Runner
from .walk import FailedNode

_MOST_SHRUNK = 1 << 22  # elements
_MOST_STORED = 1 << 23  # elements beside the model
_MOST_MODEL_BYTES = 256 << 20


class Unstorable(Exception):
    """A finding's folder cannot hold these values."""


@dataclass(frozen=True)
class Filer:
    """Each method gives None if the failure does not show in the form that it tries."""

    runner: Runner
    pipeline: Pipeline

    def node(self, failed: FailedNode) -> Verdict | None:
        scope, index, form = failed.scope, failed.position, failed.form
        if isinstance(failed.outcome.value, dict):  # It depends on the heap, which only a call's reproducer can show.
            found = restated(scope, [index], lift=False)
            if found is None or _size(found.case) > _MOST_SHRUNK:
                raise Unstorable
            return self._case(CALLS, _in_form(found.case, form), "off")
        if failed.case and (verdict := self._case(OPERATORS, _in_form(failed.case, form), "off", form.guard)):
            return verdict
        piece = scope.graph.piece([index], scope.values, form)
        expected = failed.expectation if isinstance(failed.expectation, Returns) else None
        return piece and self.piece(piece, "off", expected=None if failed.outcome.status == "died" else expected)

    def by_oracles(self, scope: Scope, indices: Sequence[int], level: str, kind: Kind) -> Verdict | None:
        """Shrunk like any drawn case, and so under the ID that a campaign would give it."""
        found = restated(scope, indices) if size_of(scope, indices) <= _MOST_SHRUNK else None
        if found is None or not is_modelled(found.case):
            return None
        targets: list[Target[Case]] = [OPERATORS if len(indices) == 1 else GRAPHS]
        if kind == "wrong-result":
            # Only the target for composed graphs knows what optimizers may do to quantized values.
            targets = [COMPOSED] if quantized_operator(scope.graph, indices) else [*targets, COMPOSED]
        return next(filter(None, (self._case(target, found.case, level) for target in targets)), None)

    def piece(
        self,
        piece: Piece,
        level: str,
        *,
        slack: Sequence[np.ndarray | None] = (),
        expected: Returns[Any] | None = None,
        config: Mapping[str, str] | None = None,
    ) -> Verdict | None:
        """As it is. Its results are held against the `expected` ones, or else the unoptimized ones."""
        values: Sequence[Value] = expected.values if expected else ()
        arrays = [value.array if isinstance(value, Inexact) else value for value in values]
        slack = slack or [value.slack if isinstance(value, Inexact) else None for value in values]
        stored = [*piece.feed.values(), *arrays]
        if not all(isinstance(array, np.ndarray) for array in stored) or sum(map(np.size, stored)) > _MOST_STORED:
            raise Unstorable
        case = ModelCase(
            model=self._with_weights(piece.model),
            feed={name: Tensor(array) for name, array in piece.feed.items()},
            options={**self.runner.options, "optimize": level, "guard": piece.guard},
            slack=tuple(Tensor(0.0 if bound is None else bound) for bound in slack),
            expected=tuple(map(Tensor, arrays)),
            may_refuse=expected.may_refuse if expected else None,
            config=config or {},
        )
        return self._triage(MODEL_TARGET, case)

    def _with_weights(self, model: onnx.ModelProto) -> bytes:
        entries = [entry for tensor in model.graph.initializer for entry in tensor.external_data]
        if model.ByteSize() + sum(int(entry.value) for entry in entries if entry.key == "length") > _MOST_MODEL_BYTES:
            raise Unstorable
        model = copy.deepcopy(model)
        onnx.load_external_data_for_model(model, str(self.runner.folder))
        return model.SerializeToString()

    def _case(self, target: Target[Case], case: Case, level: str, guard: str = "end") -> Verdict | None:
        if _size(case) > _MOST_SHRUNK:
            return None
        return self._triage(target, with_options(case, **self.runner.options, optimize=level, guard=guard))

    def _triage(self, target: Target[Any], case: Any) -> Verdict | None:
        worker = self.runner.worker
        worker.refresh()
        found = failures(target, worker, case)
        return self.pipeline.from_check(Failing(target, worker, case, found[0])) if found else None


def _in_form(case: Case, form: Form) -> Case:
    if form.has_shapes:
        return case
    return editing.changed(case, inputs=tuple(replace(declared, dims=None) for declared in case.program.inputs))


def _size(case: Case) -> int:
    return sum(tensor.array.size for tensor in (*case.feeds[0].values(), *case.program.constants.values()))
