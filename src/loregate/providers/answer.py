"""A provider's answer, whatever kind of provider gave it."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable
from functools import lru_cache

from loregate.errors import ProviderFailed, ProviderTimedOut
from loregate.protocols.body import Json, encode

Headers = list[tuple[bytes, bytes]]

_RELAYED_HEADER = re.compile(
    r"(?i)content-type$|retry-after|x-should-retry$|request-id$|x-ratelimit-|x-codex-|x-models-etag$"
    r"|x-reasoning-included$|(?:anthropic|openai|x-openai)-(?!organization|project)"
)


class Answer(ABC):
    """From its headers on. Closing it early hangs up on the provider."""

    __slots__ = ("status", "streams")
    status: int
    streams: bool

    @property
    @abstractmethod
    def ended(self) -> bool: ...

    @abstractmethod
    def headers(self) -> Headers:
        """Those that mean something to the gateway's own client."""

    @abstractmethod
    async def chunk(self) -> bytes:
        """Whatever has arrived, or b"" at the end."""

    async def read(self) -> bytes:
        chunks = []
        while chunk := await self.chunk():
            chunks.append(chunk)
        return b"".join(chunks)

    @abstractmethod
    def close(self) -> None: ...


class Whole(Answer):
    """One that is already in hand."""

    def __init__(self, status: int, body: Json, headers: Iterable[tuple[bytes, bytes]] = ()) -> None:
        self.status, self.streams, self._data = status, False, encode(body)
        self._headers = list((dict(relayed(headers)) | {b"content-type": b"application/json"}).items())

    @property
    def ended(self) -> bool:
        return not self._data

    def headers(self) -> Headers:
        return list(self._headers)

    async def chunk(self) -> bytes:
        data, self._data = self._data, b""
        return data

    def close(self) -> None:
        self._data = b""


def error_body(status: int, message: str) -> Json:
    kind = "invalid_request_error" if status < 500 else "server_error"
    return {"error": {"message": message, "type": kind, "param": None, "code": None}}


def relayed(headers: Iterable[tuple[bytes, bytes]]) -> Headers:
    return [(kept, value) for name, value in headers if (kept := _relayed_name(name))]


@lru_cache(maxsize=256)
def _relayed_name(name: bytes) -> bytes | None:
    if name.lower() == b"x-request-id":
        return b"x-provider-request-id"
    return name.lower() if _RELAYED_HEADER.match(name.decode("latin-1")) else None


def timed_out(provider: str) -> ProviderFailed:
    return ProviderTimedOut(f'Provider "{provider}" timed out.')


def unreachable(provider: str, cause: str) -> ProviderFailed:
    return ProviderFailed(f'Provider "{provider}" cannot be reached ({cause}).', code="provider_unreachable")


def broken(provider: str, error: Exception) -> ProviderFailed:
    return ProviderFailed(f'The connection to provider "{provider}" broke ({type(error).__name__}).')
