"""Messages between driver and worker: JSON, with bytes and arrays carried raw behind it."""

from __future__ import annotations

import json
import math
import socket
import struct
from typing import Any

import numpy as np

_MAGIC = b"fnce"
HEADER = struct.Struct("<4sIQ")  # magic, length of the JSON, length of the raw part


class Garbled(Exception):
    """What arrived is not a message."""


def encode(message: object) -> bytes:
    raw = bytearray()

    def embed(value: object) -> dict[str, Any]:
        start = len(raw)
        if isinstance(value, bytes):
            raw.extend(value)
            return {"$": [start, len(raw)]}
        if not isinstance(value, np.ndarray):
            raise TypeError(f"cannot send a {type(value).__name__}")
        array = value.astype(str) if value.dtype.kind == "O" else value
        raw.extend(array.tobytes())
        return {"$": [start, len(raw), array.dtype.str, array.shape]}

    text = json.dumps(message, default=embed).encode()
    return HEADER.pack(_MAGIC, len(text), len(raw)) + text + raw


def frame_length(header: bytes | bytearray) -> int:
    magic, text, raw = HEADER.unpack_from(header)
    if magic != _MAGIC:
        raise Garbled
    return HEADER.size + text + raw


def decode(frame: bytes) -> Any:
    text_end = HEADER.size + HEADER.unpack_from(frame)[1]

    def extract(entry: dict[str, Any]) -> Any:
        if not isinstance(entry.get("$"), list):
            return entry
        start, end, *layout = entry["$"]
        data = frame[text_end + start : text_end + end]
        if not layout:
            return data
        dtype, shape = layout
        return np.frombuffer(data, dtype).reshape(shape) if math.prod(shape) else np.empty(shape, dtype)

    try:
        return json.loads(frame[HEADER.size : text_end], object_hook=extract)
    except (ValueError, TypeError) as error:
        raise Garbled from error


def receive(channel: socket.socket) -> Any:
    """Wait for one message. Raises `EOFError` when the other side has gone."""

    def exactly(count: int) -> bytes:
        data = b""
        while len(data) < count:
            chunk = channel.recv(count - len(data), socket.MSG_WAITALL)
            if not chunk:
                raise EOFError
            data += chunk
        return data

    header = exactly(HEADER.size)
    return decode(header + exactly(frame_length(header) - HEADER.size))
