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

# Each replaces one pattern of many nodes. Which other operators shrinking has left around it tells no defects apart.
_OF_ONE_PATTERN = """
    GeluFusion FastGeluFusion QuickGeluFusion BiasGeluFusion LayerNormFusion SimplifiedLayerNormFusion
    SkipLayerNormFusion BiasSkipLayerNormFusion AttentionFusion EmbedLayerNormFusion MatMulIntegerToFloatFusion
    DynamicQuantizeMatMulFusion
""".split()  # noqa: SIM905


def clues_of(case: Case, failure: Failure, probe: Probe[Case]) -> Clues:
    """A node or a transformer is named as the other targets name it, so that they share their IDs."""
    if failure.build == REFERENCE:
        return shared.clues_of(case, failure, probe, "off")
    if culprit := _way_of_execution(case, probe):
        # Any operators may stand around a fault of the planner or the executor.
        return Clues(guilty_pass=culprit, also=failure.subject, template=failure.detail)
    clues = replace(shared.clues_of(case, failure, probe, option(case, "optimize")), formerly="")
    return _named_by_its_fusion(clues)


def _named_by_its_fusion(clues: Clues) -> Clues:
    """One fusion may be registered at two levels, as NAMEL1 and NAMEL2. The opset decides which of them acts."""
    fusion = clues.guilty_pass.removesuffix("L1").removesuffix("L2")
    if fusion not in _OF_ONE_PATTERN:
        return clues
    registered = () if fusion == clues.guilty_pass else (clues.guilty_pass,)
    also = (*clues.subject, *clues.also, *registered)
    return replace(clues, guilty_pass=fusion, culprit=clues.guilty_pass, subject=(), also=also)


def _way_of_execution(case: Case, probe: Probe[Case]) -> str | None:
    if option(case, "execution") == "parallel" and probe.passes(with_options(case, execution="sequential")):
        return "ParallelExecution"
    if option(case, "reuse") == "on" and probe.passes(with_options(case, reuse="off")):
        return "BufferReuse"
    return None
