"""The one transaction that ends a turn."""

import asyncio
from collections.abc import Callable, Sequence

from loregate.errors import Unavailable
from loregate.gateway.exchange import Request
from loregate.logs import log, warn_recurring
from loregate.storage import Connection, erasures
from loregate.storage.database import Database

Step = Callable[[Connection], None]

# The reply's last event waits this long for the commit, which then goes on without it.
_TIMEOUT_S = 3.0


async def commit(database: Database, request: Request, subject: str | None, steps: Sequence[Step]) -> bool:
    """Whether it was done in time."""

    def run(connection: Connection) -> None:
        if not erasures.overtook(connection, request.id, request.key.owner, subject or ""):
            for step in steps:
                step(connection)

    def ended(write: asyncio.Future[None]) -> None:
        if isinstance(error := write.exception(), Unavailable):
            warn_recurring("a turn could not be committed", request_id=request.id, cause=error.message)
        elif error:
            log.error("a turn could not be committed", request_id=request.id, exc_info=error)

    # Unlike a timeout, waiting leaves the write to go on, as it must also when the client has left.
    write = database.write_in(request.key.owner, run)
    write.add_done_callback(ended)
    await asyncio.wait([write], timeout=_TIMEOUT_S)
    return write.done() and not write.exception()
