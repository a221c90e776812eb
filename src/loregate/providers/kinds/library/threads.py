"""Runs the library away from the gateway's event loop: it parses slowly, and some of its coroutines block."""

import asyncio
import threading
from collections.abc import AsyncGenerator, Callable, Coroutine
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import aclosing, suppress
from typing import Any

from loregate.providers.answer import Answer, Headers, timed_out


class _InPlace(ThreadPoolExecutor):
    """For a loop that serves one call. A pool's threads would hold up the process's exit."""

    def submit[T](self, function: Callable[..., T], /, *arguments: Any, **named: Any) -> Future[T]:
        future: Future[T] = Future()
        try:
            future.set_result(function(*arguments, **named))
        except Exception as error:
            future.set_exception(error)
        return future


class Threads:
    """An asynchronous SDK's connections belong to one loop, so its calls share a thread. A blocking one's cannot."""

    def __init__(self, *, one_for_each_call: bool) -> None:
        self._one_for_each_call = one_for_each_call
        self._shared: asyncio.AbstractEventLoop | None = None

    def start(self, work: Coroutine[Any, Any, None]) -> Callable[[], object]:
        """Returns what cancels it."""
        if not self._one_for_each_call:
            if self._shared is None:
                self._shared = asyncio.new_event_loop()
                threading.Thread(target=self._shared.run_forever, daemon=True).start()
            return asyncio.run_coroutine_threadsafe(work, self._shared).cancel
        loop = asyncio.new_event_loop()
        loop.set_default_executor(_InPlace())
        task = loop.create_task(work)

        def run() -> None:
            with suppress(asyncio.CancelledError):
                loop.run_until_complete(task)
            loop.run_until_complete(loop.shutdown_asyncgens())
            loop.close()

        def cancel() -> None:
            with suppress(RuntimeError):  # it has ended
                loop.call_soon_threadsafe(task.cancel)

        threading.Thread(target=run, daemon=True).start()
        return cancel

    def close(self) -> None:
        if self._shared:
            self._shared.call_soon_threadsafe(self._shared.stop)


class Feed:
    """Brings what a generator gives on another thread to this loop."""

    def __init__(
        self, provider: str, threads: Threads, source: AsyncGenerator[Answer | bytes], timeout_s: float
    ) -> None:
        self._provider, self._timeout_s = provider, timeout_s
        self._loop = asyncio.get_running_loop()
        self._queue: asyncio.Queue[Answer | bytes | Exception] = asyncio.Queue()  # at most one reply long
        self.ended = False
        self.close = threads.start(self._pump(source))

    async def _pump(self, source: AsyncGenerator[Answer | bytes]) -> None:
        last: bytes | Exception = b""
        try:
            async with aclosing(source):
                async for item in source:
                    self._loop.call_soon_threadsafe(self._queue.put_nowait, item)
                    await asyncio.sleep(0)  # where a source that never awaits can be cancelled
        except Exception as error:
            last = error
        self._loop.call_soon_threadsafe(self._queue.put_nowait, last)

    async def next(self) -> Answer | bytes:
        if self.ended:
            return b""
        try:
            async with asyncio.timeout(self._timeout_s):
                item = await self._queue.get()
        except TimeoutError:
            raise timed_out(self._provider) from None
        self.ended = not item or isinstance(item, Exception)
        if isinstance(item, Exception):
            raise item
        return item


class Streamed(Answer):
    def __init__(self, first: bytes, feed: Feed) -> None:
        self.status, self.streams = 200, True
        self._first, self._feed = first, feed

    @property
    def ended(self) -> bool:
        return self._feed.ended

    def headers(self) -> Headers:
        return [(b"content-type", b"text/event-stream")]

    async def chunk(self) -> bytes:
        frames = self._first or await self._feed.next()
        self._first = b""
        assert isinstance(frames, bytes)  # a whole answer comes first or not at all
        return frames

    def close(self) -> None:
        self._feed.close()
