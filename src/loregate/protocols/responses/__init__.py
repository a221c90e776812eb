"""OpenAI's Responses."""

from collections.abc import Callable

from loregate.protocols.base import Assembler, Protocol, count
from loregate.protocols.body import Body, Json
from loregate.protocols.neutral import Message, ToolCall, Usage
from loregate.protocols.responses import items
from loregate.protocols.responses.assembler import ResponsesAssembler
from loregate.protocols.responses.dialect import ResponsesDialect
from loregate.protocols.responses.options import ResponsesOptions
from loregate.protocols.responses.splicer import ResponsesSplicer


class Responses(Protocol):
    name = "responses"
    path = "/responses"
    history_field = "input"
    text_type = "input_text"
    options = ResponsesOptions()
    dialect = ResponsesDialect()
    splicer = ResponsesSplicer

    def items(self, body: Body) -> list[Json]:
        given = body.get("input")
        if given is None:
            return []
        return [{"role": "user", "content": given}] if isinstance(given, str) else super().items(body)

    def read(self, item: Json) -> Message:
        return items.read(item)

    def drop_reasoning(self, history: list[Json], /, unwanted: Callable[[Json], bool]) -> list[Json]:
        return items.drop_reasoning(history, unwanted)

    def write(self, message: Message) -> list[Json]:
        return items.write(message)

    def drop_calls(self, reply: list[Json], /, unwanted: Callable[[ToolCall], bool]) -> list[Json]:
        return items.drop_calls(reply, unwanted)

    def resendable(self, body: Body, reply: Json) -> list[Json]:
        """With `store` off, the provider cannot look up reasoning that does not carry its own content."""
        output = self.reply_items(reply)
        if body.get("store") is not False:
            return output
        return items.drop_reasoning(output, items.needs_storage)

    def stored_as(self, reply_id: object) -> str | None:
        return reply_id if isinstance(reply_id, str) and reply_id.isprintable() and len(reply_id) <= 256 else None

    def continues(self, body: Body) -> str:
        return str(body.get("previous_response_id") or body.get("conversation") or "")

    def assembler(self, body: Body) -> Assembler:
        return ResponsesAssembler()

    def reply_items(self, reply: Json) -> list[Json]:
        return list(reply["output"])

    def succeeded(self, reply: Json) -> bool:
        return reply.get("status") not in ("failed", "cancelled") and super().succeeded(reply)

    def usage(self, reported: Json) -> Usage:
        details = reported.get("input_tokens_details")
        return Usage(
            input=count(reported, "input_tokens"),
            output=count(reported, "output_tokens"),
            cache_read=count(details, "cached_tokens"),
            cache_write=count(details, "cache_write_tokens"),
            reasoning=count(reported.get("output_tokens_details"), "reasoning_tokens"),
        )

    def rejects_reasoning(self, message: bytes) -> bool:
        gone = b"'rs_" in message and b"not found" in message
        return (
            gone or b"encrypted_content" in message or (b"reasoning" in message and b"without its required" in message)
        )
