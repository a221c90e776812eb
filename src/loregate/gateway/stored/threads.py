"""A Responses request that goes on from the gateway's store, or whose reply the gateway may have to keep.

Invariant: the store holds what the client sent and saw. Replayed, that is a history like any that a client resends, and
the ledger puts back what the gateway added.
"""

from functools import partial

import msgspec
from msgspec import Struct, structs

from loregate.config import ResponsesConfig
from loregate.errors import BadRequest, Forbidden
from loregate.gateway import policy as policies
from loregate.gateway.commit import Step, commit
from loregate.gateway.exchange import Headers, Outlet, Request
from loregate.gateway.history import History
from loregate.gateway.ledger import WHOLE, Condensed
from loregate.gateway.pipeline import Pipeline
from loregate.gateway.policy import Policy, Standing, State
from loregate.gateway.rounds import Rounds
from loregate.gateway.stored import conversations as conversing
from loregate.gateway.stored import responses as retrieving
from loregate.gateway.stored.condenser import Condenser
from loregate.gateway.thread import Thread
from loregate.protocols.body import Json, encode
from loregate.protocols.responses import state
from loregate.stamps import HOUR, new_id, now
from loregate.storage import Connection, conversations, responses
from loregate.storage.conversations import Conversation
from loregate.storage.database import Database
from loregate.storage.responses import Stored


class Threads:
    def __init__(
        self,
        config: ResponsesConfig,
        database: Database,
        rounds: Rounds,
        pipeline: Pipeline,
        condenser: Condenser,
        stored: retrieving.Responses,
    ) -> None:
        self.config = config
        self.database = database
        self.rounds = rounds
        self.condenser = condenser
        self._pipeline = pipeline
        self._stored = stored

    async def converse(self, request: Request, outlet: Outlet) -> None:
        body = request.body
        previous, conversation = body.typed("previous_response_id", str), state.conversation_of(body)
        if previous and conversation:
            raise BadRequest("Give previous_response_id or conversation, not both.", param="conversation")
        past = _Past()
        if previous and not previous.startswith(retrieving.ID_PREFIX):
            await self._stored.native(request.key, previous)
            past = _Past(native_parent=previous)
        elif previous:
            past = await self.database.read(_chain, request, previous)
        elif conversation:
            past = await self.database.read(_conversation, request, conversation)
        elif body.get("store") is False:
            return await self._pipeline.converse(request, outlet)
        thread = _Kept(self, request, past)
        return await self._pipeline.converse(thread.expanded, _Stamped(outlet, thread), thread)


class _Past(Struct, frozen=True):
    items: list[Json] = []
    size: int = 0
    parent: Stored | None = None
    native_parent: str | None = None
    conversation: Conversation | None = None


def _chain(connection: Connection, request: Request, id_: str) -> _Past:
    parent, links = retrieving.get(connection, request.key, id_), responses.chain(connection, id_)
    items = [item for link in links for part in (link.input, link.output) for item in msgspec.json.decode(part)]
    return _Past(items, sum(len(link.input) + len(link.output) for link in links), parent, parent.native_parent)


def _conversation(connection: Connection, request: Request, id_: str) -> _Past:
    conversation = conversing.get(connection, request.key, id_)
    return _Past(conversing.items_of(connection, id_), conversation=conversation)


class _Kept(Thread):
    def __init__(self, threads: Threads, request: Request, past: _Past) -> None:
        self._threads, self._request, self._past = threads, request, past
        self._history: History | None = None
        self._condensed = WHOLE
        body, protocol = request.body, request.protocol
        self._stores = body.get("store") is not False
        self.may_keep = not body.get("background")  # only the provider has the end of such a reply
        self.expanded, self.earlier, self.fields = request, len(past.items), Json()
        if past.parent or past.conversation:
            if not self.may_keep:
                raise BadRequest("background: not possible where the gateway keeps the history.", param="background")
            items = [*past.items, *protocol.items(body)]
            state.require_pairs(items, protocol.messages(items), begun_elsewhere=bool(past.native_parent))
            body = protocol.with_items(body.without("previous_response_id", "conversation"), items)
            body = body.replace(previous_response_id=past.native_parent) if past.native_parent else body
            self.expanded = structs.replace(request, body=body)
        if past.conversation:
            self.name, self.standing = past.conversation.id, conversing.standing(past.conversation)
        elif past.parent:
            self.standing = Standing(inherited_subject=past.parent.subject or None)
        if self.expanded is not request or not threads.rounds.provider_stores(body.typed("model", str) or ""):
            self.own()
        self._condenser_model = self._asks_to_condense() if self.earlier else None

    def admit(self, policy: Policy) -> None:
        if (parent := self._past.parent) and parent.recalled and policy.recall is State.GATED_OFF:
            raise Forbidden(
                "This response holds recalled memories, and recall is now off for this key. Begin a new conversation.",
                code="recall_turned_off",
                param="previous_response_id",
            )
        another = parent and parent.subject and policy.subject not in (None, parent.subject)
        if parent and another and self._request.key.subjects != "ignore":
            raise retrieving.unknown(parent.id)

    def own(self) -> None:
        if self.may_keep and not self.keeps:
            self.keeps, conversation = True, self._past.conversation
            self.fields = {"id": retrieving.ID_PREFIX + new_id("")[1:], "store": self._stores}
            self.fields["previous_response_id"] = self._request.body.get("previous_response_id")
            self.fields |= {"conversation": {"id": conversation.id}} if conversation else {}

    async def condensed(self, history: History) -> Condensed:
        if self._condenser_model:
            self._history, self._condensed = history, await self._threads.condenser.latest(history)
        return self._condensed

    def steps(self, reply: Json, subject: str | None, *, recalled: bool) -> list[Step]:
        if not self.keeps or not isinstance(reply.get("output"), list):
            return []
        request, past, steps = self._request, self._past, list[Step]()
        given = request.protocol.items(request.body)
        output = state.marked(reply["output"], truncated=request.protocol.truncated(reply))
        if past.conversation:
            said = [*given, *(item for item in output if not state.is_cut_short(item))]
            steps.append(partial(_append, conversation=past.conversation, subject=subject, items=said))
        if self._stores:
            steps.append(partial(self._add, new=self._row(reply, given, output, subject, recalled=recalled)))
        if self._history and self._condenser_model:
            self._threads.condenser.consider(request, subject, self._condenser_model, self._history, self._condensed)
        return steps

    async def commit(self, reply: Json, subject: str | None) -> None:
        if steps := self.steps(reply, subject, recalled=False):
            await commit(self._threads.database, self._request, subject, steps)

    def _asks_to_condense(self) -> str | None:
        """With which model."""
        request, config, asked = self._request, self._threads.condenser.config, policies.short_term(self._request)
        standing = bool(self._past.conversation and conversing.asks_to_condense(self._past.conversation))
        if not config.enabled or not (standing if asked.enabled is None else asked.enabled):
            return None
        if named := (asked.condenser_model_id or "").strip():
            self._threads.rounds.targets(request.key, named)
        return named or config.condenser_model or request.body.typed("model", str)

    def _row(
        self, reply: Json, given: list[Json], output: list[Json], subject: str | None, *, recalled: bool
    ) -> Stored:
        past, key, config = self._past, self._request.key, self._threads.config
        parts = [encode(given), encode(output), encode(reply | self.fields | {"output": []})]
        recalled = recalled or bool(past.parent and past.parent.recalled)
        subject = (past.parent and past.parent.subject) or subject  # so that erasure takes a chain to its end
        row = Stored(
            self.fields["id"], past.parent.id if past.parent else None, key.id, key.owner, subject or "",
            now() + int(config.hours * HOUR), sum(map(len, parts)), recalled,
            past.native_parent, *parts,
        )  # fmt: skip
        if past.size + row.size <= self._most_bytes:
            return row
        self.fields["store"] = False
        return structs.replace(row, parent=None, size=0, input=None, output=None, envelope=None)

    def _add(self, connection: Connection, new: Stored) -> None:
        if new.parent and not responses.hold(connection, new.parent):  # it was evicted while this one was being made
            whole = encode([*self._past.items, *self._request.protocol.items(self._request.body)])
            new = structs.replace(new, parent=None, input=whole, size=new.size + self._past.size)
        responses.add(connection, new, self._threads.config.per_key, self._most_bytes)

    @property
    def _most_bytes(self) -> int:
        return int(self._threads.config.owner_mb * 1024 * 1024)


def _append(connection: Connection, conversation: Conversation, subject: str | None, items: list[Json]) -> None:
    if conversations.get(connection, conversation.owner, conversation.id, to_change=True):  # it may have been deleted
        conversing.append(connection, conversation.id, subject, items)


class _Stamped(Outlet):
    """Gives a kept response the gateway's id, and the state that the client asked for."""

    def __init__(self, outlet: Outlet, thread: _Kept) -> None:
        self._outlet, self._thread = outlet, thread

    def report(self, memory_status: str) -> None:
        self._outlet.report(memory_status)

    async def whole(self, status: int, headers: Headers, body: bytes) -> None:
        if fields := self._thread.fields:
            body = encode(msgspec.json.decode(body) | fields)
        await self._outlet.whole(status, headers, body)

    async def start(self, headers: Headers) -> None:
        await self._outlet.start(headers)

    async def send(self, frames: bytes) -> None:
        await self._outlet.send(state.stamped(frames, self._thread.fields) if self._thread.keeps else frames)

    async def end(self, frames: bytes) -> None:
        await self._outlet.end(state.stamped(frames, self._thread.fields) if self._thread.keeps else frames)
