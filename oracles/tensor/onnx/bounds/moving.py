"""Operators that move elements. Each element takes its bound along."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ...case import Attribute
from .enclosure import Enclosure, Step, rule

_OF_THE_FIRST = (
    "Identity Reshape Flatten Squeeze Unsqueeze Transpose Tile Expand DepthToSpace SpaceToDepth Slice Trilu Compress "
    "Split Gather GatherElements GatherND ReverseSequence CenterCropPad"
)


def moved(step: Step, positions: Sequence[int], **attributes: Attribute) -> list[Enclosure]:
    """The operands at `positions` are the data. `attributes` keep a fill value out of the moved bounds."""
    step.require_exact(but=positions)
    data = {at: operand for at in positions if (operand := step.optional(at))}
    roundings = max(operand.roundings for operand in data.values())
    results = [replace(result, roundings=roundings) for result in step.at_centers()]
    if step.is_exact and all(operand.unit is None for operand in data.values()):
        return results
    slacks = step.at({at: operand.slack for at, operand in data.items()}, None, **attributes)
    magnitudes = step.at({at: operand.magnitude for at, operand in data.items()}, None, **attributes)
    unit = min(operand.quantum for operand in data.values()) if results[0].is_float else None
    return [
        Enclosure(result.center, result.slack + slack.center, np.fmax(result.magnitude, size.center), roundings, unit)
        for result, slack, size in zip(results, slacks, magnitudes, strict=True)
    ]


@rule(_OF_THE_FIRST)
def first(step: Step) -> list[Enclosure]:
    return moved(step, [0])


@rule("Concat")
def concat(step: Step) -> list[Enclosure]:
    return moved(step, range(len(step.operands)))


@rule("Pad")
def pad(step: Step) -> list[Enclosure]:
    return moved(step, [0, 2], **({"value": 0.0} if "value" in step.node.attributes else {}))


@rule("ScatterElements ScatterND")
def scatter(step: Step) -> list[Enclosure]:
    if step.node.attributes.get("reduction", "none") != "none":
        return step.own_results()
    return moved(step, [0, 2])


@rule("Where")
def where(step: Step) -> list[Enclosure]:
    condition = step.operand(0)
    certain = replace(step, operands=[Enclosure.of(condition.center), *step.operands[1:]])
    return [moved(certain, [1, 2])[0].opened(condition.slack > 0)]


@rule("Dropout")
def dropout(step: Step) -> list[Enclosure]:
    """Its oracle gives a value only where it copies its input."""
    step.require_exact(but=[0])
    copy, *mask = step.at_centers()
    return [step.operand(0) if copy.is_exact else copy.opened(), *mask]


@rule("Shape Size")
def shape(step: Step) -> list[Enclosure]:
    return step.at_centers()
