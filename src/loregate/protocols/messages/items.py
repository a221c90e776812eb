"""Messages' turns and content blocks to and from the middle form."""

import base64
import re
from collections.abc import Callable
from contextlib import suppress

import msgspec

from loregate.protocols.base import read_content, string
from loregate.protocols.body import Json, encode
from loregate.protocols.neutral import Media, Message, Opaque, Part, Reasoning, Text, ToolCall, ToolResult

THINKING_TYPES = ("thinking", "redacted_thinking")


def read(item: Json) -> Message:
    role = item["role"]
    return Message(role if role in ("system", "assistant") else "user", read_content(item["content"], read_block))


def drop_reasoning(item: Json, unwanted: Callable[[Json], bool]) -> Json | None:
    if item["role"] != "assistant" or not isinstance(item["content"], list):
        return item
    kept = [block for block in item["content"] if not (block["type"] in THINKING_TYPES and unwanted(block))]
    return item | {"content": kept} if kept else None


def drop_calls(item: Json, unwanted: Callable[[ToolCall], bool]) -> Json | None:
    kept = [block for block in item["content"] if not (block["type"] == "tool_use" and unwanted(_read_call(block)))]
    return item | {"content": kept} if kept else None


def extend(history: list[Json], more: list[Json]) -> None:
    """All of a turn's results must lead the very next message."""
    if history and more and history[-1]["role"] == more[0]["role"] == "user":
        last = history.pop()
        more = [more[0] | {"content": [*_blocks(last["content"]), *_blocks(more[0]["content"])]}, *more[1:]]
    history += more


def write(message: Message) -> list[Json]:
    return [{"role": message.role, "content": blocks}] if (blocks := write_content(message.parts)) else []


def write_content(parts: list[Part]) -> list[Json]:
    return [write_block(part) for part in parts if not isinstance(part, Text) or part.text.strip()]


def write_block(part: Part) -> Json:
    match part:
        case Text():
            return {"type": "text", "text": part.text}
        case ToolCall():
            return {"type": "tool_use", "id": _legal(part.id), "name": part.name, "input": _input(part.arguments)}
        case ToolResult():
            block = {"type": "tool_result", "tool_use_id": _legal(part.call_id), "content": write_content(part.parts)}
            return block | ({"is_error": True} if part.is_error else {})
        case Media():
            source = {"type": "url", "url": part.url}
            if inline := part.inline():
                source = {"type": "base64", "media_type": inline[0], "data": inline[1]}
                if inline[0].startswith("text/"):  # a document in base64 can only be a PDF
                    text = base64.b64decode(inline[1]).decode(errors="replace")
                    source = {"type": "text", "media_type": "text/plain", "data": text}
            titled = {"title": part.name} if part.name and part.kind == "file" else {}
            return {"type": "image" if part.kind == "image" else "document", "source": source, **titled}
    return part.native


def _legal(call_id: str) -> str:
    return re.sub(r"[^A-Za-z0-9_-]", "_", call_id)


def _input(arguments: str) -> Json:
    with suppress(ValueError, RecursionError):  # the output cap can cut the arguments short
        return msgspec.json.decode(arguments, type=Json)
    return {}


def _blocks(content: str | list[Json]) -> list[Json]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def _read_call(block: Json) -> ToolCall:
    return ToolCall(string(block["id"]), string(block["name"]), encode(block.get("input") or {}).decode())


def read_block(block: Json) -> Part:
    match block["type"]:
        case "text":
            return Text(string(block["text"]))
        case "tool_use":
            return _read_call(block)
        case "tool_result":
            parts = read_content(block.get("content"), read_block)
            return ToolResult(string(block["tool_use_id"]), parts, bool(block.get("is_error")))
        case "thinking" | "redacted_thinking":
            return Reasoning(block)
        case "image" | "document" as kind if (source := block["source"])["type"] in ("base64", "url"):
            url = source["url"] if source["type"] == "url" else f"data:{source['media_type']};base64,{source['data']}"
            return Media("image" if kind == "image" else "file", string(url), block.get("title"))
        case "document" if block["source"]["type"] == "text":
            return Text(string(block["source"]["data"]))
    return Opaque(block)
