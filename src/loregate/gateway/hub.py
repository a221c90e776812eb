"""This gateway's memory, served to other gateways. Beyond Otari's fields are those that a loregate edge sends."""

import hashlib
from contextlib import suppress
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field

from loregate.access.hub import Resolution, Vouched
from loregate.access.visibility import Grants, Use
from loregate.errors import Forbidden, LoregateError
from loregate.fields import Json, Label, Subject, Text, Words
from loregate.gateway import clients
from loregate.gateway.remembering import Remembering
from loregate.gateway.rounds import Rounds
from loregate.memory.assistant import Fact, Found, unowned
from loregate.memory.capture import Turn
from loregate.memory.forms import Content, Note
from loregate.memory.recall import MOST_MEMORIES, Context
from loregate.memory.remote import MOST_IDS
from loregate.protocols import PROTOCOLS
from loregate.protocols.body import encode
from loregate.protocols.neutral import text_of
from loregate.stamps import made_at, new_id, now
from loregate.storage import Connection, erasures
from loregate.storage.accounts import Key

RequestId = Annotated[str, Field(pattern=r"^req_[0-9a-f]{27}$", default_factory=lambda: new_id("req"))]


class Asked(BaseModel):
    subject: Subject | None = None


class Recall(Asked):
    query: Text
    before: Text = ""
    quoted: Annotated[dict[Label, int], Field(max_length=MOST_IDS)] = {}


class Search(Asked):
    query: Words
    limit: Annotated[int, Field(ge=1, le=20)] = MOST_MEMORIES


class One(Asked):
    memory_id: Label
    asked: bool = True


class Ids(Asked):
    ids: Annotated[list[Label], Field(max_length=MOST_IDS)]


class After(BaseModel):
    after: Annotated[int, Field(ge=0, lt=2**63)] = 0


class Remember(Asked):
    messages: list[dict[Text, Json]]
    request_id: RequestId
    turn: Label | None = None
    conversation: Label | None = None
    model: Label = ""


class Store(Asked):
    content: Content
    request_id: RequestId
    origin: Literal["tool", "mcp"] = "tool"
    speaker: Literal["user", "assistant", "tool"] | None = None
    evidence: Note | None = None
    title: Label | None = None
    when_to_use: Label | None = None
    scope: Label | None = None
    kind: Label | None = None
    certainty: Label | None = None
    conversation: Label | None = None
    pinned: bool = False
    private: bool = True
    turn: Label | None = None
    replaces: Label | None = None


class HubService:
    def __init__(self, services: Remembering, rounds: Rounds) -> None:
        self._services, self._rounds = services, rounds
        self._database, self._memory = services.database, services.memory

    async def resolve(self, key: Key) -> Resolution:
        grants = await self._database.read(Grants.load, key.id)
        enabled = self._services.config.enabled and (grants.may_save or grants.may_recall)
        settings = grants.settings.model_dump(include={"mode", "capture_instructions", "agent_forget"})
        return Resolution(
            enabled,
            "team" if any(member.reads_memory for member in grants.memberships) else "user",
            MOST_MEMORIES,
            Vouched(**{name: getattr(grants.key, name) for name in Vouched.__struct_fields__}),
            settings | {"enabled": grants.may_save, "read": {"enabled": grants.may_recall}},
        )

    async def recall(self, key: Key, asked: Recall) -> dict[str, Any]:
        context = Context(asked.quoted, asked.query.__contains__, asked.before)
        found = await self._memory.recall(key, self._subject(key, asked), asked.query, context)
        facts = [quote.text for quote in found.quotes if quote.memory_id in found.ids]
        return {"facts": facts, "ids": found.ids, "quotes": found.quotes, "degraded": found.by_keyword_only}

    async def search(self, key: Key, asked: Search) -> dict[str, Any]:
        return _shown(await self._memory.assistant.search(key, self._subject(key, asked), asked.query, asked.limit))

    async def read(self, key: Key, asked: One) -> dict[str, Any]:
        return _shown(await self._memory.assistant.read(key, self._subject(key, asked), asked.memory_id))

    async def forget(self, key: Key, asked: One) -> None:
        await self._memory.assistant.forget(key, self._subject(key, asked), asked.memory_id, asked=asked.asked)

    async def store(self, key: Key, asked: Store) -> dict[str, str]:
        fields = asked.model_dump(include=set(Fact.FIELDS)) | {"pinned": asked.pinned and asked.speaker == "user"}
        turn = asked.turn and self._turn_id(key, asked, asked.turn)
        fact = Fact(unowned(asked.content, asked.origin, **fields), turn, asked.replaces)
        return {"id": await self._memory.assistant.keep(key, self._subject(key, asked), asked.request_id, fact)}

    async def check(self, key: Key, asked: Ids) -> dict[str, set[str]]:
        review = await self._memory.review(key, self._subject(key, asked), asked.ids)
        return await self.erased(asked) | {"withdrawn": review.withdrawn}

    async def erased(self, asked: Ids) -> dict[str, set[str]]:
        return {"erased": await self._database.read(self._memory.erased, asked.ids)}

    async def erasures(self, asked: After) -> dict[str, Any]:
        return {"erasures": await self._database.read(erasures.after, asked.after, MOST_IDS)}

    async def remember(self, key: Key, asked: Remember) -> None:
        """The newest words of the user, and the reply to them."""
        subject, messages = self._subject(key, asked), PROTOCOLS["chat"].messages(asked.messages)
        (await self._database.read(Grants.load, key.id)).view(Use.SAVE, subject)
        spoken = [position for position, message in enumerate(messages) if clients.human_words(message)]
        if not spoken:
            return
        replies = [text_of(message.parts) for message in messages[spoken[-1] :] if message.role == "assistant"]
        turn = Turn(
            id=self._turn_id(key, asked, asked.turn or asked.messages[: spoken[-1] + 1]),
            earlier=[],
            conversation=asked.conversation or self._turn_id(key, asked, asked.messages[spoken[0]]),
            subject=subject,
            request_id=asked.request_id,
            model=self._model(key, asked.model),
            user_text=clients.human_words(messages[spoken[-1]]),
            reply_text=clients.unwrapped("\n".join(replies)),
            recalled=[],
            said_at=min(made_at(asked.request_id), now()),
        )
        save = await self._memory.capture(key, turn)

        def write(connection: Connection) -> None:
            if not erasures.overtook(connection, asked.request_id, key.owner, subject or ""):
                save(connection)

        await self._database.write_in(key.owner, write)
        self._services.job_added()

    def _subject(self, key: Key, asked: Asked) -> str | None:
        if not self._services.config.enabled:
            raise Forbidden("Memory is turned off at the hub.", code="not_enrolled")
        return None if key.subjects == "ignore" else asked.subject

    def _turn_id(self, key: Key, asked: Asked, what: object) -> str:
        """No caller can name another's turn."""
        return (
            f"mem_{hashlib.sha256(self._services.secret + encode([key.owner, asked.subject, what])).hexdigest()[:32]}"
        )

    def _model(self, key: Key, used: str) -> str:
        """The edge's model, where the hub has it too and names none of its own."""
        with suppress(LoregateError):
            self._rounds.targets(key, used)
            if self._rounds.is_configured(used) or not self._rounds.first_alias:
                return self._services.config.extraction_model or used
        return ""


def _shown(found: Found) -> dict[str, Any]:
    facts = [{"id": quote.memory_id, "memory": quote.text} for quote in found.quotes]
    return {"facts": facts, "quotes": found.quotes, "more": found.more}
