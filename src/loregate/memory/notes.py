"""Key-value memory. It is the caller's own, apart from other memories, and never recalled."""

from typing import Annotated, Any

from pydantic import Field, JsonValue

from loregate.access.visibility import Grants
from loregate.errors import Conflict, NotFound, Unprocessable
from loregate.fields import Form, Json, Text
from loregate.stamps import new_id, now
from loregate.storage import Connection, key_values
from loregate.storage.accounts import Key
from loregate.storage.database import Database
from loregate.storage.key_values import Item

Name = Annotated[Text, Field(min_length=1, max_length=512)]


class NewNote(Form):
    key: Name
    value: Text
    metadata: Json = None


class NoteChange(Form):
    value: Text | None = None
    metadata: Json = None


class Notes:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def add(self, key: Key, form: NewNote) -> Item:
        def write(connection: Connection) -> Item:
            if not key_values.add(connection, item := _new(connection, key, form.key, form.value, form.metadata)):
                raise Conflict("A memory with this key exists already. Use PUT to replace its value.")
            return item

        return await self._database.write_in(key.owner, write)

    async def put(self, key: Key, name: str, form: NoteChange) -> Item:
        changes: dict[str, Any] = form.model_dump(exclude_unset=True, exclude={"value"} if form.value is None else None)

        def write(connection: Connection) -> Item:
            new = _new(connection, key, name, form.value or "", form.metadata)
            if not key_values.add(connection, new):
                key_values.update(connection, key.owner, name, changes | {"updated_at": now()})
            elif form.value is None:
                raise Unprocessable("value: a new key needs one.", param="value")
            return _get(connection, key, name)

        return await self._database.write_in(key.owner, write)

    async def get(self, key: Key, name: str) -> Item:
        return await self._database.read(_get, key, name)

    async def page(self, key: Key, prefix: str, limit: int, offset: int) -> tuple[list[Item], int]:
        return await self._database.read(lambda c: key_values.page(c, _owner(c, key), prefix, limit, offset))

    async def delete(self, key: Key, name: str) -> None:
        await self._database.write_in(key.owner, lambda c: key_values.delete(c, _get(c, key, name).owner, name))
        await self._database.purge()


def _owner(connection: Connection, key: Key) -> str:
    return Grants.load(connection, key.id).key.owner


def _new(connection: Connection, key: Key, name: str, value: str, metadata: JsonValue) -> Item:
    moment = now()
    return Item(_owner(connection, key), name, new_id("kv"), key.user_id, key.team_id, moment, moment, value, metadata)


def _get(connection: Connection, key: Key, name: str) -> Item:
    if item := key_values.get(connection, _owner(connection, key), name):
        return item
    raise NotFound("There is no memory with this key.")
