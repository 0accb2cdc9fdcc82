"""Mutants of TTIR text, and random inputs that tell a mutant from its original.

A mutation knows only how TTIR is spelled. Many mutants are ill-typed, or mean the same as their original.
"""

import contextlib
import random
import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from fencepost.oracles import ttir
from fencepost.oracles.ttir.comparison import Baseline
from fencepost.oracles.ttir.parameters import scalars_of
from fencepost.oracles.ttir.trial import Fill

Lines = list[str]
Edit = Callable[[Lines, int, random.Random], Lines | None]

_WORK = 2000  # of a run
_VALUE = re.compile(r"%[\w$.-]+(?:#\d+)?")
_OPERATORS = (
    "addi subi muli andi ori xori shli shrsi shrui divsi divui remsi remui minsi maxsi minui maxui",
    "addf subf mulf divf maxnumf minnumf",
    "exp exp2 log log2 sqrt rsqrt absf floor ceil sin cos",
    "extsi extui",
    "sitofp uitofp",
    "fptosi fptoui",
    "get_program_id get_num_programs",
)
_PREDICATES = ("eq ne slt sle sgt sge ult ule ugt uge", "oeq one olt ole ogt oge")
_ATOMICS = ("and or xor add max min umax umin exch", "relaxed acquire release acq_rel", "cta gpu sys")
_ATTRIBUTES = ("true false", "x y z", "all local", "tf32 ieee tf32x3")
_HINTS = ("tt.divisibility", "tt.contiguity", "tt.constancy")
_ENDINGS = ("scf.yield", "scf.condition", "tt.return", "tt.reduce.return", "tt.scan.return")
_EFFECTS = ("tt.store", "tt.atomic", "barrier", "tt.assert", "tt.print", "llvm.intr.assume")


class Mutant(NamedTuple):
    mutation: str
    text: str


def without_locations(text: str) -> str:
    parentheses = r"\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\)"
    lines = [re.sub(rf" loc{parentheses}", "", line) for line in text.splitlines() if not line.startswith("#loc")]
    return "\n".join(line for line in lines if line.strip()) + "\n"


def _with_line(lines: Lines, at: int, line: str) -> Lines:
    return [*lines[:at], line, *lines[at + 1 :]]


def _with_span(lines: Lines, at: int, span: tuple[int, int], text: str) -> Lines:
    start, end = span
    return _with_line(lines, at, lines[at][:start] + text + lines[at][end:])


def _uses(line: str) -> list[re.Match[str]]:
    """The values that a line reads: those that no `=` or `:` declares."""
    if "tt.func" in line or line.lstrip().startswith("^"):
        return []
    return [found for found in _VALUE.finditer(line) if not re.match(r"(:\d+|(, %[\w$.]+)*) =", line[found.end() :])]


def _is_whole_operation(line: str) -> bool:
    return line.count("{") == line.count("}") and not any(word in line for word in (*_ENDINGS, "^", "} else {", "} do"))


def _exchange(families: tuple[str, ...], only_in: str = "") -> Edit:
    """One word for another of its family."""

    def edit(lines: Lines, at: int, rng: random.Random) -> Lines | None:
        words = re.finditer(r"(?<![%\w])\w+", lines[at]) if only_in in lines[at] else ()
        choices = [(word, family.split()) for word in words for family in families if word[0] in family.split()]
        if not choices:
            return None
        word, family = rng.choice(choices)
        return _with_span(lines, at, word.span(), rng.choice(family))

    return edit


def _constant(lines: Lines, at: int, rng: random.Random) -> Lines | None:
    found = re.search(r"arith\.constant (?:dense<)?(-?\d+(\.\d+e[-+]\d+)?)\b", lines[at])
    if not found:
        return None
    if found[2]:
        number = f"{rng.choice([float(found[1]) + 1, float(found[1]) * 2, -float(found[1]), 0.0]):e}"
    else:
        value = int(found[1])
        number = str(rng.choice([value + 1, value - 1, value * 2, value // 2, -value, 0]))
    return _with_span(lines, at, found.span(1), number)


def _replace_use(lines: Lines, at: int, use: re.Match[str], rng: random.Random) -> Lines | None:
    """By an earlier value that seems to have the same type, as the last word of its line tells."""
    types = {}
    for line in lines[:at]:
        types |= dict(re.findall(r"(%[\w$.]+): ([^ ,)]+)", line))
        types |= dict(re.findall(r"scf\.for (%[\w$.]+) = .* : (i\d+) \{", line))
        if defined := re.match(r"\s*(%[\w$.]+) = ", line):
            type_ = "i1" if re.search(r"constant (true|false)", line) else line.split()[-1]
            types[defined[1]] = re.sub(r"[if]\d+|bf16", "i1", type_) if "arith.cmp" in line else type_
    alike = [name for name, type_ in types.items() if type_ == types.get(use[0], type_)]
    return _with_span(lines, at, use.span(), rng.choice(alike)) if alike else None


def _operand(*only_in: str) -> Edit:
    def edit(lines: Lines, at: int, rng: random.Random) -> Lines | None:
        uses = _uses(lines[at])
        if not uses or (only_in and not any(word in lines[at] for word in only_in)):
            return None
        return _replace_use(lines, at, rng.choice(uses), rng)

    return edit


def _swapped_operands(lines: Lines, at: int, rng: random.Random) -> Lines | None:
    uses = _uses(lines[at])
    if len(uses) < 2:
        return None
    position = rng.randrange(len(uses) - 1)
    first, second = uses[position : position + 2]
    between = lines[at][first.end() : second.start()]
    return _with_span(lines, at, (first.start(), second.end()), second[0] + between + first[0])


def _flag(lines: Lines, at: int, rng: random.Random) -> Lines | None:
    if re.search(r"arith\.(addi|subi|muli|shli) ", lines[at]):
        flag = rng.choice(["overflow<nsw>", "overflow<nuw>"])
    elif re.search(r"arith\.(divsi|divui|shrsi|shrui) ", lines[at]):
        flag = "exact"
    elif "tt.reshape" in lines[at]:
        flag = "allow_reorder"
    else:
        return None
    return _with_line(lines, at, lines[at].replace(" : ", f" {flag} : ", 1))


def _hint(lines: Lines, at: int, rng: random.Random) -> Lines | None:
    claim = rng.choice([2, 4, 16, 64])
    if "tt.func" in lines[at]:
        bare = list(re.finditer(r"(?<=i32|i64|32>|16>)(?=[,)])", lines[at]))
        hint = f" {{tt.divisibility = {claim} : i32}}"
        return _with_span(lines, at, rng.choice(bare).span(), hint) if bare else None
    if not re.search(r"= (arith\.\w+i|tt\.addptr) [^{]*$", lines[at]):
        return None
    rank = max(1, len(re.findall(r"\d+x", lines[at].split(" : ")[1].split()[0])))
    hint = f" {{{rng.choice(_HINTS)} = dense<{claim}> : tensor<{rank}xi32>}} : "
    return _with_line(lines, at, lines[at].replace(" : ", hint, 1))


def _numeric_attribute(lines: Lines, at: int, rng: random.Random) -> Lines | None:
    if found := re.search(r"end = (\d+) : i32, start = (\d+)", lines[at]):
        shift = rng.choice([1, 16])
        shifted = f"end = {int(found[1]) + shift} : i32, start = {int(found[2]) + shift}"
        return _with_span(lines, at, found.span(), shifted)
    if found := re.search(r"axis = (\d)", lines[at]):
        return _with_span(lines, at, found.span(1), str(rng.randrange(3)))
    if found := re.search(r"array<i32: (\d), (\d)", lines[at]):
        return _with_span(lines, at, (found.start(1), found.end(2)), f"{found[2]}, {found[1]}")
    if found := re.search(r"tt\.(?:divisibility|contiguity|constancy) = (?:dense<)?(\d+)", lines[at]):
        return _with_span(lines, at, found.span(1), str(int(found[1]) * 4))
    return None


def _mask(lines: Lines, at: int, rng: random.Random) -> Lines | None:
    """Drop it, or drop what a load gives in place of the lanes that it leaves out."""
    uses = _uses(lines[at])
    needed = 1 if "tt.load" in lines[at] else 2
    if not re.search(r"tt\.(load|store|atomic_rmw) ", lines[at]) or len(uses) <= needed:
        return None
    last_kept = uses[rng.randrange(needed, len(uses)) - 1]
    shorter = lines[at][: last_kept.end()] + lines[at][uses[-1].end() :]
    return _with_line(lines, at, re.sub(r", (tensor<[\dx]+i1>|i1)\) ->", ") ->", shorter))


def _dropped(lines: Lines, at: int, rng: random.Random) -> Lines | None:
    """An operation with a result gives way to one of its operands."""
    if not _is_whole_operation(lines[at]):
        return None
    defined = re.match(r"\s*(%[\w$.]+) = ", lines[at])
    uses = _uses(lines[at])
    if not defined or not uses:
        return lines[:at] + lines[at + 1 :]
    operand = rng.choice(uses)[0]
    renamed = [_VALUE.sub(lambda use: operand if use[0] == defined[1] else use[0], line) for line in lines[at + 1 :]]
    return lines[:at] + renamed


def _duplicated(lines: Lines, at: int, rng: random.Random) -> Lines | None:
    if not any(word in lines[at] for word in _EFFECTS):
        return None
    copy = re.sub(r"^(\s*)%[\w$.]+ =", r"\1%duplicate =", lines[at])
    place = rng.randrange(at, len(lines))
    return [*lines[:place], copy, *lines[place:]]


def _moved(lines: Lines, at: int, rng: random.Random) -> Lines | None:
    if not any(word in lines[at] for word in (*_EFFECTS, "tt.load")):
        return None
    rest = lines[:at] + lines[at + 1 :]
    place = max(0, at + rng.randint(-12, 12))
    return [*rest[:place], lines[at], *rest[place:]]


MUTATIONS: dict[str, Edit] = {
    "operator": _exchange(_OPERATORS),
    "predicate": _exchange(_PREDICATES, "arith.cmp"),
    "constant": _constant,
    "operand": _operand(),
    "swapped operands": _swapped_operands,
    "flag": _flag,
    "hint": _hint,
    "keyword": _exchange(_ATTRIBUTES),
    "attribute": _numeric_attribute,
    "dropped": _dropped,
    "duplicated": _duplicated,
    "moved": _moved,
    "mask": _mask,
    "bound": _operand("scf.for"),
    "atomic": _exchange(_ATOMICS, "tt.atomic"),
    "result": _operand(*_ENDINGS),
}


def mutants(text: str, rng: random.Random) -> Iterator[Mutant]:
    """Distinct mutants that can be read, one mutation each, until new ones become rare."""
    lines = text.splitlines()
    seen = {text}
    misses = 0
    while misses < 100:
        misses += 1
        name = rng.choice(list(MUTATIONS))
        edits = (MUTATIONS[name](lines, at, rng) for at in rng.sample(range(len(lines)), len(lines)))
        mutated = "\n".join(next(filter(None, edits), lines)) + "\n"
        if mutated in seen:
            continue
        seen.add(mutated)
        try:
            ttir.read(mutated).kernel()
        except ttir.Unreadable:
            continue
        misses = 0
        yield Mutant(name, mutated)


def random_inputs(module: ttir.Module, rng: random.Random) -> ttir.Inputs:
    """Uniform at a random scale. Unlike the prover's own trials, they take no notice of the kernel's constants."""
    arguments = {}
    for name, type_, divisor in scalars_of(module.kernel()):
        scale = rng.choice([4, 16, 64, 256])
        number = rng.randint(-scale // 4 if rng.random() < 0.3 else 0, scale)
        if type_.kind == "float":
            arguments[name] = number / 8
        elif type_.bits <= 8:
            arguments[name] = number % (1 << max(1, type_.bits - 1))
        else:
            arguments[name] = number - number % divisor
    grid = tuple(rng.randint(1, most) for most in rng.choice([(1, 1, 1), (4, 1, 1), (6, 3, 2)]))
    high = rng.choice([1, 3, 10, 100, 10**4, 2**40])
    low = rng.choice([0, 0, -high, rng.randint(0, min(high, 6))])
    fill = Fill(low, high, seed=rng.randrange(1 << 16, 1 << 30))
    return ttir.Inputs(arguments, tuple(map(rng.randrange, grid)), grid, fill=fill)


def baselines(module: ttir.Module, rng: random.Random, count: int) -> list[Baseline]:
    """Up to `count` runs of the original, on random inputs for which it is defined."""
    found = []
    for _ in range(4 * count):
        with contextlib.suppress(ttir.Undefined, ttir.Unmodelled):
            found.append(Baseline(module, None, random_inputs(module, rng), work=_WORK))
        if len(found) == count:
            break
    return found


def telling(runs: list[Baseline], mutant: ttir.Module) -> Iterator[Baseline]:
    """Those of the original's runs from which the mutant's differs."""
    for run in runs:
        with contextlib.suppress(ttir.Undefined, ttir.Unmodelled):
            if run.difference(mutant):
                yield run
