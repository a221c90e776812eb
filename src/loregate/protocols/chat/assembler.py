"""A Chat stream, put back together."""

from collections import defaultdict

from loregate.errors import LoregateError
from loregate.protocols import sse
from loregate.protocols.base import Assembler, openai_error
from loregate.protocols.body import Body, Json
from loregate.protocols.flow import gather


class ChatAssembler(Assembler):
    urgent = (b"[DONE]", b'"error"', b'"usage":{', b'"usage": {')

    def __init__(self, *, usage_wanted: bool) -> None:
        super().__init__()
        self._usage_wanted = usage_wanted
        self._head: Json = {}
        self._usage: Json | None = None
        self._finish_reason: str | None = None
        self._texts: defaultdict[str, list[str]] = defaultdict(list)
        self._lists: defaultdict[str, list[Json]] = defaultdict(list)
        self._calls: dict[object, tuple[Json, list[str]]] = {}

    def _add(self, event: Json, frame: bytes) -> bool:
        if event is sse.DONE or event.get("error"):
            return self._end(frame, failed=event is not sse.DONE)
        if not self._head.get("id"):
            self._head = event
        choices = event.get("choices")
        for choice in choices or ():
            if not choice.get("index"):
                self._finish_reason = choice.get("finish_reason") or self._finish_reason
                self._add_delta(choice.get("delta") or {})
        if usage := event.get("usage"):
            self._usage = usage
            return self._usage_wanted or bool(choices)
        return True

    def _add_delta(self, delta: Json) -> None:
        for field, value in delta.items():
            if type(value) is str:
                gather(self._texts[field], value)
            elif field == "tool_calls":
                for piece in value or ():
                    self._add_call(piece)
            elif type(value) is list:
                self._lists[field] += value

    def _add_call(self, piece: Json) -> None:
        call, arguments = self._calls.setdefault(call_key(piece), ({"type": "function", "function": {"name": ""}}, []))
        function = piece.get("function") or {}
        call |= {field: value for field, value in piece.items() if value and field not in ("index", "function")}
        call["function"]["name"] = function.get("name") or call["function"]["name"]
        gather(arguments, function.get("arguments") or "")

    def _reply(self) -> Json:
        texts = {field: "".join(pieces) for field, pieces in self._texts.items()}
        message: Json = {"content": None, **texts, **self._lists, "role": "assistant"}
        if self._calls:
            message["tool_calls"] = [
                call | {"function": call["function"] | {"arguments": "".join(arguments)}}
                for call, arguments in self._calls.values()
            ]
        choice = {"index": 0, "message": message, "finish_reason": self._finish_reason}
        return self._head | {"object": "chat.completion", "choices": [choice], "usage": self._usage}

    def close(self) -> bytes:
        # Some compatible servers end after the finish reason, without `[DONE]`.
        self._catch_up()
        if self._finish_reason and not self.last:
            self.last = sse.unnamed(sse.DONE)
        return super().close()

    def error_frames(self, error: LoregateError) -> bytes:
        return sse.unnamed(openai_error(error))


def call_key(piece: Json) -> object:
    """Which call a delta belongs to. Gemini sends each call whole, with no index."""
    return piece.get("index", piece.get("id"))


def wants_usage(body: Body) -> bool:
    return bool((body.typed("stream_options", dict) or {}).get("include_usage"))
