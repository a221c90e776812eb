"""One physical model call, from the provider's first byte to its last."""

import asyncio
from collections.abc import Callable, Mapping
from contextlib import suppress
from enum import StrEnum

import msgspec
from msgspec import Struct

from loregate.errors import ProviderFailed
from loregate.protocols import sse
from loregate.protocols.base import Assembler, Protocol
from loregate.protocols.body import Body, Json
from loregate.providers.catalog import Target
from loregate.providers.client import Answer
from loregate.storage.accounts import Key

_DRAIN_TIMEOUT_S = 1


class Purpose(StrEnum):
    CHAT = "chat"
    EMBEDDING = "embedding"
    COUNT_TOKENS = "count_tokens"
    EXTRACTION = "extraction"
    MEMORY_EMBEDDING = "memory_embedding"


class Call(Struct, frozen=True):
    """What is asked of a model."""

    request_id: str
    key: Key | None  # None where the gateway asks for nobody in particular
    purpose: Purpose
    protocol: Protocol
    model: str
    body: Callable[[Target], Body]
    path: str | None = None  # where it is not the protocol's own
    headers: Mapping[str, str] = {}
    query: str = ""


class ProviderRefused(ProviderFailed):
    """A provider's error answer, which goes to the client as it came."""

    def __init__(self, target: Target, status: int, headers: list[tuple[bytes, bytes]], body: bytes) -> None:
        super().__init__(f'Provider "{target.provider.name}" answered {status}.')
        self.status = status
        self.relayed_headers = headers
        self.body = body


class _Envelope(Struct):
    usage: Json | None = None


_decode_envelope = msgspec.json.Decoder(_Envelope).decode


class Round:
    """`read` it, or call `frames` until that gives None; then `close` it, whatever happened."""

    def __init__(self, call: Call, target: Target, answer: Answer, body: Body) -> None:
        self.target = target
        self.status = answer.status
        self.headers = answer.headers()
        self.streams = answer.streams
        self._call = call
        self._answer = answer
        self._data = b"{}"
        self._usage: Json | None = None
        if self.streams:
            self.stream: Assembler = call.protocol.assembler(body)
            self._framer = sse.Framer()

    async def read(self) -> bytes:
        data = await self._answer.read()
        try:
            self._usage = _decode_envelope(data).usage
        except (ValueError, RecursionError):
            raise ProviderFailed(
                f'The answer of provider "{self.target.provider.name}" is not a JSON object.'
            ) from None
        self._data = data
        return data

    async def frames(self) -> bytes | None:
        """The next frames that the client may have. The terminal one is left in `stream.last`."""
        stream = self.stream
        while not stream.last:
            chunk = await self._answer.chunk()
            if frames := stream.feed(self._framer.feed(chunk) if chunk else self._framer.rest()):
                return frames
            if not chunk:
                stream.close()
        return None

    def reply(self) -> Json:
        """As it would be unstreamed, or as much of it as has come."""
        return self.stream.reply() if self.streams else msgspec.json.decode(self._data)

    async def drain(self) -> None:
        """Read on from the terminal event to the end, or the connection could not be used again."""
        if not self._answer.ended:
            with suppress(TimeoutError, ProviderFailed):
                async with asyncio.timeout(_DRAIN_TIMEOUT_S):
                    while await self._answer.chunk():
                        pass

    def close(self) -> None:
        self._answer.close()
