"""The real ONNX Runtime with one planted fault, named by PLANTED_FAULT. For testing the engine only.

The fault shows when a run succeeds and its first input has exactly three elements.
"""

import contextlib
import ctypes
import importlib
import os
import sys
from pathlib import Path

sys.path = [entry for entry in sys.path if Path(entry) != Path(__file__).parent]
del sys.modules[__name__]
real = importlib.import_module("onnxruntime")
FAULT = os.environ["PLANTED_FAULT"]
honest_run = real.InferenceSession.run
runs = 0


def run(self, names, feed):
    global runs
    runs += 1
    outputs = honest_run(self, names, feed)
    data = next(iter(feed.values()), None)
    if data is None or data.size != 3 or data.dtype.kind not in "fi":
        return outputs
    optimized = self.get_session_options().graph_optimization_level != real.GraphOptimizationLevel.ORT_DISABLE_ALL
    if FAULT == "segfault":
        ctypes.string_at(0)
    elif FAULT == "over-read":
        ctypes.string_at(data.ctypes.data, data.nbytes + 1)
    elif FAULT == "exit":
        os._exit(7)
    elif FAULT == "stale" and runs > 30:
        os.abort()
    elif FAULT == "memory":
        hoard = []
        while True:
            hoard.append(b"x" * (1 << 24))
    elif FAULT == "rubbish":
        for stream in (1, 2):
            os.write(stream, b'\x1b[2J\xff\x00{"returned": [/bold]\n' * 8000)
    elif FAULT == "garble":
        for descriptor in range(3, 20):
            with contextlib.suppress(OSError):
                os.write(descriptor, b"this is no message, whatever its length")
    elif FAULT == "refuse":
        raise RuntimeError("planted ``` refusal \x1b[31m [/bold]")
    elif FAULT == "wrong-element" or (FAULT == "optimized-wrong" and optimized):
        last = outputs[-1][-1] if isinstance(outputs[-1], list) and outputs[-1] else outputs[-1]
        if getattr(last, "size", 0):
            last.flat[-1] += 1
    return outputs


real.InferenceSession.run = run
