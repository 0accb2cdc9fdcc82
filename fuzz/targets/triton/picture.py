"""The lane map of a kernel's finding: what its masks allow, and the lane at the finding's place."""

import numpy as np

from ....oracles.kernel import KernelCase, Undefined
from ....oracles.kernel.interpreter import accesses
from ....oracles.kernel.operations import Array
from ...pictures import Lane, LaneMap
from ...verdicts import Place

_MOST_ROWS = 8
_MOST_LANES = 64


def _element(case: KernelCase, place: Place) -> int | None:
    for buffer in case.kernel.buffers:
        if buffer.name == place.name:
            return place.element if place.byte is None else place.byte // np.dtype(buffer.dtype).itemsize
    return None


def _row(label: str, active: Array, marked: Array, mark: Lane) -> tuple[str, tuple[Lane, ...]]:
    """Of a wide access, only the stretch of lanes that holds the first marked one."""
    lanes = np.where(marked, mark, np.where(active, "on", "off"))
    start = int(marked.argmax()) // _MOST_LANES * _MOST_LANES
    if start:
        label += f", from lane {start}"
    return label, tuple(lanes[start : start + _MOST_LANES].tolist())


def lane_map(case: KernelCase, place: Place) -> LaneMap | None:
    """A stray access is that of a lane which is off. A wrong element is that of a lane which is on."""
    element = _element(case, place)
    if element is None:
        return None
    try:
        to_buffer = [access[1:] for access in accesses(case.kernel, case.launches[0]) if access[0] == place.name]
    except Undefined:
        return None
    if not to_buffer:
        return None
    is_stray = place.byte is not None
    rows = []
    marked_row = None
    for index, (offsets, active) in enumerate(to_buffer):
        active = active.reshape(-1)
        marked = (offsets.reshape(-1) == element) & (active != is_stray)
        if marked_row is not None:  # The evidence is of one access, and execution ended there.
            marked[:] = False
        elif marked.any():
            marked_row = index
        rows.append(_row(f"{place.name}, access {index + 1}", active, marked, "touched" if is_stray else "wrong"))
    if marked_row is None:
        return LaneMap(tuple(rows[-_MOST_ROWS:]), f"No lane of the kernel addresses {place.name}[{element}].")
    start = max(0, marked_row - _MOST_ROWS + 1)
    return LaneMap(tuple(rows[start : start + _MOST_ROWS]))
