"""JSON Lines, as the import route takes them and an export gives them."""

from collections.abc import Iterator
from typing import BinaryIO

from loregate.memory.importing_lines import JsonLines, Record

_CHUNK_BYTES = 64 * 1024


def records(file: BinaryIO) -> Iterator[Record]:
    lines = JsonLines()
    while chunk := file.read(_CHUNK_BYTES):
        yield from lines.feed(chunk)
    yield from lines.feed(b"\n")
