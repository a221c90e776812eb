"""The models on offer: the aliases, and what each provider says that it has."""

import asyncio
from collections.abc import Mapping
from contextlib import closing

import msgspec
from cachetools import TTLCache

from loregate.errors import ProviderFailed
from loregate.logs import log
from loregate.protocols import PROTOCOLS
from loregate.providers.catalog import Catalog, Provider
from loregate.providers.client import ProviderClient

LISTING_TIMEOUT_S = 3


class _Model(msgspec.Struct):
    id: str


class _Page(msgspec.Struct):
    data: list[_Model]


class ModelListing:
    def __init__(self, catalog: Catalog, client: ProviderClient) -> None:
        self._catalog = catalog
        self._client = client
        self._known: TTLCache[str, list[str]] = TTLCache(len(catalog.providers) + 1, ttl=60)

    async def names(self, headers: Mapping[str, str]) -> list[str]:
        listed = await asyncio.gather(*(self._of(provider, headers) for provider in self._catalog.providers.values()))
        return [*self._catalog.aliases, *(name for names in listed for name in names)]

    async def fetch(self, provider: Provider, headers: Mapping[str, str]) -> list[str]:
        if not provider.kind.lists_models:
            return []
        headers = PROTOCOLS["messages"].default_headers | dict(headers)
        query = "limit=1000" if provider.config.protocols == ["messages"] else ""
        try:
            async with asyncio.timeout(LISTING_TIMEOUT_S):
                with closing(
                    await self._client.call(provider, "/models", None, headers, query, method="GET")
                ) as answer:
                    if answer.status != 200:
                        raise ProviderFailed(f'Provider "{provider.name}" answered {answer.status} for its models.')
                    page = msgspec.json.decode(await answer.read(), type=_Page)
        except (TimeoutError, ValueError) as error:
            raise ProviderFailed(f'Provider "{provider.name}" gave no list of models: {error!r}') from error
        return [f"{provider.name}/{model.id}" for model in page.data]

    async def _of(self, provider: Provider, headers: Mapping[str, str]) -> list[str]:
        if (names := self._known.get(provider.name)) is None:
            try:
                names = self._known[provider.name] = await self.fetch(provider, headers)
            except ProviderFailed as error:
                log.warning("a provider's models are left out of the list", cause=error.message)
        return names or []
