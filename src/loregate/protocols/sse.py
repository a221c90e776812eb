"""Server-sent events. A frame is one event's bytes, with the blank line that ends it."""

from collections.abc import Iterator
from typing import Any

import msgspec

from loregate.errors import ProviderFailed
from loregate.protocols.body import Json, encode

MAX_FRAME_BYTES = 64 * 1024 * 1024

KEEPALIVE = b": keepalive\n\n"

# Chat's `data: [DONE]`, as an event.
DONE: Json = {"type": "done"}

_decode = msgspec.json.Decoder(dict[str, Any]).decode


class Framer:
    """Regroups bytes, cut anywhere, into runs of whole frames with LF line ends."""

    __slots__ = ("_carriage_return", "_partial")

    def __init__(self) -> None:
        self._partial = bytearray()
        self._carriage_return = False

    def feed(self, data: bytes) -> bytes:
        if self._carriage_return or b"\r" in data:
            ends_a_pair = self._carriage_return and data.startswith(b"\n")
            self._carriage_return = data.endswith(b"\r")
            data = data[ends_a_pair:].replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        partial = self._partial
        if not partial and data.endswith(b"\n\n"):
            return data
        unsearched = max(len(partial) - 1, 0)
        partial += data
        end = partial.rfind(b"\n\n", unsearched)
        if end < 0:
            if len(partial) > MAX_FRAME_BYTES:
                raise ProviderFailed("The provider sent a stream event of more than 64 MB.")
            return b""
        frames = bytes(partial[: end + 2])
        del partial[: end + 2]
        return frames

    def rest(self) -> bytes:
        """A whole event that the stream's end left without its blank line."""
        frame, self._partial = bytes(self._partial).strip(), bytearray()
        try:
            return frame + b"\n\n" if parse(frame) else b""
        except ProviderFailed:  # cut off within the event
            return b""


def split(frames: bytes) -> Iterator[bytes]:
    """The frames of a run, each without its blank line."""
    return filter(None, frames.split(b"\n\n"))


def parse(frame: bytes) -> Json | None:
    """A frame's event, or None for one that has no data, such as a comment."""
    if frame.startswith(b"data:") and b"\n" not in frame:
        data = frame[5:]
    else:
        data = b"\n".join(line[5:] for line in frame.split(b"\n") if line.startswith(b"data:"))
    try:
        return _decode(data)
    except ValueError, RecursionError:
        if data.strip() == b"[DONE]":
            return DONE
        if data.strip():
            raise ProviderFailed("The provider sent a stream event that is not a JSON object.") from None
        return None


def unnamed(event: Json) -> bytes:
    return b"data: [DONE]\n\n" if event is DONE else b"data: %b\n\n" % encode(event)


def named(event: Json) -> bytes:
    return b"event: %b\ndata: %b\n\n" % (event["type"].encode(), encode(event))
