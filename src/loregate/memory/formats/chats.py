"""What the chat exports share: conversations become dated turns, private and word for word."""

from collections.abc import Callable, Iterator
from typing import Any, BinaryIO, NamedTuple

from loregate.errors import Unprocessable
from loregate.memory.formats import documents
from loregate.memory.forms import MOST_CHARACTERS
from loregate.memory.importing_lines import Record
from loregate.memory.scrub import scrub
from loregate.stamps import to_datetime


class Message(NamedTuple):
    speaker: str
    text: str
    said_at: int | None


class Chat(NamedTuple):
    id: str
    began: int | None
    messages: list[Message]


def records(file: BinaryIO, maker: str, parse: Callable[[Any], Chat]) -> Iterator[Record]:
    """Numbered by turn. `parse` raises ValueError for what is not a conversation."""
    number = 0
    for place, given in enumerate(documents.items(file), 1):
        found: list[dict[str, object] | Unprocessable]
        try:
            found = list(_turns(maker, parse(given)))
        except (ValueError, OverflowError) as error:
            found = [Unprocessable(f"Conversation {place} is not as {maker} exports them: {error}.")]
        yield from enumerate(found, number + 1)
        number += len(found)


def _turns(maker: str, chat: Chat) -> Iterator[dict[str, object]]:
    latest = None
    for speaker, text, said_at in chat.messages:
        for piece in _pieces(text.replace("\0", " ").strip()):
            # Times only rise, so that sorting by them keeps a conversation's order.
            latest = max(said_at or 0, latest + 1) if latest else said_at or chat.began
            if latest is None:
                raise ValueError("it has no date")
            yield {
                "content": piece,
                "conversation": f"{maker.lower()}:{chat.id}",
                "speaker": speaker,
                "occurred_at": to_datetime(latest),
                "private": True,
            }


def _pieces(text: str) -> Iterator[str]:
    if len(text) > MOST_CHARACTERS:
        text = scrub(text)  # half of a secret would not be recognised
    start = 0
    while start < len(text):
        end = start + MOST_CHARACTERS
        if end < len(text):
            breaks = (text.rfind(mark, start + MOST_CHARACTERS // 2, end) for mark in ("\n\n", "\n", ". ", "。", " "))
            end = next((at + 1 for at in breaks if at >= 0), end)
        if piece := text[start:end].strip():
            yield piece
        start = end
