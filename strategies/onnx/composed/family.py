"""A family: the graphs that one of ONNX Runtime's matchers accepts, and their near misses."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from ..graphs.builder import Value
from .composer import Composer, Pattern

OPSETS = (17, 13, 14, 18, 19, 20, 21, 22, 11, 12, 23, 24)
_LARGEST_VALUE = 16
_MOST_ELEMENTS = 800


@dataclass(frozen=True)
class Operand:
    """What a family builds on. Repeat a rank, a type or a width to give it more weight."""

    ranks: tuple[int, ...] = (2, 3, 3, 1, 4)
    dtypes: tuple[str, ...] = ("float32",) * 5 + ("float16",)
    axis: int = -1  # the axis of features or channels, which is static
    widths: tuple[int, ...] = (4, 2, 3, 8, 5, 17)  # its extents in a new input
    extents: tuple[int, ...] = (2, 3, 1, 4)  # those of the other axes
    batched: bool = False  # The first axis mostly varies. If none does, MatMul and Add become a Gemm at once.

    def fits(self, x: Value) -> bool:
        return (
            x.rank in self.ranks
            and x.dtype in self.dtypes
            and (x.static(self.axis) or 0) >= min(self.widths)
            and all(array.size <= _MOST_ELEMENTS for array in x.arrays)
            and all(abs(array).max(initial=0) <= _LARGEST_VALUE for array in x.arrays)
        )

    def draw(self, g: Composer) -> Value:
        rank = g.pick(self.ranks)
        axes = []
        for axis in range(rank):
            options = self.extents if axis or rank < 4 else (1, 2)
            if axis == self.axis % rank:
                axes.append([g.pick(self.widths)] * g.feeds)
            elif self.batched and axis == 0:
                axes.append(g.shuffled((2, 1, 3))[: g.feeds])
            elif g.feeds > 1 and g.one_in(5 if self.batched else 2):
                axes.append([0 if axis == 0 and g.one_in(12) else g.pick(options) for _ in range(g.feeds)])
            else:
                axes.append([g.pick(options)] * g.feeds)
        return g.data(list(zip(*axes, strict=True)), g.pick(self.dtypes))


REALS = Operand()


@dataclass(frozen=True)
class Family:
    name: str
    passes: tuple[str, ...]  # the transformers and rewrite rules that it aims at, by ONNX Runtime's names
    operators: tuple[str, ...]  # those that it is built around
    takes: Operand
    opsets: tuple[int, ...]
    weight: int
    build: Pattern


FAMILIES: dict[str, Family] = {}


def family(
    passes: str, operators: str, takes: Operand = REALS, *, opsets: Iterable[int] = OPSETS, weight: int = 1
) -> Callable[[Pattern], Pattern]:
    """Enter a pattern under its function's name. `passes` and `operators` are separated by spaces."""

    def register(build: Pattern) -> Pattern:
        name = build.__name__.replace("_", "-")
        FAMILIES[name] = Family(
            name, tuple(passes.split()), tuple(operators.split()), takes, tuple(opsets), weight, build
        )
        return build

    return register


def since(first: int) -> list[int]:
    return [opset for opset in OPSETS if opset >= first]
