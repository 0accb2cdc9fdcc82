"""The fake system. TILER_RELEASE selects its release.

Its folding pass forgets the last, partial tile of a long axis. That came in 1.0, was fixed in 2.0 for axes below a
million, and for all in 3.0. Before 2.0 it has no vector unit.
"""

import os

RELEASE = os.environ.get("TILER_RELEASE", "1.0")
WRONG_FROM = {"1.0": 100, "2.0": 10**6}


def count(extent, tile, fold):
    if os.environ["TILER_LICENCE"] != "granted":
        raise RuntimeError("no licence")
    if tile == 0:
        raise ValueError("the tile is empty")
    if tile > 8:
        raise NotImplementedError("tiles above 8")
    if fold and RELEASE in WRONG_FROM and extent >= WRONG_FROM[RELEASE]:
        return extent // tile
    return -(-extent // tile)
