"""The worker that turns waiting turns into facts."""

import asyncio
from contextlib import suppress

from loregate.config import MemoryConfig
from loregate.errors import Forbidden, LimitReached, LoregateError, NotFound, Unavailable
from loregate.gateway.call import Purpose
from loregate.gateway.rounds import Rounds
from loregate.logs import log, warn_recurring
from loregate.memory.extraction_prompt import SCHEMA, Prompt
from loregate.memory.service import MemoryService
from loregate.stamps import SECOND, now
from loregate.storage import jobs, usage
from loregate.storage.accounts import Key
from loregate.storage.database import Database
from loregate.storage.jobs import Job

ATTEMPTS = 5
_QUEUE = "jobs"
_AT_ONCE = 4
TURNS_IN_A_CALL = 8
CHARACTERS_IN_A_CALL = 12_000
_LEASE = 10 * SECOND
_POLL_S = 0.25
_WAIT_IN_AN_OUTAGE_S = 2
_LONGEST_WAIT_FOR_A_LIMIT_S = 30  # an administrator may raise a spent budget at any time


class Extractor:
    def __init__(self, config: MemoryConfig, database: Database, memory: MemoryService, rounds: Rounds) -> None:
        self._config = config
        self._database = database
        self._memory = memory
        self._rounds = rounds
        self._woken = asyncio.Event()

    def job_added(self) -> None:
        if self._config.remote_url or self._config.extraction_delay_ms < _POLL_S * 1000:
            self._woken.set()

    async def run(self) -> None:
        room = asyncio.Semaphore(_AT_ONCE)

        def ended(_: object) -> None:
            room.release()
            self._woken.set()

        async with asyncio.TaskGroup() as tasks:
            while True:
                await room.acquire()
                tasks.create_task(self._work(await self._claim())).add_done_callback(ended)

    async def _claim(self) -> list[Job]:
        while True:
            self._woken.clear()
            try:
                if await self._database.read(jobs.next_due) and (
                    turns := await self._database.write_in(
                        _QUEUE, jobs.claim, now() + _LEASE, TURNS_IN_A_CALL, CHARACTERS_IN_A_CALL
                    )
                ):
                    return turns
            except Exception as error:
                _warn("the job queue cannot be read", error)
                await asyncio.sleep(_WAIT_IN_AN_OUTAGE_S)
            with suppress(TimeoutError):
                await asyncio.wait_for(self._woken.wait(), _POLL_S)

    async def _work(self, turns: list[Job]) -> None:
        lease = str(turns[0].lease)
        extraction = asyncio.create_task(self._extract(turns))
        try:
            while not (await asyncio.wait([extraction], timeout=_LEASE / SECOND / 3))[0]:
                await self._database.write_in(_QUEUE, jobs.renew, lease, now() + _LEASE)
            if error := extraction.exception():
                await self._put_back(turns, error)
        except Exception as error:
            _warn("an extraction lost its lease, and will be tried again", error)
        except asyncio.CancelledError:  # shutdown: the next start need not wait for the lease to run out
            with suppress(Unavailable):
                await self._database.write_in(_QUEUE, jobs.put_back, lease, now(), None, counts=False)
            raise
        finally:
            extraction.cancel()

    async def _extract(self, turns: list[Job]) -> None:
        async def ask(key: Key, prompt: Prompt) -> str:
            newest = turns[-1]
            model = newest.model or await self._usual_model(newest)
            return await self._rounds.ask(
                newest.request_id, key, Purpose.EXTRACTION, model, prompt.system, prompt.dialogue, SCHEMA
            )

        await self._memory.process(turns, ask)
        log.debug("extracted", request_id=turns[-1].request_id, turns=len(turns))

    async def _usual_model(self, job: Job) -> str:
        """For words that came with no request to a model."""
        rounds = await self._database.read(lambda c: usage.page(c, 1, 0, key_id=job.key_id, purpose=Purpose.CHAT.value))
        if model := self._config.extraction_model or next(
            (each.requested_model for each in rounds), self._rounds.first_alias
        ):
            return model
        raise NotFound("There is no model to extract with: set memory.extraction_model.")

    async def _put_back(self, turns: list[Job], error: BaseException) -> None:
        attempts = max(job.attempts for job in turns) + 1
        expected = isinstance(error, LoregateError)
        cause = str(error).replace("\0", " ") if expected else "An internal error: see the gateway's log."
        due_at: int | None = now() + self._config.extraction_retry_ms * 1000 * 4 ** (attempts - 1)
        if isinstance(error, LimitReached):
            due_at = now() + min(error.retry_after, _LONGEST_WAIT_FOR_A_LIMIT_S) * SECOND
        elif isinstance(error, Unavailable):  # an outage is not the job's fault, however long it lasts
            due_at = now() + _WAIT_IN_AN_OUTAGE_S * SECOND
        elif attempts >= ATTEMPTS or isinstance(error, Forbidden):
            due_at = None
        outcome = "will be tried again" if due_at else "has failed"
        warn = warn_recurring if isinstance(error, Unavailable) else log.warning
        warn(f"an extraction {outcome}", request_id=turns[-1].request_id, cause=cause, exc_info=not expected and error)
        await self._database.write_in(
            _QUEUE,
            jobs.put_back,
            str(turns[0].lease),
            due_at,
            cause,
            counts=not isinstance(error, LimitReached | Unavailable),
        )


def _warn(what: str, error: Exception) -> None:
    """No failure may end the worker."""
    if isinstance(error, LoregateError):
        warn_recurring(what, cause=error.message)
    else:
        log.error(what, exc_info=error)
