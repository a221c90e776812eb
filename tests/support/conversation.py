"""A chat client over the stock SDKs that keeps its own history, the same to use on every protocol."""

import json
import ssl
from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import anthropic
import httpx2
import openai

from tests.support.replies import ToolCall
from tests.support.waiting import PATIENCE_S
from tests.support.wire.base import Json

MODEL = "mock/small"
API_ERRORS = (openai.APIError, anthropic.APIError)
STATUS_ERRORS = (openai.APIStatusError, anthropic.APIStatusError)


@dataclass(frozen=True)
class Image:
    base64: str = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4nGNgAAAAAgABSK+kcQAAAABJRU5ErkJggg=="

    @property
    def url(self) -> str:
        return f"data:image/png;base64,{self.base64}"


Content = str | list[str | Image]


@dataclass(frozen=True)
class Turn:
    """A reply as the SDK understood it."""

    text: str
    tool_calls: list[ToolCall]
    thinking: str
    tokens: tuple[int, int] | None  # input and output
    parsed: Any  # the SDK's own object
    http: httpx2.Response

    @property
    def memory(self) -> dict[str, str]:
        return memory_header(self.http)

    @property
    def recalled(self) -> int:
        return int(self.memory.get("recalled", 0))

    @property
    def stop(self) -> str:
        """Why the reply ended, in its protocol's word."""
        if choices := getattr(self.parsed, "choices", None):
            return choices[0].finish_reason
        return getattr(self.parsed, "stop_reason", None) or self.parsed.status

    @property
    def sent(self) -> Json:
        return json.loads(self.http.request.content)


def memory_header(response: httpx2.Response) -> dict[str, str]:
    return dict(field.strip().split("=", 1) for field in response.headers["x-loregate-memory"].split(";"))


def http_client(**options: Any) -> httpx2.Client:
    # Without keep-alive, no request can meet a connection that a restarted or idle server has just closed.
    limits = httpx2.Limits(max_keepalive_connections=0)
    # Tests speak plain HTTP, and loading the system's certificates takes longer than most of them.
    no_certificates = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    return httpx2.Client(trust_env=False, timeout=PATIENCE_S, limits=limits, verify=no_certificates, **options)


class Conversation(ABC):
    """`tools` are names of function tools, or entries to send as they are. `extra` goes into every request's body."""

    def __init__(
        self,
        url: str,
        key: str,
        stream: bool = False,
        *,
        model: str = MODEL,
        system: str | list[str] | None = None,
        tools: Iterable[str | Json] = (),
        headers: dict[str, str] | None = None,
        extra: Json | None = None,
        http: httpx2.Client | None = None,
    ) -> None:
        self.history: list[Json] = []
        self.stream, self.model, self.system = stream, model, system
        self.tools = [self._tool(tool) if isinstance(tool, str) else tool for tool in tools]
        self.headers, self.extra = headers or {}, extra or {}
        self._responses: list[httpx2.Response] = []
        self._before_reply = 0
        self._calls: list[ToolCall] = []
        http = http or http_client()
        http.event_hooks = {"response": [self._responses.append]}
        self._sdk = self._connect(url, key, http)

    def say(self, content: Content, headers: dict[str, str] | None = None) -> Turn:
        self.add("user", content)
        return self.send(headers)

    def add(self, role: str, content: Content) -> None:
        """Put a message into the history without sending anything."""
        self.history.append({"role": role, "content": self._content(content, role)})

    def answer_tools(self, result: str = "done") -> Turn:
        """Give this result to each call of the last reply."""
        self.history += self._results(self._calls, result)
        return self.send()

    def regenerate(self) -> Turn:
        del self.history[self._before_reply :]
        return self.send()

    def send(self, headers: dict[str, str] | None = None) -> Turn:
        self._before_reply = len(self.history)
        options = {"extra_headers": self.headers | (headers or {}), "extra_body": self._extra()}
        parsed = self._call(self._arguments() | options)
        turn = Turn(*self._absorb(parsed), parsed, self._responses[-1])
        self._calls = turn.tool_calls
        return turn

    def body(self, content: Content) -> Json:
        """The request that `say` would make, for a test that sends it by hand."""
        self.add("user", content)
        body = self._arguments() | self._extra() | ({"stream": True} if self.stream else {})
        self.history.pop()
        return body

    def _extra(self) -> Json:
        # The SDKs' stream helpers refuse tool types that they do not know.
        return ({"tools": self.tools} if self.tools else {}) | self.extra

    def _content(self, content: Content, role: str) -> str | list[Json]:
        return content if isinstance(content, str) else [self._part(part, role) for part in content]

    def _connect(self, url: str, key: str, http: httpx2.Client) -> Any:
        return openai.OpenAI(base_url=f"{url}/v1", api_key=key, max_retries=0, http_client=http)

    @abstractmethod
    def _tool(self, name: str) -> Json: ...

    @abstractmethod
    def _part(self, part: str | Image, role: str) -> Json: ...

    @abstractmethod
    def _results(self, calls: list[ToolCall], result: str) -> list[Json]: ...

    @abstractmethod
    def _arguments(self) -> Json: ...

    @abstractmethod
    def _call(self, arguments: Json) -> Any: ...

    @abstractmethod
    def _absorb(self, parsed: Any) -> tuple[str, list[ToolCall], str, tuple[int, int] | None]:
        """Append the reply to the history, and return its text, calls, thinking and token counts."""


class ChatConversation(Conversation):
    def _tool(self, name):
        return {"type": "function", "function": {"name": name, "parameters": {"type": "object"}}}

    def _part(self, part, role):
        if isinstance(part, Image):
            return {"type": "image_url", "image_url": {"url": part.url}}
        return {"type": "text", "text": part}

    def _results(self, calls, result):
        return [{"role": "tool", "tool_call_id": call.id, "content": result} for call in calls]

    def _arguments(self):
        system = [{"role": "system", "content": self._content(self.system, "system")}] if self.system else []
        return {"model": self.model, "messages": [*system, *self.history]}

    def _call(self, arguments):
        if not self.stream:
            return self._sdk.chat.completions.create(**arguments)
        with self._sdk.chat.completions.stream(**arguments) as stream:
            return stream.until_done().current_completion_snapshot

    def _absorb(self, parsed):
        message = parsed.choices[0].message
        calls = [
            {"id": c.id, "type": "function", "function": {"name": c.function.name, "arguments": c.function.arguments}}
            for c in message.tool_calls or []
        ]
        thinking = getattr(message, "reasoning_content", None) or ""
        details = getattr(message, "reasoning_details", None)
        optional = {"tool_calls": calls, "reasoning_content": thinking, "reasoning_details": details}
        self.history.append(
            {"role": "assistant", "content": message.content} | {key: value for key, value in optional.items() if value}
        )
        neutral = [ToolCall(c["function"]["name"], json.loads(c["function"]["arguments"]), c["id"]) for c in calls]
        tokens = parsed.usage and (parsed.usage.prompt_tokens, parsed.usage.completion_tokens)
        return message.content or "", neutral, thinking, tokens


class ResponsesConversation(Conversation):
    def _tool(self, name):
        return {"type": "function", "name": name, "parameters": {"type": "object"}}

    def _part(self, part, role):
        if isinstance(part, Image):
            return {"type": "input_image", "image_url": part.url, "detail": "auto"}
        return {"type": "output_text" if role == "assistant" else "input_text", "text": part}

    def _results(self, calls, result):
        return [{"type": "function_call_output", "call_id": call.id, "output": result} for call in calls]

    def _arguments(self):
        arguments = {"model": self.model, "input": list(self.history), "store": False}
        if isinstance(self.system, str):
            arguments["instructions"] = self.system
        elif self.system:
            arguments["input"].insert(0, {"role": "developer", "content": self._content(self.system, "developer")})
        return arguments

    def _call(self, arguments):
        if not self.stream:
            return self._sdk.responses.create(**arguments)
        with self._sdk.responses.stream(**arguments) as stream:
            cut_short = [event.response for event in stream if event.type == "response.incomplete"]
            return cut_short[0] if cut_short else stream.get_final_response()

    def _absorb(self, parsed):
        self.history += [_dump(item) for item in parsed.output]
        calls = [
            ToolCall(item.name, json.loads(item.arguments), item.call_id)
            for item in parsed.output
            if item.type == "function_call"
        ]
        thinking = "".join(part.text for item in parsed.output if item.type == "reasoning" for part in item.summary)
        return parsed.output_text, calls, thinking, (parsed.usage.input_tokens, parsed.usage.output_tokens)


class MessagesConversation(Conversation):
    def _connect(self, url, key, http):
        return anthropic.Anthropic(base_url=url, api_key=key, max_retries=0, http_client=http)

    def _tool(self, name):
        return {"name": name, "input_schema": {"type": "object"}}

    def _part(self, part, role):
        if isinstance(part, Image):
            return {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": part.base64}}
        return {"type": "text", "text": part}

    def _results(self, calls, result):
        results = [{"type": "tool_result", "tool_use_id": call.id, "content": result} for call in calls]
        return [{"role": "user", "content": results}]

    def _arguments(self):
        system = {"system": self._content(self.system, "system")} if self.system else {}
        return {"model": self.model, "max_tokens": 8192, "messages": list(self.history), **system}

    def _call(self, arguments):
        if not self.stream:
            return self._sdk.messages.create(**arguments)
        with self._sdk.messages.stream(**arguments) as stream:
            return stream.get_final_message()

    def _absorb(self, parsed):
        self.history.append({"role": "assistant", "content": [_dump(block) for block in parsed.content]})
        text = "".join(block.text for block in parsed.content if block.type == "text")
        thinking = "".join(block.thinking for block in parsed.content if block.type == "thinking")
        calls = [ToolCall(block.name, block.input, block.id) for block in parsed.content if block.type == "tool_use"]
        return text, calls, thinking, (parsed.usage.input_tokens, parsed.usage.output_tokens)


def _dump(model: Any) -> Json:
    return model.model_dump(mode="json", exclude_none=True, by_alias=True, warnings=False)


CONVERSATIONS: dict[str, type[Conversation]] = {
    "chat": ChatConversation,
    "responses": ResponsesConversation,
    "messages": MessagesConversation,
}
