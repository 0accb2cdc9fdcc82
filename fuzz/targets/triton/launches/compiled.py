"""A launch's compiled code on its machine."""

import itertools
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias

from .....oracles import amdgpu, ptx, ttir
from .....oracles.ptx.values import Array
from .....oracles.ttir.lowered import is_kept_apart, with_tensor_maps
from ....worker.triton_types import Code
from .. import machines
from .case import WORK, LaunchCase, Program, read_ttir

Change: TypeAlias = tuple[str, int, Array]
"""A buffer, an offset, and the bytes from there on."""
Pages: TypeAlias = dict[str, list[ptx.Span]]

MOST_UNJUDGED_BLOCKS = 256  # to run for their outputs alone, if the TTIR cannot say what one costs
_STEPS = 400  # for each unit of the TTIR interpreter's work
_WARP = 32
_STORE_OR_FENCE = re.compile(
    r"\b(?P<barrier>bar)(?:rier)?\.sync|\b(?P<store>st)\.global|\b(?:atom|red)\.[\w.]*\b(?P<release>release|acq_rel)\b"
)
_STORE_OR_FENCE_IN_LLVM = re.compile(
    r"(?P<barrier>s\.barrier\()|(?P<store>buffer\.store|  store [^\n]*addrspace\(1\))"
    r"|(?P<release>(?:atomicrmw|cmpxchg|fence (?!syncscope..workgroup))[^\n]*(?:release|acq_rel))"
)
_TF32 = re.compile(r"\.[tx]f32")
_ATOMIC = re.compile(
    r"\batom\.|\.acquire|\.volatile|= (?:atomicrmw|cmpxchg|load atomic|load volatile) |buffer\.atomic\."
)


def has_tf32(code: Code | None) -> bool:
    return code is not None and _TF32.search(machines.text_of(code)) is not None


def releases_wait(code: Code | None) -> bool:
    """Whether a barrier stands between each releasing atomic and the stores before it."""
    if code is None or code["threads"] == (amdgpu.WAVE if "llir" in code else _WARP):
        return True
    pattern = _STORE_OR_FENCE_IN_LLVM if "llir" in code else _STORE_OR_FENCE
    marks = [match.lastgroup for match in pattern.finditer(machines.text_of(code))]
    return ("store", "release") not in itertools.pairwise(marks)


def _arguments(case: LaunchCase, code: Code) -> Sequence[Any]:
    if "tensor_maps" not in code:
        return case.arguments
    try:
        module = read_ttir(case.text)
        return with_tensor_maps(module.kernel(), case.kernel_arguments(module), code["tensor_maps"], ptx.TensorMap)
    except ttir.Unreadable as reason:
        raise ptx.Unknown(f"the descriptors of a kernel that it cannot read: {reason}") from None


def execute(
    case: LaunchCase, code: Code, work: int, seed: int | None = None, watch: Callable[[ptx.Touch], None] | None = None
) -> Pages:
    """`work` is what the TTIR took. Raises `ptx.Fault` and `ptx.Unknown`."""
    return machines.launch(
        code,
        case.grid,
        {str(position): argument for position, argument in enumerate(_arguments(case, code))},
        max_steps=_STEPS * (work + 1000),
        buffers=case.buffers,
        blocks=case.programs,
        seed=seed,
        watch=watch,
        in_place=False,
    )


def as_changes(pages: Pages) -> list[Change]:
    return [(name, start, data) for name, each in pages.items() for start, data in each]


@dataclass
class Barriers:
    """The barriers that the compiler has put in for its own ends, such as a reduction."""

    case: LaunchCase
    code: Code | None
    _touches: dict[Program, list[ptx.Touch] | None] = field(default_factory=dict)

    def prevent(self, race: ttir.Fault) -> bool:
        """If the code cannot be run, a reduction is taken to have its barrier."""
        program = race.programs[0]
        if race.meeting is None or program != race.programs[1]:
            return False
        if program not in self._touches:
            self._touches[program] = self._trace(program)
        touches = self._touches[program]
        return is_kept_apart(race.meeting, program, touches) if touches else race.meeting.across_reduction

    def _trace(self, program: Program) -> list[ptx.Touch] | None:
        """A program that uses atomics may need the others before it."""
        if self.code is None:
            return None
        needs_others = _ATOMIC.search(machines.text_of(self.code))
        case = self.case if needs_others else replace(self.case, programs=(program,))
        touches: list[ptx.Touch] = []

        def keep(touch: ptx.Touch) -> None:
            if touch.block == program:
                touches.append(touch)

        try:
            execute(case, self.code, WORK, watch=keep)
        except (ptx.Fault, ptx.Unknown):
            return None
        return touches
