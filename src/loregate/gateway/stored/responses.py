"""Stored responses, as their key reads and deletes them: the gateway's own, and those that a provider keeps."""

from contextlib import closing
from urllib.parse import quote

import msgspec

from loregate.access.meter import Meter
from loregate.errors import NotFound
from loregate.gateway.stored.paging import Paging
from loregate.protocols.body import Json
from loregate.protocols.responses import state
from loregate.providers.catalog import Catalog
from loregate.providers.client import ProviderClient
from loregate.storage import Connection, responses, usage
from loregate.storage.accounts import Key
from loregate.storage.database import Database
from loregate.storage.responses import Stored
from loregate.storage.usage import UsageRow

ID_PREFIX = "resp_lg"


class Responses:
    def __init__(self, database: Database, meter: Meter, catalog: Catalog, client: ProviderClient) -> None:
        self._database, self._meter, self._catalog, self._client = database, meter, catalog, client

    async def read(self, key: Key, id_: str) -> Json:
        stored = await self._database.read(get, key, id_)
        return Json(msgspec.json.decode(stored.envelope or b""), output=msgspec.json.decode(stored.output or b""))

    async def input_items(self, key: Key, id_: str, paging: Paging) -> Json:
        def read(connection: Connection) -> list[bytes]:
            links = responses.chain(connection, get(connection, key, id_).id)
            return [part for link in links for part in (link.input, link.output)][:-1]

        items: dict[str, Json] = {}
        for part in await self._database.read(read):
            for item in msgspec.json.decode(part):
                if not isinstance(name := item.get("id"), str) or name in items:
                    name = f"{state.id_prefix(item)}_{id_.removeprefix('resp_')}{len(items)}"
                items[name] = state.listed(item, name)
        names = list(items) if paging.ascending else list(items)[::-1]
        if paging.after and paging.after not in items:
            raise paging.unknown()
        start = names.index(paging.after) + 1 if paging.after else 0
        return paging.page([items[name] for name in names[start : start + paging.limit + 1]])

    async def delete(self, key: Key, id_: str) -> Json:
        await self._database.write_in(
            key.owner, lambda connection: responses.close(connection, get(connection, key, id_).id)
        )
        await self._database.purge()
        return {"id": id_, "object": "response", "deleted": True}

    async def native(self, key: Key, id_: str) -> UsageRow | None:
        """The round that made a provider's response. Keys share a provider's account, but not its responses."""
        await self._meter.flush()
        rows = await self._database.read(usage.stored_as, id_.replace("\0", ""))
        own = next((row for row in rows if row.key_id == key.id), None)
        if rows and not own:
            raise unknown(id_)
        return own

    async def at_provider(self, key: Key, id_: str, method: str, tail: str, query: str) -> tuple[int, bytes]:
        """The provider's own answer about a response that it keeps."""
        row = await self.native(key, id_)
        if not row or (tail == "/input_items" and row.memory_ids):  # the provider's copy has what was recalled
            raise unknown(id_)
        provider, path = self._catalog.resolve(row.model)[0].provider, f"/responses/{quote(id_, safe='')}{tail}"
        with closing(await self._client.call(provider, path, None, {}, query, method=method)) as answer:
            return answer.status, await answer.read()


def get(connection: Connection, key: Key, id_: str) -> Stored:
    if not (stored := responses.get(connection, key.id, id_.replace("\0", ""))):
        raise unknown(id_)
    if stored.input is None:
        message = "This response was too large to keep: its history is beyond responses.owner_mb."
        raise NotFound(message, code="response_too_large")
    return stored


def unknown(id_: str) -> NotFound:
    return NotFound(f'This key has no response "{id_[:100]}". It may have expired.', code="response_not_found")
