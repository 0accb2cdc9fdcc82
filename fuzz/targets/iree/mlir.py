"""A tensor program as MLIR's tensor, linalg and arith dialects, with its dynamic dimensions bounded."""

import itertools
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from ....oracles.tensor import Case, Node
from ....oracles.tensor.case import Array
from ....oracles.tensor.onnx.text import value_types

Index = int | str  # a number, or the name of a value
_TYPES = {"float32": "f32", "int64": "i64", "int32": "i32", "int8": "i8"}
_BINARY = {"Add": ("addi", "addf"), "Sub": ("subi", "subf"), "Mul": ("muli", "mulf"), "Div": ("divsi", "divf")}
_BINARY |= {"Max": ("maxsi", "maximumf"), "Min": ("minsi", "minimumf")}
_FOLDS: dict[str, Callable[[int, int], int]] = {
    **{"addi": int.__add__, "subi": int.__sub__, "muli": int.__mul__, "divsi": int.__floordiv__},
    **{"maxsi": max, "minsi": min},
}


class Inexpressible(ValueError):
    """The program is not one that can be written here."""


class Value(NamedTuple):
    name: str
    element: str
    dims: tuple[Index, ...]

    @property
    def type(self) -> str:
        extents = "".join(f"{each}x" if isinstance(each, int) else "?x" for each in self.dims)
        return f"tensor<{extents}{self.element}>"


def _require(condition: object, what: str) -> None:
    if not condition:
        raise Inexpressible(what)


def _listed(items: Sequence[object]) -> str:
    return ", ".join(map(str, items))


def _literal(value: float, element: str) -> str:
    _require(math.isfinite(value), "a constant that is not finite")
    return f"{float(value):.9e}" if element == "f32" else str(int(value))


class Writer:
    """`values` has every tensor. Arithmetic on dimensions stays in scalars, of the type that option `dims` names."""

    def __init__(self, case: Case) -> None:
        self._program, self._options, self._types = case.program, case.options, value_types(case.program)
        _require(set(self._types.values()) <= set(_TYPES), "an element type")
        self._lines, self._names, self._scalars = list[str](), itertools.count(), dict[str, str]()
        self._indices: dict[int, str] = {}
        self.values: dict[str, Value] = {}
        parameters = [self._input(each.name, each.dims) for each in case.program.inputs]
        nodes = list(case.program.nodes)
        while nodes:  # Neighbours that combine the same tensors become one operation with several results.
            first = nodes[0].inputs
            twins = list(itertools.takewhile(lambda x, first=first: x.op in _BINARY and x.inputs == first, nodes))
            if twins and not all(map(self._is_scalar, nodes[0].inputs)):
                self._elementwise(twins)
            else:
                self._node(nodes[0])
                twins = []
            nodes = nodes[len(twins) or 1 :]
        results = [self.tensor(each) for each in case.program.outputs]
        types = _listed([each.type for each in results])
        self._lines.append(f"return {_listed([each.name for each in results])} : {types}")
        self.text = (
            f"func.func @main({_listed(parameters)}) -> ({types}) {{\n"
            + "".join(f"  {x}\n" for x in self._lines)
            + "}\n"
        )

    def _emit(self, text: str, results: int = 1) -> str:
        name = f"%{next(self._names)}"
        self._lines += f"{name}{f':{results}' * (results > 1)} = {text}".split("\n")
        return name

    def _index(self, x: Index) -> str:
        if isinstance(x, int) and x not in self._indices:
            self._indices[x] = self._emit(f"arith.constant {x} : index")
        return self._indices[x] if isinstance(x, int) else x

    def _arith(self, op: str, a: Index, b: Index) -> Index:
        if isinstance(a, int) and isinstance(b, int):
            return _FOLDS[op](a, b)
        neutral = b == {"addi": 0, "subi": 0, "muli": 1, "divsi": 1}.get(op)
        return a if neutral else self._emit(f"arith.{op} {self._index(a)}, {self._index(b)} : index")

    def _input(self, name: str, declared: Sequence[int | str | None] | None) -> str:
        _require(declared is not None, "an input of unknown rank")
        given = Value(
            f"%{name}",
            _TYPES[self._types[name]],
            tuple(each if isinstance(each, int) else "?" for each in declared or ()),
        )
        dims, bound = list(given.dims), self._options.get("bound")
        for axis in (axis for axis, each in enumerate(given.dims) if each == "?"):
            dims[axis] = self._emit(f"tensor.dim {given.name}, {self._index(axis)} : {given.type}")
            if bound:
                dims[axis] = self._emit(
                    f"util.assume.int {dims[axis]}<umin = {self._options.get('least', 0)}, umax = {bound}> : index"
                )
        dynamic = [each for each in dims if isinstance(each, str)]
        tied = (
            self._emit(f"flow.tensor.tie_shape {given.name} : {given.type}{{{_listed(dynamic)}}}")
            if bound and dynamic
            else given.name
        )
        self.values[name] = Value(tied, given.element, tuple(dims))
        return f"{given.name}: {given.type}"

    def _constant(self, name: str) -> Array:
        _require(name in self._program.constants, "an operand that must be a constant")
        return self._program.constants[name].array

    def _is_scalar(self, name: str) -> bool:
        constant = self._program.constants.get(name)
        return name in self._scalars or (constant is not None and (constant.dtype, constant.shape) == ("int64", (1,)))

    def tensor(self, name: str) -> Value:
        if name not in self.values and name in self._scalars:
            scalar = self._scalars[name]
            scalar = (
                self._emit(f"arith.index_cast {scalar} : index to i64")
                if self._options.get("dims") == "index"
                else scalar
            )
            self.values[name] = Value(self._emit(f"tensor.from_elements {scalar} : tensor<1xi64>"), "i64", (1,))
        elif name not in self.values:
            array = self._constant(name)
            made = Value("", _TYPES[self._types[name]], array.shape)
            text = str(np.vectorize(lambda x: _literal(x, made.element), [object])(array).tolist()).replace("'", "")
            self.values[name] = made._replace(name=self._emit(f"arith.constant dense<{text}> : {made.type}"))
        _require(0 not in self.values[name].dims, "a tensor that is always empty")
        return self.values[name]

    def _empty(self, element: str, dims: Sequence[Index], fill: float | None = None) -> Value:
        made = Value("", element, tuple(dims))
        name = self._emit(f"tensor.empty({_listed([each for each in dims if isinstance(each, str)])}) : {made.type}")
        if fill is not None:
            value = self._emit(f"arith.constant {_literal(fill, element)} : {element}")
            name = self._emit(f"linalg.fill ins({value} : {element}) outs({name} : {made.type}) -> {made.type}")
        return made._replace(name=name)

    def _generic(
        self,
        ins: Sequence[tuple[Value, Sequence[object]]],
        outs: Sequence[Value],
        body: Sequence[str],
        reduced: int | None = None,
    ) -> list[Value]:
        """Each input comes with its indexing map. The body makes `%r0`, ... from `%a0`, ... and `%o0`, ..."""
        rank = len(outs[0].dims) + (reduced is not None)
        loops = [f"d{axis}" for axis in range(rank)]
        maps = [*(each for _, each in ins), *[[x for axis, x in enumerate(loops) if axis != reduced]] * len(outs)]
        spelled = _listed([f"affine_map<({_listed(loops)}) -> ({_listed(each)})>" for each in maps])
        kinds = _listed(['"reduction"' if axis == reduced else '"parallel"' for axis in range(rank)])
        groups = ("ins", [each for each, _ in ins]), ("outs", outs)
        operands = " ".join(
            f"{word}({_listed([x.name for x in xs])} : {_listed([x.type for x in xs])})" for word, xs in groups
        )
        arguments = _listed(
            [f"%{word[0].replace('i', 'a')}{at}: {x.element}" for word, xs in groups for at, x in enumerate(xs)]
        )
        end = f"linalg.yield {_listed([f'%r{at}' for at in range(len(outs))])} : {_listed([x.element for x in outs])}"
        inner = "".join(f"  {each}\n" for each in (*body, end)) if body else f"  {end.replace('%r', '%a')}\n"
        head = f"linalg.generic {{indexing_maps = [{spelled}], iterator_types = [{kinds}]}}\n    {operands}"
        name = self._emit(f"{head} {{\n^bb0({arguments}):\n{inner}}} -> ({_listed([x.type for x in outs])})", len(outs))
        return [each._replace(name=name + f"#{at}" * (len(outs) > 1)) for at, each in enumerate(outs)]

    def _mapped(self, x: Value, element: str, *body: str) -> Value:
        return self._generic([(x, [f"d{axis}" for axis in range(len(x.dims))])], [self._empty(element, x.dims)], body)[
            0
        ]

    def _elementwise(self, nodes: Sequence[Node]) -> None:
        _require(len(nodes[0].inputs) == 2, "other than two operands")
        operands = [self.tensor(each) for each in nodes[0].inputs]
        rank, element = max(len(each.dims) for each in operands), operands[0].element
        columns = itertools.zip_longest(*(each.dims[::-1] for each in operands), fillvalue=1)
        dims = [min((x for x in each if x != 1), key=lambda x: isinstance(x, str), default=1) for each in columns][::-1]
        maps = [
            [0 if x == 1 != dims[at] else f"d{at}" for at, x in enumerate(each.dims, rank - len(each.dims))]
            for each in operands
        ]
        body = [f"%r{at} = arith.{_BINARY[x.op][element == 'f32']} %a0, %a1 : {element}" for at, x in enumerate(nodes)]
        made = self._generic(list(zip(operands, maps, strict=True)), [self._empty(element, dims)] * len(nodes), body)
        self.values |= {node.outputs[0]: each for node, each in zip(nodes, made, strict=True)}

    def _node(self, node: Node) -> None:
        type_ = self._options.get("dims", "i64")
        if node.op in _BINARY:
            a, b = (
                self._scalars.get(x) or self._emit(f"arith.constant {self._constant(x)[0]} : {type_}")
                for x in node.inputs
            )
            self._scalars[node.outputs[0]] = self._emit(f"arith.{_BINARY[node.op][0]} {a}, {b} : {type_}")
        elif node.op == "Shape":
            chosen = self.tensor(node.inputs[0]).dims[self._number(node, "start", 0) : self._number(node, "end", 99)]
            _require(len(chosen) == 1, "more than one dimension")
            size = self._index(chosen[0])
            self._scalars[node.outputs[0]] = (
                size if type_ == "index" else self._emit(f"arith.index_cast {size} : index to i64")
            )
        else:
            _require(node.op in _WRITERS, f"the operator {node.op}")
            self.values[node.outputs[0]] = _WRITERS[node.op](self, node, self.tensor(node.inputs[0]))

    def _number(self, node: Node, name: str, default: int) -> int:
        value = node.attributes.get(name, default)
        _require(isinstance(value, int) and value >= 0, f"a negative {name}")
        return int(value)  # pyright: ignore[reportArgumentType]

    def _extract(self, x: Value, axis: int, start: Index, size: Index, step: int, *, dropped: bool = False) -> Value:
        triple: list[tuple[Index, ...]] = [
            (start, size, step) if at == axis else (0, each, 1) for at, each in enumerate(x.dims)
        ]
        made = Value("", x.element, (*x.dims[:axis], *[size] * (not dropped), *x.dims[axis + 1 :]))
        lists = " ".join(f"[{_listed(each)}]" for each in zip(*triple, strict=True))
        return made._replace(name=self._emit(f"tensor.extract_slice {x.name}{lists} : {x.type} to {made.type}"))

    def _write_slice(self, node: Node, x: Value) -> Value:
        lists = [self._constant(each).reshape(-1).tolist() for each in node.inputs[1:]]
        _require([len(each) for each in lists] == [1] * 4 and lists[2][0] >= 0, "a slice of other than one axis")
        (start,), (end,), (axis,), (step,) = lists
        extent, back = x.dims[axis], step < 0
        top = self._arith("subi", extent, int(back))

        def clamped(at: int, lowest: int) -> Index:
            if abs(at) >= 1 << 31:
                return top if at > 0 else lowest
            return (
                self._arith("maxsi", self._arith("addi", extent, at), lowest)
                if at < 0
                else at and self._arith("minsi", top, at)
            )

        first, last = clamped(start, 0), clamped(end, -back)
        span = self._arith("maxsi", self._arith("subi", *((first, last) if back else (last, first))), 0)
        size = self._arith("divsi", self._arith("addi", span, abs(step) - 1), abs(step))
        return self._extract(x, axis, first, self._arith("minsi", size, extent) if back else size, step)

    def _write_gather(self, node: Node, x: Value) -> Value:
        axis, constant = self._number(node, "axis", 0), self._program.constants.get(node.inputs[1])
        if constant is not None and constant.shape == ():
            return self._extract(x, axis, int(constant.array), 1, 1, dropped=True)
        at = self.tensor(node.inputs[1])
        _require(len(at.dims) == 1, "indices of another rank")
        body = [
            f"%i{k} = arith.index_cast %a0 : {at.element} to index"
            if k == axis
            else f"%i{k} = linalg.index {k} : index"
            for k in range(len(x.dims))
        ]
        body.append(f"%r0 = tensor.extract {x.name}[{_listed([f'%i{k}' for k in range(len(x.dims))])}] : {x.type}")
        return self._generic(
            [(at, [f"d{axis}"])], [self._empty(x.element, (*x.dims[:axis], *at.dims, *x.dims[axis + 1 :]))], body
        )[0]

    def _write_pad(self, node: Node, x: Value) -> Value:
        amounts, rank = self._constant(node.inputs[1]).tolist(), len(x.dims)
        _require(len(node.inputs) < 4 and not node.attributes and min(amounts, default=-1) >= 0, "another kind of pad")
        fill = next((self._constant(each).item() for each in node.inputs[2:]), 0)
        value = self._emit(f"arith.constant {_literal(fill, x.element)} : {x.element}")
        made = Value(
            "",
            x.element,
            tuple(self._arith("addi", each, amounts[at] + amounts[at + rank]) for at, each in enumerate(x.dims)),
        )
        region = (
            f"{{\n^bb0({_listed([f'%i{at}: index' for at in range(rank)])}):\n  tensor.yield {value} : {x.element}\n}}"
        )
        return made._replace(
            name=self._emit(
                f"tensor.pad {x.name} low{amounts[:rank]} high{amounts[rank:]} {region} : {x.type} to {made.type}"
            )
        )

    def _write_concat(self, node: Node, x: Value) -> Value:
        axis, parts = self._number(node, "axis", 0), [self.tensor(each) for each in node.inputs]
        dims = [
            min(each, key=lambda dim: isinstance(dim, str)) for each in zip(*(part.dims for part in parts), strict=True)
        ]
        dims[axis] = x.dims[axis]
        for part in parts[1:]:
            dims[axis] = self._arith("addi", dims[axis], part.dims[axis])
        made, types = Value("", x.element, tuple(dims)), _listed([each.type for each in parts])
        return made._replace(
            name=self._emit(
                f"tensor.concat dim({axis}) {_listed([each.name for each in parts])} : ({types}) -> {made.type}"
            )
        )

    def _write_transpose(self, node: Node, x: Value) -> Value:
        order = node.attributes.get("perm", tuple(range(len(x.dims))[::-1]))
        assert isinstance(order, tuple)
        return self._generic(
            [(x, [f"d{order.index(axis)}" for axis in range(len(order))])],
            [self._empty(x.element, [x.dims[at] for at in order])],
            (),
        )[0]

    def _write_flatten(self, node: Node, x: Value) -> Value:
        axis, dims = self._number(node, "axis", 1), list[Index]((1, 1))
        _require(0 < axis < len(x.dims), "a flattening that adds an axis")
        for at, each in enumerate(x.dims):
            dims[at >= axis] = self._arith("muli", each, dims[at >= axis])
        made, groups = Value("", x.element, tuple(dims)), [[*range(axis)], [*range(axis, len(x.dims))]]
        return made._replace(name=self._emit(f"tensor.collapse_shape {x.name} {groups} : {x.type} into {made.type}"))

    def _write_reduce(self, node: Node, x: Value) -> Value:
        axes = self._constant(node.inputs[1]).tolist() if node.inputs[1:] else []
        _require(len(axes) == 1 and axes[0] >= 0 and node.attributes == {"keepdims": 0}, "another kind of reduction")
        lowest = float(np.finfo(np.float32).min) if x.element == "f32" else -(1 << int(x.element[1:]) - 1)
        start = self._empty(
            x.element, x.dims[: axes[0]] + x.dims[axes[0] + 1 :], 0 if node.op == "ReduceSum" else lowest
        )
        combine = _BINARY["Add" if node.op == "ReduceSum" else "Max"][x.element == "f32"]
        body = f"%r0 = arith.{combine} %a0, %o0 : {x.element}"
        return self._generic([(x, [f"d{at}" for at in range(len(x.dims))])], [start], [body], axes[0])[0]

    def _write_cast(self, node: Node, x: Value) -> Value:
        to = _TYPES[self._types[node.outputs[0]]]
        _require(to != x.element, "a cast to the same type")
        op = (
            "sitofp"
            if to == "f32"
            else "fptosi"
            if x.element == "f32"
            else "extsi"
            if int(to[1:]) > int(x.element[1:])
            else "trunci"
        )
        return self._mapped(x, to, f"%r0 = arith.{op} %a0 : {x.element} to {to}")

    def _write_dequantizelinear(self, node: Node, x: Value) -> Value:
        given = [self._constant(each) for each in node.inputs[1:]] + [np.zeros(())]
        _require(x.element == "i8" and not any(each.shape for each in given), "another kind of dequantization")
        scale, zero = (self._emit(f"arith.constant {_literal(each.item(), 'f32')} : f32") for each in given[:2])
        steps = (
            "%f = arith.sitofp %a0 : i8 to f32",
            f"%s = arith.subf %f, {zero} : f32",
            f"%r0 = arith.mulf %s, {scale} : f32",
        )
        return self._mapped(x, "f32", *steps)

    def _write_conv(self, node: Node, x: Value) -> Value:
        weights, strides = self.tensor(node.inputs[1]), node.attributes.get("strides", (1, 1))
        plain = (
            len(x.dims) == 4 and len(node.inputs) == 2 and set(node.attributes) <= {"strides"} and x.element == "f32"
        )
        _require(plain, "another kind of convolution")
        assert isinstance(strides, tuple)
        spans = (self._arith("subi", x.dims[at], weights.dims[at]) for at in (2, 3))
        sides = [
            self._arith("addi", self._arith("divsi", span, step), 1) for span, step in zip(spans, strides, strict=True)
        ]
        out = self._empty("f32", (x.dims[0], weights.dims[0], *sides), 0)
        attributes = f"{{strides = dense<{list(strides)}> : tensor<2xi64>, dilations = dense<1> : tensor<2xi64>}}"
        operands = f"ins({x.name}, {weights.name} : {x.type}, {weights.type}) outs({out.name} : {out.type})"
        return out._replace(name=self._emit(f"linalg.conv_2d_nchw_fchw {attributes}\n    {operands} -> {out.type}"))


_WRITERS = {
    "Slice": Writer._write_slice,
    "Gather": Writer._write_gather,
    "Pad": Writer._write_pad,
    "Concat": Writer._write_concat,
    "Transpose": Writer._write_transpose,
    "Flatten": Writer._write_flatten,
    "ReduceSum": Writer._write_reduce,
    "ReduceMax": Writer._write_reduce,
    "Cast": Writer._write_cast,
    "DequantizeLinear": Writer._write_dequantizelinear,
    "Conv": Writer._write_conv,
}
