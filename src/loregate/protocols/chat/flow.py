"""A Chat stream to and from the middle form."""

import time
from functools import cached_property

from loregate.protocols import sse
from loregate.protocols.body import Json
from loregate.protocols.chat import items
from loregate.protocols.chat.assembler import call_key
from loregate.protocols.flow import Reader, Writer
from loregate.protocols.neutral import Part, Reasoning, Text, ToolCall


class ChatReader(Reader):
    """Chat may interleave its calls, and the others may not. So the first call flows, and what follows it waits."""

    def __init__(self, writer: Writer) -> None:
        super().__init__(writer)
        self._reasoning: list[Json] = []
        self._flowing: object = None
        self._waiting: dict[object, list[Json]] = {}
        self._late: list[Json] = []

    def read(self, event: Json) -> None:
        for choice in event.get("choices") or ():
            delta = choice.get("delta") or {}
            if self._flowing is None:
                self._say(delta)
            elif delta.keys() - {"tool_calls"}:
                self._late.append(delta)
            for piece in delta.get("tool_calls") or ():
                key = (call_key(piece),)
                if self._flowing is None:
                    self._flowing = key
                    self._open_call(piece)
                if key == self._flowing:
                    self._writer.more((piece.get("function") or {}).get("arguments") or "")
                else:
                    self._waiting.setdefault(key, []).append(piece)

    def finish(self) -> None:
        for pieces in self._waiting.values():
            self._open_call(pieces[0])
            for piece in pieces:
                self._writer.more((piece.get("function") or {}).get("arguments") or "")
        for delta in self._late:
            self._say(delta)
        self._end_reasoning()
        super().finish()

    def _say(self, delta: Json) -> None:
        if (len(delta) > 1 or "content" not in delta) and (reasoning := items.reasoning_of(delta)):
            if not self._reasoning:
                self._writer.open(Reasoning({}))
            self._reasoning.append(reasoning)
            self._writer.more(items.thought(reasoning))
        if text := delta.get("content") or delta.get("refusal"):
            if self._reasoning:
                self._end_reasoning()
            self._writer.text(text if type(text) is str else items.text_in(text))

    def _end_reasoning(self) -> None:
        if self._reasoning:
            self._writer.close(items.joined(self._reasoning))
            self._reasoning = []

    def _open_call(self, piece: Json) -> None:
        self._end_reasoning()
        for signature in items.signature_of(piece):
            self._writer.open(signature)
        self._writer.open(ToolCall(piece.get("id") or "", piece["function"]["name"], ""))


class ChatWriter(Writer):
    _calls = _seals = 0
    _custom = False  # whether the open call is

    @cached_property
    def _head(self) -> Json:
        head = self.head
        return {"id": head.id, "object": "chat.completion.chunk", "created": int(time.time()), "model": head.model}

    def _delta(self, delta: Json, finish_reason: str | None = None) -> None:
        choice = {"index": 0, "delta": delta, "finish_reason": finish_reason}
        self._frames.append(sse.unnamed(self._head | {"choices": [choice]}))

    def _begin(self) -> None:
        self._delta({"role": "assistant"})

    def _ping(self) -> None:
        self._frames.append(sse.KEEPALIVE)

    def _opened(self, part: Part) -> None:
        if isinstance(part, Text) and any(isinstance(earlier, Text) for earlier in self.parts):
            self._delta({"content": "\n"})  # as an unstreamed reply joins its texts
        elif isinstance(part, ToolCall):
            self._custom = part.custom
            call = items.write_call(ToolCall(part.id, part.name, "", custom=part.custom))
            self._delta({"tool_calls": [{"index": self._calls, **call}]})

    def _grown(self, part: Part, piece: str) -> None:
        if isinstance(part, ToolCall):
            grown = {"custom": {"input": piece}} if self._custom else {"function": {"arguments": piece}}
            self._delta({"tool_calls": [{"index": self._calls, **grown}]})
        else:
            self._delta({"content" if isinstance(part, Text) else "reasoning_content": piece})

    def _closed(self, part: Part) -> None:
        if isinstance(part, ToolCall):
            self._calls += 1
        elif isinstance(part, Reasoning):
            self._delta({"reasoning_details": [part.native["reasoning_details"][0] | {"index": self._seals}]})
            self._seals += 1

    def _ended(self, reply: Json) -> None:
        choice = reply["choices"][0]
        self._delta({"content": ""} if choice["message"]["content"] == "" else {}, choice["finish_reason"])
        if self._usage_wanted:
            self._frames.append(sse.unnamed(self._head | {"choices": [], "usage": reply["usage"]}))
        self._frames.append(sse.unnamed(sse.DONE))
