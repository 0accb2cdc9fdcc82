"""Programs to compile, composed freely from views, arithmetic, reductions, mutation and sizes that come from data."""

from collections.abc import Sequence

import numpy as np
from hypothesis import strategies as st

from ...oracles.tensor import Case
from ...oracles.tensor.case import Attribute
from ...oracles.tensor.torch.outlines import COMPOSED, GROUPS, hazard, storages
from ..chooser import Chooser, chosen
from ..sweeps import Dim, Sweep
from ..tensors import scattered
from .programs import MOVES

OPERATORS = tuple(COMPOSED.operators)

_SIZES = (2, 3, 7, 8, 9, 15, 16, 17, 31, 32, 33, 47, 63, 64, 65, 129)  # around the widths of vectors
_EXTENTS = (3, 2, 4, 5, 1, 8, 17, 33)
_DTYPES = ("float32", "float32", "float32", "float32", "int64", "int32", "float64", "float16", "bool", "int8", "uint8")
_VALUES = np.array([1, 2, -1, 0, 3, -2, 5, -3, 4, 7, -6, 9, 0.5, -1.5, 2.5, 11])
_GROUP_WEIGHTS = {"unary": 5, "binary": 6, "reduction": 4, "along": 3, "indexed": 2, "matrix": 2, "mutation": 4}
_STEPS = ["move"] * 9 + [group for group in GROUPS for _ in range(_GROUP_WEIGHTS.get(group, 1))]
_ATTEMPTS = 4


class _Composer:
    def __init__(self, g: Sweep, *, backward: bool) -> None:
        self.g = g
        self.choose = g.choose
        self._backward = backward
        self._pool: list[str] = []  # the tensors that later steps may use again
        self.observed: list[str] = []  # those whose memory is written through a view

    def input(self, dims: Sequence[Dim], dtype: str = "") -> str:
        dtype = dtype or self.choose.pick(("float32", "float32", "float64") if self._backward else _DTYPES)
        values = abs(_VALUES) if dtype == "uint8" else _VALUES > 1 if dtype == "bool" else _VALUES
        seed = self.choose.integer(0, 63)
        self._pool.append(self.g.input(dims, dtype, lambda shape, _: scattered(seed, shape, values)))
        return self._pool[-1]

    def source(self) -> str:
        choose = self.choose
        if self._pool and choose.one_in(3):
            return choose.pick(self._pool)
        dims: list[Dim] = ["n", *(choose.pick(_EXTENTS) for _ in range(choose.pick((1, 0, 1, 1, 2))))]
        x = self.input(choose.shuffled(dims))
        size = choose.one_in(8) and self.g.node("size", x, dim=self.g.axis(x))
        return (size and self.g.node("iota", size)) or x

    def _partner(self, x: str, *, same_shape: bool) -> str:
        """An earlier value with the same shape, or a new input, which may be broadcast."""
        g, choose = self.g, self.choose
        alike = [name for name in self._pool if g.dims(name) == g.dims(x)]
        if alike and choose.one_in(2):
            return choose.pick(alike)
        dims = [1 if choose.one_in(4) and not same_shape else dim for dim in g.dims(x)]
        return self.input(dims, "" if choose.one_in(4) else g.dtype(x))

    def _attributes(self, group: str, x: str) -> dict[str, Attribute]:
        choose = self.choose
        match group:
            case "reduction" | "along" | "indexed" | "unsqueeze":
                return {"dim": self.g.axis(x)}
            case "window":
                size = choose.integer(2, 5)
                padding = choose.integer(0, size // 2)
                return {"size": size, "step": choose.integer(1, 3), "padding": padding, "ceil": choose.integer(0, 1)}
            case "resampling":
                return {"size": choose.pick(_EXTENTS)}
            case "diagonal":
                return {"offset": choose.pick((0, 1, -1))}
            case "copies":
                return {"count": choose.integer(2, 3)}
            case _:
                return {}

    def step(self, group: str, x: str, op: str = "") -> str | None:
        with self.choose.part(group):
            return self._step(group, x, op)

    def _step(self, group: str, x: str, op: str) -> str | None:
        g = self.g
        count = len(g.nodes)
        if group == "move":
            result = self.choose.pick(MOVES)(g, x) if g.rank(x) else None
        else:
            has_partner = group in ("binary", "indexed", "mutation")
            operands = [x, self._partner(x, same_shape=group == "indexed")] if has_partner else [x]
            result = g.node(op or self.choose.pick(GROUPS[group]), *operands, **self._attributes(group, x))
        memory = storages(g.nodes).get(x, x)
        is_leaf_written = group == "mutation" and self._backward and g.is_input(memory)
        if result is None or is_leaf_written or hazard(g.nodes, {name: g.dtype(name) for name in g.values}):
            g.undo(count)
            return None
        if group == "mutation" and not g.is_input(memory):
            self.observed.append(memory)
        return result

    def chain(self, wanted: str = "") -> None:
        """After a size that comes from data, there are only steps that suit any size."""
        choose = self.choose
        x = self.source()
        length = choose.pick((3, 2, 4, 1, 5))
        wanted_at = choose.integer(0, length - 1) if wanted else -1
        for position in range(length):
            for attempt in range(_ATTEMPTS):
                group, op = choose.steered("group", _STEPS), ""
                if position == wanted_at and attempt == 0:
                    group, op = next(((name, wanted) for name, ops in GROUPS.items() if wanted in ops), ("move", ""))
                if result := self.step(group, x, op):
                    x = result
                    if group == "unbacked":
                        x = self.step("unary", x) or x
                        if choose.one_in(2):
                            self.step("whole", x, "total_of_all")
                        return
                    self._pool.append(x)
                    break


def composed_cases(operators: Sequence[str] = ()) -> st.SearchStrategy[Case]:
    """Up to three chains of operators, which may share values. Most cases have one of `operators`, if any are given.

    They are in the dialect `oracles.tensor.torch.outlines.COMPOSED`, which knows no values. The option `backward` asks
    for the gradients too. With `shapes` "static" there is one input set, and else ten. Shrinks towards one slice.
    """

    def generate(choose: Chooser) -> Case:
        is_static = choose.one_in(3)
        sizes = choose.shuffled(_SIZES)[:1] if is_static else [37, *choose.shuffled(_SIZES)[:9]]
        backward = choose.one_in(5)
        composer = _Composer(Sweep(choose, COMPOSED, 0, {"n": sizes}), backward=backward)
        for _ in range(choose.pick((2, 1, 3, 3)) if not backward else choose.integer(1, 2)):
            with choose.part("chain"):
                composer.chain(choose.pick(operators) if operators else "")
        if not composer.g.nodes:
            composer.g.node("clone", composer.source())
        options = {"oracle": "eager", "shapes": "static" if is_static else "dynamic"}
        return composer.g.case({**options, "backward": "yes"} if backward else options, composer.observed)

    return chosen(generate)
