"""TTIR for the tests of whole grids: a small builder, and seeded kernels whose addresses take many forms."""

import contextlib
import random
from typing import NamedTuple

import numpy as np

from fencepost.oracles import ttir
from fencepost.oracles.ttir import grid


class Named(NamedTuple):
    name: str
    element: str = "i32"
    shape: tuple[int, ...] = ()

    @property
    def type(self):
        element = f"!tt.ptr<{self.element[1:]}>" if self.element[0] == "*" else self.element
        return f"tensor<{'x'.join(map(str, self.shape))}x{element}>" if self.shape else element


class Kernel:
    """Operands are numbers or values, and are broadcast to one shape. `buffers` are arrays of signed integers."""

    def __init__(self, **buffers):
        self.buffers = buffers
        self.lines = []

    def emit(self, text, element="i32", shape=()):
        """`TYPE` in the text stands for that of the result."""
        result = Named(f"%v{len(self.lines)}", element, shape)
        self.lines.append(f"{result.name} = {text.replace('TYPE', result.type)}")
        return result

    def program(self, axis="x"):
        return self.emit(f"tt.get_program_id {axis} : i32")

    def lanes(self, *shape):
        """A range along the one axis that is longer than 1."""
        flat = self.emit(f"tt.make_range {{end = {max(shape)} : i32, start = 0 : i32}} : TYPE", shape=(max(shape),))
        return self.emit(f"tt.reshape {flat.name} : {flat.type} -> TYPE", shape=shape)

    def alike(self, *operands):
        element = next((x.element for x in operands if isinstance(x, Named) and x.element[1:] in ("32", "64")), "i32")
        named = [x if isinstance(x, Named) else self.emit(f"arith.constant {x} : TYPE", element) for x in operands]
        shape = np.broadcast_shapes(*(x.shape for x in named))
        return [self._spread(x, shape) for x in named]

    def _spread(self, x, shape):
        if x.shape == shape:
            return x
        return self.emit(f"tt.{'broadcast' if x.shape else 'splat'} {x.name} : {x.type} -> TYPE", x.element, shape)

    def op(self, name, *operands, hint=""):
        a, b = self.alike(*operands)
        return self.emit(f"arith.{name} {a.name}, {b.name} {hint} : TYPE", a.element, a.shape)

    def compare(self, predicate, *operands):
        a, b = self.alike(*operands)
        return self.emit(f"arith.cmpi {predicate}, {a.name}, {b.name} : {a.type}", "i1", a.shape)

    def where(self, *operands):
        holds, a, b = self.alike(*operands)
        return self.emit(f"arith.select {holds.name}, {a.name}, {b.name} : {holds.type}, TYPE", a.element, a.shape)

    def cast(self, name, x, element):
        return self.emit(f"arith.{name} {x.name} : {x.type} to TYPE", element, x.shape)

    def linear(self, x, factor, y):
        return self.op("addi", self.op("muli", x, factor), y)

    def _base(self, buffer):
        return Named(f"%{buffer}", f"*i{8 * self.buffers[buffer].itemsize}")

    def pointer(self, buffer, index):
        base, index = self.alike(self._base(buffer), index)
        return self.emit(f"tt.addptr {base.name}, {index.name} : TYPE, {index.type}", base.element, base.shape)

    def load(self, buffer, index, *mask_and_other):
        pointer, *rest = self.alike(self.pointer(buffer, index), *mask_and_other)
        names = ", ".join(x.name for x in (pointer, *rest))
        return self.emit(f"tt.load {names} : {pointer.type}", pointer.element[1:], pointer.shape)

    def store(self, buffer, index, value, *mask):
        operands = self.alike(self.pointer(buffer, index), value, *mask)
        self.lines.append(f"tt.store {', '.join(x.name for x in operands)} : {operands[0].type}")

    def atomic(self, operation, buffer, index, value, *mask):
        operands = self.alike(self.pointer(buffer, index), value, *mask)
        names = ", ".join(x.name for x in operands)
        text = f"{operation}, acq_rel, gpu, {names} : ({', '.join(x.type for x in operands)}) -> TYPE"
        return self.emit(f"tt.atomic_rmw {text}", operands[1].element, operands[1].shape)

    @contextlib.contextmanager
    def when(self, condition):
        self.lines.append(f"scf.if {condition.name} {{")
        yield
        self.lines.append("}")

    def choose(self, condition, then, otherwise):
        """Each arm is a function that builds its result, and the two must be of one type."""
        at = len(self.lines)
        self.lines.append("")
        for arm, closing in ((then, "} else {"), (otherwise, "}")):
            result = arm()
            self.lines += [f"scf.yield {result.name} : {result.type}", closing]
        self.lines[at] = f"%v{at} = scf.if {condition.name} -> ({result.type}) {{"
        return result._replace(name=f"%v{at}")

    def count(self, start, end, initial, body):
        """`body` builds the next carried value from the counter and the present one."""
        start, end, step = (x.name for x in self.alike(start, end, 1))
        at = len(self.lines)
        head = f"%i{at} = {start} to {end} step {step} iter_args(%c{at} = {initial.name}) -> ({initial.type}) : i32"
        self.lines.append(f"%v{at} = scf.for {head} {{")
        result = body(Named(f"%i{at}"), initial._replace(name=f"%c{at}"))
        self.lines += [f"scf.yield {result.name} : {result.type}", "}"]
        return initial._replace(name=f"%v{at}")

    def repeat(self, initial, goes_on, body):
        at = len(self.lines)
        type_ = initial.type
        self.lines.append(f"%v{at} = scf.while (%a{at} = {initial.name}) : ({type_}) -> {type_} {{")
        condition = goes_on(initial._replace(name=f"%a{at}"))
        self.lines += [f"scf.condition({condition.name}) %a{at} : {type_}", "} do {", f"^bb0(%b{at}: {type_}):"]
        result = body(initial._replace(name=f"%b{at}"))
        self.lines += [f"scf.yield {result.name} : {type_}", "}"]
        return initial._replace(name=f"%v{at}")

    @property
    def text(self):
        parameters = ", ".join(f"%{name}: {self._base(name).type}" for name in self.buffers)
        return "\n".join([f"tt.func public @k({parameters}) {{", *self.lines, "tt.return", "}"])

    def launch(self, *extents):
        module = ttir.read(self.text)
        buffers = {name: array.view(np.uint8) for name, array in self.buffers.items()}
        return grid.Launch(module, module.kernel(), (*extents, 1, 1)[:3], [*map(ttir.Pointer, buffers)], buffers)


class _Generator:
    def __init__(self, seed):
        self.random = random.Random(seed)
        numbers = np.random.default_rng(seed)
        self.size = self.random.choice([300, 3000, 30000])
        self.kernel = Kernel(
            table=numbers.integers(-1, 40, self.size, np.int32),
            out=np.zeros(self.size, np.int32),
            sums=np.zeros(self.size, np.int32),
        )
        self.scalars = [self.kernel.program("x"), self.kernel.program("y")]
        self.rows = self.kernel.lanes(4, 1)
        self.columns = self.kernel.lanes(1, 8)

    def scalar(self):
        return self.random.choice(self.scalars)

    def integer(self, depth):
        kernel, choice = self.kernel, self.random.choice
        if depth == 0:
            return choice([self.scalar(), self.rows, self.columns])
        x = self.integer(depth - 1)
        match self.random.randrange(12):
            case 0 | 1 | 2 | 3:
                return kernel.linear(x, choice([1, 4, 8, 32, 32, -1, 1 << 28]), self.integer(depth - 1))
            case 4:
                return kernel.op(choice(["divsi", "remsi", "remui", "divui"]), x, choice([3, 8, 64, 1000]))
            case 5:
                return kernel.op(choice(["shli", "shrsi", "shrui", "andi", "xori", "subi"]), x, choice([1, 3, 7]))
            case 6:
                return kernel.op(choice(["muli", "minsi", "maxsi", "minui", "subi"]), x, self.integer(depth - 1))
            case 7:
                return kernel.where(self.flag(depth - 1), x, self.integer(depth - 1))
            case 8:
                return kernel.load("table", x, kernel.compare("ult", x, self.size), 5)
            case 9:
                wide = kernel.cast(choice(["extsi", "extui"]), x, "i64")
                return kernel.cast("trunci", kernel.linear(wide, choice([2, (1 << 32) + 1, (1 << 62) + 1]), 3), "i32")
            case 10:
                narrow = kernel.cast("trunci", x, "i8")
                return kernel.cast(choice(["extsi", "extui"]), narrow, "i32")
        return kernel.op("addi", x, self.random.randrange(-2, 50))

    def flag(self, depth):
        kernel, choice = self.kernel, self.random.choice
        if depth and self.random.random() < 0.4:
            return kernel.op(choice(["andi", "andi", "ori", "xori"]), self.flag(depth - 1), self.flag(depth - 1))
        predicate = choice(["slt", "slt", "sge", "sle", "ult", "uge", "eq", "ne"])
        return kernel.compare(predicate, self.integer(depth), choice([2, 5, 30, 300, self.scalar()]))

    def index(self):
        """Often a tile that is the program's own, as real kernels have."""
        kernel = self.kernel
        if self.random.random() < 0.5:
            return self.integer(3)
        tile = kernel.linear(self.rows, self.random.choice([8, 8, 9, 7]), self.columns)
        number = kernel.linear(self.scalars[1], 7, self.scalars[0])
        return kernel.linear(number, self.random.choice([32, 36, 31]), tile)

    def full(self, x):
        return self.kernel.alike(x, self.rows, self.columns)[0]

    def condition(self):
        return self.kernel.compare(self.random.choice(["slt", "ne", "sgt"]), self.scalar(), self.random.randrange(4))

    def statement(self, depth):
        kernel = self.kernel
        known = list(self.scalars)
        masks = [self.flag(2) for _ in range(self.random.randrange(2))]

        def trip(counter, carried):
            self.scalars.append(counter)
            self.statement(depth - 1)
            kernel.load("table", carried)
            return kernel.op("addi", carried, self.scalar())

        def next_trip(counter):
            trip(counter, counter)
            return kernel.op("addi", counter, 2)

        match self.random.randrange(7 if depth else 3):
            case 0:
                kernel.store("out", self.index(), self.integer(2), *masks)
            case 1:
                kernel.atomic("add", "sums", self.index(), kernel.load("table", self.rows), *masks)
            case 2:
                kernel.load(self.random.choice(["table", "table", "out"]), self.index(), *masks)
            case 3:
                with kernel.when(self.condition()):
                    self.statement(depth - 1)
            case 4:
                index = kernel.choose(self.condition(), *[lambda: self.full(self.index())] * 2)
                kernel.store("out", index, self.scalar(), *masks)
            case 5:
                end = kernel.op("remsi", self.scalar(), 4)
                kernel.load("table", kernel.count(self.random.randrange(-1, 2), end, self.full(self.index()), trip))
            case 6:
                known.append(kernel.repeat(self.scalars[0], lambda x: kernel.compare("slt", x, 4), next_trip))
        self.scalars = known


def generated(seed):
    generator = _Generator(seed)
    for _ in range(generator.random.randint(1, 3)):
        generator.statement(2)
    return generator.kernel.launch(7, generator.random.choice([1, 2]))
