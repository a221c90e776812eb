"""Conversations, as OpenAI's API has them. Each is its owner's, with any of their keys."""

from contextlib import suppress
from typing import Annotated, Any

import msgspec
from msgspec import structs
from pydantic import Field

from loregate.access.keyring import Keyring
from loregate.errors import NotFound
from loregate.fields import Form, Text
from loregate.fields import Json as AnyJson
from loregate.gateway import policy as policies
from loregate.gateway.exchange import Request
from loregate.gateway.policy import Standing, State
from loregate.gateway.remembering import Remembering
from loregate.gateway.stored.paging import Paging
from loregate.hooks import Refused
from loregate.protocols.body import Body, Json, encode
from loregate.protocols.responses import state
from loregate.stamps import SECOND, new_id, now
from loregate.storage import Connection, conversations
from loregate.storage.accounts import Key
from loregate.storage.conversations import Conversation, Item

Metadata = Annotated[
    dict[Annotated[Text, Field(max_length=64)], Annotated[Text, Field(max_length=512)]], Field(max_length=16)
]
Items = Annotated[list[dict[Text, AnyJson]], Field(max_length=20)]


class NewConversation(Form):
    items: Items | None = None
    metadata: Metadata | None = None


class ConversationChange(Form):
    metadata: Metadata | None


class NewItems(Form):
    items: Items


class Conversations:
    def __init__(self, services: Remembering, keyring: Keyring) -> None:
        self._services = services
        self._database = services.database
        self._keyring = keyring

    async def create(self, request: Request, form: NewConversation) -> Json:
        conversation = Conversation(new_id("conv"), request.key.owner, "", now(), form.metadata or {})
        subject = policies.named_subject(request, self._services.config, standing(conversation))
        conversation = structs.replace(conversation, subject=subject or "")
        await self._add(request, conversation, [], form.items or [], new=True)
        return _shown(conversation)

    async def read(self, key: Key, id_: str) -> Json:
        return _shown(await self._database.read(get, key, id_))

    async def update(self, key: Key, id_: str, form: ConversationChange) -> Json:
        def write(connection: Connection) -> Conversation:
            changed = structs.replace(get(connection, key, id_), metadata=form.metadata or {})
            changed = structs.replace(changed, subject=changed.subject or (standing(changed).subject or "").strip())
            conversations.update(connection, changed)
            return changed

        return _shown(await self._database.write_in(key.owner, write))

    async def delete(self, key: Key, id_: str) -> Json:
        await self._database.write_in(
            key.owner, lambda connection: conversations.delete(connection, get(connection, key, id_).id)
        )
        await self._database.purge()
        return {"id": id_, "object": "conversation.deleted", "deleted": True}

    async def add_items(self, request: Request, id_: str, form: NewItems) -> Json:
        conversation, earlier = await self._database.read(lambda c: (get(c, request.key, id_), items_of(c, id_)))
        return Paging().page(await self._add(request, conversation, earlier, form.items, new=False))

    async def page(self, key: Key, id_: str, paging: Paging) -> Json:
        def read(connection: Connection) -> list[Item]:
            get(connection, key, id_)
            if paging.after and not conversations.find_item(connection, id_, paging.after):
                raise paging.unknown()
            after = _item(connection, id_, paging.after)[0] if paging.after else None
            return conversations.page(connection, id_, after, paging.limit + 1, ascending=paging.ascending)

        return paging.page(list(map(_listed, await self._database.read(read))))

    async def read_item(self, key: Key, id_: str, item_id: str) -> Json:
        return _listed(await self._database.read(lambda c: _item(c, get(c, key, id_).id, item_id)[1]))

    async def delete_item(self, key: Key, id_: str, item_id: str) -> Json:
        def write(connection: Connection) -> Conversation:
            conversation = get(connection, key, id_)
            conversations.delete_item(connection, _item(connection, id_, item_id)[0])
            return conversation

        conversation = await self._database.write_in(key.owner, write)
        await self._database.purge()
        return _shown(conversation)

    async def _add(
        self, request: Request, conversation: Conversation, earlier: list[Json], items: list[Any], *, new: bool
    ) -> list[Json]:
        """The user's words among them are saved in the same transaction."""
        services, asked = self._services, standing(conversation)
        state.require_items(items)
        policy, saves = policies.resolve(request, services.config, self._keyring.settings(request.key), asked), []
        if policy.store is State.ACTIVE:
            whole = structs.replace(request, body=request.protocol.with_items(Body({}), [*earlier, *items]))
            history = services.history(whole, policy.subject, conversation.id)
            for position in (each for each in history.words if each >= len(earlier)):
                with suppress(Refused):
                    turn = history.to_save(position, policy.subject, request.id)
                    saves.append(await services.memory.capture(request.key, turn))
        subject = policies.named_subject(request, services.config, asked)

        def write(connection: Connection) -> list[Item]:
            if new:
                conversations.add(connection, conversation)
            added = append(connection, get(connection, request.key, conversation.id, to_change=True).id, subject, items)
            for save in saves:
                save(connection)
            return added

        added = await self._database.write_in(request.key.owner, write)
        if saves:
            services.job_added()
        return list(map(_listed, added))


def get(connection: Connection, key: Key, id_: str, *, to_change: bool = False) -> Conversation:
    if conversation := conversations.get(connection, key.owner, id_.replace("\0", ""), to_change=to_change):
        return conversation
    raise NotFound(f'There is no conversation "{id_[:100]}".', code="conversation_not_found")


def items_of(connection: Connection, id_: str) -> list[Json]:
    return list(map(msgspec.json.decode, conversations.every_item(connection, id_)))


def append(connection: Connection, id_: str, subject: str | None, items: list[Json]) -> list[Item]:
    """An item keeps its own id, unless the conversation has that already."""
    wanted = [own if isinstance(own := item.get("id"), str) and _usable(own) else "" for item in items]
    taken, rows = {"", *conversations.taken(connection, id_, wanted)}, []
    for own, item in zip(wanted, items, strict=True):
        rows.append(Item(new_id(state.id_prefix(item)) if own in taken else own, encode(item)))
        taken.add(own)
    conversations.append(connection, id_, subject or "", rows)
    return rows


def standing(conversation: Conversation) -> Standing:
    metadata = conversation.metadata
    policy = metadata.get("memory_access_policy", "").strip() or None
    return Standing(policy, metadata.get("memory_subject_id") or conversation.subject or None)


def asks_to_condense(conversation: Conversation) -> bool:
    return conversation.metadata.get("short_term_memory_optimization", "").strip().lower() == "true"


def _usable(id_: str) -> bool:
    return len(id_) <= 200 and id_.isascii() and id_.replace("-", "_").isidentifier()


def _item(connection: Connection, id_: str, item_id: str) -> tuple[int, Item]:
    if found := conversations.find_item(connection, id_, item_id):
        return found
    raise NotFound("The conversation has no item with this id.")


def _listed(item: Item) -> Json:
    return state.listed(msgspec.json.decode(item.item), item.id)


def _shown(conversation: Conversation) -> Json:
    created_at = conversation.created_at // SECOND
    return {
        "id": conversation.id,
        "object": "conversation",
        "created_at": created_at,
        "metadata": conversation.metadata,
    }
