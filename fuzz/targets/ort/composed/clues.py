"""What causes a failure on a composed graph: a node, a transformer, or the way of execution."""

from dataclasses import replace

from .....oracles.tensor import Case
from ....clues import Clues
from ....target import Probe
from ....verdicts import Failure
from ...tensor.options import with_options
from .. import clues as shared
from .judging import REFERENCE
from .settings import option


def clues_of(case: Case, failure: Failure, probe: Probe[Case]) -> Clues:
    """A node or a transformer is named as the other targets name it, so that they share their IDs."""
    if failure.build == REFERENCE:
        return shared.clues_of(case, failure, probe, "off")
    if culprit := _way_of_execution(case, probe):
        # Any operators may stand around a fault of the planner or the executor.
        return Clues(guilty_pass=culprit, also=failure.subject, template=failure.detail)
    return replace(shared.clues_of(case, failure, probe, option(case, "optimize")), formerly="")


def _way_of_execution(case: Case, probe: Probe[Case]) -> str | None:
    if option(case, "execution") == "parallel" and probe.passes(with_options(case, execution="sequential")):
        return "ParallelExecution"
    if option(case, "reuse") == "on" and probe.passes(with_options(case, reuse="off")):
        return "BufferReuse"
    return None
