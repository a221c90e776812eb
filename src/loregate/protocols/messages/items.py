"""Messages' turns and content blocks to and from the middle form."""

from collections.abc import Callable
from typing import Any

from loregate.protocols.base import string
from loregate.protocols.body import Json, encode
from loregate.protocols.neutral import Media, Message, Opaque, Part, Reasoning, Text, ToolCall, ToolResult

THINKING_TYPES = ("thinking", "redacted_thinking")


def read(item: Json) -> Message:
    role = item["role"]
    return Message(role if role in ("system", "assistant") else "user", read_content(item["content"]))


def read_content(content: Any) -> list[Part]:
    if isinstance(content, str):
        return [Text(content)] if content else []
    return [_read_block(block) for block in content or ()]


def drop_reasoning(item: Json, unwanted: Callable[[Json], bool]) -> Json | None:
    if item["role"] != "assistant" or not isinstance(item["content"], list):
        return item
    kept = [block for block in item["content"] if not (block["type"] in THINKING_TYPES and unwanted(block))]
    return item | {"content": kept} if kept else None


def _read_block(block: Json) -> Part:
    match block["type"]:
        case "text":
            return Text(string(block["text"]))
        case "tool_use":
            return ToolCall(string(block["id"]), string(block["name"]), encode(block.get("input") or {}).decode())
        case "tool_result":
            parts = read_content(block.get("content"))
            return ToolResult(string(block["tool_use_id"]), parts, bool(block.get("is_error")))
        case "thinking" | "redacted_thinking":
            return Reasoning(block)
        case "image" | "document" as kind if (source := block["source"])["type"] in ("base64", "url"):
            url = source["url"] if source["type"] == "url" else f"data:{source['media_type']};base64,{source['data']}"
            return Media("image" if kind == "image" else "file", string(url), block.get("title"))
    return Opaque(block)
