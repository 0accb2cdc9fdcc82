"""One launch: from the script's arguments to the judge, and from its answer back into the script's memory."""

from __future__ import annotations

import collections
import hashlib
import sys
from typing import Any, NamedTuple

import numpy as np

from . import launch_arguments, launch_spans
from .launch_arguments import Argument, CannotJudge, Memory
from .launch_memory import Contents
from .launch_messages import Answer, Buffer, Effect, Judge, Kernel, Launch, Leak, Purpose, Repeated, Skipped
from .launch_pointers import Relocation, takes_addresses
from .launch_state import STATE
from .triton_types import Code

_MOST_KEPT_BYTES = 256 << 20  # of the answers that are kept for repeated launches
_BYTES_OF_AN_ANSWER = 4096  # apart from its changes
_SIZE_TYPES = frozenset({"*i32", "*u32", "*i64", "*u64"})


class Binary(NamedTuple):
    """A compiled kernel."""

    hash: str
    kernel: Kernel
    code: Code


class News(NamedTuple):
    """What the launches of one test have brought, for people."""

    findings: list[str]
    incomplete: list[str]


class _Kept(NamedTuple):
    answer: Answer
    has_outputs: bool  # as far as the judge can make them
    size: int


class _Answers:
    """The latest answers, by everything that they depend on."""

    def __init__(self) -> None:
        self._kept: collections.OrderedDict[Any, _Kept] = collections.OrderedDict()
        self._size = 0

    def get(self, key: Any, wants_outputs: bool) -> Answer | None:
        kept = self._kept.get(key)
        if kept is None or (wants_outputs and not kept.has_outputs):
            return None
        self._kept.move_to_end(key)
        return kept.answer

    def keep(self, key: Any, answer: Answer, wanted_outputs: bool) -> None:
        size = _BYTES_OF_AN_ANSWER
        for effect in answer.effects:
            size += effect["written"].nbytes + sum(len(content) for _, content in effect["changes"])
        if key in self._kept:
            self._size -= self._kept.pop(key).size
        self._kept[key] = _Kept(answer, wanted_outputs or not answer.incomplete, size)
        self._size += size
        while self._size > _MOST_KEPT_BYTES and len(self._kept) > 1:
            self._size -= self._kept.popitem(last=False)[1].size


def _buffer(name: str, memory: Memory, contents: Contents, relocation: Relocation | None) -> Buffer:
    allocation = memory.allocations[name]
    digest = contents.digest
    if relocation and name in relocation.tables:
        digest = hashlib.sha256(digest + relocation.tables[name].tobytes()).digest()
    return Buffer(
        name=name,
        size=allocation.size,
        digest=digest.hex(),
        touched=contents.touched,
        unwritten=contents.unwritten,
        unknown=allocation.unknown,
    )


def _real_changes(effect: Effect, memory: Memory, before: Contents) -> list[tuple[int, np.ndarray]]:
    """A launch that writes again what is there leaves the allocation's digest as it is."""
    if len(before.unwritten):
        return effect["changes"]
    data = memory.allocations[effect["name"]].data
    return [
        change for change in effect["changes"] if not np.array_equal(data[change[0] :][: len(change[1])], change[1])
    ]


def _note_unknown(name: str, memory: Memory, *, after_finding: bool) -> None:
    """Integers are what sizes are made of. The outputs of a faulty kernel are at least those that it computes."""
    STATE.any_unknown = True
    allocation = memory.allocations[name]
    if not allocation.is_watched:
        may_be_sizes = bool(memory.types[name] & _SIZE_TYPES) and not after_finding
        STATE.hand_over(id(allocation), Leak.SIZES if may_be_sizes else Leak.DATA)


class Launcher:
    def __init__(self, judge: Judge) -> None:
        self.purpose: Purpose = "result"
        self.wants_outputs = True
        self._judge = judge
        self._answers = _Answers()
        self._news = News([], [])

    def take_news(self) -> News:
        news = self._news
        self._news = News([], [])
        return news

    def hear(self, answer: Answer) -> None:
        if answer.finding and answer.finding not in self._news.findings:
            self._news.findings.append(answer.finding)
        if answer.incomplete and self.purpose != "trial" and answer.incomplete not in self._news.incomplete:
            self._news.incomplete.append(answer.incomplete)

    def launch(self, binary: Binary, grid: list[int], source: Any, values: tuple[Any, ...]) -> None:
        arguments = launch_arguments.flattened(source, values)
        try:
            self._launch(binary, grid, source, arguments)
        except CannotJudge as reason:
            self.skip(binary.kernel["name"], grid, values, str(reason))

    def skip(self, name: str, grid: list[int], values: tuple[Any, ...], reason: str) -> None:
        """It may have written anywhere in its tensors, and through addresses anywhere else."""
        self._judge.tell(Skipped(name, grid, reason))
        self.hear(Answer([], incomplete=f"{name} did not run: {reason}"))
        if self.purpose == "trial":
            return
        STATE.any_unknown = True
        STATE.leak(Leak.DATA)
        for allocation in launch_arguments.allocations_in(values):
            everything = launch_spans.whole(allocation.size)
            allocation.take(allocation.contents(), [], everything, everything)

    def _launch(self, binary: Binary, grid: list[int], source: Any, arguments: list[Argument]) -> None:
        values, memory = launch_arguments.placed(arguments)
        described = launch_arguments.described(source, arguments)
        relocation = Relocation(memory) if takes_addresses(binary.kernel["ttir"]) else None
        if relocation:
            values = list(map(relocation.argument, described["names"], values))
            relocation.follow_tables()
        before = {name: allocation.contents() for name, allocation in memory.allocations.items()}
        buffers = [_buffer(name, memory, contents, relocation) for name, contents in before.items()]
        leak = STATE.leaked
        addresses = [allocation.bounds() for allocation in memory.allocations.values()] if relocation else None
        key = (binary.hash, repr([grid, values, leak, addresses]), *(buffer["digest"] for buffer in buffers))
        answer = self._answers.get(key, self.wants_outputs)
        if answer is None:
            launch = Launch(
                binary.kernel, binary.code, grid, values, buffers, described, self.purpose, self.wants_outputs, leak
            )
            answer = self._asked(launch, memory, before, relocation)
            self._answers.keep(key, answer, self.wants_outputs)
        else:
            self._judge.tell(Repeated())
        self.hear(answer)
        if self.purpose != "trial":
            for effect in answer.effects:
                name = effect["name"]
                memory.allocations[name].take(before[name], effect["changes"], effect["written"], effect["unknown"])
                if len(effect["unknown"]):
                    _note_unknown(name, memory, after_finding=bool(answer.finding))

    def _asked(
        self, launch: Launch, memory: Memory, before: dict[str, Contents], relocation: Relocation | None
    ) -> Answer:
        sys.stdout.flush()
        contents = {name: allocation.data for name, allocation in memory.allocations.items()}
        answer = self._judge.launch(launch, {**contents, **relocation.tables} if relocation else contents)
        effects = [relocation.restored(effect) if relocation else effect for effect in answer.effects]
        for effect in effects:
            effect["changes"] = _real_changes(effect, memory, before[effect["name"]])
        return answer._replace(effects=effects)
