"""Facts from a chat export: its turns go through the job queue as ordinary extractions, oldest first.

Only one call's turns are queued at a time. That keeps the order across conversations, lets live chats in between,
and stops the spending when the run is stopped.
"""

import asyncio
import hmac
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field

import msgspec
from msgspec import structs

from loregate.access.visibility import Grants
from loregate.config import MemoryConfig
from loregate.errors import Forbidden, LoregateError, Unavailable, Unprocessable
from loregate.gateway import background
from loregate.gateway.extractor import CHARACTERS_IN_A_CALL, TURNS_IN_A_CALL, Extractor
from loregate.gateway.rounds import Rounds
from loregate.hooks import Refused
from loregate.memory import extraction_prompt
from loregate.memory.capture import REPLY_CHARACTERS, Turn
from loregate.memory.importing import MOST_ERRORS, Failure
from loregate.memory.importing_lines import Record
from loregate.memory.service import MemoryService
from loregate.protocols.neutral import Usage, estimate_tokens
from loregate.providers.catalog import Catalog
from loregate.providers.prices import Prices
from loregate.stamps import DAY, from_datetime, new_id, now
from loregate.storage import Connection, installation, jobs, provenance
from loregate.storage.accounts import Key
from loregate.storage.database import Database
from loregate.storage.jobs import Job

# Allowances for what only the run can tell: the known facts in a prompt, and the length of an answer.
_KNOWN_TOKENS_A_CALL = 200
_ANSWER_TOKENS_A_TURN = 60
_FAILED_CALLS_IN_A_ROW = 3
_DONE_FOR = 100 * 365 * DAY
_POLL_S = 0.02


@dataclass(frozen=True)
class Estimate:
    model: str
    turns: int  # still to be extracted
    already_extracted: int
    unreadable: int
    calls: int
    input_tokens: int
    output_tokens: int
    cost_usd: float | None  # None for a model that has no price


@dataclass
class Outcome:
    extracted: int = 0
    failed: int = 0
    left: int = 0
    memories: int = 0  # that the turns made or confirmed
    errors: list[Failure] = field(default_factory=list)
    waiting: str | None = None  # why the present call is being tried again


@dataclass(frozen=True)
class _Said:
    number: int
    turn: Turn


@dataclass(frozen=True)
class Plan:
    """Show `estimate`; give the whole to `run`."""

    estimate: Estimate
    key: Key
    calls: list[list[_Said]]
    unreadable: list[Failure]


class BulkExtraction:
    def __init__(
        self,
        config: MemoryConfig,
        database: Database,
        memory: MemoryService,
        rounds: Rounds,
        catalog: Catalog,
        prices: Prices,
    ) -> None:
        self._config = config.model_copy(update={"extraction_delay_ms": 0})  # no next turn is worth waiting for
        self._database = database
        self._memory = memory
        self._rounds = rounds
        self._catalog = catalog
        self._prices = prices

    async def estimate(
        self, key: Key, records: Iterable[Record], *, model: str | None = None, subject: str | None = None
    ) -> Plan:
        """Reads a chat export's records to their end. Calls no model and writes nothing."""
        grants = await self._saving(key)
        if model:
            self._rounds.targets(key, model)
        if not (model := model or self._config.extraction_model or self._rounds.first_alias):
            raise Unavailable("There is no model to extract with: set memory.extraction_model.")
        price = self._prices.of(model, self._catalog.resolve(model)[0])
        secret = (await self._database.read(installation.get)).secret
        unreadable = list[Failure]()
        said = await asyncio.to_thread(list, _turns(records, unreadable, secret, key, subject, model))
        done = await self._database.read(provenance.received, [_done(each.turn.id) for each in said])
        due = [each for each in said if _done(each.turn.id) not in done]
        calls = list(_calls(sorted(due, key=lambda each: each.turn.said_at or 0)))
        bare = extraction_prompt.prompt(grants.settings.capture_instructions, [], [])
        fixed = len(msgspec.json.encode([bare, extraction_prompt.SCHEMA]))
        usages = [
            Usage(
                estimate_tokens(fixed + sum(_size(each.turn) for each in call)) + _KNOWN_TOKENS_A_CALL,
                _ANSWER_TOKENS_A_TURN * len(call),
            )
            for call in calls
        ]
        estimate = Estimate(
            model=model,
            turns=len(due),
            already_extracted=len(said) - len(due),
            unreadable=len(unreadable),
            calls=len(calls),
            input_tokens=sum(usage.input for usage in usages),
            output_tokens=sum(usage.output for usage in usages),
            cost_usd=sum(map(price.cost, usages)) if price else None,
        )
        return Plan(estimate, key, calls, unreadable)

    async def run(self, plan: Plan, progress: Callable[[Outcome], None] = lambda _: None) -> Outcome:
        """Gives up, with turns `left`, when call after call fails. A later run takes up those and the failed."""
        outcome = Outcome(left=plan.estimate.turns, errors=plan.unreadable[:MOST_ERRORS])
        extractor, failing = Extractor(self._config, self._database, self._memory, self._rounds), 0
        async with background.running(extractor.run()):
            for call in plan.calls:
                await self._saving(plan.key)
                refused = await self._queue(plan.key, call)
                extractor.job_added()
                ids = [each.turn.id for each in call if each.turn.id not in refused]
                while waiting := [job for job in await self._database.read(jobs.of_turns, ids) if job.due_at]:
                    if waiting[0].error != outcome.waiting:
                        outcome.waiting = waiting[0].error
                        progress(outcome)
                    await asyncio.sleep(_POLL_S)
                failed, memories = await self._database.write(_settle, ids)
                _count(outcome, call, refused | {job.turn: str(job.error) for job in failed}, memories)
                progress(outcome)
                failing = failing + 1 if failed else 0
                if failing == _FAILED_CALLS_IN_A_ROW:
                    break
        return outcome

    async def _saving(self, key: Key) -> Grants:
        grants = await self._database.read(Grants.load, key.id)
        if not grants.may_save:
            raise Forbidden('Nothing can be extracted for this user: "Save memories" is off for them.')
        return grants

    async def _queue(self, key: Key, call: list[_Said]) -> dict[str, str]:
        """Gives the turns that a hook refused, with its reasons."""
        steps, refused, request_id = [], {}, new_id("req")
        for each in call:
            try:
                steps.append(await self._memory.capture(key, structs.replace(each.turn, request_id=request_id)))
            except Refused as error:
                refused[each.turn.id] = error.message

        def write(connection: Connection) -> None:
            _withdraw_failed(connection, [each.turn.id for each in call])
            for step in steps:
                step(connection)

        await self._database.write(write)
        return refused


def _turns(
    records: Iterable[Record], unreadable: list[Failure], secret: bytes, key: Key, subject: str | None, model: str
) -> Iterator[_Said]:
    """Each of the user's messages, with the start of the reply to it."""
    held: _Said | None = None
    for number, given in records:
        if isinstance(given, LoregateError):
            unreadable.append(Failure(number, given.message))
            continue
        if not isinstance(given, Mapping) or not {"conversation", "speaker", "occurred_at"} <= given.keys():
            raise Unprocessable("Only ChatGPT's and Claude's exports have conversations to extract from.")
        text, conversation = given["content"], given["conversation"]
        if given["speaker"] == "user":
            if held:
                yield held
            said_at = from_datetime(given["occurred_at"])
            name = msgspec.json.encode(["extract", key.owner, subject or "", conversation, said_at, text])
            id_ = f"mem_{hmac.digest(secret, name, 'sha256').hex()[:32]}"
            held = _Said(
                number, Turn(id_, [], conversation, subject, "", model, text, "", [], said_at=min(said_at, now()))
            )
        elif held and held.turn.conversation == conversation and len(held.turn.reply_text) < REPLY_CHARACTERS:
            reply = f"{held.turn.reply_text}\n{text}".strip()
            held = _Said(held.number, structs.replace(held.turn, reply_text=reply))
    if held:
        yield held


def _size(turn: Turn) -> int:
    return len(turn.user_text) + min(len(turn.reply_text), REPLY_CHARACTERS)


def _calls(said: list[_Said]) -> Iterator[list[_Said]]:
    """As the extractor will take them."""
    call, size = list[_Said](), 0
    for each in said:
        size += _size(each.turn)
        full = len(call) == TURNS_IN_A_CALL or size > CHARACTERS_IN_A_CALL
        if call and (full or call[0].turn.conversation != each.turn.conversation):
            yield call
            call, size = [], _size(each.turn)
        call.append(each)
    if call:
        yield call


def _done(turn: str) -> str:
    """A receipt apart from the turn's own, which ends after some days, or when the turn's fact is superseded."""
    return f"done{turn[3:]}"


def _withdraw_failed(connection: Connection, turns: list[str]) -> list[Job]:
    """The export still has their words, so a later run can queue them anew."""
    failed = [job for job in jobs.of_turns(connection, turns) if job.due_at is None]
    jobs.delete(connection, [job.turn for job in failed])
    provenance.withdraw(connection, [job.turn for job in failed])
    return failed


def _settle(connection: Connection, turns: list[str]) -> tuple[list[Job], int]:
    failed = _withdraw_failed(connection, turns)
    for turn in set(turns) - {job.turn for job in failed}:
        provenance.receive(connection, _done(turn), now() + _DONE_FOR)
    return failed, len(set(provenance.memories_from(connection, turns)))


def _count(outcome: Outcome, call: list[_Said], causes: dict[str, str], memories: int) -> None:
    failures = [Failure(each.number, causes[each.turn.id]) for each in call if each.turn.id in causes]
    outcome.errors += failures[: MOST_ERRORS - len(outcome.errors)]
    outcome.failed += len(failures)
    outcome.extracted += len(call) - len(failures)
    outcome.left -= len(call)
    outcome.memories += memories
    outcome.waiting = None
