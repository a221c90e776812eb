"""Chat Completions, as a provider speaks it."""

from collections.abc import Iterator

from tests.support.replies import Reply
from tests.support.sse import Event
from tests.support.wire.base import Json, Rejected, Wire, blocks, new_id, pieces, require_list, text_of


class Chat(Wire):
    name = "chat"
    path = "/v1/chat/completions"

    def items(self, body: Json) -> list[Json]:
        return [{**message, "content": blocks(message.get("content"))} for message in body["messages"]]

    def system(self, body: Json) -> str:
        return "\n".join(text_of(m["content"]) for m in body["messages"] if m["role"] in ("system", "developer"))

    def prefix(self, body: Json) -> list:
        return super().prefix(body)[1:]  # system messages are in the history already

    def tool_results(self, body: Json) -> dict[str, str]:
        return {m["tool_call_id"]: text_of(m["content"]) for m in body["messages"] if m["role"] == "tool"}

    def check(self, body: Json) -> None:
        require_list(body, "messages")
        if body.get("stream_options") and not body.get("stream"):
            raise Rejected("The 'stream_options' parameter is only allowed when 'stream' is enabled.")
        for name in ("tool_choice", "parallel_tool_calls"):
            if name in body and not body.get("tools"):
                raise Rejected(f"'{name}' is only allowed when 'tools' are specified.")
        unanswered: set[str] = set()
        for index, message in enumerate(body["messages"]):
            if message["role"] == "tool":
                if message["tool_call_id"] not in unanswered:
                    raise Rejected(f"messages.{index}: a 'tool' message must answer a preceding 'tool_calls'.")
                unanswered.remove(message["tool_call_id"])
            elif unanswered:
                break
            else:
                unanswered = {call["id"] for call in message.get("tool_calls") or []}
        if unanswered:
            raise Rejected(f"These tool_call_ids did not have response messages: {sorted(unanswered)}")

    def whole(self, body: Json, reply: Reply) -> Json:
        message: Json = {"role": "assistant", "content": reply.text or None, "refusal": None}
        if reply.thinking is not None:
            message["reasoning_content"] = reply.thinking
        if reply.tool_calls:
            message["tool_calls"] = [
                {"id": c.id, "type": "function", "function": {"name": c.name, "arguments": c.arguments_text}}
                for c in reply.tool_calls
            ]
        reason = "length" if reply.out_of_tokens else "tool_calls" if reply.tool_calls else "stop"
        choice = {"message": message, "logprobs": None, "finish_reason": reason}
        usage = reply.usage
        return {
            "id": new_id("chatcmpl-"),
            "object": "chat.completion",
            "created": 1_800_000_000,
            "model": body["model"],
            "choices": [{"index": index, **choice} for index in range(body.get("n") or 1)],
            "usage": {
                "prompt_tokens": usage.input_tokens,
                "completion_tokens": usage.output_tokens,
                "total_tokens": usage.input_tokens + usage.output_tokens,
                "prompt_tokens_details": {"cached_tokens": usage.cached_tokens},
                "completion_tokens_details": {"reasoning_tokens": usage.reasoning_tokens},
            },
        }

    def events(self, body: Json, reply: Reply, whole: Json | None = None) -> Iterator[Event]:
        whole = whole or self.whole(body, reply)
        with_usage = (body.get("stream_options") or {}).get("include_usage")
        head = {"id": whole["id"], "object": "chat.completion.chunk", "created": whole["created"]}
        head |= {"model": whole["model"]} | ({"usage": None} if with_usage else {})
        for choice in whole["choices"]:
            deltas = [(delta, None) for delta in _deltas(choice["message"])] + [({}, choice["finish_reason"])]
            for delta, reason in deltas:
                chunk = {"index": choice["index"], "delta": delta, "logprobs": None, "finish_reason": reason}
                yield Event(None, {**head, "choices": [chunk]})
        if with_usage:
            yield Event(None, {**head, "choices": [], "usage": whole["usage"]})
        yield Event(None, "[DONE]")

    def carries_content(self, event: Event) -> bool:
        deltas = [] if event.data == "[DONE]" else [choice["delta"] for choice in event.data["choices"]]
        return any(delta.get("content") or delta.get("tool_calls") for delta in deltas)

    def error_event(self, message: str) -> Event:
        return Event(None, self.error(500, message))


def _deltas(message: Json) -> Iterator[Json]:
    yield {"role": "assistant", "content": "" if message["content"] else None}
    for field in ("reasoning_content", "content"):
        for piece in pieces(message.get(field) or ""):
            yield {field: piece}
    for index, call in enumerate(message.get("tool_calls", [])):
        yield {"tool_calls": [{"index": index, **call, "function": {**call["function"], "arguments": ""}}]}
        for piece in pieces(call["function"]["arguments"]):
            yield {"tool_calls": [{"index": index, "function": {"arguments": piece}}]}
