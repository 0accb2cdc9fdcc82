"""The part of a kernel that some of its effects depend on."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from ....oracles.kernel import Assign, Assume, Barrier, Return, Store, Write
from ....oracles.kernel.language import BODY_FIELDS, Statement, buffers_of, expressions, names_read, statements

Body = tuple[Statement, ...]


def has_effect(statement: Statement) -> bool:
    if isinstance(statement, Assign):
        return any(expr.op == "exchange" for expr in expressions([statement]))
    return isinstance(statement, Write | Store)


def _kept(body: Body, is_wanted: Callable[[Statement], bool], names: set[str]) -> Body:
    """Assumptions and barriers stay wherever something else does."""
    result: list[Statement] = []
    for statement in body:
        fields = [field for field in BODY_FIELDS if hasattr(statement, field)]
        inner = {field: _kept(getattr(statement, field), is_wanted, names) for field in fields}
        if any(inner.values()):
            result.append(replace(statement, **inner))
            continue
        is_needed = isinstance(statement, Assign) and statement.name in names
        if is_needed or is_wanted(statement) or isinstance(statement, Assume | Barrier | Return):
            result.append(statement)
    return tuple(result) if any(not isinstance(each, Assume | Barrier) for each in result) else ()


def needed_for(body: Body, is_wanted: Callable[[Statement], bool] = has_effect) -> Body:
    """The wanted statements, the assignments that they need, and the loops and branches around all those."""
    names: set[str] = set()
    while True:
        kept = _kept(body, is_wanted, names)
        read = names_read(kept)
        if read <= names:
            return kept
        names |= read


def by_effect(body: Body) -> Iterator[Body]:
    """A slice for each."""
    for effect in filter(has_effect, statements(body)):
        yield needed_for(body, lambda statement, effect=effect: statement is effect)


def using(body: Body, buffer: str) -> Body:
    """The first slice that names this buffer, or else the whole."""
    return next((part for part in by_effect(body) if buffer in buffers_of(part)), body)
