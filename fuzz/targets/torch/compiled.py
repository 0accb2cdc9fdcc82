"""`torch-compile`: programs that are compiled once, and run on many sizes."""

import itertools
import mmap
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from hypothesis import strategies as st

from ....oracles.expectation import Rejects, Returns
from ....oracles.tensor import Case, Node, evaluate
from ....oracles.tensor.torch import TORCH
from ....oracles.tensor.torch.outlines import OUTLINES
from ....strategies.chooser import GENERATORS, Chooser, chosen
from ....strategies.torch import compile_cases, composed
from ....strategies.torch.programs import OPERATORS
from ...clues import Clues
from ...identity import Signature
from ...observation import Observation, Outcome
from ...target import Facts, Probe, Reproduction, Subject
from ...verdicts import Failure, Verdict
from ...worker.calls.torch_types import CompileBuild, EagerBuild
from ..tensor import simplify
from ..tensor.options import with_options
from . import eager, ranges, symbolic
from .reproducer import reproducer
from .tensors import CHOICES, VECTOR_BITS, TensorTarget, option

_COMPILE_SECONDS = 180  # The first compilation builds a precompiled header.
_LAYERS = {"aot_eager": "tracing", "cpp": "inductor", "triton": "inductor-triton"}
_GENERATED_LIBRARY = re.compile(r"c[a-z0-9]{40,}\.")  # Inductor names it by a hash.
_WIDEST_VECTOR = 64  # bytes
_ORDINARY_OPS = {"add", "sub", "iota", "arange"}


class CompileTarget(TensorTarget):
    name = "torch-compile"
    summary = "Composed programs under torch.compile, through C++ and Triton"
    share = 3.0
    batch = 1
    signs_early = True
    shrink_runs = 14  # Some 6 go to finding the input set, the output and the layer.

    def strategy(self, facts: Facts, options: Mapping[str, str]) -> st.SearchStrategy[Case]:
        return self._placed((), facts, options)

    def _placed(self, operators: Sequence[str], facts: Facts, options: Mapping[str, str]) -> st.SearchStrategy[Case]:
        exact, free = GENERATORS[compile_cases()], GENERATORS[composed.composed_cases(operators)]
        backends = _backends(facts)
        widths = [str(bits) for bits in facts.get("vector_widths", ())]

        def generate(choose: Chooser) -> Case:
            case = exact(choose) if choose.one_in(4) else free(choose)
            case = with_options(case, backend=choose.pick(backends))
            if _is_cpp(case) and widths:
                case = with_options(case, vector_bits=choose.pick(widths))
            if _is_eager(case) and choose.one_in(4):
                case = with_options(case, layout=choose.pick(CHOICES["layout"]))
            return self.configure(with_options(case, guard=choose.pick(CHOICES["guard"])), options)

        return chosen(generate)

    def subjects(self, facts: Facts) -> list[Subject]:
        layers = [Subject(_LAYERS[backend], "pass", "exact") for backend in dict.fromkeys(_backends(facts))]
        exact = [Subject(op, "operator", "exact") for op in OPERATORS]
        return [*exact, *(Subject(op, "operator", "consistency") for op in OUTLINES), *layers]

    def strategy_for(self, names: Sequence[str], facts: Facts, options: Mapping[str, str]) -> st.SearchStrategy[Case]:
        def is_wanted(case: Case) -> bool:
            return _LAYERS[option(case, "backend")] in names or any(node.op in names for node in case.program.nodes)

        return self._placed([name for name in names if name in OUTLINES], facts, options).filter(is_wanted)

    def builds(self, case: Case) -> list[EagerBuild]:
        options = {}
        if VECTOR_BITS in case.options:  # Inductor's caches are keyed by the flags that this selects.
            options["cpp.simdlen"] = int(case.options[VECTOR_BITS])
        build = CompileBuild(
            **super().builds(case)[0],
            backend=option(case, "backend"),
            executor=option(case, "executor"),
            options=options,
            indices={} if _is_eager(case) else symbolic.sources(case.program),
            dynamic=option(case, "shapes") == "dynamic",
            eager=eager.oracle(case) if _is_eager(case) else None,
            warm=True,
            seconds=_COMPILE_SECONDS,
            timed=False,
        )
        return [build]

    def judge(self, case: Case, observation: Observation) -> list[Verdict]:
        observation = tuple(replace(build, runs=tuple(map(_without_kernel_site, build.runs))) for build in observation)
        if _is_eager(case):
            return [eager.judge(case, input_set, outcome) for input_set, outcome in enumerate(observation[0].runs)]
        analyses = observation[0].load.value or {}
        verdicts = super().judge(case, observation)
        for position, verdict in enumerate(verdicts):
            failure = verdict.failure
            if failure and (found := symbolic.misevaluation(case, failure, analyses)):
                verdicts[position] = replace(verdict, failure=replace(failure, detail=found.step.value, witness=found))
        return verdicts

    def reproducer(self, case: Case, what: Reproduction) -> dict[str, bytes]:
        """An invalid input set before the failing one would end the script early, so it is left out."""
        failure = what.failure
        if _is_eager(case):
            return reproducer(case, self.builds(case)[0], None, what)
        earlier = [
            feed
            for feed in case.feeds[: failure.input_set]
            if isinstance(evaluate(case.program, feed, TORCH).expectation, Returns)
        ]
        case = replace(case, feeds=(*earlier, case.feeds[failure.input_set]))
        return super().reproducer(case, replace(what, failure=replace(failure, input_set=len(earlier))))

    def vector_bits(self, case: Case, signature: Signature, facts: Facts) -> int | None:
        if not _is_cpp(case):
            return None
        return int(case.options[VECTOR_BITS]) if VECTOR_BITS in case.options else facts["vector_bits"]

    def with_vector_bits(self, case: Case, bits: int, facts: Facts) -> Case | None:
        """The width is set even if it is this CPU's default, since the reproducer will run on others."""
        if not _is_cpp(case):
            return case
        if bits in facts["vector_widths"]:
            return with_options(case, vector_bits=str(bits))
        return super().with_vector_bits(case, bits, facts)

    def size(self, case: Case) -> tuple[int, ...]:
        backend = CHOICES["backend"].index(option(case, "backend"))
        extras = (option(case, "backward") == "yes") + (option(case, "layout") != "contiguous")
        return min(len(case.feeds), 3), len(case.program.nodes), backend, extras

    def simplify(self, case: Case, failure: Failure) -> Iterator[Case]:
        for candidate in _simpler_compilations(case, failure):
            if (
                candidate.program.nodes
                and not self.fault(candidate)
                and (_is_eager(case) or _can_show(candidate, failure))
            ):
                yield candidate

    def clues(self, case: Case, failure: Failure, probe: Probe[Case]) -> Clues:
        if isinstance(failure.witness, symbolic.Misevaluation):
            return ranges.clues_of(failure.witness.expression, failure.witness.step)
        if _overruns_last_vector(case, failure):
            summary = "its last vector reaches past the end of an input"
            return Clues(("inductor",), symptom="last vector overruns", also=failure.subject, summary=summary)
        layer = _layer_at_fault(case, probe)
        if failure.kind == "rejected-valid":  # The error says which defect it is.
            return Clues(guilty_pass=layer, template=failure.detail, also=failure.subject)
        ops = set(failure.subject)
        if "iota" in ops:  # The size is only the length of a range. Arithmetic on sizes goes through other code.
            ops.discard("size")
        # The layer is no `guilty_pass` here, since these IDs have always had it before the operators.
        needed = sorted(ops - _ORDINARY_OPS) or failure.subject
        if option(case, "backward") == "yes":
            needed = [*needed, "backward"]
        return Clues((layer, *needed), rule=failure.rule or "", culprit=f"{' + '.join(needed)} compiled by {layer}")


def _backends(facts: Facts) -> list[str]:
    """Repeated by weight: C++ has several vector widths."""
    return [name for name in ("cpp", "cpp", "triton") if name in facts["backends"]] or ["aot_eager"]


def _layer_at_fault(case: Case, probe: Probe[Case]) -> str:
    """The first that shows the failure: tracing, Inductor, its Triton back end, or Triton."""
    own = option(case, "backend")
    for backend in itertools.takewhile(lambda backend: backend != own, _LAYERS):
        if probe.fails(with_options(case, backend=backend)):
            return _LAYERS[backend]
    if own == "triton" and option(case, "device") == "cpu" and probe.passes(with_options(case, executor="ttir")):
        return "triton"
    return _LAYERS[own]


def _overruns_last_vector(case: Case, failure: Failure) -> bool:
    """Whether C++ has touched the first bytes of the guard page. Any operator with a masked load may lead there."""
    fault = failure.outcome.fault
    if failure.kind != "out-of-bounds" or fault is None or failure.outcome.site or not _is_cpp(case):
        return False
    return option(case, "guard") == "end" and fault.address % mmap.PAGESIZE < _WIDEST_VECTOR


def _without_kernel_site(outcome: Outcome) -> Outcome:
    """Each program has its own library, so where in it the process died says nothing of the defect."""
    if not _GENERATED_LIBRARY.match(outcome.site):
        return outcome
    return replace(outcome, log="\n".join(line for line in outcome.log.splitlines() if "+0x" not in line))


def _is_eager(case: Case) -> bool:
    return option(case, "oracle") == "eager"


def _is_cpp(case: Case) -> bool:
    """On a GPU, Inductor writes Triton whatever the case's back end."""
    return option(case, "backend") == "cpp" and option(case, "device") != "cuda"


def _simpler_compilations(case: Case, failure: Failure) -> Iterator[Case]:
    if len(case.feeds) > 1:
        failing = case.feeds[failure.input_set]
        yield replace(case, feeds=(failing,))
        yield replace(case, feeds=(case.feeds[0], failing))  # What is compiled depends on the first.
    outputs = case.program.outputs
    if failure.place and failure.place.name in outputs:
        outputs = (failure.place.name,)
    for name in outputs if len(case.program.outputs) > 1 else ():
        yield simplify.tidy(replace(case, program=replace(case.program, outputs=(name,))))
    for backend in ("aot_eager", "cpp"):
        yield with_options(case, backend=backend)
    if _is_eager(case):
        yield from eager.simpler(case)
    for node in case.program.nodes:
        if node.inputs:
            yield _bypassing(case, node)


def _bypassing(case: Case, skipped: Node) -> Case:
    """Without one node, whose first operand takes the place of its result."""

    def renamed(names: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(skipped.inputs[0] if name == skipped.outputs[0] else name for name in names)

    nodes = tuple(replace(node, inputs=renamed(node.inputs)) for node in case.program.nodes)
    program = replace(case.program, nodes=nodes, outputs=renamed(case.program.outputs))
    return simplify.tidy(replace(case, program=program))


def _can_show(case: Case, failure: Failure) -> bool:
    """Whether the last input set is valid or invalid as the failure's was, and all before it are valid."""
    *earlier, last = [evaluate(case.program, feed, TORCH).expectation for feed in case.feeds]
    if not all(isinstance(expectation, Returns) for expectation in earlier):
        return False
    return isinstance(last, Rejects if failure.rule else Returns)
