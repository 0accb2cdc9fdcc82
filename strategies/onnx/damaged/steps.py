"""A damaged model as data: a valid Case, and the steps that are taken on its ModelProto."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias, TypeVar

import numpy as np
import onnx.parser
from onnx import ModelProto, NodeProto

from ....oracles.tensor import Case, Tensor, evaluate
from ....oracles.tensor.case import Array
from ....oracles.tensor.onnx import ONNX, text
from ....oracles.tensor.values import Inexact
from .parts import Site, sites

Choice: TypeAlias = int | str
T = TypeVar("T", bound=Choice)
Picker: TypeAlias = Callable[[Sequence[Any]], Any]


@dataclass(frozen=True)
class Step:
    name: str  # a key of `FORMS` or `DAMAGES`
    at: str  # the address of a part
    how: tuple[Choice, ...] = ()  # what it picked, in order


@dataclass(frozen=True)
class DamagedCase:
    """`forms` write the model of `base` in another valid way, such as with a subgraph. Then come the `damages`."""

    base: Case
    forms: tuple[Step, ...]
    damages: tuple[Step, ...]

    @property
    def steps(self) -> tuple[Step, ...]:
        return *self.forms, *self.damages


class Misfit(ValueError):
    """A step cannot be taken at this place."""


@dataclass(frozen=True)
class Edit:
    """What a step does. `apply(draft, site)` makes all its picks before it changes anything."""

    name: str
    kind: Any  # of message that it applies to
    apply: Callable[["Draft", Site[Any]], None]
    group: str = ""
    needs: tuple[str, ...] = ()  # forms, one of which makes a place for it
    may_add_work: bool = False  # It can leave a model that rightly takes any time or memory.


FORMS: dict[str, Edit] = {}
DAMAGES: dict[str, Edit] = {}


def registrar(table: dict[str, Edit], group: str = "") -> Callable[..., Callable[[Any], Any]]:
    """A decorator that enters a function under its own name, with hyphens."""

    def register(kind: Any, *, needs: Sequence[str] = (), may_add_work: bool = False) -> Callable[[Any], Any]:
        def enter(apply: Any) -> Any:
            name = apply.__name__.replace("_", "-")
            table[name] = Edit(name, kind, apply, group, tuple(needs), may_add_work)
            return apply

        return enter

    return register


class Draft:
    """The model and its one input set, as the steps so far have left them."""

    def __init__(self, base: Case) -> None:
        self.model: ModelProto = onnx.parser.parse_model(text.render(base.program))
        self.feed: dict[str, Tensor] = dict(base.feeds[0])
        self._base = base
        self._picker: Picker = min
        self._picked: list[Choice] = []
        _name_nodes(self.model.graph)

    @functools.cached_property
    def values(self) -> dict[str, Array]:
        """The tensors of the valid model, as far as the oracle computes them."""
        known = evaluate(self._base.program, self._base.feeds[0], ONNX).values
        plain = {name: value.array if isinstance(value, Inexact) else value for name, value in known.items()}
        return {name: value for name, value in plain.items() if isinstance(value, np.ndarray)}

    def pick(self, options: Sequence[T]) -> T:
        """The first is the simplest. What is picked is stored, and not its position, so options may be added."""
        self.require(len(options) > 0)
        choice = self._picker(options)
        self._picked.append(choice)
        return choice

    def index(self, entries: Sequence[Any]) -> int:
        return self.pick(range(len(entries)))

    def require(self, condition: object) -> None:
        if not condition:
            raise Misfit("it does not apply there")

    def take(self, edit: Edit, site: Site[Any], picker: Picker) -> Step:
        self._picker = picker
        self._picked = []
        edit.apply(self, site)
        return Step(edit.name, site.address, tuple(self._picked))

    def site_of(self, step: Step) -> Site[Any]:
        for site in sites(self.model, edit_of(step).kind):
            if site.address == step.at:
                return site
        raise Misfit(f"{step.name}: the model has no part {step.at!r}")

    def retake(self, step: Step) -> Step:
        """As nearly as it can be taken here: a pick that is no longer an option becomes the first."""
        recorded = iter(step.how)

        def picker(options: Sequence[Choice]) -> Choice:
            choice = next(recorded, options[0])
            return choice if choice in options else options[0]

        return self.take(edit_of(step), self.site_of(step), picker)


def _name_nodes(graph: onnx.GraphProto) -> None:
    for node in graph.node:
        node.name = next(filter(None, node.output), node.op_type)
        for attribute in node.attribute:
            if attribute.HasField("g"):
                attribute.g.name = f"{node.name}_{attribute.name}"
                _name_nodes(attribute.g)


def edit_of(step: Step) -> Edit:
    return FORMS.get(step.name) or DAMAGES[step.name]


def built(case: DamagedCase) -> Draft:
    """Raises `Misfit` unless every step can be taken just as it is recorded."""
    draft = Draft(case.base)
    for step in case.steps:
        if draft.retake(step) != step:
            raise Misfit(f"{step.name} at {step.at!r} cannot pick {list(step.how)}")
    return draft


def refitted(case: DamagedCase) -> DamagedCase | None:
    """After a change to its base or its steps. None if a step has lost its place."""
    draft = Draft(case.base)
    try:
        return DamagedCase(case.base, tuple(map(draft.retake, case.forms)), tuple(map(draft.retake, case.damages)))
    except Misfit:
        return None


def damaged_operators(case: DamagedCase) -> list[str]:
    """The operators of the nodes that the damages are in."""
    draft = Draft(case.base)
    operators = []
    for step in case.steps:
        site = draft.site_of(step)
        if step in case.damages:
            nodes = [site.part] if isinstance(site.part, NodeProto) else site.nodes[-1:]
            operators += [node.op_type for node in nodes]
        draft.retake(step)
    return operators
