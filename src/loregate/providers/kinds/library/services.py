"""What differs between the SDKs behind any-llm: above all, how each is told not to retry."""

import ssl
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from importlib import import_module
from typing import Any

from loregate.config import ProviderConfig
from loregate.protocols.body import Json
from loregate.providers.kinds.http import CONNECT_TIMEOUT_S


class Service:
    vendor: str | None = None  # its name in genai-prices, where that is not any-llm's
    blocks = False
    takes_base_url = True

    def connect(self, provider: Any, config: ProviderConfig, key: str | None, tls: ssl.SSLContext | None) -> Any:
        return provider(api_key=key, api_base=config.base_url, **self._options(config, tls))

    def fitted(self, arguments: Json) -> Json:
        return arguments

    def hanging_up(self) -> AbstractContextManager[None]:
        """Around a call, for an SDK whose connection stays open when its stream is dropped."""
        return nullcontext()

    def _options(self, config: ProviderConfig, tls: ssl.SSLContext | None) -> Json:
        return dict(config.options)


class _Stainless(Service):
    """OpenAI's and Anthropic's SDKs, and those from the same generator."""

    def _options(self, config: ProviderConfig, tls: ssl.SSLContext | None) -> Json:
        return {"max_retries": 0, "timeout": config.timeout_s} | config.options


class _ClaudeOnVertex(_Stainless):
    vendor = "google"
    takes_base_url = False


class _Gemini(Service):
    vendor = "google"

    def fitted(self, arguments: Json) -> Json:
        return {name: value for name, value in arguments.items() if name != "parallel_tool_calls"}

    def _options(self, config: ProviderConfig, tls: ssl.SSLContext | None) -> Json:
        # Left to itself the SDK takes aiohttp, and then repeats a failed connection whatever its retry options say.
        client = import_module("httpx2").AsyncClient(verify=tls or True, timeout=None)
        own = {"httpx_async_client": client} | ({"base_url": config.base_url} if config.base_url else {})
        return config.options | {"http_options": own | config.options.get("http_options", {})}


class _Bedrock(Service):
    vendor = "aws"
    blocks = True

    def __init__(self) -> None:
        self._this_call = threading.local()

    def connect(self, provider: Any, config: ProviderConfig, key: str | None, tls: ssl.SSLContext | None) -> Any:
        made = super().connect(provider, config, key, tls)
        made.client.meta.events.register("after-call.bedrock-runtime.ConverseStream", self._opened)
        return made

    def fitted(self, arguments: Json) -> Json:
        if not isinstance(choice := arguments.get("tool_choice"), dict):
            return arguments
        # The library would ignore the name.
        named = [tool for tool in arguments.get("tools", ()) if tool["function"]["name"] == choice["function"]["name"]]
        return arguments | {"tools": named, "tool_choice": "required"}

    @contextmanager
    def hanging_up(self) -> Iterator[None]:
        with ExitStack() as self._this_call.streams:
            yield

    def _opened(self, parsed: Json, **_: Any) -> None:
        if "stream" in parsed:
            self._this_call.streams.callback(parsed["stream"].close)

    def _options(self, config: ProviderConfig, tls: ssl.SSLContext | None) -> Json:
        own = import_module("botocore.config").Config(
            retries={"total_max_attempts": 1},
            connect_timeout=CONNECT_TIMEOUT_S,
            read_timeout=config.timeout_s,
            max_pool_connections=256,
        )
        return config.options | {"config": own}


class _Blocking(Service):
    blocks = True


_BY_CLASS: dict[str, type[Service]] = {
    "BedrockProvider": _Bedrock,
    "SagemakerProvider": _Blocking,
    "GoogleProvider": _Gemini,
    "VertexaianthropicProvider": _ClaudeOnVertex,
    "BaseAnthropicProvider": _Stainless,
    "BaseOpenAIProvider": _Stainless,
    "CerebrasProvider": _Stainless,
    "GroqProvider": _Stainless,
    "TogetherProvider": _Stainless,
}


def of(provider: type) -> Service:
    """For one of any-llm's classes."""
    return next((_BY_CLASS[base.__name__] for base in provider.__mro__ if base.__name__ in _BY_CLASS), Service)()
