"""Anthropic's Messages."""

from collections.abc import Callable
from typing import ClassVar

from loregate.errors import LoregateError
from loregate.protocols.base import Assembler, Protocol, count
from loregate.protocols.body import Body, Json
from loregate.protocols.messages import items
from loregate.protocols.messages.assembler import MessagesAssembler, error_event
from loregate.protocols.messages.dialect import MessagesDialect
from loregate.protocols.messages.options import MessagesOptions
from loregate.protocols.messages.splicer import MessagesSplicer
from loregate.protocols.neutral import Message, ToolCall, Usage


class Messages(Protocol):
    name = "messages"
    path = "/messages"
    default_headers: ClassVar = {"anthropic-version": "2023-06-01"}
    options = MessagesOptions()
    dialect = MessagesDialect()
    splicer = MessagesSplicer

    def read(self, item: Json) -> Message:
        return items.read(item)

    def drop_reasoning(self, history: list[Json], /, unwanted: Callable[[Json], bool]) -> list[Json]:
        return [kept for item in history if (kept := items.drop_reasoning(item, unwanted))]

    def write(self, message: Message) -> list[Json]:
        return items.write(message)

    def extend(self, history: list[Json], more: list[Json]) -> None:
        items.extend(history, more)

    def drop_calls(self, reply: list[Json], /, unwanted: Callable[[ToolCall], bool]) -> list[Json]:
        return [kept for item in reply if (kept := items.drop_calls(item, unwanted))]

    def assembler(self, body: Body) -> Assembler:
        return MessagesAssembler()

    def reply_items(self, reply: Json) -> list[Json]:
        return [{"role": "assistant", "content": reply["content"]}]

    def usage(self, reported: Json) -> Usage:
        read, written = count(reported, "cache_read_input_tokens"), count(reported, "cache_creation_input_tokens")
        return Usage(
            input=count(reported, "input_tokens") + read + written,
            output=count(reported, "output_tokens"),
            cache_read=read,
            cache_write=written,
            cache_write_1h=count(reported.get("cache_creation"), "ephemeral_1h_input_tokens"),
            reasoning=count(reported.get("output_tokens_details"), "thinking_tokens"),
        )

    def error_body(self, error: LoregateError, request_id: str) -> Json:
        return error_event(error) | {"request_id": request_id}

    def rejects_reasoning(self, message: bytes) -> bool:
        return b"thinking" in message and (b"signature" in message or b"different conversation" in message)
