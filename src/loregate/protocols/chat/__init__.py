"""OpenAI's Chat Completions."""

from collections.abc import Callable

from loregate.protocols.base import Assembler, Protocol, count
from loregate.protocols.body import Body, Json
from loregate.protocols.chat import items
from loregate.protocols.chat.assembler import ChatAssembler, wants_usage
from loregate.protocols.chat.dialect import ChatDialect
from loregate.protocols.chat.options import ChatOptions
from loregate.protocols.chat.splicer import ChatSplicer
from loregate.protocols.neutral import Message, ToolCall, Usage


class Chat(Protocol):
    name = "chat"
    path = "/chat/completions"
    options = ChatOptions()
    dialect = ChatDialect()
    splicer = ChatSplicer

    def read(self, item: Json) -> Message:
        return items.read(item)

    def drop_reasoning(self, history: list[Json], /, unwanted: Callable[[Json], bool]) -> list[Json]:
        return [items.drop_reasoning(item, unwanted) for item in history]

    def write(self, message: Message) -> list[Json]:
        return items.write(message)

    def drop_calls(self, reply: list[Json], /, unwanted: Callable[[ToolCall], bool]) -> list[Json]:
        return [kept for item in reply if (kept := items.drop_calls(item, unwanted))]

    def with_usage(self, body: Body) -> Body:
        return body.replace(stream_options=(body.typed("stream_options", dict) or {}) | {"include_usage": True})

    def assembler(self, body: Body) -> Assembler:
        return ChatAssembler(usage_wanted=wants_usage(body))

    def reply_items(self, reply: Json) -> list[Json]:
        return [{"role": "assistant"} | choice["message"] for choice in reply["choices"][:1]]

    def usage(self, reported: Json) -> Usage:
        details = reported.get("prompt_tokens_details")
        return Usage(
            input=count(reported, "prompt_tokens"),
            output=count(reported, "completion_tokens"),
            cache_read=count(details, "cached_tokens"),
            cache_write=count(details, "cache_write_tokens"),
            reasoning=count(reported.get("completion_tokens_details"), "reasoning_tokens"),
        )
