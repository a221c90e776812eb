"""One round between a client of one protocol and a provider of another, through the middle form."""

import re
from collections.abc import Iterator
from contextlib import suppress

import msgspec
from msgspec import structs

from loregate.errors import BadRequest, ProviderFailed
from loregate.protocols import seal
from loregate.protocols.base import Protocol, error_message
from loregate.protocols.body import MISSHAPEN, Body, Json, encode
from loregate.protocols.neutral import (
    Choice,
    Media,
    Message,
    Opaque,
    Part,
    Reasoning,
    Reply,
    Text,
    ToolCall,
    ToolResult,
    Usage,
    text_of,
)
from loregate.protocols.toolnames import PlainTools

_ANY_JSON = "Answer with one JSON object and nothing else."
_OVERFLOW = re.compile(r"(?i)prompt is too long|context[ _](?:length|window|size)|maximum context")
_EFFORTS = (None, "none", "minimal", "low", "medium", "high", "xhigh", "max")


def failure(message: str, status: int | None = None) -> ProviderFailed:
    """A provider's error. One that comes within a stream has no status."""
    error = ProviderFailed(message, code="provider_error")
    error.status = status or error.status
    if status in (None, 400) and _OVERFLOW.search(message):  # as Claude Code and Codex know it, so that they compact
        error.status, error.code = 400, "context_length_exceeded"
        error.message = message if message.startswith("prompt is too long") else f"prompt is too long: {message}"
    return error


class Translation:
    def __init__(self, client: Protocol, provider: Protocol, body: Body, target: str, unique: str) -> None:
        """`target` names the model and its provider; `unique` is what the reply's ids are made from."""
        self.client, self.provider, self.body = client, provider, body
        self.id = client.dialect.id_prefix + unique
        self._unique = unique
        self._origin = f"{provider.name}:{target}"
        self._tools = PlainTools([])

    def request(self, model: str, default_cap: int, *, reasons: bool = True) -> Body:
        """A model that never `reasons` is asked for no effort."""
        try:
            return self._request(model, default_cap, reasons)
        except MISSHAPEN as error:
            cause = f"something has no {error}" if isinstance(error, KeyError) else "a value has the wrong type"
            raise BadRequest(f"The request cannot be translated for this model's provider: {cause}.") from None

    def reply(self, native: Json, parts: list[Part] | None = None) -> Json:
        """`parts` are the reply's as the client is to have them, where a stream has made them already."""
        if parts is None:
            kept = (part for part in self.provider.reply_parts(native) if isinstance(part, Text | ToolCall | Reasoning))
            parts = [self.adapt(part, position) for position, part in enumerate(kept) if part != Text("")]
        try:
            stop, usage = self.provider.dialect.stop(native), self.provider.usage(native.get("usage") or {})
        except MISSHAPEN as error:
            raise ProviderFailed("The provider's reply is of an unexpected shape.") from error
        if stop == "end" and any(isinstance(part, ToolCall) for part in parts):
            stop = "tools"
        return self.client.dialect.reply(Reply(self.id, self.body.get("model"), parts, stop, usage))

    def head(self) -> Reply:
        return Reply(self.id, self.body.get("model"), [], "end", Usage())

    def adapt(self, part: Part, position: int) -> Part:
        if isinstance(part, ToolCall):
            return self._tools.original(part if part.id else structs.replace(part, id=f"call_{self._unique}{position}"))
        if isinstance(part, Reasoning):
            thought = self.provider.dialect.thought(part.native)
            return Reasoning(self.client.dialect.carrier(thought, seal.seal(self._origin, part.native)))
        return part

    def error(self, status: int, body: bytes, request_id: str) -> bytes:
        message = body[:1000].decode(errors="replace")
        with suppress(ValueError, RecursionError):
            message = error_message(msgspec.json.decode(body)) or message
        return encode(self.client.error_body(failure(message, status), request_id))

    def _request(self, model: str, default_cap: int, reasons: bool) -> Body:
        body, theirs, ours = self.body, self.client, self.provider
        for name in sorted(body.fields.keys() - theirs.dialect.carried - theirs.dialect.hints - {"model", "stream"}):
            if (value := body.get(name)) and value != theirs.dialect.unset.get(name):
                raise self._refusal(name, "this field")
        choice, format_, tools = theirs.options.choice(body), theirs.options.format(body), theirs.options.tools(body)
        unasked = theirs.dialect.unasked_tools(body).difference(choice.among or ())
        tools = [tool for tool in tools if not (tool.hosted and tool.name in unasked)]
        for tool in tools:
            if tool.hosted:
                raise self._refusal("tools", f'the provider\'s own tool "{tool.name}"')
        if choice.among is not None and (len(choice.among) != 1 or choice.mode != "required"):
            tools, choice = [tool for tool in tools if tool.name in choice.among], structs.replace(choice, among=None)
        self._tools = PlainTools(tools)
        system, messages = self._conversation()
        if format_ and format_.schema is None and not ours.dialect.takes_any_json:
            system, format_ = [*system, Text(_ANY_JSON)], None
        history = [item for message in messages for item in ours.write(message)]
        sent = ours.dialect.request("\n\n".join(text_of([part]) for part in system), history)
        sent = ours.options.with_tools(sent, self._tools.tools)
        sent = ours.options.with_choice(sent, choice) if tools and choice != Choice() else sent
        sent = ours.options.with_format(sent, format_) if format_ else sent
        sent = ours.options.with_cap(sent, cap) if (cap := theirs.options.cap(body)) is not None else sent
        if (settings := theirs.dialect.settings(body)).effort not in _EFFORTS:
            raise self._refusal("effort", "this value")
        settings = settings if reasons else structs.replace(settings, effort=None)
        sent = ours.dialect.finished(sent, settings, model, default_cap)
        return sent.replace(stream=True) if body.get("stream") else sent

    def _conversation(self) -> tuple[list[Part], list[Message]]:
        """The system prompt, and the history with each side's neighbouring messages made one."""
        system = list(self._carried(self.client.dialect.system(self.body), "system"))
        messages: list[Message] = []
        for position, message in enumerate(self.client.messages(self.client.items(self.body))):
            role, parts, where = message.role, message.parts, f"{self.client.history_field}[{position}]"
            if role == "system":  # what else a client puts there is about its tools, which are read apart
                if any(isinstance(part, Media) for part in parts):
                    raise self._refusal(where, "an image or a file in a system message")
                parts = [part for part in parts if isinstance(part, Text)]
                if not messages:
                    system += parts
                    continue
                role = role if self.provider.dialect.takes_later_system else "user"
            if not (parts := list(self._carried(parts, where))):
                continue
            if messages and role != "assistant" and all(isinstance(part, Reasoning) for part in messages[-1].parts):
                messages.pop()  # a reply that ended within its reasoning, which providers refuse
            if messages and messages[-1].role == role:
                parts = [*messages.pop().parts, *parts]
            messages.append(Message(role, sorted(parts, key=lambda part: not isinstance(part, ToolResult))))
        return system, messages

    def _carried(self, parts: list[Part], where: str) -> Iterator[Part]:
        for part in parts:
            match part:
                case Reasoning():
                    opened = (seal.unseal(proof, self._origin) for proof in self.client.dialect.proofs(part.native))
                    yield from (Reasoning(native) for native in opened if native and self._is_reasoning(native))
                case ToolCall():
                    yield self._tools.plain(part)
                case ToolResult():
                    failed = part.is_error and not text_of(part.parts).startswith("Error")
                    inner = [*[Text("Error:")] * failed, *self._carried(part.parts, where)]
                    yield ToolResult(part.call_id, inner, part.is_error)
                case Opaque() if name := part.native.get("tool_name"):  # a deferred tool, which is sent anyway
                    yield Text(f"The tool {name} is available.")
                case Opaque():
                    raise self._refusal(where, f'content of the type "{part.native.get("type")}"')
                case Media(kind="file") if not part.inline() and not self.provider.dialect.takes_file_urls:
                    raise self._refusal(where, "a file given by its URL")
                case _:
                    yield part

    def _is_reasoning(self, native: Json) -> bool:
        """Anyone can write a seal, and it must not take other content past the guardrails."""
        written = self.provider.write(Message("assistant", [Reasoning(native)]))
        return all(isinstance(part, Reasoning) for item in written for part in self.provider.read(item).parts)

    def _refusal(self, field: str, what: str) -> BadRequest:
        message = f"{field}: {what} cannot be carried to this model's provider, which speaks {self.provider.name}."
        return BadRequest(message, code="untranslatable", param=field)
