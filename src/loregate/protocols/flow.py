"""A reply as it is being written, in the middle form: parts open, grow and close, one at a time."""

from abc import ABC, abstractmethod
from collections.abc import Callable

from msgspec import structs

from loregate.protocols.body import Json
from loregate.protocols.neutral import Part, Reasoning, Reply, Text, ToolCall

# Gives a whole part of the provider's as the client is to have it.
Adapt = Callable[[Part], Part]

_MOST_PIECES = 64


def gather(pieces: list[str], piece: str) -> None:
    """Append. Kept apart, a long reply's tokens would take ten times the memory of their text."""
    pieces.append(piece)
    if len(pieces) > _MOST_PIECES:
        pieces[:] = ["".join(pieces)]


class Writer(ABC):
    """Makes one protocol's stream. Pieces that arrive together leave as one event."""

    def __init__(self, head: Reply, usage_wanted: bool, adapt: Adapt) -> None:
        self.head = head
        self.parts: list[Part] = []  # those that are closed
        self._usage_wanted = usage_wanted
        self._adapt = adapt
        self._frames: list[bytes] = []
        self._begun = False
        self._open: Part | None = None
        self._shown: Part = Text("")
        self._pieces: list[str] = []
        self._sent = 0

    def open(self, part: Text | Reasoning | ToolCall) -> None:
        self.close()
        self._begin_once()
        self._open, self._shown = part, self._adapt(part)
        self._opened(self._shown)

    def is_open(self, kind: type) -> bool:
        return type(self._open) is kind

    def text(self, piece: str) -> None:
        if piece:
            if type(self._open) is not Text:
                self.open(Text(""))
            self._pieces.append(piece)

    def more(self, piece: str) -> None:
        """Of the open reasoning or call."""
        if self._open is not None and piece:
            self._pieces.append(piece)

    def close(self, reasoning: Json | None = None) -> None:
        """`reasoning` is the open part's native form, where it is reasoning."""
        if (part := self._so_far(reasoning)) is None:
            return
        if isinstance(part, ToolCall) and (part.custom or not self._pieces):
            self._pieces = [part.arguments]
            self._shown = structs.replace(part, custom=False)
        self._flush()
        self._closed(part)
        self.parts.append(part)
        self._open, self._pieces, self._sent = None, [], 0

    def take(self) -> bytes:
        """The frames so far."""
        self._flush()
        frames, self._frames = b"".join(self._frames), []
        return frames

    def keepalive(self) -> bytes:
        self._begin_once()
        self._ping()
        return self.take()

    def everything(self) -> list[Part]:
        """With the text that is still open."""
        return [*self.parts, Text("".join(self._pieces))] if self.is_open(Text) else self.parts

    def end(self, reply: Json) -> tuple[bytes, bytes]:
        """From the whole reply as its protocol has it: the last frames but the terminal one, and that."""
        self._begin_once()
        self._ended(reply)
        last = self._frames.pop()
        return self.take(), last

    def _so_far(self, reasoning: Json | None) -> Part | None:
        text = "".join(self._pieces)
        match self._open:
            case Text():
                return Text(text)
            case ToolCall() as call:
                return self._adapt(structs.replace(call, arguments=text))
            case Reasoning() as opened:
                return self._adapt(Reasoning(reasoning or opened.native))
        return None

    def _flush(self) -> None:
        # A custom tool's text comes wrapped in JSON, which can be read only whole.
        if self._sent < len(self._pieces) and not (type(self._shown) is ToolCall and self._shown.custom):
            self._grown(self._open or self._shown, piece := "".join(self._pieces[self._sent :]))
            del self._pieces[self._sent :]
            gather(self._pieces, piece)
            self._sent = len(self._pieces)

    def _begin_once(self) -> None:
        if not self._begun:
            self._begun = True
            self._begin()

    @abstractmethod
    def _begin(self) -> None: ...

    @abstractmethod
    def _ping(self) -> None: ...

    @abstractmethod
    def _opened(self, part: Part) -> None: ...

    @abstractmethod
    def _grown(self, part: Part, piece: str) -> None: ...

    @abstractmethod
    def _closed(self, part: Part) -> None: ...

    @abstractmethod
    def _ended(self, reply: Json) -> None: ...


class Reader(ABC):
    """Tells a writer what one protocol's stream says. Its assembler keeps the rest: the stop reason and the usage."""

    def __init__(self, writer: Writer) -> None:
        self._writer = writer

    @abstractmethod
    def read(self, event: Json) -> None: ...

    def finish(self) -> None:
        self._writer.close()
