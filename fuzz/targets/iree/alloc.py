"""`iree-alloc`: the CPU's stack check and the GPU's shared-memory check, each as one pass on a bare function."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from hypothesis import strategies as st

from ....oracles.allocations import CPU, GPU, SCALAR_BITS, Allocation, Element, Extent, checked_total
from ....oracles.checked import INT32, INT64, Overflow
from ....strategies.allocations import allocation_sets
from ...clues import Clues
from ...observation import Observation, Outcome, Request
from ...pictures import Picture
from ...target import Facts, Probe, Reproduction, Subject, Target
from ...verdicts import PASS, Failure, Kind, Stage, Verdict, last_line
from ...worker.calls.iree_messages import PassCheck
from .. import plain
from . import diagnostics
from .memrefs import AllocCase, mlir
from .reproducer import alloc_reproducer
from .system import IREE, is_at_least

PASSES = {"cpu": "iree-llvmcpu-check-ir-before-llvm-conversion", "gpu": "iree-codegen-gpu-check-resource-usage"}
_ANSWERS = {True: "accepted", False: "rejected", None: "accepted or rejected"}
# Each explains a wrong size by itself, whatever else shrinking has left, on either back end.
_SUFFICIENT_CAUSES = ("past-32-bits", "sub-byte")


def _features(case: AllocCase) -> frozenset[str]:
    allocations = case.allocations
    elements = [allocation.element for allocation in allocations]
    present = {
        "index": any(element.scalar == "index" for element in elements),
        "complex": any("complex" in element.scalar for element in elements),
        "sub-byte": any(allocation.bits % 8 for allocation in allocations),
        "nested": any(element.lanes for element in elements),
        "dynamic": any(extent.bound != "static" for allocation in allocations for extent in allocation.extents),
        "aligned": any(allocation.alignment for allocation in allocations),
        "several": len(allocations) > 1,
        "empty": any(allocation.bits == 0 for allocation in allocations),
        "own-limit": case.limit is not None,
        "past-32-bits": isinstance(checked_total(allocations, INT32), Overflow),
    }
    return frozenset(name for name, holds in present.items() if holds)


def _judge(case: AllocCase, outcome: Outcome) -> Verdict:
    ruling = case.ruling

    def finding(kind: Kind, observed: str) -> Verdict:
        failure = Failure(
            kind=kind,
            subject=("size-check",),
            # An overflow has many symptoms and one cause. A crash has a cause of its own.
            rule=f"{ruling.overflow.step} overflow" if ruling.overflow and kind != "crash" else None,
            features=_features(case),
            expected=f"{_ANSWERS[ruling.accepted]}: {ruling.reason}",
            observed=observed,
            outcome=outcome,
            stage=Stage.COMPILE,
        )
        return Verdict.of(failure)

    if outcome.status == "died":
        return finding("crash", f"the process died: {outcome.message}")
    if outcome.status != "returned":
        return Verdict("inconclusive", last_line(outcome.message) or outcome.status)
    complaint: str = outcome.value
    if not complaint:
        return finding("accepted-invalid", "no diagnostic") if ruling.accepted is False else PASS
    if not diagnostics.is_from_size_check(complaint):
        return Verdict("inconclusive", f"another complaint: {last_line(complaint)}")
    if ruling.accepted:
        return finding("rejected-valid", complaint)
    reported = diagnostics.byte_count(complaint)
    if reported is not None and ruling.size is not None and reported != ruling.size:
        return finding("wrong-result", complaint)
    return PASS


def _smaller_extents(extents: tuple[Extent, ...]) -> Iterator[tuple[Extent, ...]]:
    for axis, extent in enumerate(extents):
        before, after = extents[:axis], extents[axis + 1 :]
        yield before + after
        yield (*before, Extent(extent.size), *after)
        power_of_two = 1 << max(0, extent.size.bit_length() - 1)
        for size in (1, 2, extent.size // 2, power_of_two):
            yield (*before, replace(extent, size=size), *after)


def _fewer_lanes(lanes: tuple[int, ...]) -> Iterator[tuple[int, ...]]:
    for axis, size in enumerate(lanes):
        before, after = lanes[:axis], lanes[axis + 1 :]
        yield before + after
        yield (*before, max(1, size // 2), *after)


def _smaller(allocation: Allocation) -> Iterator[Allocation]:
    element = allocation.element
    yield replace(allocation, alignment=None)
    whole_bytes = (allocation.bits + 7) // 8
    yield Allocation((Extent(min(INT64.max, whole_bytes)),), Element(), allocation.alignment)
    yield replace(
        allocation, extents=(*allocation.extents, *map(Extent, element.lanes)), element=Element(element.scalar)
    )
    for scalar in ("i8", "f32", "i1"):
        if scalar != element.scalar:
            yield replace(allocation, element=replace(element, scalar=scalar))
    for extents in _smaller_extents(allocation.extents):
        yield replace(allocation, extents=extents)
    for lanes in _fewer_lanes(element.lanes):
        yield replace(allocation, element=replace(element, lanes=lanes))
    halved = None if allocation.alignment is None else max(1, allocation.alignment // 2)
    yield replace(allocation, alignment=halved)


def _on_cpu(case: AllocCase) -> Iterator[AllocCase]:
    yield replace(case, backend="cpu")
    yield replace(case, backend="cpu", limit=GPU.limit if case.limit is None else case.limit)


def _is_well_formed(allocation: Allocation) -> bool:
    return (
        allocation.element.scalar in SCALAR_BITS
        and all(0 <= extent.size <= INT64.max for extent in allocation.extents)
        and all(0 <= size - 1 <= INT64.max for size in allocation.element.lanes)
    )


class AllocTarget(Target[AllocCase]):
    name = "iree-alloc"
    summary = "The checks of stack and shared-memory limits"
    system = IREE
    share = 0.1
    batch = 200
    group = 50
    signs_early = True

    def strategy(self, facts: Facts, options: Mapping[str, str]) -> st.SearchStrategy[AllocCase]:
        for_cpu = allocation_sets(CPU, limits=is_at_least(facts, "3.3"))
        on_cpu = for_cpu.map(lambda drawn: AllocCase(drawn.allocations, "cpu", drawn.limit))
        on_gpu = allocation_sets(GPU).map(lambda drawn: AllocCase(drawn.allocations, "gpu", drawn.limit))
        return on_cpu | on_gpu

    def subjects(self, facts: Facts) -> list[Subject]:
        return [Subject(name, "pass", "exact", ("size-check",)) for name in PASSES.values()]

    def strategy_for(
        self, names: Sequence[str], facts: Facts, options: Mapping[str, str]
    ) -> st.SearchStrategy[AllocCase]:
        return self.strategy(facts, options).filter(lambda case: PASSES[case.backend] in names)

    def settings(self, case: AllocCase) -> Mapping[str, str]:
        settings = {"provider": case.backend}
        if case.limit is not None:
            settings[f"{case.backend} limit"] = str(case.limit)
        return settings

    def lacks(self, facts: Facts, settings: Mapping[str, str]) -> str | None:
        if "cpu limit" in settings and not is_at_least(facts, "3.3"):
            return "the stack limit is fixed before 3.3"
        return None

    def render(self, case: AllocCase) -> Request:
        return Request([], [PassCheck(text=mlir(case), pass_name=PASSES[case.backend])])

    def judge(self, case: AllocCase, observation: Observation) -> list[Verdict]:
        return [_judge(case, observation[0].runs[0])]

    def encode(self, case: AllocCase) -> Any:
        return plain.encode(case)

    def decode(self, data: Any) -> AllocCase:
        case = plain.decode(AllocCase, data)
        for allocation in case.allocations:
            if not _is_well_formed(allocation) or not 0 <= (case.limit or 0) <= INT64.max:
                raise ValueError("an unknown element type, or a size out of range")
            alignment = allocation.alignment
            if alignment is not None and (alignment < 1 or alignment.bit_count() != 1):
                raise ValueError("an alignment is not a power of two")
        return case

    def picture(self, case: AllocCase, observed: str) -> Picture | None:
        total = checked_total(case.allocations)
        return total if isinstance(total, Overflow) else None

    def size(self, case: AllocCase) -> tuple[int, ...]:
        numbers: list[int] = []
        for allocation in case.allocations:
            numbers += [extent.size for extent in allocation.extents]
            numbers += allocation.element.lanes
            numbers.append(allocation.alignment or 0)
        scalar_ranks = sum(list(SCALAR_BITS).index(allocation.element.scalar) for allocation in case.allocations)
        bits = sum(number.bit_length() + number.bit_count() for number in numbers)
        return case.backend != "cpu", len(_features(case)), len(case.allocations), len(numbers), scalar_ranks, bits

    def is_tiny(self, case: AllocCase) -> bool:
        return True

    def simplify(self, case: AllocCase, failure: Failure) -> Iterator[AllocCase]:
        allocations = case.allocations
        yield from _on_cpu(case)
        yield replace(case, limit=None)
        for position, allocation in enumerate(allocations):
            if len(allocations) > 1:
                yield replace(case, allocations=(allocation,))
                yield replace(case, allocations=allocations[:position] + allocations[position + 1 :])
            if allocation in allocations[:position]:  # Equal allocations shrink together.
                continue
            for smaller in _smaller(allocation):
                yield replace(case, allocations=tuple(smaller if old == allocation else old for old in allocations))

    def clues(self, case: AllocCase, failure: Failure, probe: Probe[AllocCase]) -> Clues:
        only_on_gpu = case.backend == "gpu" and not any(map(probe.fails, _on_cpu(case)))
        clues = Clues(failure.subject, backend="gpu" if only_on_gpu else "")
        if failure.rule:  # Each rule is a size that does not fit 64 bits.
            return replace(clues, rule=failure.rule, far_fetched=True)
        features = tuple(sorted(failure.features - {"own-limit"}))
        if failure.kind == "crash":
            return replace(clues, symptom=" ".join(["crash", *features]))
        for cause in _SUFFICIENT_CAUSES:
            if cause in features:
                others = (other for other in self.simplify(case, failure) if cause not in _features(other))
                if not any(map(probe.fails, others)):
                    return Clues(failure.subject, features=(cause,))
        return replace(clues, features=features)

    def reproducer(self, case: AllocCase, what: Reproduction) -> dict[str, bytes]:
        return alloc_reproducer(mlir(case), PASSES[case.backend], case.ruling, what)
