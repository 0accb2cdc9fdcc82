"""Kernels with barriers, locks, flags and atomics."""

from hypothesis import strategies as st

from ..oracles.synchronisation import PERMUTATIONS, PROTOCOLS, Phase, SyncCase
from .chooser import Chooser, chosen

__all__ = ["sync_cases"]


def _phase(choose: Chooser) -> Phase:
    protocol = choose.pick(PROTOCOLS)
    weak = protocol == "scatter"  # Nothing is handed over, so no ordering is needed.
    return Phase(
        protocol,
        permutation=choose.pick(PERMUTATIONS),
        trips=choose.pick((1, 1, 2, 3, 5)),
        stages=choose.pick((None, None, None, 1, 2, 3)),
        poll=choose.pick(("cas", "add", "or", "max", "xchg")),
        operation=choose.pick(("add", "max", "min", "or", "and", "xor")),
        acquire=choose.pick(("acquire", "acq_rel", "relaxed") if weak else ("acquire", "acq_rel")),
        release=choose.pick(("release", "acq_rel", "relaxed") if weak else ("release", "acq_rel")),
        scope=choose.pick(("gpu", "gpu", "sys")),
        masked=choose.one_in(3),
        reread=choose.one_in(2),
        backwards=choose.one_in(2),
    )


def sync_cases() -> st.SearchStrategy[SyncCase]:
    """One to three hand-overs, each meant to be free of races and to end in one result whatever the schedule.

    Shrinks towards one tile that is stored, and read back in reverse after a barrier.
    """

    def generate(choose: Chooser) -> SyncCase:
        return SyncCase(
            tuple(_phase(choose) for _ in range(choose.pick((1, 1, 2, 2, 3)))),
            block=choose.pick((128, 256, 512, 64, 32, 1024)),
            programs=choose.pick((2, 3, 4)),
            dtype=choose.pick(("int32", "int32", "int64")),
            warps=choose.pick((4, 4, 2, 8, 1)),
            stages=choose.pick((3, 1, 2, 4)),
            arch=choose.pick((80, 90)),
        )

    return chosen(generate)
