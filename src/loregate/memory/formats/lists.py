"""A text or Markdown list: an entry a line, which may begin with its date."""

import re
from collections.abc import Iterator
from typing import BinaryIO

from loregate.errors import Unprocessable
from loregate.memory.formats import documents, typed_dates
from loregate.memory.importing_lines import Record

_LAYOUT = re.compile(r"#{1,6}(?:\s.*)?|[-=*_\s]+|(?:```|~~~)\w*|<!--.*-->")
_MARKER = re.compile(r"(?:>\s+)*(?:(?:[-*+•–]|\d{1,3}[.)])(?:\s+|$))?(?:\[[ xX]\](?:\s+|$))?")
# A date with only a space after it may be the subject of its sentence: "2024-03-01 is the deadline".
_DATED = re.compile(
    rf"(?:\[|\(|\*\*)({typed_dates.PATTERN}):?(?:\]|\)|\*\*)\s*(?:[-–—:|]\s+)?"
    rf"|({typed_dates.PATTERN})(?::\s+|\s+[-–—|]\s+|\s*\t\s*|\s+(?=[A-Z]))"
)
_UNDATED = re.compile(r"(?i)\[(?:unknown|no date|undated)\]\s*(?:[-–—:]\s+)?")


def records(file: BinaryIO) -> Iterator[Record]:
    with documents.text(file) as text:
        for number, entry in _entries(text):
            try:
                yield number, _fields(entry)
            except Unprocessable as error:
                yield number, error


def _entries(lines: Iterator[str]) -> Iterator[tuple[int, str]]:
    """An indented line without a marker continues the item above it."""
    start, held, is_item = 0, "", False
    for number, line in enumerate(lines, 1):
        bare = line.strip()
        entry = "" if _LAYOUT.fullmatch(bare) else _MARKER.sub("", bare, count=1)
        if is_item and entry and entry == bare and line[0] in " \t":
            held += f" {entry}"
            continue
        underlines = not is_item and re.fullmatch(r"={3,}", bare)
        if held and not underlines:
            yield start, held
        start, held, is_item = number, entry, bool(entry) and entry != bare
    if held:
        yield start, held


def _fields(entry: str) -> dict[str, object]:
    if dated := _DATED.match(entry):
        return {"content": entry[dated.end() :], "occurred_at": typed_dates.parse(dated[1] or dated[2])}
    undated = _UNDATED.match(entry)
    return {"content": entry[undated.end() :] if undated else entry}
