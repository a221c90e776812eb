"""A Messages stream to and from the middle form."""

from loregate.protocols import sse
from loregate.protocols.body import Json, encode
from loregate.protocols.flow import Reader, Writer
from loregate.protocols.messages import items
from loregate.protocols.neutral import Part, Reasoning, Text, ToolCall, Usage


class MessagesReader(Reader):
    def __init__(self, writer: Writer) -> None:
        super().__init__(writer)
        self._block: Json = {}
        self._pieces: dict[str, list[str]] = {}

    def read(self, event: Json) -> None:
        match event.get("type"):
            case "content_block_delta":
                delta = event["delta"]
                if "text" in delta:
                    self._writer.text(delta["text"])
                else:
                    self._writer.more(delta.get("partial_json") or delta.get("thinking") or "")
                    for field in delta.keys() & {"thinking", "signature"}:
                        self._pieces.setdefault(field, []).append(delta[field])
            case "content_block_start":
                block = self._block = event["content_block"]
                self._pieces = {}
                if block["type"] == "tool_use":
                    self._writer.open(ToolCall(block["id"], block["name"], ""))
                    self._writer.more(encode(block["input"]).decode() if block.get("input") else "")
                elif block["type"] in items.THINKING_TYPES:
                    self._writer.open(Reasoning(block))
                    self._writer.more(block.get("thinking") or "")
                else:
                    self._writer.text(block.get("text") or "")
            case "content_block_stop":
                grown = {name: (self._block.get(name) or "") + "".join(each) for name, each in self._pieces.items()}
                self._writer.close(self._block | grown)


class MessagesWriter(Writer):
    def _event(self, kind: str, **fields: object) -> None:
        self._frames.append(sse.named({"type": kind, **fields}))

    def _delta(self, kind: str, field: str, value: str) -> None:
        self._event("content_block_delta", index=len(self.parts), delta={"type": kind, field: value})

    def _begin(self) -> None:
        message = {"id": self.head.id, "type": "message", "role": "assistant", "model": self.head.model, "content": []}
        message_end = {"stop_reason": None, "stop_sequence": None, "usage": write_usage(self.head.usage)}
        self._event("message_start", message={**message, **message_end})

    def _ping(self) -> None:
        self._event("ping")

    def _opened(self, part: Part) -> None:
        empty = {"type": "thinking", "thinking": "", "signature": ""}
        block = empty if isinstance(part, Reasoning) else items.write_block(part)
        self._event("content_block_start", index=len(self.parts), content_block=block)

    def _grown(self, part: Part, piece: str) -> None:
        if isinstance(part, Text):
            self._delta("text_delta", "text", piece)
        elif isinstance(part, ToolCall):
            self._delta("input_json_delta", "partial_json", piece)
        else:
            self._delta("thinking_delta", "thinking", piece)

    def _closed(self, part: Part) -> None:
        if isinstance(part, Reasoning):
            self._delta("signature_delta", "signature", part.native["signature"])
        self._event("content_block_stop", index=len(self.parts))

    def _ended(self, reply: Json) -> None:
        delta = {"stop_reason": reply["stop_reason"], "stop_sequence": None}
        self._event("message_delta", delta=delta, usage=reply["usage"])
        self._event("message_stop")


def write_usage(usage: Usage) -> Json:
    return {
        "input_tokens": max(usage.input - usage.cache_read - usage.cache_write, 0),
        "output_tokens": usage.output,
        "cache_read_input_tokens": usage.cache_read,
        "cache_creation_input_tokens": usage.cache_write,
    }
