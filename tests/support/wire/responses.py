"""Responses. What a provider stores of it is in `kept`."""

from collections.abc import Iterator

from tests.support.replies import Reply
from tests.support.sse import Event
from tests.support.wire.base import Json, Rejected, Wire, blocks, new_id, pieces, require_list, text_of

CALLS = ("function_call", "custom_tool_call")
RESULTS = ("function_call_output", "custom_tool_call_output")


class Responses(Wire):
    name = "responses"
    path = "/v1/responses"

    def items(self, body: Json) -> list[Json]:
        items = [{"role": "user", "content": body["input"]}] if isinstance(body["input"], str) else body["input"]
        return [_as_message(item) if "role" in item and "content" in item else item for item in items]

    def system(self, body: Json) -> str:
        return body.get("instructions") or ""

    def tool_results(self, body: Json) -> dict[str, str]:
        return {item["call_id"]: text_of(item["output"]) for item in self.items(body) if item.get("type") in RESULTS}

    def check(self, body: Json) -> None:
        if not isinstance(body.get("input"), str):
            require_list(body, "input")
        items = self.items(body)
        unanswered: set[str] = set()
        for item, following in zip(items, [*items[1:], {}], strict=True):
            kind = item.get("type")
            if kind in CALLS:
                unanswered.add(item["call_id"])
            elif kind in RESULTS:
                if item["call_id"] not in unanswered:
                    raise Rejected(f"No tool call found for function call output with call_id {item['call_id']}.")
                unanswered.remove(item["call_id"])
            elif kind == "reasoning":
                if following.get("type") not in (*CALLS, "reasoning") and following.get("role") != "assistant":
                    raise Rejected("Item of type 'reasoning' was provided without its required following item.")
            elif kind == "message":
                wrong = "input_text" if item["role"] == "assistant" else "output_text"
                if bad := {part["type"] for part in item["content"]} & {wrong, "text"}:
                    raise Rejected(f"Invalid value: '{bad.pop()}' in a message with role '{item['role']}'.")
        if unanswered:
            raise Rejected(f"No tool output found for function call {min(unanswered)}.")

    def whole(self, body: Json, reply: Reply) -> Json:
        usage = reply.usage
        return {
            "id": new_id("resp_"),
            "object": "response",
            "created_at": 1_800_000_000,
            "status": "incomplete" if reply.out_of_tokens else "completed",
            "error": None,
            "incomplete_details": {"reason": "max_output_tokens"} if reply.out_of_tokens else None,
            "instructions": body.get("instructions"),
            "max_output_tokens": body.get("max_output_tokens"),
            "model": body["model"],
            "output": list(_output(reply)),
            "parallel_tool_calls": body.get("parallel_tool_calls", True),
            "tool_choice": body.get("tool_choice", "auto"),
            "tools": body.get("tools", []),
            "usage": {
                "input_tokens": usage.input_tokens,
                "input_tokens_details": {"cached_tokens": usage.cached_tokens},
                "output_tokens": usage.output_tokens,
                "output_tokens_details": {"reasoning_tokens": usage.reasoning_tokens},
                "total_tokens": usage.input_tokens + usage.output_tokens,
            },
        }

    def events(self, body: Json, reply: Reply, whole: Json | None = None) -> Iterator[Event]:
        whole = whole or self.whole(body, reply)
        opening = {**whole, "status": "in_progress", "incomplete_details": None, "output": [], "usage": None}
        steps = [("created", {"response": opening}), ("in_progress", {"response": opening})]
        for index, item in enumerate(whole["output"]):
            steps += [(name, {"output_index": index, **data}) for name, data in _item_steps(item)]
        steps.append((whole["status"], {"response": whole}))
        for number, (name, data) in enumerate(steps):
            yield Event(f"response.{name}", {"type": f"response.{name}", "sequence_number": number, **data})

    def carries_content(self, event: Event) -> bool:
        return event.name in ("response.output_text.delta", "response.function_call_arguments.delta")

    def error_event(self, message: str) -> Event:
        error = {"code": "server_error", "message": message}
        response = {"id": new_id("resp_"), "object": "response", "status": "failed", "output": [], "error": error}
        return Event("response.failed", {"type": "response.failed", "sequence_number": 999, "response": response})


def _as_message(item: Json) -> Json:
    kind = "output_text" if item["role"] == "assistant" else "input_text"
    return {**item, "type": "message", "content": blocks(item["content"], kind)}


def _output(reply: Reply) -> Iterator[Json]:
    if reply.thinking is not None:
        summary = [{"type": "summary_text", "text": reply.thinking}]
        yield {"id": new_id("rs_"), "type": "reasoning", "summary": summary, "encrypted_content": new_id("sealed")}
    if reply.text:
        part = {"type": "output_text", "text": reply.text, "annotations": [], "logprobs": []}
        yield {"id": new_id("msg_"), "type": "message", "role": "assistant", "status": "completed", "content": [part]}
    for call in reply.tool_calls:
        function = {"call_id": call.id, "name": call.name, "arguments": call.arguments_text}
        yield {"id": new_id("fc_"), "type": "function_call", "status": "completed", **function}


def _item_steps(item: Json) -> Iterator[tuple[str, Json]]:
    at: Json = {"item_id": item["id"]}
    if item["type"] == "function_call":
        yield "output_item.added", {"item": {**item, "status": "in_progress", "arguments": ""}}
        for piece in pieces(item["arguments"]):
            yield "function_call_arguments.delta", {**at, "delta": piece}
        yield "function_call_arguments.done", {**at, "name": item["name"], "arguments": item["arguments"]}
    else:
        if item["type"] == "reasoning":
            empty = {"id": item["id"], "type": "reasoning", "summary": []}
            part, part_name, text_name = item["summary"][0], "reasoning_summary_part", "reasoning_summary_text"
            at["summary_index"] = 0
        else:
            empty = {**item, "status": "in_progress", "content": []}
            part, part_name, text_name = item["content"][0], "content_part", "output_text"
            at |= {"content_index": 0, "logprobs": []}
        yield "output_item.added", {"item": empty}
        yield f"{part_name}.added", {**at, "part": {**part, "text": ""}}
        for piece in pieces(part["text"]):
            yield f"{text_name}.delta", {**at, "delta": piece}
        yield f"{text_name}.done", {**at, "text": part["text"]}
        yield f"{part_name}.done", {**at, "part": part}
    yield "output_item.done", {"item": item}
