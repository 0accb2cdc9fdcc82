"""What earlier releases stored in another form. Their texts cannot change any more, so it is safe to read them."""

import re
from typing import Any

from pydantic import BaseModel, TypeAdapter, ValidationError

from ..severity import severity_of
from ..verdicts import KINDS, Place

# The first release did not list a finding's files. These are all that its own targets wrote.
FIRST_RELEASE_FILES = (
    *("repro.py", "repro.c", "repro.mlir", "before.mlir", "after.mlir", "kernel.ttir"),
    *("model.onnx", "test_data_set_0", "inputs.npz", "slack.npz"),
)

# The first release kept any key of the user's own, so its files may have these with another meaning.
_LATER_KEYS = ("aliases", "severity", "clues", "title", "triggers", "withdrawn", "vector_bits", "reproducer")
_ACCESS = re.compile(r"at byte (-?\d+) of (\w+), which has")
_WRONG_ELEMENT = re.compile(r"(\w+)\[(\d+):\] = ")


def with_later_keys(data: dict[str, Any], model: type[BaseModel]) -> dict[str, Any]:
    """A finding or an entry gets the severity of its kind if it has none.

    Later releases always write that and the aliases. In another file, a key that does not fit becomes `own_KEY`.
    """
    data = dict(data)
    if "severity" not in data or not isinstance(data.get("aliases"), list):
        for key in [key for key in _LATER_KEYS if key in data and key in model.model_fields]:
            try:
                TypeAdapter(model.model_fields[key].rebuild_annotation()).validate_python(data[key])
            except ValidationError:
                data[f"own_{key}"] = data.pop(key)
    if "severity" not in data and data.get("kind") in KINDS:
        data["severity"] = severity_of(data["kind"])
    return data


def may_be_memory_error_in_first_release(expected: str, observed: str) -> bool:
    """The first release left an abort and a missing check public, and told of them only in words."""
    return observed == "the process died: SIGABRT" or expected.startswith("a clean error, because the input breaks")


def place_in_first_release(observed: str) -> Place | None:
    """The first release gave the place of a kernel's failure only in the words of its evidence."""
    if access := _ACCESS.search(observed):
        return Place(access[2], byte=int(access[1]))
    if wrong := _WRONG_ELEMENT.match(observed):
        return Place(wrong[1], element=int(wrong[2]))
    return None
