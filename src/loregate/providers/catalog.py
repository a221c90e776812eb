"""Which provider and model a name stands for."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from msgspec import Struct

from loregate.config import GATEWAY_KEY_PREFIX, Config, ProviderConfig
from loregate.errors import BadRequest, NotFound, StartupError
from loregate.logs import log
from loregate.outbound import secret
from loregate.providers.kinds import KINDS
from loregate.providers.kinds.base import Kind

# Offered where their key is set. Each takes the bare names that match its pattern.
_WELL_KNOWN = {
    "openai": (
        ProviderConfig(
            base_url="https://api.openai.com/v1", protocols=["responses", "chat"], api_key_env="OPENAI_API_KEY"
        ),
        re.compile(r"gpt-|chatgpt-|codex-|o\d|text-embedding-|ft:"),
    ),
    "anthropic": (
        ProviderConfig(
            base_url="https://api.anthropic.com/v1", protocols=["messages"], api_key_env="ANTHROPIC_API_KEY"
        ),
        re.compile(r"claude-"),
    ),
}

NO_PROVIDER_ADVICE = (
    "No provider is configured. Set OPENAI_API_KEY or ANTHROPIC_API_KEY, give an OpenAI-compatible "
    "server as LOREGATE_UPSTREAM (or `serve --upstream URL`), or add a [providers.NAME] section "
    "to a file given with --config."
)


@dataclass(frozen=True, eq=False)
class Provider:
    name: str
    config: ProviderConfig
    kind: Kind

    def speaks(self, protocol: str) -> bool:
        return self.config.protocols is None or protocol in self.config.protocols


class Target(Struct, frozen=True):
    provider: Provider
    model: str

    @property
    def name(self) -> str:
        return f"{self.provider.name}/{self.model}"


class Catalog:
    def __init__(self, config: Config, environment: Mapping[str, str]) -> None:
        declared = dict(config.providers)
        if config.upstream:
            declared["upstream"] = ProviderConfig(base_url=config.upstream)
        self.providers = {name: _provider(name, settings, environment) for name, settings in declared.items()}
        for name, (settings, _) in _WELL_KNOWN.items():
            key = environment.get(str(settings.api_key_env), "").strip()
            if key.startswith(GATEWAY_KEY_PREFIX):
                log.warning(f"{settings.api_key_env} holds a loregate key, so it is not used for {name}")
            elif key and name not in self.providers:
                self.providers[name] = _provider(name, settings, environment)
        # A key that happens to be in the environment must not draw bare names away from a declared provider.
        candidates = ["upstream"] if config.upstream else list(declared or self.providers)
        self._default = self.providers[candidates[0]] if len(candidates) == 1 else None
        self.models = config.models
        self.aliases = {
            alias: tuple(self._required(f"models.{alias}.targets", name) for name in model.targets)
            for alias, model in config.models.items()
        }
        if (extraction_model := config.memory.extraction_model) and extraction_model not in self.aliases:
            self._required("memory.extraction_model", extraction_model)

    def resolve(self, model: str) -> tuple[Target, ...]:
        """The targets of a name in a request, first choice first."""
        if targets := self.aliases.get(model):
            return targets
        if len(model) > 256 or "\0" in model:  # a usage row could not hold it
            raise BadRequest("model: expected a name of at most 256 characters.", param="model")
        if target := self._target(model):
            return (target,)
        advice = f"Name it as PROVIDER/MODEL, with one of: {', '.join(self.providers)}."
        raise NotFound(
            f'Unknown model "{model[:200]}". {advice if self.providers else NO_PROVIDER_ADVICE}',
            code="model_not_found",
            param="model",
        )

    def names_provider(self, model: str) -> bool:
        return model.partition("/")[0] in self.providers

    def _required(self, setting: str, model: str) -> Target:
        # Unlike in a request, a mistyped provider is not taken for part of a bare name.
        if (target := self._target(model)) and ("/" not in model or self.names_provider(model)):
            return target
        known = ", ".join(self.providers) or "none"
        raise StartupError(f'{setting}: "{model}" names no configured provider (configured: {known})')

    def _target(self, model: str) -> Target | None:
        prefix, _, rest = model.partition("/")
        if rest and prefix in self.providers:
            return Target(self.providers[prefix], rest)
        if self._default and model:
            return Target(self._default, model)
        for name, (_, pattern) in _WELL_KNOWN.items():
            if name in self.providers and pattern.match(model):
                return Target(self.providers[name], model)
        return None


def _provider(name: str, settings: ProviderConfig, environment: Mapping[str, str]) -> Provider:
    if settings.kind not in KINDS:
        raise StartupError(f'providers.{name}.kind: expected one of {", ".join(KINDS)}, got "{settings.kind}"')
    key = secret(f"providers.{name}.api_key_env", settings.api_key_env, environment)
    kind = KINDS[settings.kind](name, settings, key, environment)
    return Provider(name, kind.config, kind)
