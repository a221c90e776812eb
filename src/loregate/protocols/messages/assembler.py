"""A Messages stream, put back together."""

from collections import defaultdict
from contextlib import suppress

import msgspec

from loregate.errors import LoregateError
from loregate.protocols import sse
from loregate.protocols.base import Assembler
from loregate.protocols.body import Json
from loregate.protocols.flow import gather

_ERROR_TYPES = {
    401: "authentication_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
    504: "timeout_error",
    529: "overloaded_error",
}


def error_event(error: LoregateError) -> Json:
    kind = _ERROR_TYPES.get(error.status, "api_error" if error.status >= 500 else "invalid_request_error")
    return {"type": "error", "error": {"type": kind, "message": error.message}}


class MessagesAssembler(Assembler):
    urgent = (b'"message_stop"', b'"error"')

    def __init__(self) -> None:
        super().__init__()
        self._message: Json = {}
        self._blocks: dict[int, tuple[Json, defaultdict[str, list[str]]]] = {}

    def _add(self, event: Json, frame: bytes) -> bool:
        match event.get("type"):
            case "content_block_delta":
                block, pieces = self._blocks[event["index"]]
                for field, value in event["delta"].items():
                    if field == "citation":
                        block["citations"] = [*(block.get("citations") or ()), value]
                    elif field != "type" and type(value) is str:
                        gather(pieces[field], value)
            case "content_block_start":
                self._blocks[event["index"]] = (event["content_block"], defaultdict(list))
            case "message_start":
                self._message = event["message"]
            case "message_delta":
                reported = {name: value for name, value in (event.get("usage") or {}).items() if value is not None}
                self._message |= event["delta"] | {"usage": (self._message.get("usage") or {}) | reported}
            case "message_stop" | "error" as kind:
                return self._end(frame, failed=kind == "error")
        return True

    def _reply(self) -> Json:
        return self._message | {"content": [_whole(block, pieces) for block, pieces in self._blocks.values()]}

    def error_frames(self, error: LoregateError) -> bytes:
        return sse.named(error_event(error))


def _whole(start: Json, pieces: dict[str, list[str]]) -> Json:
    block = start | {field: (start.get(field) or "") + "".join(texts) for field, texts in pieces.items()}
    if arguments := block.pop("partial_json", None):
        with suppress(ValueError):  # the output cap can cut the arguments short
            block["input"] = msgspec.json.decode(arguments)
    return block
