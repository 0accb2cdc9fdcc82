"""The cache of a library's basic blocks."""

import platform
import sys
from pathlib import Path

import numpy as np
import pytest

from fencepost.fuzz.runner.blocks import scanned

pytestmark = pytest.mark.skipif((sys.platform, platform.machine()) != ("linux", "x86_64"), reason="needs x86-64 Linux")


def flipped(data, at):
    return data[:at] + bytes([data[at] ^ 0xFF]) + data[at + 1 :]


DAMAGE = {
    "empty": lambda data: b"",
    "truncated": lambda data: data[: len(data) // 2],
    "a changed block": lambda data: flipped(data, data.index(b"sites.npy") + 200),
    "a changed directory": lambda data: flipped(data, data.index(b"PK\x01\x02") + 10),
    "a missing array": lambda data: data.replace(b"sites.npy", b"other.npy"),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_cache_is_rebuilt(damage, tmp_path, monkeypatch):
    monkeypatch.setenv("FENCEPOST_CACHE", str(tmp_path))
    library = Path(np.random.bit_generator.__file__)
    path = scanned(library, len, lambda: None)
    with np.load(path) as scan:
        sites = scan["sites"]
    path.write_bytes(DAMAGE[damage](path.read_bytes()))
    with np.load(scanned(library, len, lambda: None)) as scan:
        assert len(sites) and np.array_equal(scan["sites"], sites)
    assert scanned(library, pytest.fail, lambda: None) == path
