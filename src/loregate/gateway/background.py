"""Work that goes on between requests. Every task is held here, and ended at shutdown."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine
from contextlib import asynccontextmanager
from typing import Any

from loregate.errors import LoregateError
from loregate.logs import log


async def every(seconds: float, work: Callable[[], Awaitable[object]]) -> None:
    """A failure is logged when it begins, not each time that it recurs."""
    failing = False
    while True:
        try:
            await work()
            failing = False
        except Exception as error:
            if not failing:
                expected = isinstance(error, LoregateError)
                log.warning("background work failed", work=work.__qualname__, cause=str(error), exc_info=not expected)
            failing = True
        await asyncio.sleep(seconds)


@asynccontextmanager
async def running(*work: Coroutine[Any, Any, None]) -> AsyncIterator[None]:
    tasks = [asyncio.create_task(each) for each in work]
    try:
        yield
    finally:
        for task in tasks:
            task.cancel()
        for outcome in await asyncio.gather(*tasks, return_exceptions=True):
            if isinstance(outcome, Exception):
                log.error("background work had stopped", exc_info=outcome)
