"""A client's request, and the way back to the client."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Mapping
from typing import Self

from msgspec import Struct

from loregate.protocols.base import Protocol
from loregate.protocols.body import Body
from loregate.stamps import new_id
from loregate.storage.accounts import Key

Headers = list[tuple[bytes, bytes]]


class Request(Struct, frozen=True):
    id: str
    key: Key
    protocol: Protocol
    body: Body
    headers: Mapping[str, str]  # all of the client's, in lower case
    forwarded: Mapping[str, str]  # those that go on to the provider
    query: str

    @classmethod
    def bodiless(cls, key: Key, protocol: Protocol, headers: Mapping[str, str]) -> Self:
        """One that goes to no model, but has a memory policy and a subject as any other."""
        return cls(new_id("req"), key, protocol, Body({}), headers, {}, "")


class Outlet(ABC):
    """A reply is `whole`, or else `start`, any number of `send`, and `end`."""

    @abstractmethod
    def report(self, memory_status: str) -> None:
        """The value of `x-loregate-memory`. An error's reply carries it too, however far the request got."""

    @abstractmethod
    async def whole(self, status: int, headers: Headers, body: bytes) -> None: ...

    @abstractmethod
    async def start(self, headers: Headers) -> None: ...

    @abstractmethod
    def send(self, frames: bytes) -> Awaitable[None]: ...

    @abstractmethod
    async def end(self, frames: bytes) -> None: ...
