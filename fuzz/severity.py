"""How much a defect matters."""

from collections.abc import Iterable
from typing import Literal, TypeAlias, get_args

from .verdicts import Kind

Severity: TypeAlias = Literal["critical", "high", "medium", "low"]
SEVERITIES: tuple[Severity, ...] = get_args(Severity)  # worst first


def severity_of(kind: Kind, *, invalid_input: bool = False, far_fetched: bool = False) -> Severity:
    """An input that no real program has lowers it, unless it takes the process down."""
    match kind:
        case "out-of-bounds":
            return "critical"
        case "crash" | "hang":
            return "medium" if invalid_input or far_fetched else "high"
        case "race" | "wrong-result" | "unsound-rewrite":
            if far_fetched:
                return "low"
            return "medium" if invalid_input else "high"
        case "rejected-valid":
            return "low" if far_fetched else "medium"
        case "accepted-invalid":
            return "low"


def worst_severity(severities: Iterable[Severity]) -> Severity:
    return min(severities, key=SEVERITIES.index)


def is_at_least(severity: Severity, threshold: Severity) -> bool:
    return SEVERITIES.index(severity) <= SEVERITIES.index(threshold)
