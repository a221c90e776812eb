"""What the scripted provider can be told to answer, in terms that suit every protocol."""

import asyncio
import json
import threading
import uuid
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from tests.support.waiting import eventually


class Gate:
    """A point at which the provider waits until the test opens it."""

    def __init__(self) -> None:
        self._reached = threading.Event()
        self._opened = threading.Event()

    def open(self) -> None:
        self._opened.set()

    def wait_until_reached(self) -> None:
        eventually(self._reached.is_set, "the provider to reach the gate")

    async def pass_through(self) -> None:
        self._reached.set()
        while not self._opened.is_set():
            await asyncio.sleep(0.005)


@dataclass(frozen=True)
class ToolCall:
    name: str
    arguments: dict[str, Any] = field(default_factory=dict)
    id: str = field(default_factory=lambda: f"call_{uuid.uuid4().hex[:16]}")
    written: str | None = None  # the arguments as the model wrote them, where that is not their JSON

    @property
    def arguments_text(self) -> str:
        return json.dumps(self.arguments) if self.written is None else self.written


@dataclass(frozen=True)
class Usage:
    input_tokens: int = 11  # cached tokens included
    output_tokens: int = 7  # reasoning tokens included
    cached_tokens: int = 0
    reasoning_tokens: int = 0


@dataclass(frozen=True)
class Reply:
    """A model's answer. An ending other than "finish" comes straight after the first piece of content."""

    text: str = ""
    tool_calls: list[ToolCall] = field(default_factory=list)
    thinking: str | None = None
    usage: Usage = field(default_factory=Usage)
    out_of_tokens: bool = False
    headers: dict[str, str] = field(default_factory=dict)
    delay_s: float = 0  # before the first byte
    hold: Gate | None = None  # before the first byte
    pause: Gate | None = None  # after the first piece of streamed content
    # die: the connection is cut; truncate: the body ends cleanly but early; error: the protocol's error event
    ending: Literal["finish", "die", "truncate", "error"] = "finish"


@dataclass(frozen=True)
class Failure:
    """An HTTP error in the protocol's envelope."""

    status: int = 500
    message: str = "The provider failed."
    headers: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Raw:
    """Exactly these bytes; a list is written piece by piece."""

    body: bytes | list[bytes]
    status: int = 200
    content_type: str = "application/json"
    headers: dict[str, str] = field(default_factory=dict)


Answer = Reply | Failure | Raw | str


@dataclass(frozen=True)
class Fact:
    """One item of an extraction model's answer."""

    content: str
    quote: str
    kind: str = "work"
    relation: str = "new"
    known_id: int = 0


def facts_json(*facts: Fact) -> str:
    return json.dumps({"facts": [asdict(fact) for fact in facts]})
