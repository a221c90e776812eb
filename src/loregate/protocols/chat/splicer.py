"""Several Chat rounds as one reply."""

from collections.abc import Sequence

from loregate.protocols import sse
from loregate.protocols.body import Json
from loregate.protocols.chat.assembler import call_key, wants_usage
from loregate.protocols.splicer import Splicer

_BETWEEN_TEXTS = "\n\n"


class ChatSplicer(Splicer):
    output_tokens_field = "completion_tokens"
    _gap = ""  # goes before the next text
    _wrote = False

    def next_round(self) -> None:
        super().next_round()
        self._gap = _BETWEEN_TEXTS if self._wrote else ""

    def _frame(self, event: Json) -> bytes:
        return sse.unnamed(event)

    def _open(self, event: Json) -> Json | None:
        if not event.get("choices"):  # Azure begins with a chunk that has neither choices nor an id
            return None
        self._id = event.get("id")
        return self._chunk(event, {"delta": {"role": "assistant", "content": ""}})

    def _splice(self, event: Json) -> Json | None:
        if not event.get("choices"):
            return None
        choice = event["choices"][0]
        delta = {field: value for field, value in (choice.get("delta") or {}).items() if value and field != "role"}
        if calls := list(filter(None, map(self._call, delta.pop("tool_calls", ())))):
            delta["tool_calls"] = calls
        if isinstance(delta.get("content"), str):
            delta["content"], self._gap, self._wrote = self._gap + delta["content"], "", True
        return self._chunk(event, choice | {"delta": delta, "finish_reason": None}) if delta else None

    def _call(self, piece: Json) -> Json | None:
        if (key := call_key(piece)) not in self._places:
            self._place(key, hidden=self._is_hidden(piece))
        return None if self._places[key] is None else piece | {"index": self._places[key]}

    def _is_hidden(self, call: Json) -> bool:
        return (call.get("function") or {}).get("name") in self._hidden

    def _chunk(self, head: Json, choice: Json | None) -> Json:
        choices = [{"index": 0, "finish_reason": None} | choice] if choice else []
        chunk = head | {"id": self._id, "object": "chat.completion.chunk", "choices": choices}
        chunk.pop("usage", None)
        return chunk

    def _ping(self, opening: Json) -> list[Json]:
        return []

    def _close(self, reply: Json) -> list[Json]:
        events = [self._chunk(reply, {"delta": {}, "finish_reason": reply["choices"][0]["finish_reason"]})]
        if wants_usage(self._body) and reply.get("usage"):
            events.append(self._chunk(reply, None) | {"usage": reply["usage"]})
        return [*events, sse.DONE]

    def _merge(self, replies: Sequence[Json]) -> Json:
        message: Json = {}
        for reply in replies:
            for field, value in reply["choices"][0]["message"].items():
                earlier = message.get(field)
                if earlier and value and field != "role" and isinstance(value, str | list):
                    value = earlier + (_BETWEEN_TEXTS + value if field == "content" and type(value) is str else value)
                message[field] = value or earlier or value
        choice = replies[-1]["choices"][0] | {"message": message}
        if calls := [call for call in message.pop("tool_calls", None) or () if not self._is_hidden(call)]:
            message["tool_calls"] = calls
        elif choice.get("finish_reason") in ("tool_calls", None):
            choice["finish_reason"] = "stop"
        return replies[-1] | {"choices": [choice]}
