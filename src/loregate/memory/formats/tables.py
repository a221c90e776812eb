"""CSV: a row a memory, under a header that names the columns."""

import csv
import re
from collections.abc import Iterator
from itertools import chain, islice
from typing import BinaryIO

from loregate.errors import Unprocessable
from loregate.memory.formats import documents, typed_dates
from loregate.memory.importing_lines import Record

_LINES_BEFORE_HEADER = 20
_TEXTS = (
    "content title key evidence when_to_use scope source kind certainty subject conversation speaker user_id team_id"
)
_DATES = ("occurred_at", "expires_at", "created_at", "updated_at")
_SWITCHES = ("pinned", "private")
_COLUMNS = {
    **{name.replace("_", ""): name for name in (*_TEXTS.split(), *_DATES, *_SWITCHES)},
    **dict.fromkeys(("memory", "text", "fact", "note"), "content"),
    "date": "occurred_at",
    "user": "user_id",
    "team": "team_id",
}
_TRUTH = dict.fromkeys(("true", "yes", "y", "1", "x"), True) | dict.fromkeys(("false", "no", "n", "0"), False)


def records(file: BinaryIO) -> Iterator[Record]:
    with documents.text(file) as text:
        yield from _rows(text)


def _rows(text: Iterator[str]) -> Iterator[Record]:
    head = list(islice(text, _LINES_BEFORE_HEADER))
    above, delimiter, header = _header(head)
    columns = _columns(header)
    rows = csv.reader(chain(head[above:], text), delimiter=delimiter, skipinitialspace=True, strict=True)
    while True:
        number = above + rows.line_num + 1
        try:
            cells = [cell.strip() for cell in next(rows)]
            if any(cells) and cells not in (header, ["```"]):
                yield number, _fields(columns, cells)
        except StopIteration:
            return
        except Unprocessable as error:
            yield number, error
        except csv.Error as error:
            raise Unprocessable(f"Line {number} is not valid CSV ({error}): check its quotation marks.") from None


def _header(head: list[str]) -> tuple[int, str, list[str]]:
    """Its line's number, the delimiter and its cells. A title may stand above it."""
    found = []
    for number, line in enumerate(head, 1):
        for delimiter in sorted(",;\t|", key=line.count, reverse=True):
            cells = next(csv.reader([line[: csv.field_size_limit()]], delimiter=delimiter, skipinitialspace=True), [])
            if "content" in map(_column, cells):
                found.append((number, delimiter, [cell.strip() for cell in cells]))
    if found:  # the title may be "Memory" too
        return max(found, key=lambda each: len(set(map(_column, each[2])) - {None}))
    raise Unprocessable('The file needs a header row with a column named "content" (or memory, text, fact or note).')


def _column(name: str) -> str | None:
    return _COLUMNS.get(re.sub(r"[\W_]", "", name.lower()))


def _columns(header: list[str]) -> list[str | None]:
    """An unknown column is refused: passing over `privat` would share what was meant to be private."""
    columns = [_column(name) for name in header]
    for name, column in zip(header, columns, strict=True):
        if name and not column:
            known = ", ".join(dict.fromkeys(_COLUMNS.values()))
            raise Unprocessable(f'The column "{name[:40]}" is not known: remove it, or name it one of {known}.')
        if column and columns.count(column) > 1:
            raise Unprocessable(f'Two columns give {column}, and "{name}" is one: remove or rename either.')
    return columns


def _fields(columns: list[str | None], cells: list[str]) -> dict[str, object]:
    fields: dict[str, object] = {"content": ""}
    for place, cell in enumerate(cells):
        if not cell:
            continue
        if place >= len(columns) or not (column := columns[place]):
            raise Unprocessable(
                f"Cell {place + 1} has no column name. If a text holds the delimiter, put it in quotes."
            )
        if column in _SWITCHES and cell.lower() not in _TRUTH:
            raise Unprocessable(f'{column}: expected true or false, not "{cell[:40]}".')
        if column in _DATES:
            fields[column] = typed_dates.parse(cell)
        else:
            fields[column] = _TRUTH[cell.lower()] if column in _SWITCHES else cell
    return fields
