"""The real ONNX Runtime with one planted fault that needs no operator's oracle, named by PLANTED_FAULT."""

import ctypes
import importlib
import os
import sys
from pathlib import Path

import numpy as np

sys.path = [entry for entry in sys.path if Path(entry) != Path(__file__).parent]
del sys.modules[__name__]
real = importlib.import_module("onnxruntime")
FAULT = os.environ["PLANTED_FAULT"]
honest_run = real.InferenceSession.run
honest_init = real.InferenceSession.__init__
honest_add = real.SessionOptions.add_initializer
malloc = ctypes.CDLL(None).malloc
malloc.restype = ctypes.c_void_p


def run(self, names, feed):
    data = next(iter(feed.values()), None)
    if FAULT == "narrow-index":
        data.reshape(-1)[2**31 : 2**31 + 2] = data.reshape(-1)[-1] = 0
    first, *rest = honest_run(self, names, feed)
    if data is not None and data.size == 3:
        if FAULT == "under-read":
            ctypes.string_at(data.ctypes.data - 1, 1)
        elif FAULT == "unwritten":
            ctypes.memmove(first.ctypes.data, malloc(1 << 16), first.nbytes)
        elif FAULT == "longer":
            first = np.concatenate([first, first])
    return [first, *rest]


def init(self, *arguments, **settings):
    try:
        honest_init(self, *arguments, **settings)
    except Exception as error:
        if FAULT == "cycle" and "cyclic" in str(error):
            os.abort()
        raise


def add_initializer(self, name, value):
    if FAULT == "over-read-initializer" and value.shape() == [3]:
        ctypes.string_at(value.data_ptr(), value.tensor_size_in_bytes() + 1)
    honest_add(self, name, value)


real.InferenceSession.run = run
real.InferenceSession.__init__ = init
real.SessionOptions.add_initializer = add_initializer
