"""Between Chat as clients speak it and Chat as any-llm does."""

import time
from collections.abc import AsyncIterator
from typing import Any, Literal

import msgspec
from msgspec import Struct

from loregate.errors import BadRequest
from loregate.protocols import PROTOCOLS, sse
from loregate.protocols.body import Body, Json
from loregate.protocols.chat.items import REASONING_FIELDS
from loregate.protocols.neutral import text_of
from loregate.stamps import new_id

_CHAT = PROTOCOLS["chat"]
_SAID = ("content", "refusal", "reasoning", "tool_calls")


class _Function(Struct):
    name: str


class _Tool(Struct):
    type: Literal["function"]
    function: _Function


class _Schema(Struct):
    schema: Json


class _Format(Struct):
    type: Literal["text", "json_object", "json_schema"]
    json_schema: _Schema | None = None


class _Shapes(Struct):
    """The library takes these on trust, and its failure on a wrong one would look like the provider's."""

    tools: list[_Tool] = []
    tool_choice: Literal["auto", "none", "required"] | _Tool = "auto"
    response_format: _Format | None = None


def arguments(body: Body) -> Json:
    """Only known fields: the library hands any other to the SDK, where it could set an address or a header."""
    dialect = _CHAT.dialect
    passed = dialect.carried | {"stream", "seed", "frequency_penalty", "presence_penalty"}
    given = {name: value for name in body.fields if (value := body.get(name)) is not None}
    for name in sorted(given.keys() - passed - dialect.hints - {"model"}):
        if given[name] and given[name] != dialect.unset.get(name):
            raise BadRequest(f"{name[:100]}: this model's provider cannot be given this field.")
    try:
        msgspec.convert(given, _Shapes)
    except msgspec.ValidationError as error:
        raise BadRequest(f"This model's provider cannot be given this request: {error}") from None
    result = {name: value for name, value in given.items() if name in passed and value != []}
    if cap := result.pop("max_completion_tokens", None):  # which Bedrock and Gemini would be called without
        result["max_tokens"] = cap
    if result.get("response_format") == {"type": "text"}:
        del result["response_format"]
    if isinstance(result.get("stop"), str):
        result["stop"] = [result["stop"]]
    return result | {"messages": _messages(_CHAT.items(body))}


def _messages(items: list[Json]) -> list[Json]:
    """The library reads lists of parts only in a user's message, and for Bedrock only a leading system message."""
    system, rest = [], []
    for item, message in zip(items, _CHAT.messages(items), strict=True):
        if message.role == "system":
            system.append(text_of(message.parts))
            continue
        kept = {name: value for name, value in item.items() if name not in REASONING_FIELDS}
        if item["role"] != "user" and isinstance(item.get("content"), list):
            kept["content"] = text_of(_CHAT.read({"role": "user", "content": item["content"]}).parts)
        rest.append(kept)
    return [{"role": "system", "content": "\n\n".join(system)}, *rest] if system else rest


def embedding_input(body: Body) -> str | list[str]:
    if body.get("dimensions"):
        raise BadRequest("dimensions: this model's provider cannot be given this field.")
    given = body.get("input")
    if isinstance(given, str) or (isinstance(given, list) and all(isinstance(each, str) for each in given)):
        return given
    raise BadRequest("input: expected a text or a list of texts.")


def plain(result: Any) -> Json:
    dumped: Json = result.model_dump(mode="json", exclude_none=True, warnings=False)
    return dumped


def reply(result: Any, model: str) -> Json:
    whole = plain(result) | _head("chat.completion", model)
    for choice in whole["choices"]:
        choice["message"] = {"role": "assistant", "content": None} | _said(choice["message"])
    return whole


async def events(chunks: AsyncIterator[Any], model: str) -> AsyncIterator[Json]:
    """As OpenAI streams: one id, the role once, then one finish and one usage. The library repeats each."""
    head, role = _head("chat.completion.chunk", model), {"role": "assistant"}
    finish, usage, called = None, None, False

    def event(delta: Json, reason: str | None = None) -> Json:
        return head | {"choices": [{"index": 0, "delta": role | delta, "finish_reason": reason}]}

    async for chunk in chunks:
        given = plain(chunk)
        usage = given.get("usage") or usage
        for choice in given["choices"]:
            finish = choice.get("finish_reason") or finish
            if delta := _said(choice["delta"]):
                called = called or "tool_calls" in delta
                yield event(delta)
                role = {}
    if not finish:
        raise EOFError("The stream ended before the reply did.")
    yield event({}, "tool_calls" if called and finish == "stop" else finish)
    if usage:
        yield head | {"choices": [], "usage": usage}
    yield sse.DONE


def _head(kind: str, model: str) -> Json:
    return {"id": f"chatcmpl-{new_id('')[1:]}", "object": kind, "created": int(time.time()), "model": model}


def _said(message: Json) -> Json:
    said = {"reasoning_content" if name == "reasoning" else name: message[name] for name in _SAID if message.get(name)}
    for call in said.get("tool_calls", ()):  # a client may take an empty id or name for a new one
        for holder, name in ((call, "id"), (call.get("function", {}), "name")):
            if holder.get(name) == "":
                del holder[name]
    return said
