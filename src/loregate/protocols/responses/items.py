"""Responses' input and output items to and from the middle form."""

from collections.abc import Callable
from typing import Any

from loregate.protocols.base import string
from loregate.protocols.body import Json
from loregate.protocols.neutral import Media, Message, Opaque, Part, Reasoning, Role, Text, ToolCall, ToolResult

_ROLES: dict[str, Role] = {"system": "system", "developer": "system", "assistant": "assistant"}


def read(item: Json) -> Message:
    kind = item.get("type") or ("message" if "role" in item else "item_reference")
    match kind:
        case "message":
            return Message(_ROLES.get(item["role"], "user"), _read_content(item["content"]))
        case "function_call" | "custom_tool_call":
            arguments = string(item.get("arguments") or item.get("input") or "")
            return Message("assistant", [ToolCall(string(item["call_id"]), string(item["name"]), arguments)])
        case "function_call_output" | "custom_tool_call_output":
            return Message("user", [ToolResult(string(item["call_id"]), _read_content(item["output"]))])
        case "reasoning":
            return Message("assistant", [Reasoning(item)])
        case "additional_tools":
            return Message("system", [Opaque(item)])
    return Message("user" if kind.endswith(("_output", "_response")) else "assistant", [Opaque(item)])


def drop_reasoning(history: list[Json], unwanted: Callable[[Json], bool]) -> list[Json]:
    kept, orphaned = [], False
    for item in history:
        if item.get("type") == "reasoning":
            orphaned = unwanted(item)
            if orphaned:
                continue
        elif orphaned and item.get("type") != "item_reference":
            # The provider pairs an output item with its reasoning by id, and refuses one without the other.
            item = {field: value for field, value in item.items() if field != "id"}
        kept.append(item)
    return kept


def _read_content(content: Any) -> list[Part]:
    if isinstance(content, str):
        return [Text(content)] if content else []
    return [_read_part(part) for part in content or ()]


def _read_part(part: Json) -> Part:
    match part.get("type"):
        case "input_text" | "output_text" | "text":
            return Text(string(part["text"]))
        case "refusal":
            return Text(string(part["refusal"]))
        case "input_image" if part.get("image_url"):
            return Media("image", string(part["image_url"]))
        case "input_file" if url := part.get("file_data") or part.get("file_url"):
            return Media("file", string(url), part.get("filename"))
    return Opaque(part)
