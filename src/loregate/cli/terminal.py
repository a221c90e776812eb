"""What commands print and ask. Results go to stdout and all else to stderr; users' text is only ever text."""

import json
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import typer

from loregate.errors import LoregateError

# What a terminal would act on: control characters but the newline, and those that reorder a line.
_ACTIVE = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_UNBOUNDED = 100_000
_LEAST_WRAPPED = 36


def inert(text: str) -> str:
    """The escapes are JSON's, so JSON keeps its meaning."""
    return _ACTIVE.sub(lambda found: f"\\u{ord(found[0]):04x}", text)


def say(text: str) -> None:
    typer.echo(inert(text))


def note(text: str) -> None:
    typer.echo(inert(text), err=True)


def show_json(value: Any) -> None:
    say(json.dumps(value, indent=2, ensure_ascii=False))


def table(headings: Sequence[str], rows: Iterable[Sequence[object]], empty: str = "There are none.") -> None:
    """In a pipe each row is one line. On a terminal, empty columns are left out, and only the last wraps."""
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    cells = [[Text(inert(" ".join(("" if cell is None else str(cell)).split()))) for cell in row] for row in rows]
    if not cells:
        return note(empty)
    seen = sys.stdout.isatty()
    console = Console(width=None if seen else _UNBOUNDED)
    kept = [at for at in range(len(headings)) if not seen or any(row[at] for row in cells)]
    *short, last = kept
    needed = sum(max(len(headings[at]), *(row[at].cell_len for row in cells)) + 2 for at in short)
    if needed + min(max(row[last].cell_len for row in cells), _LEAST_WRAPPED) <= console.width:
        columns = (Column(headings[at], no_wrap=at != last, overflow="fold") for at in kept)
        grid = Table(*columns, box=None, pad_edge=False)
        for row in cells:
            grid.add_row(*(row[at] for at in kept))
    else:  # too wide: a block for each row
        grid = Table.grid(Column(style="bold", no_wrap=True), Column(overflow="fold"), padding=(0, 2))
        for row in cells:
            for heading, cell in zip(headings, row, strict=True):
                if cell:
                    grid.add_row(heading, cell)
            grid.add_row()
    with console.capture() as drawn:
        console.print(grid)
    return typer.echo("\n".join(line.rstrip() for line in drawn.get().splitlines()))


def confirm(question: str, yes: bool) -> None:
    try:
        agreed = yes or typer.confirm(inert(question), err=True)
    except typer.Abort:
        raise LoregateError("There was no answer, so nothing was changed. In a script, pass --yes.") from None
    if not agreed:
        raise LoregateError("Nothing was changed.")


def confirm_writing(file: Path, yes: bool) -> None:
    if not file.parent.is_dir():
        raise LoregateError(f"There is no folder {file.parent}.")
    if file.exists():
        if not file.is_file():
            raise LoregateError(f"{file} is not an ordinary file.")
        confirm(f"Replace {file}?", yes)


@contextmanager
def progress(label: str, total: int | None = None) -> Iterator[Callable[[int], None]]:
    """Gives a function that takes how much is done. The bar is drawn only on a terminal."""
    from rich.console import Console
    from rich.progress import Progress

    hidden = not sys.stderr.isatty()
    with Progress(console=Console(stderr=True), transient=True, disable=hidden, redirect_stdout=False) as bar:
        task = bar.add_task(label, total=total)
        yield lambda done: bar.update(task, completed=done)


def counted(count: int, one: str, many: str) -> str:
    return f"{count:,} {one if count == 1 else many}"
