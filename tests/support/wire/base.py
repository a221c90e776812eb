"""What the scripted provider needs to know of a protocol."""

import re
import uuid
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any

from tests.support.replies import Reply
from tests.support.sse import Event

Json = dict[str, Any]


class Rejected(Exception):
    """A request that the real provider would answer with 400."""


class Wire(ABC):
    name: str
    path: str

    @abstractmethod
    def items(self, body: Json) -> list[Json]:
        """The request's history, with all content as lists of blocks."""

    @abstractmethod
    def system(self, body: Json) -> str: ...

    @abstractmethod
    def tool_results(self, body: Json) -> dict[str, str]:
        """The text of each result, by call id."""

    @abstractmethod
    def check(self, body: Json) -> None:
        """Raise `Rejected` where the real provider would."""

    @abstractmethod
    def whole(self, body: Json, reply: Reply) -> Json: ...

    @abstractmethod
    def events(self, body: Json, reply: Reply, whole: Json | None = None) -> Iterator[Event]: ...

    @abstractmethod
    def carries_content(self, event: Event) -> bool: ...

    @abstractmethod
    def error_event(self, message: str) -> Event: ...

    def error(self, status: int, message: str) -> Json:
        kind = "server_error" if status >= 500 else "invalid_request_error"
        return {"error": {"message": message, "type": kind, "param": None, "code": None}}

    def prefix(self, body: Json) -> list[Any]:
        """What a prompt cache would see, in order."""
        return [self.system(body), normalise(body.get("tools") or []), *normalise(self.items(body))]


def normalise(value: Any) -> Any:
    if isinstance(value, dict):
        ignored = ("cache_control", "prompt_cache_breakpoint")
        return {key: normalise(item) for key, item in value.items() if item is not None and key not in ignored}
    return [normalise(item) for item in value] if isinstance(value, list) else value


def blocks(content: str | list[Json] | None, kind: str = "text") -> list[Json]:
    return [{"type": kind, "text": content}] if isinstance(content, str) else content or []


def text_of(content: str | list[Json] | None) -> str:
    return "\n".join(block["text"] for block in blocks(content) if "text" in block)


def pieces(text: str) -> list[str]:
    """Split text into deltas: a word each, or four words each once it is long."""
    words = re.findall(r"\s*\S+|\s+", text)
    step = 1 if len(words) <= 16 else 4
    return ["".join(words[start : start + step]) for start in range(0, len(words), step)]


def new_id(prefix: str) -> str:
    return prefix + uuid.uuid4().hex[:24]


def require_list(body: Json, name: str) -> None:
    if not isinstance(body.get(name), list) or not body[name]:
        raise Rejected(f"{name}: a non-empty list is required")
    if not all(isinstance(item, dict) for item in body[name]):
        raise Rejected(f"{name}: each item must be an object")
