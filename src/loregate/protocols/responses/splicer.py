"""Several Responses rounds as one reply."""

from collections.abc import Sequence

from loregate.protocols.body import Json
from loregate.protocols.splicer import Splicer

# A response repeats these fields of its request, which the gateway may have changed. Each has its value where unset.
_ECHOED: Json = {"tools": [], "tool_choice": "auto", "max_output_tokens": None, "text": {"format": {"type": "text"}}}


class ResponsesSplicer(Splicer):
    _sequence = -1

    def _frame(self, event: Json) -> bytes:
        self._sequence += 1
        return super()._frame(event | {"sequence_number": self._sequence})

    def _open(self, event: Json) -> Json | None:
        if "response" not in event:
            return None
        self._id = event["response"].get("id")
        return {"type": "response.created", "response": self._as_asked(event["response"]) | {"output": []}}

    def _splice(self, event: Json) -> Json | None:
        if "response" in event:
            return None
        # Some compatible servers leave `output_index` out, and name the item alone.
        part = event.get("output_index", event.get("item_id") or event.get("item", {}).get("id"))
        if "item" in event and part not in self._places:
            self._place(part, hidden=self._is_hidden(event["item"]))
        if part not in self._places:
            return event
        return None if (place := self._places[part]) is None else event | {"output_index": place}

    def _is_hidden(self, item: Json) -> bool:
        return item["type"] == "function_call" and item["name"] in self._hidden

    def _as_asked(self, response: Json) -> Json:
        return response | {name: self._body.get(name) or unset for name, unset in _ECHOED.items() if name in response}

    def _ping(self, opening: Json) -> list[Json]:
        return [opening | {"type": "response.in_progress"}]  # Codex does not count comments

    def _close(self, reply: Json) -> list[Json]:
        kind = "response.incomplete" if reply.get("status") == "incomplete" else "response.completed"
        return [{"type": kind, "response": reply}]

    def _merge(self, replies: Sequence[Json]) -> Json:
        output = [item for reply in replies for item in reply["output"] if not self._is_hidden(item)]
        return self._as_asked(replies[-1]) | {"output": output}
