"""The one stream that a client gets while rounds come and go behind it."""

import asyncio
from contextlib import suppress

from loregate.errors import LoregateError
from loregate.gateway.exchange import Headers, Outlet
from loregate.protocols.base import Assembler
from loregate.protocols.body import Json
from loregate.protocols.splicer import Splicer

KEEPALIVE_S = 1.0


class Voice:
    """The status line waits for the first content or the first keepalive. Until then a failure has its own status."""

    def __init__(self, outlet: Outlet, splicer: Splicer, heard: Assembler) -> None:
        self._outlet = outlet
        self._splicer = splicer
        self._headers: Headers = []
        self._keeping_alive: asyncio.Task[None] | None = None
        self._silent = True
        self.heard = heard  # follows what the client has been sent
        self.started = False

    @property
    def streams(self) -> bool:
        return self._keeping_alive is not None

    def next_round(self, headers: Headers) -> None:
        self._splicer.next_round()
        if not self._keeping_alive:
            self._headers, self._keeping_alive = headers, asyncio.create_task(self._keep_alive())

    async def relay(self, frames: bytes, *, show: bool = True) -> None:
        if spliced := self._splicer.feed(frames, show=show):
            self._silent = False
            await self._send(spliced)

    async def finish(self, reply: Json) -> None:
        await self._send(b"")
        self.hush()
        await self._outlet.end(self._splicer.closing(reply))

    async def fail(self, error: LoregateError) -> None:
        self.hush()
        await self._outlet.end(self.heard.error_frames(error))

    def hush(self) -> None:
        if self._keeping_alive:
            self._keeping_alive.cancel()

    async def _keep_alive(self) -> None:
        with suppress(OSError):  # the client has left, which ends the request too
            while True:
                self._silent = True
                await asyncio.sleep(KEEPALIVE_S)
                if self._silent:
                    await self._send(self._splicer.keepalive())

    async def _send(self, frames: bytes) -> None:
        if not self.started:
            self.started = True
            await self._outlet.start(self._headers)
        if frames:
            self.heard.feed(frames)
            await self._outlet.send(frames)
