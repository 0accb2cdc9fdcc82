"""`iree-alloc`: the CPU's stack check and the GPU's shared-memory check, each as one pass on a bare function."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

from hypothesis import strategies as st

from ....oracles.allocations import CPU, GPU, SCALAR_BITS, Allocation, Element, Extent, Ruling, checked_total, rule
from ....oracles.checked import INT32, INT64, Overflow
from ....strategies.allocations import allocation_sets
from ...identity import Signature
from ...observation import Observation, Request
from ...pictures import Picture
from ...reproducer import indented, script
from ...target import Facts, Probe, Reproduction, Target
from ...verdicts import PASS, Failure, Kind, Verdict, last_line
from .. import plain
from .system import IREE, is_at_least

PASSES = {"cpu": "iree-llvmcpu-check-ir-before-llvm-conversion", "gpu": "iree-codegen-gpu-check-resource-usage"}
_COUNT = r"(?:Got|uses) (-?\d+) bytes"
_COMPLAINT = re.compile("exceeded|overflows|unbounded|unsupported dynamic")
_GPU_TARGET = (
    '#iree_gpu.target<arch = "gfx942", features = "", wgp = <compute = fp32, storage = b32, subgroup = none, '
    "dot = none, mma = [], subgroup_size_choices = [64], max_workgroup_sizes = [1024, 1024, 1024], "
    "max_thread_count_per_workgroup = 1024, max_workgroup_memory_bytes = {}, "
    "max_workgroup_counts = [65535, 65535, 65535]>>"
)
_ATTEMPT = '''\
from iree.compiler import ir, passmanager
text = """
{text}"""
with ir.Context():
    module = ir.Module.parse(text)
    try:
        passmanager.PassManager.parse("builtin.module(func.func({pass_}))").run(module.operation)
    except ir.MLIRError as error:
        print(error)
        return "right" if {may_reject} and set(re.findall(r"{count}", str(error))) <= {{"{size}"}} else "wrong"
print("accepted")
return "{accepted}"'''


@dataclass(frozen=True)
class AllocCase:
    allocations: tuple[Allocation, ...]
    backend: Literal["cpu", "gpu"] = "cpu"
    limit: int | None = None

    @property
    def ruling(self) -> Ruling:
        return rule(self.allocations, CPU if self.backend == "cpu" else GPU, self.limit)


def mlir(case: AllocCase) -> str:
    """In the generic form, since the custom one for an alignment differs between releases."""
    lines, on_cpu = [], case.backend == "cpu"
    for at, each in enumerate(case.allocations):
        sizes = []
        for axis, extent in enumerate(each.extents):
            name = "%n" if extent.bound == "none" else f"%d{at}_{axis}"
            sizes += [name] * (extent.bound != "static")
            if extent.bound == "min":
                lines.append(f"{name} = affine.min affine_map<(d) -> (d, {extent.size})>(%n)")
            elif extent.bound == "assume":
                lines.append(f"{name} = util.assume.int %n<umin = 0, umax = {extent.size}> : index")
        scalar, lanes = each.element.scalar, each.element.lanes
        shape = [
            *("?" if x.bound != "static" else x.size for x in each.extents),
            f"vector<{'x'.join(map(str, (*lanes, scalar)))}>" if lanes else scalar,
        ]
        type_ = f"memref<{'x'.join(map(str, shape))}{'' if on_cpu else ', #gpu.address_space<workgroup>'}>"
        aligned = f"alignment = {each.alignment} : i64, " * bool(each.alignment)
        properties = f"{aligned}operandSegmentSizes = array<i32: {len(sizes)}, 0>"
        operation = f'"memref.alloc{"a" * on_cpu}"({", ".join(sizes)}) <{{{properties}}}>'
        lines.append(f"%a{at} = {operation} : ({', '.join(['index'] * len(sizes))}) -> {type_}")
    if case.limit is None:
        attributes = ""
    else:  # The GPU's key was renamed.
        keys = ("iree.gpu.target", "iree_codegen.target_info")
        config = (
            f"max_stack_allocation_size = {case.limit} : i64"
            if on_cpu
            else ", ".join(f"{key} = {_GPU_TARGET.format(case.limit)}" for key in keys)
        )
        target = '"llvm-cpu", "embedded-elf-x86_64"' if on_cpu else '"rocm", "rocm-hsaco-fb"'
        attributes = f" attributes {{hal.executable.target = #hal.executable.target<{target}, {{{config}}}>}}"
    return f"func.func @f(%n: index){attributes} {{\n" + "".join(f"  {each}\n" for each in lines) + "  return\n}\n"


def _features(case: AllocCase) -> frozenset[str]:
    allocations, narrow = case.allocations, checked_total(case.allocations, INT32)
    present = {
        "index": any(each.element.scalar == "index" for each in allocations),
        "complex": any("complex" in each.element.scalar for each in allocations),
        "sub-byte": any(each.bits % 8 for each in allocations),
        "nested": any(each.element.lanes for each in allocations),
        "dynamic": any(x.bound != "static" for each in allocations for x in each.extents),
        "aligned": any(each.alignment for each in allocations),
        "several": len(allocations) > 1,
        "empty": any(each.bits == 0 for each in allocations),
        "own-limit": case.limit is not None,
        "past-32-bits": isinstance(narrow, Overflow),
    }
    return frozenset(name for name, holds in present.items() if holds)


def _smaller(allocation: Allocation) -> Iterator[Allocation]:
    extents, element = allocation.extents, allocation.element
    yield replace(allocation, alignment=None)
    yield Allocation((Extent(min(INT64.max, -(-allocation.bits // 8))),), Element(), allocation.alignment)
    yield replace(allocation, extents=(*extents, *map(Extent, element.lanes)), element=Element(element.scalar))
    yield from (
        replace(allocation, element=replace(element, scalar=each))
        for each in ("i8", "f32", "i1")
        if each != element.scalar
    )
    for at, extent in enumerate(extents):
        sizes = 1, 2, extent.size // 2, 1 << max(0, extent.size.bit_length() - 1)
        changes = [(), (Extent(extent.size),), *((replace(extent, size=each),) for each in sizes)]
        yield from (replace(allocation, extents=(*extents[:at], *each, *extents[at + 1 :])) for each in changes)
    for at, size in enumerate(element.lanes):
        for change in ((), (max(1, size // 2),)):
            yield replace(
                allocation, element=replace(element, lanes=(*element.lanes[:at], *change, *element.lanes[at + 1 :]))
            )
    yield replace(allocation, alignment=allocation.alignment and max(1, allocation.alignment // 2))


class AllocTarget(Target[AllocCase]):
    name = "iree-alloc"
    summary = "The checks of stack and shared-memory limits"
    system = IREE
    share = 0.1
    batch = 200
    group = 50
    signs_early = True

    def strategy(self, facts: Facts, options: Mapping[str, str]) -> st.SearchStrategy[AllocCase]:
        on_cpu = allocation_sets(CPU, limits=is_at_least(facts, "3.3")).map(
            lambda s: AllocCase(s.allocations, "cpu", s.limit)
        )
        return on_cpu | allocation_sets(GPU).map(lambda s: AllocCase(s.allocations, "gpu", s.limit))

    def settings(self, case: AllocCase) -> Mapping[str, str]:
        return {"provider": case.backend} | ({} if case.limit is None else {f"{case.backend} limit": str(case.limit)})

    def lacks(self, facts: Facts, settings: Mapping[str, str]) -> str | None:
        return (
            "the stack limit is fixed before 3.3" if "cpu limit" in settings and not is_at_least(facts, "3.3") else None
        )

    def render(self, case: AllocCase) -> Request:
        return Request([], [{"text": mlir(case), "pass": PASSES[case.backend]}])

    def judge(self, case: AllocCase, observation: Observation) -> list[Verdict]:
        outcome, ruling = observation[0].runs[0], case.ruling

        def finding(kind: Kind, observed: str) -> list[Verdict]:
            expected = {True: "accepted", False: "rejected", None: "accepted or rejected"}[ruling.accepted]
            # An overflow has many symptoms and one cause. A crash has a cause of its own.
            broken = f"{ruling.overflow.step} overflow" if ruling.overflow and kind != "crash" else None
            about = kind, ("size-check",), broken, _features(case), f"{expected}: {ruling.reason}", observed, outcome
            return [Verdict("finding", kind, Failure(*about))]

        if outcome.status == "died":
            return finding("crash", f"the process died: {outcome.message}")
        if outcome.status != "returned":
            return [Verdict("inconclusive", last_line(outcome.message) or outcome.status)]
        complaint, count = outcome.value, re.search(_COUNT, outcome.value)
        if complaint and not _COMPLAINT.search(complaint):
            return [Verdict("inconclusive", f"another complaint: {last_line(complaint)}")]
        if ruling.accepted == bool(complaint):
            return finding("rejected-valid", complaint) if complaint else finding("accepted-invalid", "no diagnostic")
        return finding("wrong-result", complaint) if count and ruling.size not in (None, int(count[1])) else [PASS]

    def encode(self, case: AllocCase) -> Any:
        return plain.encode(case)

    def decode(self, data: Any) -> AllocCase:
        case = plain.decode(AllocCase, data)
        for each in case.allocations:
            sizes = [*(x.size for x in each.extents), *(size - 1 for size in each.element.lanes), case.limit or 0]
            if each.element.scalar not in SCALAR_BITS or not all(0 <= size <= INT64.max for size in sizes):
                raise ValueError("an unknown element type, or a size out of range")
            if each.alignment is not None and (each.alignment < 1 or each.alignment.bit_count() != 1):
                raise ValueError("an alignment is not a power of two")
        return case

    def picture(self, case: AllocCase, observed: str) -> Picture | None:
        return total if isinstance(total := checked_total(case.allocations), Overflow) else None

    def size(self, case: AllocCase) -> tuple[int, ...]:
        numbers = [
            x
            for each in case.allocations
            for x in (*(e.size for e in each.extents), *each.element.lanes, each.alignment or 0)
        ]
        plainness = sum(list(SCALAR_BITS).index(each.element.scalar) for each in case.allocations)
        bits = sum(each.bit_length() + each.bit_count() for each in numbers)
        return case.backend != "cpu", len(_features(case)), len(case.allocations), len(numbers), plainness, bits

    def is_tiny(self, case: AllocCase) -> bool:
        return True

    def simplify(self, case: AllocCase, failure: Failure) -> Iterator[AllocCase]:
        allocations = case.allocations
        yield replace(case, backend="cpu")
        yield replace(case, limit=None)
        yield replace(case, backend="cpu", limit=GPU.limit if case.limit is None else case.limit)
        for at, each in enumerate(allocations):
            if len(allocations) > 1:
                yield replace(case, allocations=(each,))
                yield replace(case, allocations=allocations[:at] + allocations[at + 1 :])
            if each not in allocations[:at]:
                yield from (
                    replace(case, allocations=tuple(new if x == each else x for x in allocations))
                    for new in _smaller(each)
                )

    def signature(self, case: AllocCase, failure: Failure, probe: Probe[AllocCase]) -> Signature:
        # These two explain a wrong size by themselves, whatever else shrinking has left, on either back end.
        known = [each for each in ("past-32-bits", "sub-byte") if each in failure.features and failure.kind != "crash"]
        if known and not failure.rule:
            return Signature.named(IREE.name, failure.subject, known[0])
        telling = failure.features - {"own-limit"}
        cause = failure.rule or " ".join([*["crash"] * (failure.kind == "crash"), *sorted(telling)]) or failure.kind
        return Signature.named(IREE.name, failure.subject, cause, "gpu" * (case.backend == "gpu"))

    def reproducer(self, case: AllocCase, what: Reproduction) -> dict[str, bytes]:
        ruling, text, pass_ = case.ruling, mlir(case), PASSES[case.backend]
        fields = {"may_reject": not ruling.accepted, "accepted": "wrong" if ruling.accepted is False else "right"}
        body = indented(_ATTEMPT.format(text=text, pass_=pass_, count=_COUNT, size=ruling.size, **fields))
        command = f'iree-opt --pass-pipeline="builtin.module(func.func({pass_}))" %s'
        run = f"// RUN: {'not ' * (ruling.accepted is False)}{command}\n"
        made = script(what, f"def attempt():\n{body}", wrong="wrong", right=["right"], imports={"re"}, variables={})
        return {"repro.py": made, "repro.mlir": (run + text).encode()}
