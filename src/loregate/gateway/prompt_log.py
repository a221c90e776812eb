"""A round's request and reply as the log keeps them: with memories as their ids, and without secrets."""

import json
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import msgspec

from loregate.memory import sentences
from loregate.memory.scrub import scrub
from loregate.protocols.body import encode
from loregate.storage.ledger import Quote

_SHORTEST_PIECE = 8


def redacted(data: bytes, quotes: Sequence[Quote]) -> str:
    """A memory is replaced wherever it stands: in its line, in a tool's result, or repeated by the model."""
    pieces: dict[str, str] = {}
    for quote in quotes:
        text = quote.text.replace("&lt;", "<")
        parts = (part.strip(" .…") for part in sentences.split(text))
        for piece in (quote.line, quote.text, text, *(part for part in parts if len(part) >= _SHORTEST_PIECE)):
            pieces[piece] = pieces[json.dumps(piece, ensure_ascii=False)[1:-1]] = f"[memory {quote.memory_id}]"
    longest_first = sorted(filter(None, pieces), key=len, reverse=True)

    def clean(value: Any) -> Any:
        if isinstance(value, str):
            for piece in longest_first:
                value = value.replace(piece, pieces[piece])
            return scrub(value).replace("\0", " ")
        if isinstance(value, dict):
            return {name: clean(each) for name, each in value.items()}
        return [clean(each) for each in value] if isinstance(value, list) else value

    with suppress(ValueError, RecursionError):
        return encode(clean(msgspec.json.decode(data))).decode()
    return "null"
