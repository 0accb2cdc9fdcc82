"""Messages between driver and worker: JSON, with bytes and arrays carried raw behind it."""

from __future__ import annotations

import json
import math
import socket
import struct
import threading
from typing import Any, Callable

import numpy as np

_MAGIC = b"fnce"
HEADER = struct.Struct("<4sIQ")  # magic, length of the JSON, length of the raw part


class Garbled(Exception):
    """What arrived is not a message."""


class _Codec(threading.local):
    """Making JSON's encoder and decoder costs more than using them on a small message."""

    def __init__(self) -> None:
        self.raw: Any = b""
        self.dumps = json.JSONEncoder(default=self._embed, check_circular=False).encode
        self.loads = json.JSONDecoder(object_hook=self._extract).raw_decode

    def _embed(self, value: object) -> dict[str, Any]:
        start = len(self.raw)
        if isinstance(value, bytes):
            self.raw += value
            return {"$": [start, len(self.raw)]}
        if not isinstance(value, np.ndarray):
            raise TypeError(f"cannot send a {type(value).__name__}")
        array = value.astype(str) if value.dtype.kind == "O" else value
        self.raw += array.tobytes()
        return {"$": [start, len(self.raw), array.dtype.str, array.shape]}

    def _extract(self, entry: dict[str, Any]) -> Any:
        if not isinstance(entry.get("$"), list):
            return entry
        start, end, *layout = entry["$"]
        data = self.raw[start:end]
        if not layout:
            return data
        dtype, shape = layout
        return np.frombuffer(data, dtype).reshape(shape) if math.prod(shape) else np.empty(shape, dtype)


_CODEC = _Codec()


def encode(message: object) -> bytes:
    raw = _CODEC.raw = bytearray()
    text = _CODEC.dumps(message).encode()
    _CODEC.raw = b""
    return HEADER.pack(_MAGIC, len(text), len(raw)) + text + raw


def frame_length(header: bytes | bytearray) -> int:
    magic, text, raw = HEADER.unpack_from(header)
    if magic != _MAGIC:
        raise Garbled
    return HEADER.size + text + raw


def decode(frame: bytes) -> Any:
    text_end = HEADER.size + HEADER.unpack_from(frame)[1]
    _CODEC.raw = frame[text_end:]
    try:
        return _CODEC.loads(frame[HEADER.size : text_end].decode())[0]
    except (ValueError, TypeError) as error:
        raise Garbled from error
    finally:
        _CODEC.raw = b""


def read(take: Callable[[int], bytes]) -> Any:
    """The next message. `take(count)` gives fewer bytes only at the end, where this raises `EOFError`."""
    frame = take(HEADER.size)
    if len(frame) == HEADER.size:
        frame += take(frame_length(frame) - HEADER.size)
        if len(frame) == frame_length(frame):
            return decode(frame)
    raise EOFError


def receive(channel: socket.socket) -> Any:
    """Wait for one message, and read no further."""

    def take(count: int) -> bytes:
        data = b""
        while len(data) < count and (chunk := channel.recv(count - len(data), socket.MSG_WAITALL)):
            data += chunk
        return data

    return read(take)
