"""The body of an MLIR function, one operation at a time."""

import itertools
import math
import operator
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

Index = int | str  # a number, or the name of a value
IndexingMap = Sequence[Index]  # for each axis of an operand, an affine expression of the loops' names

_FOLDS: dict[str, Callable[[int, int], int]] = {
    "addi": operator.add,
    "subi": operator.sub,
    "muli": operator.mul,
    "divsi": operator.floordiv,
    "maxsi": max,
    "minsi": min,
}
_RIGHT_IDENTITY = {"addi": 0, "subi": 0, "muli": 1, "divsi": 1}


class Arith(NamedTuple):
    integer: str
    floating: str

    def on(self, element: str) -> str:
        return self.floating if is_float(element) else self.integer


BINARY = {
    "Add": Arith("addi", "addf"),
    "Sub": Arith("subi", "subf"),
    "Mul": Arith("muli", "mulf"),
    "Div": Arith("divsi", "divf"),
    "Max": Arith("maxsi", "maximumf"),
    "Min": Arith("minsi", "minimumf"),
}


class Inexpressible(ValueError):
    """The program is not one that can be written here."""


def require(condition: bool, otherwise: str) -> None:
    if not condition:
        raise Inexpressible(otherwise)


class Value(NamedTuple):
    """A tensor."""

    name: str
    element: str
    dims: tuple[Index, ...]

    @property
    def type(self) -> str:
        return tensor_type(self.element, self.dims)

    @property
    def rank(self) -> int:
        return len(self.dims)


def tensor_type(element: str, dims: Sequence[Index]) -> str:
    extents = "".join(f"{dim}x" if isinstance(dim, int) else "?x" for dim in dims)
    return f"tensor<{extents}{element}>"


def listed(items: Iterable[object]) -> str:
    return ", ".join(map(str, items))


def names_and_types(values: Sequence[Value]) -> str:
    return f"{listed(value.name for value in values)} : {listed(value.type for value in values)}"


def dynamic(dims: Sequence[Index]) -> list[str]:
    return [dim for dim in dims if isinstance(dim, str)]


def loops(rank: int) -> list[str]:
    """The names of a `linalg.generic`'s loops, which are also its identity map."""
    return [f"d{axis}" for axis in range(rank)]


def is_float(element: str) -> bool:
    return element.startswith("f")


def bits_of(element: str) -> int:
    return int(element[1:])


def identity_of(reduction: str, element: str) -> float:
    """Where "Add", "Max" or "Min" starts."""
    bits = bits_of(element)
    limits = np.finfo(f"float{bits}") if is_float(element) else np.iinfo(f"int{bits}")
    return {"Add": 0, "Max": limits.min, "Min": limits.max}[reduction]


def conversion(source: str, result: str, *, signed: bool = True) -> str:
    """The operation of `arith` from one element type to another."""
    sign = "s" if signed else "u"
    if is_float(source) != is_float(result):
        return f"fpto{sign}i" if is_float(source) else f"{sign}itofp"
    if bits_of(result) > bits_of(source):
        return "extf" if is_float(source) else f"ext{sign}i"
    return "truncf" if is_float(source) else "trunci"


def most_static(dims: Iterable[Index]) -> Index:
    """Of extents that are equal at run time, the first static one, or else the first. Of none, 1."""
    return min(dims, key=lambda dim: isinstance(dim, str), default=1)


def literal(number: float, element: str) -> str:
    require(math.isfinite(number), "a constant that is not finite")
    return f"{float(number):.9e}" if is_float(element) else str(int(number))


class Builder:
    """Values are numbered in the order in which they are emitted."""

    def __init__(self) -> None:
        self._lines: list[str] = []
        self._numbers = itertools.count()
        self._index_constants: dict[int, str] = {}

    def function(self, parameters: Sequence[Value], results: Sequence[Value]) -> str:
        """All that has been emitted, as the function `main`."""
        declared = listed(f"{parameter.name}: {parameter.type}" for parameter in parameters)
        body = "".join(f"  {line}\n" for line in [*self._lines, f"return {names_and_types(results)}"])
        return f"func.func @main({declared}) -> ({listed(result.type for result in results)}) {{\n{body}}}\n"

    def emit(self, operation: str, results: int = 1) -> str:
        """The name of its result."""
        name = f"%{next(self._numbers)}"
        defined = name if results == 1 else f"{name}:{results}"
        self._lines += f"{defined} = {operation}".split("\n")
        return name

    def region(self, emit_body: Callable[[], str], arguments: str = "") -> str:
        """The text of what `emit_body` emits, and then of the terminator that it returns, in braces."""
        outer_lines, outer_constants = self._lines, self._index_constants
        self._lines, self._index_constants = [], dict(outer_constants)
        terminator = emit_body()
        body = "".join(f"  {line}\n" for line in [*self._lines, terminator])
        self._lines, self._index_constants = outer_lines, outer_constants
        label = f"^bb0({arguments}):\n" if arguments else ""
        return f"{{\n{label}{body}}}"

    def argument(self) -> str:
        """A name for an argument of a region."""
        return f"%arg{next(self._numbers)}"

    def emit_tensor(self, operation: str, element: str, dims: Sequence[Index]) -> Value:
        """For an operation whose text ends in its result's type, which is added here."""
        return Value(self.emit(f"{operation} {tensor_type(element, dims)}"), element, tuple(dims))

    def scalar(self, number: float, element: str) -> str:
        return self.emit(f"arith.constant {literal(number, element)} : {element}")

    def index(self, index: Index) -> str:
        if isinstance(index, str):
            return index
        if index not in self._index_constants:
            self._index_constants[index] = self.scalar(index, "index")
        return self._index_constants[index]

    def arith(self, op: str, left: Index, right: Index) -> Index:
        """Arithmetic on indices. It is folded where it can be, so that a static extent stays static."""
        if isinstance(left, int) and isinstance(right, int):
            return _FOLDS[op](left, right)
        if right == _RIGHT_IDENTITY.get(op):
            return left
        return self.emit(f"arith.{op} {self.index(left)}, {self.index(right)} : index")

    def empty(self, element: str, dims: Sequence[Index]) -> Value:
        return self.emit_tensor(f"tensor.empty({listed(dynamic(dims))}) :", element, dims)

    def filled(self, element: str, dims: Sequence[Index], number: float) -> Value:
        empty = self.empty(element, dims)
        fill = self.scalar(number, element)
        operation = f"linalg.fill ins({fill} : {element}) outs({names_and_types([empty])}) ->"
        return self.emit_tensor(operation, element, dims)

    def generic(
        self,
        ins: Sequence[Value],
        maps: Sequence[IndexingMap],
        outs: Sequence[Value],
        body: Sequence[str],
        reduced_axis: int | None = None,
    ) -> list[Value]:
        """`maps` are those of `ins`. `body` makes `%r0`, ... from `%a0`, ... and `%o0`, ...; an empty one copies."""
        names = loops(outs[0].rank if reduced_axis is None else outs[0].rank + 1)
        parallel = [name for axis, name in enumerate(names) if axis != reduced_axis]
        return self.structured(ins, maps, outs, body, names, parallel)

    def structured(
        self,
        ins: Sequence[Value],
        maps: Sequence[IndexingMap],
        outs: Sequence[Value],
        body: Sequence[str],
        names: Sequence[str],
        parallel: Sequence[str],
    ) -> list[Value]:
        """As `generic`, with any loops. `parallel` are those along the axes of the results."""
        all_maps = [*maps, *(parallel for _ in outs)]
        indexing = listed(f"affine_map<({listed(names)}) -> ({listed(axes)})>" for axes in all_maps)
        iterators = listed('"parallel"' if name in parallel else '"reduction"' for name in names)
        arguments = [f"%a{number}: {value.element}" for number, value in enumerate(ins)]
        arguments += [f"%o{number}: {value.element}" for number, value in enumerate(outs)]
        prefix = "%r" if body else "%a"
        yielded = listed(f"{prefix}{number}" for number in range(len(outs)))
        lines = [
            f"linalg.generic {{indexing_maps = [{indexing}], iterator_types = [{iterators}]}}",
            f"    ins({names_and_types(ins)}) outs({names_and_types(outs)}) {{",
            f"^bb0({listed(arguments)}):",
            *(f"  {line}" for line in body),
            f"  linalg.yield {yielded} : {listed(out.element for out in outs)}",
            f"}} -> ({listed(out.type for out in outs)})",
        ]
        name = self.emit("\n".join(lines), len(outs))
        if len(outs) == 1:
            return [outs[0]._replace(name=name)]
        return [out._replace(name=f"{name}#{number}") for number, out in enumerate(outs)]

    def mapped(self, source: Value, element: str, body: Sequence[str]) -> Value:
        """`body` makes `%r0` from each element, `%a0`."""
        return self.generic([source], [loops(source.rank)], [self.empty(element, source.dims)], body)[0]

    def converted(self, source: Value, element: str, *, signed: bool = True) -> Value:
        operation = conversion(source.element, element, signed=signed)
        return self.mapped(source, element, [f"%r0 = arith.{operation} %a0 : {source.element} to {element}"])

    def combined(self, op: str, left: Value, right: Value) -> Value:
        """Elementwise, with the type of `left`."""
        body = [f"%r0 = arith.{BINARY[op].on(left.element)} %a0, %a1 : {left.element}"]
        return self.generic([left, right], [loops(left.rank)] * 2, [self.empty(left.element, left.dims)], body)[0]

    def cast_like(self, source: Value, model: Value) -> Value:
        """The two have the same extents at run time."""
        if source.type == model.type:
            return source
        return self.emit_tensor(f"tensor.cast {source.name} : {source.type} to", model.element, model.dims)

    def insert_slice(self, part: Value, whole: Value, offsets: Sequence[Index], steps: Sequence[int]) -> Value:
        ranges = f"[{listed(offsets)}] [{listed(part.dims)}] [{listed(steps)}]"
        operation = f"tensor.insert_slice {part.name} into {whole.name}{ranges} : {part.type} into"
        return self.emit_tensor(operation, whole.element, whole.dims)

    def extract_slice(
        self, source: Value, axis: int, start: Index, size: Index, step: int, *, drop_axis: bool = False
    ) -> Value:
        offsets: list[Index] = [0] * source.rank
        sizes = list(source.dims)
        strides = [1] * source.rank
        offsets[axis] = start
        sizes[axis] = size
        strides[axis] = step
        dims = sizes[:axis] + sizes[axis + 1 :] if drop_axis else sizes
        ranges = f"[{listed(offsets)}] [{listed(sizes)}] [{listed(strides)}]"
        return self.emit_tensor(f"tensor.extract_slice {source.name}{ranges} : {source.type} to", source.element, dims)
