"""Responses' input and output items to and from the middle form."""

from collections.abc import Callable
from itertools import groupby

from loregate.protocols.base import read_content, string
from loregate.protocols.body import Json
from loregate.protocols.neutral import (
    Media,
    Message,
    Opaque,
    Part,
    Reasoning,
    Role,
    Text,
    ToolCall,
    ToolResult,
    text_of,
)

FROM_AN_AGENT = "A message from another agent:"

_ROLES: dict[str, Role] = {"system": "system", "developer": "system", "assistant": "assistant"}


def read(item: Json) -> Message:
    kind = item.get("type") or ("message" if "role" in item else "item_reference")
    match kind:
        case "message":
            return Message(_ROLES.get(item["role"], "user"), read_content(item["content"], _read_part))
        case "function_call" | "custom_tool_call":
            arguments = string(item.get("arguments") or item.get("input") or "")
            name, custom = string(item["name"]), kind == "custom_tool_call"
            return Message(
                "assistant", [ToolCall(string(item["call_id"]), name, arguments, item.get("namespace"), custom)]
            )
        case "function_call_output" | "custom_tool_call_output":
            return Message("user", [ToolResult(string(item["call_id"]), read_content(item["output"], _read_part))])
        case "reasoning":
            return Message("assistant", [Reasoning(item)])
        case "additional_tools":
            return Message("system", [Opaque(item)])
        case "agent_message" if not item.get("agent"):  # with that field, it is part of a provider's reply
            return Message("user", _read_agent_message(item["content"]))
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
            item = without_id(item)
        kept.append(item)
    return kept


def without_id(item: Json) -> Json:
    return {field: value for field, value in item.items() if field != "id"}


def needs_storage(reasoning: Json) -> bool:
    return not (reasoning.get("encrypted_content") or reasoning.get("content"))


def drop_calls(reply: list[Json], unwanted: Callable[[ToolCall], bool]) -> list[Json]:
    kept = [item for item in reply if not any(isinstance(p, ToolCall) and unwanted(p) for p in read(item).parts)]
    while kept and kept[-1].get("type") == "reasoning":  # the provider refuses one that nothing follows
        kept.pop()
    return kept


def write(message: Message) -> list[Json]:
    written: list[Json] = []
    for said, run in groupby(message.parts, lambda part: isinstance(part, Text | Media)):
        if not said:
            written += map(_write_item, run)
        elif message.role == "assistant":
            content = [{"type": "output_text", "text": text_of(list(run)), "annotations": []}]
            written.append({"type": "message", "role": "assistant", "content": content})
        else:
            written.append({"type": "message", "role": message.role, "content": list(map(_write_part, run))})
    return written


def _write_item(part: Part) -> Json:
    if isinstance(part, ToolCall):
        kind, field = ("custom_tool_call", "input") if part.custom else ("function_call", "arguments")
        call = {"type": kind, "call_id": part.id, "name": part.name, field: part.arguments}
        return call | {"namespace": part.namespace} if part.namespace else call
    if isinstance(part, ToolResult):
        plain = all(isinstance(each, Text) for each in part.parts)
        output = text_of(part.parts) if plain else list(map(_write_part, part.parts))
        return {"type": "function_call_output", "call_id": part.call_id, "output": output}
    return part.native if isinstance(part, Reasoning | Opaque) else _write_part(part)


def _write_part(part: Part) -> Json:
    if not isinstance(part, Media):
        return {"type": "input_text", "text": text_of([part])}
    if part.kind == "image":
        return {"type": "input_image", "image_url": part.url, "detail": "auto"}
    if part.inline():
        return {"type": "input_file", "filename": part.name or "file.pdf", "file_data": part.url}
    return {"type": "input_file", "file_url": part.url}


def _read_agent_message(content: list[Json]) -> list[Part]:
    """What one of Codex's agents tells another. Codex calls a task encrypted even where the model wrote plain text."""
    parts = [
        Text(string(part["encrypted_content"])) if part.get("type") == "encrypted_content" else _read_part(part)
        for part in content
    ]
    return [Text(f"{FROM_AN_AGENT}\n{text_of(parts)}"), *(part for part in parts if not isinstance(part, Text))]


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
