"""A Responses stream, put back together."""

from loregate.errors import LoregateError
from loregate.protocols import sse
from loregate.protocols.base import Assembler
from loregate.protocols.body import Json
from loregate.protocols.flow import gather

TERMINAL_TYPES = ("response.completed", "response.incomplete", "response.failed")


class ResponsesAssembler(Assembler):
    urgent = (*(b'"%b"' % kind.encode() for kind in TERMINAL_TYPES), b'"error"')

    def __init__(self) -> None:
        super().__init__()
        self._response: Json = {}
        self._items: list[Json] = []
        self._text: list[str] = []  # of the message that is not done yet
        self._sequence = -1

    def _add(self, event: Json, frame: bytes) -> bool:
        kind = event.get("type")
        self._sequence = event.get("sequence_number", self._sequence + 1)
        if kind == "response.output_text.delta":
            gather(self._text, event["delta"])
        elif kind == "response.output_item.done":
            self._items.append(event["item"])
            self._text = []
        elif "response" in event:
            self._response = event["response"]
        if kind in TERMINAL_TYPES or kind == "error":
            return self._end(frame, failed=kind in ("response.failed", "error"))
        return True

    def _reply(self) -> Json:
        # Only `output_item.done` is sure to carry a reasoning item's final `encrypted_content`.
        output = list(self._items)
        if self._text:
            content = [{"type": "output_text", "text": "".join(self._text), "annotations": []}]
            output.append({"type": "message", "role": "assistant", "content": content})
        return self._response | {"output": output or self._response.get("output") or []}

    def error_frames(self, error: LoregateError) -> bytes:
        # Codex shows the message of `response.failed` and loses that of `error`; the SDKs raise only on `error`.
        code = "rate_limit_exceeded" if error.status == 429 else "server_error"
        code = error.code if error.code == "context_length_exceeded" else code
        detail = {"code": code, "message": error.message}
        response = {"object": "response"} | self.reply() | {"status": "failed", "output": [], "error": detail}
        failed = {"type": "response.failed", "sequence_number": self._sequence + 1, "response": response}
        raised = {"type": "error", "sequence_number": self._sequence + 2, **detail, "param": None, "error": detail}
        return sse.named(failed) + sse.named(raised)
