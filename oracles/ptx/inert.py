"""All that the machine reads and does not model, with the reason why it cannot change a result.

Whatever is neither here nor modelled is refused by name.
"""

from typing import NamedTuple


class Inert(NamedTuple):
    reason: str
    directives: str = ""
    opcodes: str = ""  # whole instructions
    modifiers: str = ""
    of: str = ""  # the opcodes that may carry `modifiers`


_EVICTIONS = "evict_normal evict_unchanged evict_first evict_last"
_L1 = " ".join(f"L1::{policy}" for policy in (*_EVICTIONS.split(), "no_allocate"))
_L2 = " ".join(f"L2::{policy}" for policy in (*_EVICTIONS.split(), "64B", "128B", "256B"))

TABLE = (
    Inert("They are for a debugger.", directives=".loc .file .section"),
    Inert("They say which instructions an assembler accepts, not what one means.", directives=".version .target"),
    Inert("They are for a linker, and there is one module.", directives=".visible .weak .common .extern"),
    Inert("They steer optimisation.", directives=".pragma .maxnreg .minnctapersm .maxnctapersm .noreturn"),
    Inert("A cluster is one block here, and a larger one is refused.", directives=".explicitcluster"),
    Inert(
        "Memory is sequentially consistent here, which satisfies every ordering and scope.",
        opcodes="fence membar",
        modifiers="weak volatile relaxed acquire release acq_rel sc cta cluster gpu gl sys",
        of="ld st atom red fence membar tensormap",
    ),
    Inert("It is for the other blocks of a cluster.", modifiers="mbarrier_init", of="fence"),
    Inert(
        "They are the default, or the same in a cluster of one.", modifiers="acquire release cta cluster", of="mbarrier"
    ),
    Inert("Registers are not scarce here.", opcodes="setmaxnreg", modifiers="inc dec sync aligned", of="setmaxnreg"),
    Inert(
        "There are no caches here.",
        opcodes="createpolicy prefetch prefetchu",
        modifiers=f"ca cg cs cv lu wb wt nc {_L1} {_L2}",
        of="ld st cp createpolicy prefetch",
    ),
    Inert(
        "There are no caches here.",
        modifiers="fractional global local param const tensormap L1 L2",
        of="createpolicy prefetch prefetchu",
    ),
    Inert("There is no clock here.", opcodes="nanosleep"),
    Inert(
        "A launch starts after the one before it has ended.",
        opcodes="griddepcontrol",
        modifiers="wait launch_dependents",
        of="griddepcontrol",
    ),
    Inert(
        "It promises that a warp does not diverge, and each thread is followed.", modifiers="uni", of="bra brx call ret"
    ),
    Inert("The ISA defines it to change nothing.", modifiers="cta", of="bar barrier"),
)


def _modifiers_by_opcode() -> dict[str, frozenset[str]]:
    found: dict[str, frozenset[str]] = {}
    for row in TABLE:
        for opcode in row.of.split():
            found[opcode] = found.get(opcode, frozenset()) | set(row.modifiers.split())
    return found


DIRECTIVES = frozenset(name for row in TABLE for name in row.directives.split())
OPCODES = frozenset(name for row in TABLE for name in row.opcodes.split())
MODIFIERS = _modifiers_by_opcode()
