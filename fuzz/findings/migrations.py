"""What earlier releases stored in another form. Their texts cannot change any more, so it is safe to read them."""

import re

from ..verdicts import Place

# The first release did not list a finding's files. These are all that its own targets wrote.
FIRST_RELEASE_FILES = (
    *("repro.py", "repro.c", "repro.mlir", "before.mlir", "after.mlir", "kernel.ttir"),
    *("model.onnx", "test_data_set_0", "inputs.npz", "slack.npz"),
)

_ACCESS = re.compile(r"at byte (-?\d+) of (\w+), which has")
_WRONG_ELEMENT = re.compile(r"(\w+)\[(\d+):\] = ")


def place_in_first_release(observed: str) -> Place | None:
    """The first release gave the place of a kernel's failure only in the words of its evidence."""
    if access := _ACCESS.search(observed):
        return Place(access[2], byte=int(access[1]))
    if wrong := _WRONG_ELEMENT.match(observed):
        return Place(wrong[1], element=int(wrong[2]))
    return None
