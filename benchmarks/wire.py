"""The three protocols, as far as a client and a mock upstream need them.

Nothing here comes from loregate, so that a fault in its own reading of a protocol cannot hide from the checks.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import msgspec

Json = dict[str, Any]
Frames = tuple[bytes, list[bytes], bytes]  # a stream: what precedes the text, an event for each piece, what follows

INPUT_TOKENS = 250
CREATED = 1_700_000_000


class Protocol(ABC):
    name: str
    path: str
    last_event: bytes  # a part of the event that ends a successful stream

    @property
    def model(self) -> str:
        """The model that every gateway routes to the upstream in this protocol."""
        return f"mock-{self.name}"

    @abstractmethod
    def request(self, messages: list[Json], tools: list[Json]) -> Json:
        """A body, less `model` and `stream`. Each tool has a `name`, a `description` and `parameters`."""

    @abstractmethod
    def reply(self, pieces: Sequence[str]) -> Json: ...

    @abstractmethod
    def stream(self, pieces: Sequence[str]) -> Frames: ...

    @abstractmethod
    def reply_text(self, reply: Json) -> str: ...

    @abstractmethod
    def event_text(self, event: Json) -> str: ...


class Chat(Protocol):
    name = "chat"
    path = "/v1/chat/completions"
    last_event = b"[DONE]"

    def request(self, messages: list[Json], tools: list[Json]) -> Json:
        return {"messages": messages, **_tools([{"type": "function", "function": tool} for tool in tools])}

    def reply(self, pieces: Sequence[str]) -> Json:
        choice = {"index": 0, "message": {"role": "assistant", "content": "".join(pieces)}, "finish_reason": "stop"}
        usage = {
            "prompt_tokens": INPUT_TOKENS,
            "completion_tokens": len(pieces),
            "total_tokens": INPUT_TOKENS + len(pieces),
        }
        return {**self._envelope("chat.completion"), "choices": [choice], "usage": usage}

    def stream(self, pieces: Sequence[str]) -> Frames:
        envelope = self._envelope("chat.completion.chunk")

        def chunk(delta: Json, finish_reason: str | None = None) -> bytes:
            return _data({**envelope, "choices": [{"index": 0, "delta": delta, "finish_reason": finish_reason}]})

        usage = _data({**envelope, "choices": [], "usage": self.reply(pieces)["usage"]})
        return (
            chunk({"role": "assistant", "content": ""}),
            [chunk({"content": piece}) for piece in pieces],
            chunk({}, "stop") + usage + b"data: [DONE]\n\n",
        )

    def reply_text(self, reply: Json) -> str:
        return reply["choices"][0]["message"]["content"]

    def event_text(self, event: Json) -> str:
        return "".join(choice["delta"].get("content") or "" for choice in event.get("choices", ()))

    def _envelope(self, kind: str) -> Json:
        return {"id": "chatcmpl-mock", "object": kind, "created": CREATED, "model": self.model}


class Responses(Protocol):
    name = "responses"
    path = "/v1/responses"
    last_event = b"response.completed"

    def request(self, messages: list[Json], tools: list[Json]) -> Json:
        return {"input": messages, "store": False, **_tools([{"type": "function", **tool} for tool in tools])}

    def reply(self, pieces: Sequence[str]) -> Json:
        part = {"type": "output_text", "text": "".join(pieces), "annotations": []}
        return {
            "id": "resp_mock",
            "object": "response",
            "created_at": CREATED,
            "model": self.model,
            "status": "completed",
            "output": [
                {"id": "msg_mock", "type": "message", "role": "assistant", "status": "completed", "content": [part]}
            ],
            "parallel_tool_calls": True,
            "tool_choice": "auto",
            "tools": [],
            "usage": {
                "input_tokens": INPUT_TOKENS,
                "output_tokens": len(pieces),
                "total_tokens": INPUT_TOKENS + len(pieces),
            },
        }

    def stream(self, pieces: Sequence[str]) -> Frames:
        response = self.reply(pieces)
        item = response["output"][0]
        part = item["content"][0]
        place = {"item_id": item["id"], "output_index": 0, "content_index": 0}
        opening = [
            ("created", {"response": {**response, "status": "in_progress", "output": [], "usage": None}}),
            ("output_item.added", {"output_index": 0, "item": {**item, "status": "in_progress", "content": []}}),
            ("content_part.added", {**place, "part": {**part, "text": ""}}),
        ]
        deltas = [("output_text.delta", {**place, "delta": piece}) for piece in pieces]
        closing = [
            ("output_text.done", {**place, "text": part["text"]}),
            ("content_part.done", {**place, "part": part}),
            ("output_item.done", {"output_index": 0, "item": item}),
            ("completed", {"response": response}),
        ]
        events = [
            _event(f"response.{kind}", sequence_number=number, **fields)
            for number, (kind, fields) in enumerate(opening + deltas + closing)
        ]
        first, last = len(opening), len(opening) + len(deltas)
        return b"".join(events[:first]), events[first:last], b"".join(events[last:])

    def reply_text(self, reply: Json) -> str:
        return "".join(part["text"] for item in reply["output"] for part in item["content"])

    def event_text(self, event: Json) -> str:
        return event["delta"] if event["type"] == "response.output_text.delta" else ""


class Messages(Protocol):
    name = "messages"
    path = "/v1/messages"
    last_event = b"message_stop"

    def request(self, messages: list[Json], tools: list[Json]) -> Json:
        declared = [
            {"name": t["name"], "description": t["description"], "input_schema": t["parameters"]} for t in tools
        ]
        return {"messages": messages, "max_tokens": 1024, **_tools(declared)}

    def reply(self, pieces: Sequence[str]) -> Json:
        return {
            "id": "msg_mock",
            "type": "message",
            "role": "assistant",
            "model": self.model,
            "content": [{"type": "text", "text": "".join(pieces)}],
            "stop_reason": "end_turn",
            "stop_sequence": None,
            "usage": {"input_tokens": INPUT_TOKENS, "output_tokens": len(pieces)},
        }

    def stream(self, pieces: Sequence[str]) -> Frames:
        ending = {"stop_reason": "end_turn", "stop_sequence": None}
        return (
            _event("message_start", message={**self.reply([]), "content": [], "stop_reason": None})
            + _event("content_block_start", index=0, content_block={"type": "text", "text": ""}),
            [_event("content_block_delta", index=0, delta={"type": "text_delta", "text": piece}) for piece in pieces],
            _event("content_block_stop", index=0)
            + _event("message_delta", delta=ending, usage={"output_tokens": len(pieces)})
            + _event("message_stop"),
        )

    def reply_text(self, reply: Json) -> str:
        return "".join(block["text"] for block in reply["content"])

    def event_text(self, event: Json) -> str:
        return event["delta"]["text"] if event["type"] == "content_block_delta" else ""


def _tools(tools: list[Json]) -> Json:
    return {"tools": tools} if tools else {}


def _data(value: Json) -> bytes:
    return b"data: " + msgspec.json.encode(value) + b"\n\n"


def _event(kind: str, **fields: Any) -> bytes:
    return f"event: {kind}\n".encode() + _data({"type": kind, **fields})


CHAT, RESPONSES, MESSAGES = PROTOCOLS = Chat(), Responses(), Messages()
