"""Changes to a case's recorded choices, in place. Each touches one or a few parts, and leaves the rest as it was."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from random import Random

from .choices import Part, other_than


def every_part(whole: Part) -> Iterator[Part]:
    """Each before those that it holds."""
    yield whole
    for part in whole.parts:
        yield from every_part(part)


def places(whole: Part) -> list[tuple[Part, int]]:
    """Each part but the whole, as its holder and its position there."""
    return [(holder, position) for holder in every_part(whole) for position in range(len(holder.parts))]


def is_repeated(part: Part, holder: Part) -> bool:
    """Whether its holder has another with its label, as a graph has several nodes."""
    return sum(each.label == part.label for each in holder.parts) > 1


def change_choices(rng: Random, whole: Part) -> None:
    """A few get other values. They are picked by site and not by position, since most only fill in sizes and data."""
    by_site: defaultdict[int, list[tuple[Part, int]]] = defaultdict(list)
    for part in every_part(whole):
        for position, (site, _) in enumerate(part.choices):
            by_site[site].append((part, position))
    for site in rng.sample(list(by_site), min(len(by_site), 1 << rng.randrange(3))):
        part, position = rng.choice(by_site[site])
        part.choices[position] = site, other_than(part.choices[position][1])


def change_parts(rng: Random, whole: Part, donors: Sequence[Part]) -> None:
    """A part is drawn afresh, dropped or repeated, or a donor gives one with its label.

    The number of parts is a choice of their holder, and stays. So a fresh part follows those that a drop has moved up,
    and a repeat pushes the last one out. A case without parts keeps the start of its choices, and takes a donor's rest.
    """
    if not whole.parts:
        cut = rng.randint(0, len(whole.choices))
        whole.choices[cut:] = rng.choice(donors).choices[cut:]
        return
    # The outer parts are few and large. Picked evenly among all parts, they would seldom change.
    holder = whole
    position = rng.randrange(len(holder.parts))
    while holder.parts[position].parts and (_only_wraps(holder) or rng.random() < 0.5):
        holder = holder.parts[position]
        position = rng.randrange(len(holder.parts))
    part = holder.parts[position]
    grafts = [each for each in every_part(rng.choice(donors)) if each.label == part.label and each != part]
    weights = {"redraw": 2, "graft": 7 if grafts else 0}
    if is_repeated(part, holder):
        weights |= {"drop": 1, "repeat": 1}
    match rng.choices(list(weights), list(weights.values()))[0]:
        case "graft":
            holder.parts[position] = rng.choice(grafts)
        case "drop":
            del holder.parts[position]
        case "repeat":
            holder.parts.insert(position, part)
        case _:
            holder.parts[position] = Part(part.label, [], [])


def _only_wraps(part: Part) -> bool:
    """As Hypothesis's `map` and `filter` do."""
    return len(part.parts) == 1 and not part.choices
