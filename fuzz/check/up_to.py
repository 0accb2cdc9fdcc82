"""`check --up-to`: whether an offset of a kernel would wrap on larger tensors than the script has launched it with."""

import functools
import time
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from ...oracles import ttir
from ...oracles.ttir import memory
from ...oracles.ttir.growth.formulas import Growth, Layout, Seen, Unexplained
from ...oracles.ttir.growth.inference import infer
from ...oracles.ttir.growth.model import Model
from ...oracles.ttir.growth.wraps import Loaded, Question, Wrap
from ...oracles.ttir.symbolic import OutOfTime
from ...oracles.ttir.trace import Rule
from ..observation import Outcome
from ..targets.triton.launches.case import LaunchCase
from ..targets.triton.launches.examine import examine
from ..triage.harness_errors import UNJUDGED
from ..verdicts import PASS, Verdict
from ..worker.launch_messages import Described
from .script_process import Widener
from .session import Session
from .wording import counted

MOST_ELEMENTS = 1 << 40  # The addresses of concrete runs have room for so many of the widest elements.

_SECONDS = 120  # for one kernel
_MOST_LAUNCHES = 16  # of one kernel, that the formulas must fit: the largest
_MOST_TRIPS = 4096  # of the program that is run to confirm a wrap
_NOT_COMPILED = Outcome("unsupported")


@dataclass(frozen=True)
class Grown:
    """What `--up-to` says of one kernel, with one set of constants. A pass is a proof.

    `assumption` is how its launch is taken to grow. `remark` gives the sizes that fail, or why nothing is known.
    """

    kernel: str
    verdict: Verdict
    remark: str
    assumption: str = ""

    @property
    def lines(self) -> list[str]:
        result = "proved" if self.verdict.result == "pass" else self.verdict.result
        line = f"{result:12} {self.kernel}: {self.remark}"
        return [line, f"{'':12} assuming {self.assumption}"] if self.assumption else [line]


def _unjudged(kernel: str, why: str, assumption: str = "") -> Grown:
    remark = f"not judged on larger tensors: {why}"
    return Grown(kernel, Verdict("inconclusive", "not judged on larger tensors"), remark, assumption)


@dataclass
class _Kernel:
    """One compiled kernel. `case` is its largest launch, with no buffers."""

    case: LaunchCase
    described: Described
    launches: list[Seen] = field(default_factory=list)  # from small to large

    def add(self, case: LaunchCase, described: Described) -> None:
        seen = _seen(case, described)
        if seen not in self.launches:
            self.launches = sorted([*self.launches, seen], key=_elements)[-_MOST_LAUNCHES:]
        if seen == self.launches[-1]:
            self.case = replace(case, buffers={}, unwritten={}, unknown={}, support={})
            self.described = described

    def blocks(self, module: ttir.Module) -> set[int]:
        """The numbers by which the host may have divided an extent."""
        constants = {value for value in self.described["constexprs"].values() if isinstance(value, int)}
        return constants | {module.types[op.results[0]].lanes for op in module.ops() if op.name == "tt.make_range"}


class UpTo:
    """Hears of a session's launches, and judges their kernels when the script has ended."""

    def __init__(self, session: Session, most: int) -> None:
        self.answers: list[Grown] = []
        self._session = session
        self._most = most
        self._kernels: dict[tuple[str, tuple[int, ...]], _Kernel] = {}  # by the TTIR and the ranks of the tensors
        session.on_launch = self._note
        session.after_script = self._judge_all

    @property
    def gaps(self) -> list[str]:
        count = len(self._kernels) - sum(answer.verdict.is_judged for answer in self.answers)
        return [f"{counted(count, 'kernel')} up to {self._most:,} elements"] if count else []

    def __str__(self) -> str:
        results = Counter(answer.verdict.result for answer in self.answers)
        line = f"up to {self._most:,} elements: {results['pass']:,} of {counted(len(self._kernels), 'kernel')} proved"
        return f"{line}, {results['finding']:,} with an offset that wraps"

    def _note(self, case: LaunchCase, described: Described) -> None:
        if all(case.grid):
            ranks = tuple(len(tensor["shape"]) for tensor in described["tensors"])
            self._kernels.setdefault((case.text, ranks), _Kernel(case, described)).add(case, described)

    def _judge_all(self, widen: Widener) -> None:
        for kernel in self._kernels.values():
            answer = _unjudged(kernel.case.name, UNJUDGED.reason)
            with self._session.guard(kernel.case):
                answer = self._judge(kernel, widen)
            self.answers.append(answer)
            for line in answer.lines:
                self._session.say(line)

    def _judge(self, kernel: _Kernel, widen: Widener) -> Grown:
        name = kernel.case.name
        deadline = time.monotonic() + _SECONDS
        texts: dict[Model, str] = {}

        @functools.cache
        def model_for(wide: frozenset[str]) -> Model:
            text = widen(kernel.case.text, sorted(wide)) if wide else kernel.case.text
            if text is None:
                raise Unexplained(f"{', '.join(sorted(wide))} would pass 2^31, but cannot be compiled in 64 bits")
            model = Model(ttir.read(text), kernel.described["names"], self._most, deadline)
            texts[model] = text
            return model

        assumption = ""
        try:
            model = model_for(frozenset())
            growth = infer(model, kernel.launches, kernel.blocks(model.module))
            assumption = str(growth)
            question = Question(growth, self._most, model_for)
            wrap = question.answer()
        except (Unexplained, ttir.Unreadable) as reason:
            return _unjudged(name, str(reason), assumption)
        except OutOfTime:
            return _unjudged(name, "the solver ran out of time", assumption)
        if wrap:
            case = _launch_of(replace(kernel.case, text=texts[wrap.model]), kernel.described, growth, wrap)
            return replace(self._confirmed(case, growth, wrap), assumption=assumption)
        reason = f"no offset wraps in tensors of up to {self._most:,} elements"
        if question.passes_grid_limit():
            reason += ", but the grid passes CUDA's limits before that size"
        for axis in _single_axes(model, growth):
            reason += f"; axis {axis} of its grid is taken to stay 1, so launch it with more to prove more"
        return Grown(name, PASS, reason, assumption)

    def _confirmed(self, case: LaunchCase, growth: Growth, wrap: Wrap) -> Grown:
        """The solver follows only a part of the kernel, so its witness counts when a run of it shows a fault."""
        sizes = str(replace(growth, sizes=wrap.sizes, free=()))
        verdict = Verdict("inconclusive", f"only after {wrap.trips:,} trips of a loop, which were not run")
        if wrap.trips <= _MOST_TRIPS:
            verdict = self._session.record_fault(*_first_overrun(case))
        if verdict.failure:
            return Grown(case.name, verdict, f"with {sizes}: {verdict.failure.observed}")
        suspicion = f"with {sizes}, the {wrap.hazard.what} at {wrap.hazard.op.place} may wrap"
        return _unjudged(case.name, f"{suspicion}, but {verdict.reason}")


def _single_axes(model: Model, growth: Growth) -> list[int]:
    """Tests often have a batch of one, and then the batch's stride is only ever multiplied by zero."""
    axes = [slot for slot in model.used_slots() if isinstance(slot, int)]
    fixed = [axis for axis in axes if growth.grid[axis].extents.isdisjoint(growth.free)]
    return [axis for axis in fixed if growth.grid[axis].value(growth.sizes) == 1]


def _first_overrun(case: LaunchCase) -> tuple[LaunchCase, Verdict]:
    """Any other fault may come from the values that stand for the script's data.

    So may an overrun, where those values steer. It counts then only if the true offset is inside its tensor.
    """
    examined = examine(case, _NOT_COMPILED)
    for verdict in examined.verdicts:
        failure = verdict.failure
        if failure and failure.kind == "out-of-bounds":
            if Rule.WRAP.value in failure.features or not examined.steered:
                return examined.case, verdict
            return case, Verdict("inconclusive", "a run of that program may have gone astray only on made-up data")
    if not examined.executed:
        return case, Verdict("inconclusive", "that program could not be run to its end")
    return case, Verdict("inconclusive", "a run of that program showed no access that goes astray")


def _seen(case: LaunchCase, described: Described) -> Seen:
    tensors = {
        tensor["name"]: Layout(tuple(tensor["shape"]), tuple(tensor["strides"]), tensor["element_size"])
        for tensor in described["tensors"]
    }
    arguments = zip(described["names"], described["types"], case.arguments, strict=True)
    integers = {name: value for name, type_, value in arguments if isinstance(value, int) and type_[0] in "iu"}
    return Seen(tensors, integers, (*case.grid, 1, 1)[:3])


def _elements(seen: Seen) -> int:
    return sum(int(np.prod(layout.shape)) for layout in seen.tensors.values())


def _sparse(size: int, needed: Sequence[Loaded]) -> tuple[np.ndarray, list[tuple[int, int]]]:
    """A buffer that is zero but for the values that the wrap needs, and the spans of those."""
    cells = {each.offset: each for each in needed if each.value and 0 <= each.offset <= size - each.size}
    ordered = [cells[offset] for offset in sorted(cells)]
    filled = [(each.offset, each.offset + each.size) for each in ordered]
    contents = b"".join(each.value.to_bytes(each.size, "little", signed=True) for each in ordered)
    return memory.assembled(size, filled, np.frombuffer(contents, np.uint8)), filled


def _launch_of(case: LaunchCase, described: Described, growth: Growth, wrap: Wrap) -> LaunchCase:
    """The one program that wraps. Each tensor has a buffer of its own."""
    seen = growth.at(wrap.sizes)
    needed = defaultdict(list)
    for loaded in wrap.memory:
        needed[loaded.tensor].append(loaded)
    buffers, support = {}, {}
    for name, tensor in growth.tensors.items():
        buffers[name], support[name] = _sparse(tensor.span(wrap.sizes) * tensor.element_bytes, needed[name])
    arguments = tuple(
        ttir.Pointer(name, 0) if name in buffers else seen.integers.get(name, value)
        for name, value in zip(described["names"], case.arguments, strict=True)
    )
    return replace(
        case, grid=seen.grid, arguments=arguments, buffers=buffers, support=support, programs=(wrap.program,)
    )
