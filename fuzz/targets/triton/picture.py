"""The lane map of a kernel's finding: what its masks allow, and the lane that the evidence names."""

import re

import numpy as np

from ....oracles.kernel import KernelCase, Undefined
from ....oracles.kernel.interpreter import accesses
from ...pictures import Lane, LaneMap

_MOST_ROWS, _MOST_LANES = 8, 64
_TOUCHED = re.compile(r"at byte (-?\d+) of (\w+)")
_WRONG = re.compile(r"(\w+)\[(\d+):\] = ")


def picture(case: KernelCase, observed: str) -> LaneMap | None:
    sizes = {each.name: np.dtype(each.dtype).itemsize for each in case.kernel.buffers}
    if (fault := _TOUCHED.search(observed)) and fault[2] in sizes:
        buffer, element = fault[2], int(fault[1]) // sizes[fault[2]]
    elif wrong := _WRONG.match(observed):
        buffer, element = wrong[1], int(wrong[2])
    else:
        return None
    try:
        found = [each for each in accesses(case.kernel, case.launches[0]) if each[0] == buffer]
    except Undefined:
        return None
    rows: list[tuple[str, tuple[Lane, ...]]] = []
    first = None  # The evidence is of one access, and execution ended there.
    for number, (_, offsets, active) in enumerate(found, 1):
        offsets, active = offsets.reshape(-1), active.reshape(-1)
        marked = (offsets == element) & (active != bool(fault)) & (first is None)
        first = len(rows) if marked.any() else first
        lanes = np.where(marked, "touched" if fault else "wrong", np.where(active, "on", "off"))
        start = int(marked.argmax()) // _MOST_LANES * _MOST_LANES
        rows.append(
            (
                f"{buffer}, access {number}" + f", from lane {start}" * bool(start),
                tuple(lanes[start:][:_MOST_LANES].tolist()),
            )
        )
    note = f"No lane of the kernel addresses {buffer}[{element}]." * (first is None)
    start = max(0, (len(rows) - 1 if first is None else first) - _MOST_ROWS + 1)
    return LaneMap(tuple(rows[start:][:_MOST_ROWS]), note) if rows else None
