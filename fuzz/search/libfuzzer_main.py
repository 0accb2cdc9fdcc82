"""Atheris's libFuzzer, in a process of its own, since it never returns. Run by path: `FD SEED`.

It keeps the corpus and picks each parent. The job mutates the parent's choices, and answers with the cases that have
reached something new since it last asked. Their choices become libFuzzer's inputs, and their features its counters.
"""

import ctypes
import importlib.util
import marshal
import os
import sys
from collections import deque
from multiprocessing.connection import Connection

COUNTERS = 1 << 16
_FLAGS = (
    "-verbosity=0",
    "-mutate_depth=1",  # Each parent is then a member of the corpus.
    f"-max_len={1 << 18}",
    "-len_control=0",
    "-timeout=10000000",  # Atheris has no value for "never".
    "-rss_limit_mb=0",
    "-detect_leaks=0",
    "-reduce_inputs=0",
    f"-exact_artifact_path={os.devnull}",
    "-handle_int=0",
    "-handle_term=0",
)


def _library(name: str, mode: int) -> ctypes.CDLL:
    spec = importlib.util.find_spec(f"atheris.{name}")
    return ctypes.CDLL(spec and spec.origin, mode)


def main(line: Connection, seed: str) -> None:
    import atheris  # pyright: ignore[reportMissingImports]

    counters = (ctypes.c_uint8 * COUNTERS)()
    features = [0]
    reports: deque[tuple[bytes, list[int]]] = deque()

    def exchange(parent: bytes, *_: object) -> bytes:
        if not reports:
            try:
                line.send_bytes(parent)
                reports.extend(marshal.loads(line.recv_bytes()))
            except (EOFError, OSError):
                os._exit(0)
        choices, features[:] = reports.popleft()
        return choices

    def execute(_: bytes) -> None:
        for feature in features:
            counters[feature] = 1

    atheris.Setup(["fencepost", f"-seed={seed}", *_FLAGS], execute, custom_mutator=exchange)
    _library("custom_mutator", ctypes.RTLD_GLOBAL)  # libFuzzer looks for it at the moment it is loaded.
    core = _library("core_with_libfuzzer", ctypes.RTLD_LOCAL)
    table = (ctypes.c_uint64 * (2 * COUNTERS))()  # An address and flags for each counter. There are none.
    for register, array in (("8bit_counters", counters), ("pcs", table)):
        getattr(core, f"__sanitizer_cov_{register}_init")(array, ctypes.byref(array, ctypes.sizeof(array)))
    atheris.Fuzz()


if __name__ == "__main__":
    main(Connection(int(sys.argv[1])), sys.argv[2])
