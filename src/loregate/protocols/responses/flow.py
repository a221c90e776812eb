"""A Responses stream to and from the middle form."""

import time

from loregate.protocols import sse
from loregate.protocols.body import Json
from loregate.protocols.flow import Reader, Writer
from loregate.protocols.neutral import Message, Part, Reasoning, Reply, Text, ToolCall
from loregate.protocols.responses import items

_ITEM_PREFIXES = {"message": "msg", "reasoning": "rs", "function_call": "fc", "custom_tool_call": "ctc"}
_BETWEEN_THOUGHTS = "\n\n"


class ResponsesReader(Reader):
    _grew = False  # whether deltas came for the open item

    def read(self, event: Json) -> None:
        writer = self._writer
        match event.get("type"):
            case "response.output_text.delta" | "response.refusal.delta":
                self._grew = True
                writer.text(event["delta"])
            case (
                "response.function_call_arguments.delta"
                | "response.reasoning_summary_text.delta"
                | "response.reasoning_text.delta"
            ):
                self._grew = True
                writer.more(event["delta"])
            case "response.reasoning_summary_part.added" if self._grew:
                writer.more(_BETWEEN_THOUGHTS)
            case "response.content_part.added" if writer.is_open(Text):
                writer.close()
            case "response.output_item.added":
                item, self._grew = event["item"], False
                if item["type"] == "function_call":
                    writer.open(ToolCall(item["call_id"], item["name"], ""))
                elif item["type"] == "reasoning":
                    writer.open(Reasoning(item))
            case "response.output_item.done":
                item = event["item"]
                for part in () if self._grew else items.read(item).parts:
                    if isinstance(part, Text):
                        writer.text(part.text)
                    else:
                        writer.more(part.arguments if isinstance(part, ToolCall) else thought(item))
                writer.close(item)


class ResponsesWriter(Writer):
    _sequence = -1
    _item: Json

    def _event(self, kind: str, **fields: object) -> None:
        self._sequence += 1
        self._frames.append(sse.named({"type": f"response.{kind}", "sequence_number": self._sequence, **fields}))

    def _of_item(self, kind: str, **fields: object) -> None:
        self._event(kind, item_id=self._item["id"], output_index=len(self.parts), **fields)

    def _begin(self) -> None:
        for kind in ("created", "in_progress"):
            self._event(kind, response=response(self.head))

    def _ping(self) -> None:
        self._event("in_progress", response=response(self.head))

    def _opened(self, part: Part) -> None:
        item = output_item(self.head.id, len(self.parts), part) | {"status": "in_progress"}
        if isinstance(part, Reasoning):
            item = {"id": item["id"], "type": "reasoning", "summary": []}
        elif isinstance(part, ToolCall):
            item["input" if part.custom else "arguments"] = ""
        self._item = item
        self._event(
            "output_item.added",
            output_index=len(self.parts),
            item=item | {"content": []} if "content" in item else item,
        )
        if isinstance(part, Text):
            self._of_item("content_part.added", content_index=0, part=item["content"][0])

    def _grown(self, part: Part, piece: str) -> None:
        if isinstance(part, Text):
            self._of_item("output_text.delta", content_index=0, delta=piece, logprobs=[])
        elif isinstance(part, ToolCall):
            kind = "custom_tool_call_input" if "input" in self._item else "function_call_arguments"
            self._of_item(f"{kind}.delta", delta=piece)
        else:
            if not self._sent:
                self._of_item(
                    "reasoning_summary_part.added", summary_index=0, part={"type": "summary_text", "text": ""}
                )
            self._of_item("reasoning_summary_text.delta", summary_index=0, delta=piece)

    def _closed(self, part: Part) -> None:
        item = output_item(self.head.id, len(self.parts), part)
        if isinstance(part, Text):
            self._of_item("output_text.done", content_index=0, text=part.text, logprobs=[])
            self._of_item("content_part.done", content_index=0, part=item["content"][0])
        elif isinstance(part, ToolCall) and part.custom:
            self._of_item("custom_tool_call_input.done", input=part.arguments)
        elif isinstance(part, ToolCall):
            self._of_item("function_call_arguments.done", name=part.name, arguments=part.arguments)
        elif self._sent and item["summary"]:
            self._of_item("reasoning_summary_text.done", summary_index=0, text=item["summary"][0]["text"])
            self._of_item("reasoning_summary_part.done", summary_index=0, part=item["summary"][0])
        self._event("output_item.done", output_index=len(self.parts), item=item)

    def _ended(self, reply: Json) -> None:
        self._event(reply["status"], response=reply)


def response(head: Reply) -> Json:
    """With no output yet."""
    named = {"id": head.id, "object": "response", "created_at": int(time.time()), "model": head.model}
    unset: Json = {"error": None, "incomplete_details": None, "usage": None, "tools": [], "tool_choice": "auto"}
    return {**named, "status": "in_progress", "output": [], "parallel_tool_calls": True, **unset}


def output_item(response_id: str, index: int, part: Part) -> Json:
    (item,) = items.write(Message("assistant", [part]))
    named = {"id": f"{_ITEM_PREFIXES[item['type']]}_{response_id.partition('_')[2]}{index:02d}"}
    return named | item | ({} if isinstance(part, Reasoning) else {"status": "completed"})


def thought(item: Json) -> str:
    return _BETWEEN_THOUGHTS.join(each.get("text") or "" for each in item.get("summary") or item.get("content") or ())
