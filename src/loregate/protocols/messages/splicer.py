"""Several Messages rounds as one reply."""

from collections.abc import Sequence

from loregate.protocols.body import Json
from loregate.protocols.splicer import Splicer


class MessagesSplicer(Splicer):
    _delta: Json | None = None  # the last round's `message_delta`

    def _open(self, event: Json) -> Json | None:
        if event["type"] != "message_start":
            return None
        self._id = event["message"].get("id")
        return event

    def _splice(self, event: Json) -> Json | None:
        match event["type"]:
            case "message_start" | "ping":
                return None
            case "message_delta":
                self._delta = event
                return None
            case "content_block_start":
                self._place(event["index"], hidden=self._is_hidden(event["content_block"]))
        if "index" not in event:
            return event
        return None if (place := self._places[event["index"]]) is None else event | {"index": place}

    def _is_hidden(self, block: Json) -> bool:
        return block["type"] == "tool_use" and block["name"] in self._hidden

    def _ping(self, opening: Json) -> list[Json]:
        return [{"type": "ping"}]

    def _close(self, reply: Json) -> list[Json]:
        last = self._delta or {"type": "message_delta", "delta": {}}
        delta = last["delta"] | {"stop_reason": reply.get("stop_reason")}
        return [last | {"delta": delta, "usage": reply.get("usage") or {"output_tokens": 0}}, {"type": "message_stop"}]

    def _merge(self, replies: Sequence[Json]) -> Json:
        content = [block for reply in replies for block in reply["content"] if not self._is_hidden(block)]
        reply = replies[-1] | {"content": content}
        if reply.get("stop_reason") == "tool_use" and all(block["type"] != "tool_use" for block in content):
            reply["stop_reason"] = "end_turn"
        return reply
