"""A turn with memory on: restore the ledger and recall before the call, commit after it. Neither can fail the chat."""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from functools import partial

from msgspec import Struct, structs

from loregate import underway
from loregate.config import MemoryConfig
from loregate.errors import Forbidden, LoregateError, ProviderFailed, Unauthenticated, Unavailable
from loregate.gateway import block, clients
from loregate.gateway.commit import Step, commit
from loregate.gateway.exchange import Request
from loregate.gateway.history import History, reply_hash
from loregate.gateway.ledger import WHOLE, Found, Hidden, Restored
from loregate.gateway.policy import Policy, State
from loregate.gateway.thread import Thread
from loregate.gateway.turn import Cuts, Turn
from loregate.logs import log, warn_recurring
from loregate.memory import capture
from loregate.memory.assistant import Witness
from loregate.memory.grounding import Said
from loregate.memory.recall import Context
from loregate.memory.service import MemoryService
from loregate.protocols.body import Body, Json, encode
from loregate.protocols.neutral import Part, ToolResult, text_of
from loregate.sealed import seal
from loregate.stamps import DAY, HOUR, now
from loregate.storage import Connection, ledger
from loregate.storage.database import Database
from loregate.tools.base import Result

# Losing the ledger costs the provider's cache, so it has this long even where recall has less.
_LEDGER_TIMEOUT_S = 0.5


class Remembering(Struct, frozen=True):
    """What every such turn works with."""

    config: MemoryConfig
    database: Database
    memory: MemoryService
    secret: bytes
    job_added: Callable[[], None]

    def history(self, request: Request, subject: str | None, thread_name: str) -> History:
        protocol, body = request.protocol, request.body
        items = protocol.items(body)
        caller = [request.key.owner, subject, thread_name or clients.session_id(request), protocol.continues(body)]
        return History(items, protocol.messages(items), self.secret + encode(caller))


class RememberedTurn(Turn):
    def __init__(self, request: Request, policy: Policy, cuts: Cuts, thread: Thread, services: Remembering) -> None:
        super().__init__(request, policy, cuts, thread)
        thread.own()
        self._services = services
        self.history = services.history(request, policy.subject, thread.name)
        self._found: Found = {}
        self._restored = Restored(request.protocol, self.history, {}, set())
        self._states: Mapping[str, int] = {}
        self._condensed = WHOLE
        self._extracts = True
        self._heard: list[tuple[str, str]] = []  # in this request's hidden rounds, and from whom
        self.side_request = False

    async def restore(self) -> None:
        history = self.history
        if history.turns:
            await self._restore()
            newest = [history.messages[position] for position in history.turns[-1]]
            self.side_request = clients.is_side_request(self.request, newest)
        if self.side_request:
            self.policy = self.policy.but("side_request", recall=State.NOT_REQUESTED, store=State.NOT_REQUESTED)
        self.quotes = self._restored.every_quote

    async def recall(self, *, tool_notice: str | None = None, tools_only: bool = False) -> None:
        """`tools_only` leaves searching and saving to the model."""
        history, self._extracts = self.history, not tools_only
        if history.spoken is not None and not self.side_request:
            text = "" if tools_only else history.words[history.spoken]
            quotes = await self._timed_recall(text) if self.policy.recall is State.ACTIVE else []
            self._restored.add(self._notice(tool_notice), quotes)

    @property
    def had_tools(self) -> bool:
        return self._restored.had_tools

    def offer_tools(self) -> None:
        self._restored.entry.tools = not self.had_tools

    def hear(self, reply: list[Part]) -> None:
        self._heard.append(("assistant", clients.unwrapped(text_of(reply))))

    def add_round(self, items: list[Json], results: Sequence[Result]) -> None:
        read = [quote for result in results for quote in result.read]
        self._restored.add_round(items, read, [memory_id for result in results for memory_id in result.wrote])
        self._heard += (("tool", result.text) for result in results if result.outside)
        self.recalled = list(dict.fromkeys([*self.recalled, *(quote.memory_id for quote in read)]))

    def end_rounds(self, items: list[Json]) -> None:
        """With the last round's reply. If that was the only one, the client's copy of it will do."""
        if self._restored.hidden:
            self._restored.add_round(items, [], [])

    def witness(self) -> Witness:
        history = self.history
        if not history.words:
            raise Forbidden("The user has said nothing that could be saved.")
        spoken = max(history.words)
        texts = [("user", history.words[spoken])]
        for message in history.messages[spoken:]:
            texts += (("tool", text_of(part.parts)) for part in message.parts if isinstance(part, ToolResult))
            texts += [("assistant", clients.unwrapped(text_of(message.parts)))] * (message.role == "assistant")
        turn, moment = history.turn_id(spoken), now()
        return Witness(
            [Said(speaker, text, turn, moment) for speaker, text in (*texts, *self._heard)],
            [quote.text for quote in self.quotes],
            history.conversation.hex(),
            resumed=not self._says_something_new,
        )

    def body(self) -> Body:
        if not (self._found or self._restored.entry or self._condensed.start):
            return self.request.body
        return self.request.protocol.with_items(self.request.body, self._restored.items())

    def cut_reasoning(self) -> bool:
        return self._restored.cut_reasoning()

    @property
    def keeps_reply(self) -> bool:
        return bool(self.history.turns) or self.thread.keeps

    async def commit(self, reply: Json, *, finished: bool) -> None:
        try:
            parts = self.request.protocol.reply_parts(reply)
        except ProviderFailed:
            parts, finished = [], False
        saves = finished and self.policy.store is State.ACTIVE and self._says_something_new
        steps = self._ledger_steps(parts, writing_anyway=saves) if self.history.turns else []
        steps += self.thread.steps(reply, self.policy.subject, recalled=bool(self.quotes)) if finished else []
        if saves:
            try:
                steps.append(await self._services.memory.capture(self.request.key, self._captured(parts)))
            except LoregateError as error:  # from a hook
                self.policy = self.policy.but(error.code, store=State.GATED_OFF)
        if steps and not await commit(self._services.database, self.request, self.policy.subject, steps):
            self.policy = self.policy.but("store_unavailable", store=State.DEGRADED)
        if saves and self._extracts:
            self._services.job_added()

    @property
    def _says_something_new(self) -> bool:
        """Words from the gateway's store were saved, or not, under the policy that they came with."""
        history = self.history
        return history.spoken is not None and history.spoken >= self.thread.earlier and not history.retold

    async def _restore(self) -> None:
        history, services, key = self.history, self._services, self.request.key
        if len(history.hashes) == 1 and self.policy.store is State.ACTIVE:
            return  # nothing came before, and a turn that is saved writes its entry whatever the ledger has
        positions = {hash_: position for position, hash_ in history.hashes.items()}
        since = now() - services.config.ledger_days * DAY
        try:
            async with asyncio.timeout(max(_LEDGER_TIMEOUT_S, services.config.recall_timeout_ms / 1000)):
                found = await services.database.read(
                    ledger.find, list(positions), lambda hash_: history.reply_hash(positions[hash_]), since
                )
                condensed = await self.thread.condensed(history)
                newest = history.hashes[history.newest]
                quoted = {id_ for hash_, (_, quotes) in found.items() if hash_ != newest for id_ in quotes}
                if quoted and self.policy.recall is State.ACTIVE:
                    quoted, self._states = await services.memory.review(key, self.policy.subject, list(quoted))
        except Exception as error:
            self._recall_failed(error)
        else:
            self._found, self._condensed = found, condensed
            self._restored = Restored(self.request.protocol, history, found, quoted, condensed)

    async def _timed_recall(self, text: str) -> list[ledger.Quote]:
        began, quotes = now(), await self._recall(text)
        if request := underway.current.get():
            request.recall = underway.Recall(began, now(), len(self.recalled))
        return quotes

    async def _recall(self, text: str) -> list[ledger.Quote]:
        services, said = self._services, self.history.words.values()
        context = Context(
            quoted={quote.memory_id: quote.state for quote in self._restored.every_quote},
            holds=lambda words: any(capture.came_from(words, each) for each in said),
            before=list(said)[-2] if len(said) > 1 else "",
            states=self._states,
        )
        try:
            async with asyncio.timeout(services.config.recall_timeout_ms / 1000):
                recalled = await services.memory.recall(self.request.key, self.policy.subject, text, context)
        except Exception as error:
            self._recall_failed(error)
            return []
        if recalled.by_keyword_only:
            self._degrade("no_embedder")
        self.recalled = recalled.ids
        return recalled.quotes

    def _recall_failed(self, error: Exception) -> None:
        if isinstance(error, Forbidden | Unauthenticated):
            self.policy = self.policy.but("not_enrolled", recall=State.GATED_OFF)
            return
        late = isinstance(error, TimeoutError)
        if late or isinstance(error, Unavailable):
            warn_recurring("recall is degraded", request_id=self.request.id, cause=str(error) or "It timed out.")
        else:
            log.warning("recall is degraded", request_id=self.request.id, exc_info=error)
        self._degrade("recall_timeout" if late else "store_unavailable")

    def _degrade(self, reason: str) -> None:
        self.policy = self.policy.but(reason, recall=State.DEGRADED)
        if request := underway.current.get():
            request.degraded = reason

    def _notice(self, about_tools: str | None) -> str | None:
        told = self._restored.notice
        due = about_tools or (block.SAVING_ON if self.policy.store is State.ACTIVE else told and block.SAVING_OFF)
        return None if due == told else due

    def _ledger_steps(self, reply: list[Part], *, writing_anyway: bool) -> list[Step]:
        history, hidden, moment = self.history, self._restored.hidden, now()
        newest = history.hashes[history.newest]
        steps: list[Step] = []
        if any(row.used_at < moment - HOUR for row, _ in self._found.values()):
            steps.append(partial(ledger.touch, conversation=history.conversation, moment=moment))
        # An empty entry keeps that of another branch, with the same history, from being restored in its place.
        if self._restored.entry or newest in self._found or writing_anyway:
            row = ledger.Row(
                history=newest,
                reply=reply_hash(newest, reply),
                conversation=history.conversation,
                owner=self.request.key.owner,
                subject=self.policy.subject or "",
                used_at=moment,
                entry=self._restored.entry.encode(),
                hidden=seal(Hidden(self.request.protocol.name, hidden), history.keys[history.newest])
                if hidden
                else None,
            )
            steps.append(partial(self._add_entry, row=row))
        return steps

    def _add_entry(self, connection: Connection, row: ledger.Row) -> None:
        quotes = self._restored.new_quotes
        if erased := self._services.memory.erased(connection, list(quotes)):
            row = structs.replace(row, hidden=None)
        ledger.add(connection, row, [quote for memory_id, quote in quotes.items() if memory_id not in erased])

    def _captured(self, reply: list[Part]) -> capture.Turn:
        history, request = self.history, self.request
        turn = history.to_save(max(history.words), self.policy.subject, request.id)
        return structs.replace(
            turn,
            model=self.policy.extraction_model or self._services.config.extraction_model or request.body.get("model"),
            reply_text="" if request.protocol.continues(request.body) else clients.unwrapped(text_of(reply)),
            recalled=[quote.text for quote in self.quotes],
            extract=self._extracts,
        )
