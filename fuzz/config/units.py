"""Durations and sizes, as users write them."""

import math
import re

from ..errors import BadInput

_NUMBER = r"(\d+(?:\.\d+)?|\.\d+)"
_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}
_BYTES = {"": 1, "k": 1 << 10, "m": 1 << 20, "g": 1 << 30, "t": 1 << 40}
_LEAST_MEMORY = 64 << 20


def duration(text: str, option: str) -> float:
    """Seconds, from `90`, `30s`, `10m` or `1h30m`."""
    spelled = text.strip().lower()
    if re.fullmatch(_NUMBER, spelled):
        spelled += "s"
    part = rf"{_NUMBER}\s*(ms|[smhd])\s*"
    if re.fullmatch(f"(?:{part})+", spelled):
        seconds = sum(float(number) * _SECONDS[unit] for number, unit in re.findall(part, spelled))
        if 0 < seconds < math.inf:
            return seconds
    raise BadInput(f"{option} {text!r}: not a positive duration; write it like 30s, 10m or 1h30m")


def byte_size(text: str, option: str) -> int:
    """Bytes, from `512M` or `2G`. Units are powers of 1024."""
    match = re.fullmatch(rf"{_NUMBER}\s*([kmgt]?)(?:i?b)?", text.strip().lower())
    size = float(match[1]) * _BYTES[match[2]] if match else 0
    if not _LEAST_MEMORY <= size < 1 << 60:
        raise BadInput(f"{option} {text!r}: not a size of at least 64M; write it like 512M or 2G")
    return int(size)


def element_count(text: str, option: str, most: int) -> int:
    """From `5000000000`, `5e9` or `2**33`. It has no units, since a G could be either of two numbers."""
    spelled = re.sub(r"[\s_,]", "", text.lower())
    count = 0
    if power := re.fullmatch(r"2(?:\*\*|\^)(\d{1,2})", spelled):
        count = 1 << int(power[1])
    elif re.fullmatch(rf"{_NUMBER}(?:e\d+)?", spelled):
        count = float(spelled)
    if not 1 <= count <= most:
        raise BadInput(f"{option} {text!r}: not a number from 1 to {most:,}; write it like 5000000000, 5e9 or 2**33")
    return int(count)
