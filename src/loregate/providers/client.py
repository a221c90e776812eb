"""One call to one provider, by way of its kind."""

from collections.abc import Awaitable, Mapping

from loregate.providers.answer import Answer as Answer
from loregate.providers.catalog import Provider


class ProviderClient:
    def __init__(self) -> None:
        self._called: set[Provider] = set()

    def call(
        self,
        provider: Provider,
        path: str,
        body: bytes | None,
        headers: Mapping[str, str],
        query: str = "",
        model: str = "",
        method: str = "POST",
    ) -> Awaitable[Answer]:
        self._called.add(provider)
        return provider.kind.call(method, path, body, headers, query, model)

    async def close(self) -> None:
        for provider in self._called:
            await provider.kind.close()
