"""Chat messages to and from the middle form."""

from collections.abc import Callable
from typing import Any

from loregate.protocols.base import read_content, string
from loregate.protocols.body import Json
from loregate.protocols.neutral import Media, Message, Opaque, Part, Reasoning, Text, ToolCall, ToolResult, text_of

# Chat has no standard field for thinking: these are DeepSeek's and vLLM's, Ollama's, and OpenRouter's.
REASONING_FIELDS = ("reasoning_content", "reasoning", "reasoning_details")
_SIGNATURE = "extra_content"  # of a call: where Gemini puts its thought signature


def read(item: Json) -> Message:
    role = item["role"]
    parts = read_content(item.get("content"), _read_part)
    if role in ("system", "developer"):
        return Message("system", parts)
    if role in ("tool", "function"):
        return Message("user", [ToolResult(string(item.get("tool_call_id") or item.get("name") or ""), parts)])
    if role != "assistant":
        return Message("user", parts)
    if reasoning := reasoning_of(item):
        parts.insert(0, Reasoning(reasoning))
    if item.get("refusal"):
        parts.append(Text(string(item["refusal"])))
    for call in item.get("tool_calls") or ():
        parts += [*signature_of(call), _read_call(call)]
    return Message("assistant", parts)


def drop_reasoning(item: Json, unwanted: Callable[[Json], bool]) -> Json:
    reasoning = reasoning_of(item)
    return {k: v for k, v in item.items() if k not in reasoning} if reasoning and unwanted(reasoning) else item


def drop_calls(item: Json, unwanted: Callable[[ToolCall], bool]) -> Json | None:
    calls = [call for call in item.get("tool_calls") or () if not unwanted(_read_call(call))]
    kept = {field: value for field, value in item.items() if field != "tool_calls"}
    return kept | {"tool_calls": calls} if calls else kept if kept.get("content") else None


def write(message: Message) -> list[Json]:
    parts = message.parts
    if message.role == "assistant":
        return [_write_reply(parts)]
    results = [part for part in parts if isinstance(part, ToolResult)]
    items = [{"role": "tool", "tool_call_id": each.call_id, "content": text_of(each.parts)} for each in results]
    # A tool's message takes only text, so its images follow as the user's.
    rest = [part for result in results for part in result.parts if isinstance(part, Media)]
    if said := [*rest, *(part for part in parts if not isinstance(part, ToolResult))]:
        plain = all(isinstance(part, Text) for part in said)
        return [*items, {"role": message.role, "content": text_of(said) if plain else list(map(_write_part, said))}]
    return list(items)


def _write_reply(parts: list[Part]) -> Json:
    reasoning, calls, signature = [], [], {}
    for part in parts:
        if isinstance(part, Reasoning) and _SIGNATURE in part.native:
            signature = {_SIGNATURE: part.native[_SIGNATURE]}
        elif isinstance(part, Reasoning):
            reasoning.append(part.native)
        elif isinstance(part, ToolCall):
            calls.append(write_call(part) | signature)
            signature = {}
    item = {"role": "assistant", "content": text_of(parts) or (None if calls else ""), **joined(reasoning)}
    return item | {"tool_calls": calls} if calls else item


def write_call(call: ToolCall) -> Json:
    kind, field = ("custom", "input") if call.custom else ("function", "arguments")
    return {"id": call.id, "type": kind, kind: {"name": call.name, field: call.arguments}}


def signature_of(call: Json) -> list[Reasoning]:
    return [Reasoning({_SIGNATURE: call[_SIGNATURE]})] if call.get(_SIGNATURE) else []


def joined(reasoning: list[Json]) -> Json:
    """Pieces of reasoning as one message holds them."""
    whole: Json = {}
    for field in REASONING_FIELDS:
        if pieces := [each[field] for each in reasoning if field in each]:
            whole[field] = "".join(pieces) if isinstance(pieces[0], str) else [x for piece in pieces for x in piece]
    return whole


def thought(reasoning: Json) -> str:
    return next((text for field in REASONING_FIELDS if isinstance(text := reasoning.get(field), str)), "")


def text_in(content: Any) -> str:
    return text_of(read_content(content, _read_part))


def _write_part(part: Part) -> Json:
    if isinstance(part, Media):
        if part.kind == "image":
            return {"type": "image_url", "image_url": {"url": part.url}}
        return {"type": "file", "file": {"filename": part.name or "file.pdf", "file_data": part.url}}
    return part.native if isinstance(part, Opaque) else {"type": "text", "text": text_of([part])}


def reasoning_of(item: Json) -> Json:
    return {field: item[field] for field in REASONING_FIELDS if item.get(field)}


def _read_part(part: Json) -> Part:
    match part.get("type"):
        case "text" | "refusal" as kind:
            return Text(string(part[kind]))
        case "image_url":
            image = part["image_url"]
            return Media("image", image if isinstance(image, str) else string(image["url"]))
        case "file" if part["file"].get("file_data"):
            return Media("file", string(part["file"]["file_data"]), part["file"].get("filename"))
    return Opaque(part)


def _read_call(call: Json) -> ToolCall:
    if custom := call.get("custom"):
        return ToolCall(
            string(call.get("id") or ""), string(custom["name"]), string(custom.get("input") or ""), custom=True
        )
    function = call["function"]
    return ToolCall(string(call.get("id") or ""), string(function["name"]), string(function.get("arguments") or ""))
