"""The stored form of a case that is a tree of dataclasses."""

import dataclasses
import functools
import json
from typing import Any, TypeVar

from pydantic import TypeAdapter

T = TypeVar("T")


def encode(value: Any) -> Any:
    """Without the fields that have their default, but for each `kind`, which tells the members of a union apart."""
    if isinstance(value, tuple):
        return [encode(item) for item in value]
    if not dataclasses.is_dataclass(value):
        return value
    encoded = {}
    for field in dataclasses.fields(value):
        content = getattr(value, field.name)
        if content != field.default or field.name == "kind":
            encoded[field.name] = encode(content)
    return encoded


@functools.cache
def _adapter(type_: type) -> TypeAdapter[Any]:
    return TypeAdapter(type_)


def decode(type_: type[T], data: Any) -> T:
    return _adapter(type_).validate_json(json.dumps(data), strict=True, extra="forbid")
