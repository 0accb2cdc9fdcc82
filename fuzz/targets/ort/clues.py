"""What causes a failure of ONNX Runtime on a tensor Case."""

from dataclasses import dataclass, replace

from ....oracles.tensor import Case
from ....oracles.tensor.onnx.schema import program_fault
from ...clues import Clues
from ...identity import Signature, cause_of
from ...target import Probe
from ...verdicts import Failure
from ..tensor import features
from ..tensor.judging import VAGUE_CLASSES
from ..tensor.options import with_options
from . import families
from .dialect import DIALECT
from .errors import quotation
from .optimizers import guilty_optimizer
from .system import ORT

_IN_WORDS = {
    "empty": "an empty tensor",
    "extreme": "a size near an integer's limit",
    "half": "float16",
    "double": "float64",
    "negative-axis": "a negative axis",
    "unchecked-when-empty": "its checks are skipped for an empty input",
}
# Which of these shrinking leaves tells no defects of the pass apart. The operator between them does.
_AROUND_EVERY_MATCH = {"QDQSelectorActionTransformer": ("QuantizeLinear", "DequantizeLinear")}


@dataclass(frozen=True)
class _WithinSchemas:
    """A variant that breaks an operator's schema says nothing either way."""

    probe: Probe[Case]

    def fails(self, case: Case) -> bool:
        return not program_fault(case.program) and self.probe.fails(case)

    def passes(self, case: Case) -> bool:
        return not program_fault(case.program) and self.probe.passes(case)

    def is_unsupported(self, case: Case) -> bool:
        return not program_fault(case.program) and self.probe.is_unsupported(case)


def clues_of(case: Case, failure: Failure, probe: Probe[Case], level: str) -> Clues:
    """`level` is the optimization level at which it failed."""
    clues = _probed(case, failure, _WithinSchemas(probe), level)
    return replace(clues, summary="" if clues.rule else _summary(clues, failure))


def _summary(clues: Clues, failure: Failure) -> str:
    needed = [name for name in clues.features or sorted(failure.features) if name != failure.kind]
    if clues.guilty_pass and not clues.features:
        needed = []
    death = failure.outcome.message if failure.outcome.status == "died" else ""
    conditions = ", ".join(_IN_WORDS.get(name, name.replace("-", " ")) for name in needed)
    return "; ".join(filter(None, [conditions, quotation(failure), death]))


def _probed(case: Case, failure: Failure, probe: Probe[Case], level: str) -> Clues:
    alone = with_options(replace(case, feeds=(case.feeds[failure.input_set],)), optimize=level)
    if probe.fails(alone):
        case = alone
    provider = case.options.get("provider", "CPU")
    backend = "" if provider == "CPU" or probe.fails(with_options(case, provider="CPU")) else provider
    guilty = ""
    if level != "off" and not probe.fails(with_options(case, optimize="off")):
        guilty = guilty_optimizer(lambda names: not probe.fails(with_options(case, without=" ".join(names))))
    incidental = (*families.NEUTRAL, *_AROUND_EVERY_MATCH.get(guilty, ()))
    subject = tuple(op for op in failure.subject if op not in incidental) or failure.subject
    former_cause = failure.kind if guilty and not failure.rule else cause_of(failure, VAGUE_CLASSES)
    tensors = [tensor for named in (*case.feeds, case.program.constants) for tensor in named.values()]
    clues = Clues(
        subject=subject,
        guilty_pass=guilty,
        rule=failure.rule or "",
        template=failure.detail,
        backend=backend,
        tentative=any(tensor.array.size == 0 for tensor in tensors),  # Kernels have other paths for these.
        formerly=Signature.named(ORT.name, [*failure.subject, guilty], former_cause, backend).id,
    )
    if len(case.feeds) > 1:  # It needs an earlier run, so the variants of one input set say nothing.
        return clues if guilty else _with_features(clues, failure, [])
    clues = replace(clues, far_fetched=features.needs_extreme_size(case, probe))
    if len(case.program.nodes) == 1:
        relatives = (other.program.nodes[0].op for other in families.substituted(case) if probe.fails(other))
        clues = replace(clues, also=tuple(relatives))
        if overriding := _overriding_feature(case, failure, probe):
            return replace(clues, rule="", template="", features=(overriding,))
    if clues.rule or (clues.template and (guilty or failure.features <= VAGUE_CLASSES)):
        return clues
    clues = _with_features(clues, failure, features.needed_types(case, probe))
    is_named = guilty or clues.features  # Else the kind and the vague classes name it, "empty" among them.
    if is_named and "empty" not in " ".join(clues.features) and features.needs_emptiness(case, DIALECT, probe):
        return replace(clues, features=("empty", *(clues.features or [failure.kind])))
    return clues


def _overriding_feature(case: Case, failure: Failure, probe: Probe[Case]) -> str | None:
    """One that takes the operator past its usual code, so that any rule and any symptom may follow."""
    if "negative-axis" in failure.features and features.needs_negative_axis(case, DIALECT, probe):
        return "negative-axis"
    rule = failure.rule if failure.kind == "accepted-invalid" else None
    if rule and features.is_unchecked_only_when_empty(case, rule, DIALECT, probe):
        return "unchecked-when-empty"
    return None


def _with_features(clues: Clues, failure: Failure, types: list[str]) -> Clues:
    """Under a guilty pass, the operators' boundary classes would tell apart inputs, and not defects."""
    classes = frozenset() if clues.guilty_pass else failure.features
    specific = sorted(classes - VAGUE_CLASSES)
    needed = specific or ([*types, failure.kind] if types else [])
    if clues.far_fetched and "large-values" not in specific:
        needed = ["extreme", *needed]
    return replace(clues, features=tuple(needed), symptom=" ".join([failure.kind, *sorted(classes)]))
