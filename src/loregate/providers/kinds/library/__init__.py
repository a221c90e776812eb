"""Bedrock, Vertex, Gemini and the rest, through any-llm, as a provider that speaks Chat."""

import logging
import threading
from collections.abc import AsyncGenerator, Mapping
from importlib import import_module
from typing import Any

from loregate.config import ProviderConfig
from loregate.errors import BadRequest, ProviderFailed
from loregate.outbound import trusted
from loregate.protocols import sse
from loregate.protocols.body import Body
from loregate.providers.answer import Answer, Whole, error_body
from loregate.providers.kinds.base import Kind
from loregate.providers.kinds.library import chat, failures, services
from loregate.providers.kinds.library.threads import Feed, Streamed, Threads

_IN_THE_EXTRA = ("bedrock", "gemini", "vertexai", "vertexaianthropic")
_INSTALL_EXTRA = "pip install '.[any-llm]' in loregate's clone"


class Library(Kind):
    settings = ("service", "options")

    def __init__(self, name: str, config: ProviderConfig, key: str | None, environment: Mapping[str, str]) -> None:
        super().__init__(name, config, key, environment)
        self._limit_protocols(["chat"], ["chat"])
        if not config.service:
            raise self.misconfigured("service", f"name one of any-llm's providers, such as {', '.join(_IN_THE_EXTRA)}")
        self._class = self._load(config.service)
        self._service = services.of(self._class)
        if config.base_url and not self._service.takes_base_url:
            raise self.misconfigured("base_url", f"{config.service} finds its own address")
        self.price_list = {"provider_id": self._service.vendor or config.service}
        self._tls = trusted(environment)
        self._threads = Threads(one_for_each_call=self._service.blocks)
        self._connecting = threading.Lock()
        self._client: Any = None

    def _load(self, service: str) -> Any:
        try:
            library = import_module("any_llm")
        except ImportError:
            raise self.misconfigured("kind", f"any-llm is not installed. Run {_INSTALL_EXTRA}") from None
        logging.getLogger("any_llm").setLevel(logging.CRITICAL)  # its messages may quote a prompt
        try:
            found = library.AnyLLM.get_provider_class(service)
            if found.MISSING_PACKAGES_ERROR:
                raise ImportError
        except library.UnsupportedProviderError:
            known = ", ".join(library.AnyLLM.get_supported_providers())
            raise self.misconfigured("service", f'any-llm has no "{service}" (it has: {known})') from None
        except ImportError:
            command = _INSTALL_EXTRA if service in _IN_THE_EXTRA else f"pip install 'any-llm-sdk[{service}]'"
            raise self.misconfigured("service", f"the SDK for {service} is not installed. Run {command}") from None
        return found

    async def call(
        self, method: str, path: str, body: bytes | None, headers: Mapping[str, str], query: str, model: str
    ) -> Answer:
        if body is None or path not in ("/chat/completions", "/embeddings"):
            return Whole(404, error_body(404, f'Provider "{self.name}" has no {path}.'))
        feed = Feed(self.name, self._threads, self._run(path, body, model), self.config.timeout_s)
        try:
            first = await feed.next()
        except BaseException:
            feed.close()
            raise
        return first if isinstance(first, Answer) else Streamed(first, feed)

    async def close(self) -> None:
        self._threads.close()

    async def _run(self, path: str, data: bytes, model: str) -> AsyncGenerator[Answer | bytes]:
        """Off the event loop. Gives one whole answer, or a stream's frames."""
        begun = False
        try:
            body = Body.parse(data)
            if path == "/embeddings":
                given = chat.embedding_input(body)
                yield Whole(200, chat.plain(await self._connected().aembedding(model, given)))
                return
            arguments = self._service.fitted(chat.arguments(body))
            client = self._connected()
            with self._service.hanging_up():
                result = await client.acompletion(model, **arguments)
                if not arguments.get("stream"):
                    yield Whole(200, chat.reply(result, model))
                    return
                async for event in chat.events(result, model):
                    begun = True
                    yield sse.unnamed(event)
        except BadRequest as error:
            yield Whole(400, error_body(400, error.message))
        except ProviderFailed:
            raise
        except Exception as error:
            status, message, headers = failures.refusal(self.name, error)
            said = error_body(status, message)
            yield sse.unnamed(said) if begun else Whole(status, said, headers)

    def _connected(self) -> Any:
        """Not at start-up, because an SDK may ask a server for its credentials."""
        with self._connecting:
            if self._client is None:
                try:
                    self._client = self._service.connect(self._class, self.config, self._key, self._tls)
                except Exception as error:
                    message = f'Provider "{self.name}" cannot be set up: {failures.summary(error)}'
                    raise ProviderFailed(message, code="provider_unreachable") from None
            return self._client
