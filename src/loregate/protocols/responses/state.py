"""What it takes to keep Responses' state in the provider's stead."""

from loregate.errors import BadRequest, Conflict
from loregate.protocols import sse
from loregate.protocols.body import MISSHAPEN, Body, Json
from loregate.protocols.neutral import Message, ToolCall, ToolResult
from loregate.protocols.responses.items import read

_ROLES = ("user", "assistant", "system", "developer")
_ID_PREFIXES = {"message": "msg", "reasoning": "rs", "function_call": "fc", "function_call_output": "fco"}


def conversation_of(body: Body) -> str | None:
    given = body.get("conversation")
    if (id_ := given.get("id") if isinstance(given, dict) else given) is not None and not isinstance(id_, str):
        raise BadRequest("conversation: expected an id, or an object with one.", param="conversation")
    return id_ or None


def stamped(frames: bytes, fields: Json) -> bytes:
    """A run of frames with these fields set in each response object."""
    if b'"response":' not in frames:
        return frames
    events = ((frame, b'"response":' in frame and sse.parse(frame)) for frame in sse.split(frames))
    return b"".join(
        sse.named(event | {"response": event["response"] | fields})
        if event and "type" in event and isinstance(event.get("response"), dict)
        else frame + b"\n\n"
        for frame, event in events
    )


def id_prefix(item: Json) -> str:
    return _ID_PREFIXES.get(item.get("type") or "message", "item")


def require_items(items: list[Json]) -> None:
    """A conversation lasts, so one item that no provider takes would fail every later request."""
    for position, item in enumerate(items):
        try:
            read(item)
        except MISSHAPEN:
            cause = "a field is missing or has the wrong type"
        else:
            if (item.get("type") or "message") != "message" or item.get("role") in _ROLES:
                continue
            if "role" not in item and isinstance(item.get("id"), str):  # a reference
                continue
            cause = f"expected a type, or one of the roles {', '.join(_ROLES)}"
        raise BadRequest(f"items[{position}]: not a valid item: {cause}.", param=f"items[{position}]")


def listed(item: Json, id_: str) -> Json:
    """An item as a list shows it: with its id, its type, and its content in parts."""
    item = item | {"id": id_, "type": item.get("type") or ("message" if "role" in item else "item_reference")}
    if item["type"] == "message" and isinstance(text := item["content"], str):
        said = {"type": "output_text", "annotations": []} if item["role"] == "assistant" else {"type": "input_text"}
        item["content"] = [{**said, "text": text}]
    return item if item["type"] in ("reasoning", "item_reference") else {"status": "completed"} | item


def is_cut_short(item: Json) -> bool:
    """A call that the output cap or a failure left unfinished."""
    return item.get("type") in ("function_call", "custom_tool_call") and item.get("status") in (
        "incomplete",
        "in_progress",
    )


def marked(output: list[Json], *, truncated: bool) -> list[Json]:
    """Not every provider says so of a call that it cut short, and Messages even leaves its arguments well formed."""
    if truncated and output and output[-1].get("type") == "function_call":
        return [*output[:-1], output[-1] | {"status": "incomplete"}]
    return output


def require_pairs(items: list[Json], messages: list[Message], *, begun_elsewhere: bool) -> None:
    """`begun_elsewhere`: the first results may answer calls that only the provider has."""
    waiting: dict[str, None] = {}
    for item, message in zip(items, messages, strict=True):
        for part in message.parts:
            if isinstance(part, ToolCall):
                if is_cut_short(item):
                    raise _conflict(f'the call "{part.id[:80]}" was never completed. Go on from an earlier response')
                waiting[part.id] = None
            elif isinstance(part, ToolResult):
                if part.call_id not in waiting and not begun_elsewhere:
                    raise _conflict(f'the output for "{part.call_id[:80]}" answers no call that is waiting')
                waiting.pop(part.call_id, None)
    if waiting:
        raise _conflict(f'the call "{next(iter(waiting))[:80]}" has no output. Send one for each call')


def _conflict(cause: str) -> Conflict:
    conflict = Conflict(f"This history cannot be continued: {cause}.", code="unmatched_tool_call", param="input")
    conflict.headers["x-should-retry"] = "false"
    return conflict
