"""Writes one inference reply to its ASGI connection, and notices when the client leaves."""

import asyncio
from collections.abc import Awaitable

from loregate.gateway.exchange import Headers, Outlet
from loregate.server.asgi import Message, Receive, Send
from loregate.stamps import now
from loregate.underway import Underway


class AsgiOutlet(Outlet):
    _memory_status = "recall=not_requested; store=not_requested; recalled=0; reason=not_a_conversation"

    def __init__(self, send: Send, request: Underway) -> None:
        self._send = send
        self._request = request
        self._watcher: asyncio.Future[Message] | None = None
        self.started = False
        self.client_left = False

    def watch(self, receive: Receive) -> None:
        """Once the body has been read, the only message left is the disconnection. It cancels the current task."""
        task = asyncio.current_task()

        def left(_: object) -> None:
            if self._watcher and task:
                self.client_left = True
                task.cancel()

        self._watcher = asyncio.ensure_future(receive())
        self._watcher.add_done_callback(left)

    def stop_watching(self) -> None:
        """The watcher ends by itself with the reply."""
        self._watcher = None

    def report(self, memory_status: str) -> None:
        self._memory_status = memory_status

    async def whole(self, status: int, headers: Headers, body: bytes) -> None:
        await self._start(status, [*headers, (b"content-length", b"%d" % len(body))])
        await self.end(body)

    async def start(self, headers: Headers) -> None:
        await self._start(200, [*headers, (b"cache-control", b"no-cache"), (b"x-accel-buffering", b"no")])

    def send(self, frames: bytes) -> Awaitable[None]:
        return self._send({"type": "http.response.body", "body": frames, "more_body": True})

    async def end(self, frames: bytes) -> None:
        self.stop_watching()
        self._request.answered_at = now()
        await self._send({"type": "http.response.body", "body": frames})

    def _start(self, status: int, headers: Headers) -> Awaitable[None]:
        self.started, self._request.status = True, status
        headers += [(b"x-request-id", self._request.id.encode()), (b"x-loregate-memory", self._memory_status.encode())]
        return self._send({"type": "http.response.start", "status": status, "headers": headers})
