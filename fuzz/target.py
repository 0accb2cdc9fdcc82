"""What a target must supply. The engine knows targets only through this."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Generic, Literal, Protocol, TypeAlias, TypeVar

from hypothesis.strategies import SearchStrategy
from packaging.version import InvalidVersion, Version

from .clues import Clues
from .identity import Signature, cause_of, signature_of
from .observation import Observation, Request
from .pictures import Picture
from .verdicts import Failure, Place, Verdict

__all__ = ["Facts", "Option", "Probe", "Reproduction", "Strength", "Subject", "System", "Target"]

C = TypeVar("C")
V = TypeVar("V", contravariant=True)

Engine: TypeAlias = Literal["hypothesis", "atheris"]
Facts: TypeAlias = Mapping[str, Any]
"""What a worker says of its system: "release", "python", "platform", and whatever its adapter adds.

The driver adds "memory", the bytes that `--memory` allows it.
"""
Strength: TypeAlias = Literal["consistency", "shape", "exact"]
"""What an oracle sees: the system contradicting itself; also rules and result shapes; also every element."""


def release_order(release: str) -> Version:
    """Pre-releases sort before their release, and local suffixes are ignored. Anything else counts as newest."""
    try:
        return Version(Version(release).public)
    except InvalidVersion:
        return Version("9999!0")


@dataclass(frozen=True)
class Option:
    """A command-line option `--NAME VALUE` of a system's targets."""

    name: str
    help: str
    variable: str | None = None  # Its value also reaches workers and reproducers under this name.
    # A configuration's path for a "file" or a "program" is relative to it. A "file" travels with each shard to a
    # cluster. A "program" is the system itself, and so takes the place of any release.
    names: Literal["text", "file", "program"] = "text"


DEVICE = Option("device", "Where GPU code runs: machine (default), which needs no GPU, or cuda.")


@dataclass(frozen=True, eq=False)
class System:
    """A system under test."""

    name: str  # the prefix of its targets and findings
    title: str
    adapter: Path  # a module that runs in the worker: see `worker/server.py`
    install: str  # how to get it
    timeout: float = 10.0  # default seconds for one step
    fragile: bool = False  # It survives its own crashes as errors, so a worker that refused is replaced.
    variables: Mapping[str, str] = field(default_factory=dict)  # for its workers and reproducers
    options: tuple[Option, ...] = ()
    # Given the installed distributions and their versions, the requirements that must be added to them.
    companions: Callable[[Mapping[str, str]], Iterable[str]] = lambda installed: ()
    # Where to report an out-of-bounds access, if the system runs other people's input. Such findings are private.
    security_contact: str | None = None
    # The fields of the vendor's bug template, beyond the description and the reproducer.
    report_fields: Callable[[Facts], Mapping[str, str]] = lambda environment: {}
    distribution: str | None = None  # for `bisect`: its package, and the oldest release that works, as "NAME>=RELEASE"
    # For coverage: how the file name of its main shared library starts, and those of its modules that are Python.
    library: str | None = None
    modules: tuple[str, ...] = ()
    imports: tuple[str, ...] = ()  # The slow ones of its reproducers, which a run then makes only once.


@dataclass(frozen=True)
class Subject:
    """Something that a target can aim at, and so that `--only` can pick."""

    name: str  # as the subjects of findings spell it
    kind: Literal["operator", "pass", "construct"]
    strength: Strength  # of the oracle that judges it in this target
    aliases: tuple[str, ...] = ()  # other names that pick it, which several subjects may share


@dataclass(frozen=True)
class Reproduction:
    """What a reproducer is written from."""

    title: str
    failure: Failure
    timeout: float
    memory: int


class Probe(Protocol[V]):
    def fails(self, case: V) -> bool:
        """Whether it fails as the finding does."""
        ...

    def passes(self, case: V) -> bool:
        """Whether every input set passes."""
        ...

    def is_unsupported(self, case: V) -> bool:
        """Whether the system says that it lacks a feature for it."""
        ...


class Target(ABC, Generic[C]):
    name: str
    summary: str
    system: System
    oracle: str = "an oracle that shares no code with the system"  # for "What is expected comes from ..." in a report
    inventory_of: str = "rules and boundary classes"  # what `inventory` lists, for "exercised 3 of 4 ..."
    notable: tuple[str, ...] = ()  # labels in `Verdict.counts` that a run reports, as "3 of 4 ..."
    searches: bool = True  # False for a target that only holds the findings of `check`
    opt_in: bool = False  # It runs only when it is named, and not for its system's prefix.
    memory: int = 0  # bytes that one case may take, if that is enough to limit how many jobs a machine can hold
    signs_early: bool = False  # Shrinking is dear, and often not needed to see that a failure is a repeat.
    share: float = 1.0  # of a run's CPU time, relative to the other targets
    batch: int = 100  # cases in one slice of work: about a quarter of a second's worth
    group: int = 1  # cases that go to the system in one request, whose programs must then be lists of parts
    stride: int = 1  # cheap cases that are drawn, then run, then judged together, which keeps the CPU's caches warm
    shrink_runs: int = 400  # runs of the system that each phase of shrinking may spend
    lowers_choices: bool = False  # Its choices are shrunk for every failure, and not only for a defect's first.
    survey: Request | None = None  # Its results are cached, and are the fact "survey" for `strategy` and `subjects`.
    engine: Engine = "hypothesis"  # the default for runs that are bounded by time

    @abstractmethod
    def strategy(self, facts: Facts, options: Mapping[str, str]) -> SearchStrategy[C]: ...

    @abstractmethod
    def render(self, case: C) -> Request: ...

    @abstractmethod
    def judge(self, case: C, observation: Observation) -> list[Verdict]:
        """One verdict for each input set, in order, and then for each proof."""

    @abstractmethod
    def encode(self, case: C) -> Any:
        """The case as JSON data."""

    @abstractmethod
    def decode(self, data: Any) -> C:
        """The inverse of `encode`. Raises `ValueError` for anything else."""

    @abstractmethod
    def reproducer(self, case: C, what: Reproduction) -> dict[str, bytes]:
        """`repro.py`, and what the vendor's own tests take, by relative path."""

    def subjects(self, facts: Facts) -> Sequence[Subject]:
        """What `strategy_for` can draw on this installation. `--only` leaves out a target that has none."""
        return ()

    def strategy_for(self, names: Sequence[str], facts: Facts, options: Mapping[str, str]) -> SearchStrategy[C]:
        """Only cases that involve at least one of these subjects. Each name is a `Subject.name` of `subjects`."""
        raise NotImplementedError(f"{self.name} lists subjects, and so must define strategy_for")

    def size(self, case: C) -> tuple[int, ...]:
        """The order of "simpler"."""
        return (sum(map(len, self.render(case).frames)),)

    def is_tiny(self, case: C) -> bool:
        """Whether `simplify` has left so little that the choices, which cost more to shrink, can be spared."""
        return False

    def simplify(self, case: C, failure: Failure) -> Iterable[C]:
        """Cases that may be simpler, boldest first. The engine keeps those that are, and still fail."""
        return ()

    def neighbours(self, case: C) -> Iterable[C]:
        """Other forms of a corpus case, which an incomplete fix might have missed."""
        return ()

    def suggested(self, case: C, failure: Failure) -> Iterable[C]:
        """Cases that a failure points to, such as one that runs a proof's counterexample."""
        return ()

    def must_count(self, options: Mapping[str, str]) -> str | None:
        """A label in `Verdict.counts`. A run reports its count, and fails if no target ever counts it."""
        return None

    def clues(self, case: C, failure: Failure, probe: Probe[C]) -> Clues | None:
        """What causes the failure. `probe` runs variants of the case, which may not have been shrunk yet."""
        return None

    def signature(self, case: C, failure: Failure, probe: Probe[C]) -> Signature:
        """The identity of a failure. A target that offers no `clues` may name it here."""
        if clues := self.clues(case, failure, probe):
            return signature_of(self.system.name, clues, failure.kind)
        return Signature.named(self.system.name, failure.subject, cause_of(failure))

    def excuse(self, case: C, failure: Failure, probe: Probe[C]) -> str | None:
        """Why a shrunk failure is only a missing feature, where it takes a variant of the case to see that."""
        return None

    def settings(self, case: C) -> Mapping[str, str]:
        """The system's settings in this case, such as "provider", for the finding's record."""
        return {}

    def configure(self, case: C, options: Mapping[str, str]) -> C:
        """A stored case under the command line's options."""
        return case

    def lacks(self, facts: Facts, settings: Mapping[str, str]) -> str | None:
        """Why this installation cannot serve these options or settings, if it cannot."""
        return None

    def vector_bits(self, case: C, signature: Signature, facts: Facts) -> int | None:
        """The width of this CPU's vectors, if the finding may not show with another."""
        return None

    def with_vector_bits(self, case: C, bits: int, facts: Facts) -> C | None:
        """The case as it runs with vectors of this width. None if the system cannot be made to use them here."""
        return case if facts.get("vector_bits") == bits else None

    def picture(self, case: C, observed: str) -> Picture | None:
        """For the HTML report. `observed` is the finding's evidence."""
        return None

    def picture_of_place(self, case: C, place: Place) -> Picture | None:
        """The same, for a finding whose failure had a place. It is asked first."""
        return None

    def inventory(self) -> frozenset[str]:
        """Every "SUBJECT: RULE OR CLASS" that verdicts can name as exercised."""
        return frozenset()

    def inventory_on(self, facts: Facts) -> frozenset[str]:
        """The same, for a target whose subjects depend on the installation."""
        return self.inventory()
