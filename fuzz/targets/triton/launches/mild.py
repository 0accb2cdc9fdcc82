"""The same launch on mild floats, for when the script's own leave its results without bounds.

That happens after an overflow, and where a loop compounds the width of an interval, as a running softmax does.
"""

from dataclasses import replace

import numpy as np

from .....oracles import ttir
from .....oracles.ttir import formats, memory
from .case import LaunchCase
from .simpler import trimmed

_RANGE = (1 / 64, 1 / 8)  # Positive, for roots and logarithms; small, for exponentials and long sums.


def with_mild_floats(case: LaunchCase, run: ttir.Run) -> LaunchCase:
    """Each float that the run loads is drawn anew. Integers stay, since they may be indices."""
    case = trimmed(case, run)
    generator = np.random.default_rng(0)
    loads = [event for event in run.events if event.kind == "load" and event.element in formats.FORMATS]
    buffers = dict(case.buffers)
    support = dict(case.support)
    for name in dict.fromkeys(event.buffer for event in loads):
        buffers[name] = memory.zeros(len(case.buffers[name]))
        for start, end in case.filled(name):
            buffers[name][start:end] = case.buffers[name][start:end]
        support.pop(name, None)
    for event in loads:
        values = formats.rounded(generator.uniform(*_RANGE, len(event.offsets)), formats.FORMATS[event.element])
        data = formats.encode(values, event.element).view(np.uint8).reshape(-1, event.size)
        buffers[event.buffer][event.offsets[:, None] + np.arange(event.size)] = data
    return replace(case, buffers=buffers, support=support)
