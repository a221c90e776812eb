"""Messages, as a provider that binds thinking to its conversation speaks it.

A signature is "DIGEST.PREVIOUS". The digest covers the system prompt, the tools, the earlier messages less their
thinking, and the block's own text. PREVIOUS is the digest of the thinking block before it, so that leading and
trailing blocks may be left out but middle ones may not.
"""

import hashlib
import json
from collections.abc import Iterator

from tests.support.replies import Reply
from tests.support.sse import Event
from tests.support.wire.base import Json, Rejected, Wire, blocks, new_id, normalise, pieces, require_list, text_of

BINDING_ERROR = (
    "Invalid `signature` in `thinking` block. The block is bound to a different conversation. "
    "Remove the block, or restore what came before it."
)
ERROR_TYPES = {401: "authentication_error", 404: "not_found_error", 429: "rate_limit_error", 529: "overloaded_error"}


class Messages(Wire):
    name = "messages"
    path = "/v1/messages"

    def items(self, body: Json) -> list[Json]:
        return [{**message, "content": blocks(message["content"])} for message in body["messages"]]

    def system(self, body: Json) -> str:
        return text_of(body.get("system"))

    def tool_results(self, body: Json) -> dict[str, str]:
        results = [block for message in self.items(body) for block in _of_type(message, "tool_result")]
        return {block["tool_use_id"]: text_of(block.get("content")) for block in results}

    def check(self, body: Json) -> None:
        require_list(body, "messages")
        if "max_tokens" not in body:
            raise Rejected("max_tokens: Field required")
        self._check_content(body)
        self._check_pairs(body)
        self._check_signatures(body)

    def _check_content(self, body: Json) -> None:
        for index, message in enumerate(self.items(body)):
            empty = not message["content"] or any(not block["text"] for block in _of_type(message, "text"))
            if empty and message["role"] != "system":
                raise Rejected(f"messages.{index}: content must be non-empty")

    def _check_pairs(self, body: Json) -> None:
        calls: list[str] = []
        for index, message in enumerate([*self.items(body), {"role": "user", "content": []}]):
            results = [block["tool_use_id"] for block in _of_type(message, "tool_result")]
            if unexpected := set(results) - set(calls):
                raise Rejected(f"messages.{index}: unexpected `tool_use_id` in `tool_result`: {sorted(unexpected)}")
            leading = [block.get("tool_use_id", "") for block in message["content"][: len(calls)]]
            if not sorted(calls) == sorted(leading) == sorted(results) or (calls and message["role"] != "user"):
                raise Rejected(
                    f"messages.{index - 1}: `tool_use` ids were found without `tool_result` blocks "
                    f"immediately after: {calls}"
                )
            calls = [block["id"] for block in _of_type(message, "tool_use")]

    def _check_signatures(self, body: Json) -> None:
        previous = None
        for index, message in enumerate(self.items(body)):
            for position, block in enumerate(message["content"]):
                if block["type"] == "thinking":
                    digest, _, follows = block.get("signature", "").partition(".")
                    if digest != self._digest(body, index, block["thinking"]) or previous not in (None, follows):
                        raise Rejected(f"messages.{index}.content.{position}: {BINDING_ERROR}")
                    previous = digest

    def _digest(self, body: Json, index: int, thinking: str) -> str:
        earlier = [
            [message["role"], [_comparable(block) for block in message["content"] if block["type"] != "thinking"]]
            for message in self.items(body)[:index]
        ]
        signed = normalise([blocks(body.get("system")), body.get("tools") or [], earlier, thinking])
        return hashlib.sha256(json.dumps(signed, sort_keys=True).encode()).hexdigest()[:32]

    def _sign(self, body: Json, thinking: str) -> str:
        earlier = [block["signature"] for message in self.items(body) for block in _of_type(message, "thinking")]
        previous = earlier[-1].partition(".")[0] if earlier else ""
        return f"{self._digest(body, len(body['messages']), thinking)}.{previous}"

    def whole(self, body: Json, reply: Reply) -> Json:
        content: list[Json] = []
        if reply.thinking is not None:
            content.append(
                {"type": "thinking", "thinking": reply.thinking, "signature": self._sign(body, reply.thinking)}
            )
        if reply.text:
            content.append({"type": "text", "text": reply.text})
        content += [{"type": "tool_use", "id": c.id, "name": c.name, "input": c.arguments} for c in reply.tool_calls]
        return {
            "id": new_id("msg_"),
            "type": "message",
            "role": "assistant",
            "model": body["model"],
            "content": content,
            "stop_reason": "max_tokens" if reply.out_of_tokens else "tool_use" if reply.tool_calls else "end_turn",
            "stop_sequence": None,
            "usage": {
                "input_tokens": reply.usage.input_tokens - reply.usage.cached_tokens,
                "cache_creation_input_tokens": 0,
                "cache_read_input_tokens": reply.usage.cached_tokens,
                "output_tokens": reply.usage.output_tokens,
            },
        }

    def events(self, body: Json, reply: Reply, whole: Json | None = None) -> Iterator[Event]:
        whole = whole or self.whole(body, reply)
        opening = {**whole, "content": [], "stop_reason": None, "usage": {**whole["usage"], "output_tokens": 1}}
        yield _event("message_start", message=opening)
        yield _event("ping")
        for index, block in enumerate(whole["content"]):
            empty, deltas = _split(block, reply)
            yield _event("content_block_start", index=index, content_block={**block, **empty})
            for delta in deltas:
                yield _event("content_block_delta", index=index, delta=delta)
            yield _event("content_block_stop", index=index)
        stop = {"stop_reason": whole["stop_reason"], "stop_sequence": None}
        yield _event("message_delta", delta=stop, usage={"output_tokens": reply.usage.output_tokens})
        yield _event("message_stop")

    def carries_content(self, event: Event) -> bool:
        return event.data.get("delta", {}).get("type") in ("text_delta", "input_json_delta")

    def error(self, status: int, message: str) -> Json:
        kind = ERROR_TYPES.get(status, "api_error" if status >= 500 else "invalid_request_error")
        return {"type": "error", "error": {"type": kind, "message": message}, "request_id": "req_scripted"}

    def error_event(self, message: str) -> Event:
        return Event("error", self.error(529, message))


def _of_type(message: Json, kind: str) -> list[Json]:
    return [block for block in message["content"] if block["type"] == kind]


def _comparable(block: Json) -> Json:
    return {**block, "content": blocks(block.get("content"))} if block["type"] == "tool_result" else block


def _event(name: str, **data: object) -> Event:
    return Event(name, {"type": name, **data})


def _split(block: Json, reply: Reply) -> tuple[Json, list[Json]]:
    """A block's fields as it opens, and the deltas that fill them."""
    if block["type"] == "text":
        return {"text": ""}, [{"type": "text_delta", "text": piece} for piece in pieces(block["text"])]
    if block["type"] == "tool_use":
        arguments = ["", *pieces(next(call.arguments_text for call in reply.tool_calls if call.id == block["id"]))]
        return {"input": {}}, [{"type": "input_json_delta", "partial_json": piece} for piece in arguments]
    deltas = [{"type": "thinking_delta", "thinking": piece} for piece in pieces(block["thinking"])]
    return {"thinking": "", "signature": ""}, [*deltas, {"type": "signature_delta", "signature": block["signature"]}]
