"""A file as text, or as JSON that is too large to hold."""

import codecs
import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import ijson

from loregate.errors import Unprocessable

_HEAD_BYTES = 4096
_PAIR_BYTES = len(rb"\ud83d\ude00")
_ESCAPES = re.compile(rb"\\(?:\\|u[dD][89abAB]..\\u[dD][c-fC-F]..|(u[dD][89a-fA-F]..))")


@contextmanager
def opened(path: Path) -> Iterator[BinaryIO]:
    """What goes wrong while it is read becomes a message that names the cause."""
    try:
        with path.open("rb") as file:
            codecs.getincrementaldecoder("utf-8-sig")().decode(file.read(_HEAD_BYTES))
            file.seek(0)
            yield file
    except OSError as error:
        raise Unprocessable(f"{path} cannot be read: {error.strerror or error}.") from None
    except UnicodeDecodeError:
        raise Unprocessable(f'{path.name} is not UTF-8 text: save it as UTF-8 (in Excel, "CSV UTF-8").') from None
    except ijson.JSONError as error:
        said = error.args[0]  # its later lines quote the file
        cause = (said.decode(errors="replace") if isinstance(said, bytes) else said).splitlines()[0].rstrip(".")
        raise Unprocessable(f"{path.name} is not valid JSON, or is cut short ({cause}).") from None


def text(file: BinaryIO) -> io.TextIOWrapper:
    """Every kind of line end reads as a newline."""
    return io.TextIOWrapper(file, encoding="utf-8-sig")


def first_fields(file: BinaryIO) -> Iterator[str]:
    """Paths such as `item.title`, within the first object of a list, or of the file."""
    for prefix, event, value in ijson.parse(_Json(file), multiple_values=True):
        if prefix in ("", "item") and event == "map_key":
            yield f"{prefix}.{value}" if prefix else value
        elif prefix in ("", "item") and event == "end_map":
            return


def items(file: BinaryIO, wrapper: str | None = None) -> Iterator[Any]:
    """Of the list that the file is, or that its field `wrapper` holds."""
    for prefix, event, _ in ijson.parse(_Json(file)):
        if prefix in ("", wrapper) and event == "start_array":
            yield from ijson.items(_Json(file), f"{prefix}.item" if prefix else "item")
            return
    raise Unprocessable("Expected a JSON list" + (f', alone or as "{wrapper}".' if wrapper else "."))


class _Json:
    """A file from its start, for ijson, which takes neither a BOM nor the half of an emoji that a cut text ends in."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        file.seek(0)
        if file.read(len(codecs.BOM_UTF8)) != codecs.BOM_UTF8:
            file.seek(0)

    def read(self, size: int) -> bytes:
        chunk = bytearray(self._file.read(size))
        while b"\\" in chunk[-_PAIR_BYTES:] and (more := self._file.read(_PAIR_BYTES)):  # never end inside an escape
            chunk += more
        return _ESCAPES.sub(lambda found: rb"\ufffd" if found[1] else found[0], bytes(chunk))
