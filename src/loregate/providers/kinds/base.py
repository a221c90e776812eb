"""What the rest of the gateway knows of a kind of provider."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import ClassVar

from loregate.config import ProtocolName, ProviderConfig
from loregate.errors import StartupError
from loregate.providers.answer import Answer

_COMMON_SETTINGS = {
    "kind",
    "base_url",
    "protocols",
    "api_key_env",
    "timeout_s",
    "default_max_tokens",
    "stores_responses",
}


class Kind(ABC):
    """One for each provider. Making it checks the settings and connects to nothing."""

    settings: ClassVar[tuple[str, ...]] = ()  # its own, besides the common ones
    lists_models: ClassVar[bool] = False
    price_list: Mapping[str, str]  # how genai-prices is to find this provider

    def __init__(self, name: str, config: ProviderConfig, key: str | None, environment: Mapping[str, str]) -> None:
        self.name, self.config, self._key = name, config, key
        for setting in sorted(config.model_fields_set - _COMMON_SETTINGS - set(self.settings)):
            raise self.misconfigured(setting, f'not a setting of the kind "{config.kind}"')

    @abstractmethod
    async def call(
        self, method: str, path: str, body: bytes | None, headers: Mapping[str, str], query: str, model: str
    ) -> Answer:
        """`path` is a protocol's, without /v1."""

    @abstractmethod
    async def close(self) -> None: ...

    def misconfigured(self, setting: str, problem: str) -> StartupError:
        return StartupError(f"providers.{self.name}.{setting}: {problem}")

    def _limit_protocols(self, possible: list[ProtocolName], default: list[ProtocolName]) -> None:
        protocols = self.config.protocols or default
        if not set(protocols) <= set(possible):
            raise self.misconfigured("protocols", f'the kind "{self.config.kind}" speaks only {", ".join(possible)}')
        self.config = self.config.model_copy(update={"protocols": protocols})
