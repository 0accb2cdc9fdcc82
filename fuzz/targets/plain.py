"""The stored form of a case that is a tree of dataclasses."""

import dataclasses
import functools
import json
from typing import Any, TypeVar

from pydantic import TypeAdapter

T = TypeVar("T")


def encode(value: Any) -> Any:
    """Without the fields that have their default, but for each `kind`, which tells the members of a union apart."""
    if not dataclasses.is_dataclass(value):
        return [encode(each) for each in value] if isinstance(value, tuple) else value
    fields = [(field.name, getattr(value, field.name), field.default) for field in dataclasses.fields(value)]
    return {name: encode(each) for name, each, default in fields if each != default or name == "kind"}


@functools.cache
def _adapter(type_: type) -> TypeAdapter[Any]:
    return TypeAdapter(type_)


def decode(type_: type[T], data: Any) -> T:
    return _adapter(type_).validate_json(json.dumps(data), strict=True, extra="forbid")
