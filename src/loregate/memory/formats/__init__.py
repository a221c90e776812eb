"""Files that people bring their memory in, read as the records of an import."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import BinaryIO

from loregate.errors import Unprocessable
from loregate.memory.formats import chatgpt, claude, documents, jsonl, lists, mem0, tables
from loregate.memory.formats.mem0 import People
from loregate.memory.importing_lines import Record

Reader = Callable[[BinaryIO], Iterator[Record]]

_READERS: dict[str, Reader] = {
    "jsonl": jsonl.records,
    "list": lists.records,
    "csv": tables.records,
    "mem0": mem0.records,
    "chatgpt": chatgpt.records,
    "claude": claude.records,
}
FORMATS = tuple(_READERS)

_BY_SUFFIX = {
    **dict.fromkeys((".jsonl", ".ndjson"), "jsonl"),
    **dict.fromkeys((".txt", ".md", ".markdown"), "list"),
    **dict.fromkeys((".csv", ".tsv"), "csv"),
}
_BY_FIELD = {
    "item.mapping": "chatgpt",
    "item.chat_messages": "claude",
    "item.memory": "mem0",
    "results": "mem0",
    "content": "jsonl",
}
_PACKED = {
    ".zip": "unpack it, and import the conversations.json inside",
    **dict.fromkeys((".xlsx", ".xls", ".ods"), 'save it as "CSV UTF-8"'),
}


class Reading:
    """One pass over a file. A record that is bad is an error among `records`; a file that is bad raises from it."""

    def __init__(self, path: Path, format: str, reader: Reader) -> None:
        self.format = format
        self.conversations = format in ("chatgpt", "claude")
        self.records = self._read(path, reader)
        self._position = 0

    def position(self) -> int:
        """How many bytes have been read."""
        return self._position

    def _read(self, path: Path, reader: Reader) -> Iterator[Record]:
        with documents.opened(path) as file:
            size = path.stat().st_size
            for record in reader(file):
                self._position = file.tell()
                yield record
            self._position = size


def read(path: Path, format: str | None = None, *, people: People = "users") -> Reading:
    """`people` says what mem0's user ids become."""
    if format is not None and format not in _READERS:
        raise Unprocessable(f'There is no format "{format}": --format takes {", ".join(FORMATS)}.')
    if advice := _PACKED.get(path.suffix.lower()):
        raise Unprocessable(f"{path.name} cannot be read as it is: {advice}.")
    with documents.opened(path) as file:
        format = format or _BY_SUFFIX.get(path.suffix.lower()) or _told_by_structure(path, file)
    return Reading(path, format, partial(mem0.records, people=people) if format == "mem0" else _READERS[format])


def _told_by_structure(path: Path, file: BinaryIO) -> str:
    if path.suffix.lower() == ".json":
        for field in documents.first_fields(file):
            if field in _BY_FIELD:
                return _BY_FIELD[field]
    raise Unprocessable(f"The format of {path.name} is not clear: give --format ({', '.join(FORMATS)}).")
