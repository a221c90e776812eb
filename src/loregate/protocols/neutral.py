"""The middle form: what a conversation says, whichever protocol says it."""

from collections.abc import Sequence
from typing import Literal

from msgspec import Struct

from loregate.protocols.body import Json


class Text(Struct, frozen=True):
    text: str


class Media(Struct, frozen=True):
    kind: Literal["image", "file"]
    url: str  # a data: URL for inline bytes
    name: str | None = None

    def inline(self) -> tuple[str, str] | None:
        """The media type and the base64 of a data: URL."""
        head, _, data = self.url.partition(",")
        return (head[5:].partition(";")[0], data) if head.startswith("data:") else None


class ToolCall(Struct, frozen=True):
    id: str
    name: str
    arguments: str
    namespace: str | None = None
    custom: bool = False  # the arguments are free text


class ToolResult(Struct, frozen=True):
    call_id: str
    parts: list[Part]
    is_error: bool = False


class Reasoning(Struct, frozen=True):
    """A model's thinking. Only its own provider can read `native`."""

    native: Json


class Opaque(Struct, frozen=True):
    """Content that only its own protocol has a meaning for."""

    native: Json


Part = Text | Media | ToolCall | ToolResult | Reasoning | Opaque
Role = Literal["system", "user", "assistant"]


class Message(Struct, frozen=True):
    """Tool results are the user's side of a conversation."""

    role: Role
    parts: list[Part]


class Tool(Struct, frozen=True):
    name: str
    description: str = ""
    parameters: Json | None = None  # None for a tool that takes free text
    strict: bool = False
    namespace: str | None = None
    hosted: bool = False  # the provider's own, such as its web search


class Choice(Struct, frozen=True):
    mode: Literal["auto", "none", "required"] = "auto"
    among: list[str] | None = None  # the tools that it is narrowed to
    parallel: bool = True


class Format(Struct, frozen=True):
    """Structured output."""

    schema: Json | None  # None for any JSON object
    name: str = "answer"
    strict: bool = True


class Usage(Struct, frozen=True):
    """`input` includes the cached tokens and `output` the reasoning ones."""

    input: int = 0
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0
    cache_write_1h: int = 0  # part of `cache_write`
    reasoning: int = 0


class Settings(Struct, frozen=True):
    """How a model is to answer, beside what `Options` has."""

    temperature: float | None = None
    top_p: float | None = None
    stop: list[str] = []
    effort: str | None = None  # none, minimal, low, medium, high, xhigh or max


Stop = Literal["end", "length", "tools", "refusal"]


class Reply(Struct, frozen=True):
    id: str
    model: str
    parts: list[Part]
    stop: Stop
    usage: Usage


def text_of(parts: Sequence[Part]) -> str:
    return "\n".join(part.text for part in parts if isinstance(part, Text))


def estimate_tokens(characters: int) -> int:
    return (characters + 3) // 4


def characters(part: Part) -> int:
    match part:
        case Text():
            return len(part.text)
        case ToolCall():
            return len(part.name) + len(part.arguments)
        case Reasoning():
            return sum(
                len(str(part.native.get(field) or "")) for field in ("thinking", "reasoning_content", "reasoning")
            )
    return 0
