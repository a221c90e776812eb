"""`loregate memory`: one user's memories, as that user would see them through the API."""

import tempfile
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from loregate.cli import terminal
from loregate.cli.commands import Yes, command, group
from loregate.cli.site import Site

if TYPE_CHECKING:
    from loregate.app import Graph
    from loregate.memory.entries import Entry
    from loregate.storage.accounts import Key

app = group("Search, add, delete, export and import memories.")

DEFAULT_USER = "admin"


def _checked_subject(subject: str | None) -> str | None:
    """A script's empty variable must not widen a command from one subject to all."""
    if subject is not None and not subject.strip():
        raise typer.BadParameter("must not be blank")
    return subject and subject.strip()


User = Annotated[str, typer.Option(help="Whose memories.")]
Subject = Annotated[str | None, typer.Option(callback=_checked_subject, help="One of that user's own end users.")]
Limit = Annotated[int, typer.Option(min=1, max=100_000, help="The most to show.")]


@asynccontextmanager
async def services(
    site: Site,
    user: str | None,
    *,
    admin: bool = False,
    embeds: bool = False,
    calls_models: bool = False,
    erasing: bool = False,
) -> AsyncIterator[tuple[Graph, Key]]:
    from loregate.access.command_line import acting

    if not erasing:  # an edge holds conversations, though no memories
        site.require_own_memories()
    with site.database() as database, acting(database, user, admin=admin) as key:
        async with site.graph(embeds=embeds, calls_models=calls_models) as graph:
            yield graph, key


@command(app, "search")
async def search(
    site: Site,
    query: Annotated[str, typer.Argument(help="What to look for.")],
    user: User = DEFAULT_USER,
    subject: Subject = None,
    limit: Limit = 10,
) -> None:
    """Find memories by meaning and by keyword, the best first."""
    from loregate.memory.search import Scope

    if not query.strip():
        raise typer.BadParameter("the query must not be blank")
    async with services(site, user, embeds=True) as (graph, key):
        found = await graph.entries.search(key, subject or "", query, limit, Scope())
    if site.as_json:
        from loregate.memory.shapes import ResultOut

        return terminal.show_json([ResultOut.ranked(entry).model_dump(mode="json") for entry in found])
    return _table(found, "score", lambda entry: entry.rank and f"{entry.rank.score:.2f}")


@command(app, "list")
async def list_memories(
    site: Site,
    user: User = DEFAULT_USER,
    subject: Subject = None,
    status: Literal["active", "pending", "superseded", "forgotten"] = "active",
    limit: Limit = 20,
    offset: Annotated[int, typer.Option(min=0, max=10_000_000, help="How many to pass over.")] = 0,
) -> None:
    """List memories, the latest first."""
    from loregate.storage.memories import Filter

    async with services(site, user) as (graph, key):
        found = await graph.entries.page(key, subject, Filter(status), limit + 1, offset, None)
    if len(found) > limit:
        terminal.note(f"There are more: add --offset {offset + limit}, or raise --limit.")
    if site.as_json:
        return terminal.show_json([_shown(entry) for entry in found[:limit]])
    return _table(found[:limit], "subject", lambda entry: entry.memory.subject)


@command(app, "add")
async def add(
    site: Site,
    content: Annotated[str, typer.Argument(metavar="TEXT", help="What to remember.")],
    user: User = DEFAULT_USER,
    subject: Subject = None,
    title: Annotated[str | None, typer.Option(help="A short heading.")] = None,
    key: Annotated[str | None, typer.Option(help="Replaces the memory that has this key.")] = None,
    pinned: Annotated[bool, typer.Option("--pin", help="Give it to every conversation.")] = False,
) -> None:
    """Add a memory, and print its id."""
    from loregate.memory.forms import NewEntry

    form = NewEntry(content=content, subject=subject, title=title, key=key, pinned=pinned)
    async with services(site, user, embeds=True) as (graph, caller):
        entry = await graph.entries.add(caller, form)
    site.done(entry.memory.id, site.as_json and _shown(entry))


@command(app, "delete")
async def delete(
    site: Site,
    ids: Annotated[list[str], typer.Argument(metavar="ID...")],
    user: User = DEFAULT_USER,
    subject: Subject = None,
    yes: Yes = False,
) -> None:
    """Delete memories, with their history."""
    from loregate.errors import Forbidden, NotFound

    ids = list(dict.fromkeys(ids))
    async with services(site, user) as (graph, key):
        for id_ in ids:
            try:
                entry = await graph.entries.get(key, id_)
            except NotFound:
                raise NotFound(f"{user} has no memory {id_}. For another's, give --user.") from None
            if subject not in (None, entry.memory.subject):
                raise NotFound(f'The memory {id_} is not about the subject "{subject}".')
            if not entry.can_edit:
                raise Forbidden(f"{user} may read the memory {id_}, but it is another's. Give its owner as --user.")
            if not yes:
                terminal.note(f"{id_}: {entry.memory.content}")
        count = terminal.counted(len(ids), "memory", "memories")
        terminal.confirm(f"Delete {count}?", yes)
        for id_ in ids:
            await graph.entries.delete(key, id_)
    site.done(f"Deleted {count}.", {"deleted": ids})


@command(app, "export")
async def export(
    site: Site,
    file: Annotated[Path | None, typer.Argument(dir_okay=False, help="Without one, standard output.")] = None,
    user: User = DEFAULT_USER,
    subject: Subject = None,
    everyone: Annotated[bool, typer.Option("--all", help="Every owner's memories.")] = False,
    yes: Yes = False,
) -> None:
    """Write memories and their history as JSON Lines."""
    from loregate.memory.shapes import ExportedOut
    from loregate.storage import inspection
    from loregate.storage.memories import Filter

    async def write(put: Callable[[bytes], object]) -> int:
        count = 0
        async with services(site, user, admin=everyone) as (graph, key):
            async for batch in graph.entries.export(key, subject, Filter(user_id=None if everyone else user)):
                put(terminal.inert("".join(ExportedOut.line(key, *each) for each in batch)).encode())
                count += len(batch)
        return count

    if not file:
        await write(lambda lines: typer.echo(lines, nl=False))
        return
    if (database := inspection.sqlite_file(site.config)) and file.resolve() == database.resolve():
        raise typer.BadParameter(f"{file} is the database itself")
    terminal.confirm_writing(file, yes)
    # An export that fails must not take the place of an earlier one.
    with tempfile.TemporaryDirectory(dir=file.parent, prefix=".loregate-") as folder, terminal.progress("Exporting"):
        draft = Path(folder) / "export"
        draft.touch(mode=0o600)
        with draft.open("wb") as stream:
            count = await write(stream.write)
        draft.replace(file)
    words = f"Wrote {terminal.counted(count, 'memory', 'memories')} to {file}."
    site.done(words, {"file": str(file), "exported": count})


@command(app, "erase")
async def erase(
    site: Site,
    user: Annotated[str | None, typer.Option(help="Whose; they may have been deleted.  [default: admin]")] = None,
    subject: Subject = None,
    key: Annotated[str | None, typer.Option(metavar="ID", help="A service key, instead of a user.")] = None,
    yes: Yes = False,
) -> None:
    """Erase all that is stored of a user's or a subject's words."""
    from loregate.gateway.erasure import Whom, require_known

    whom = Whom(user_id=DEFAULT_USER if user is None and key is None else user, key_id=key, subject=subject)
    with site.reading() as connection:
        require_known(connection, whom)
    whose = f"{whom.user_id or key}" + (f' about "{subject}"' if subject else "")
    terminal.confirm(f"Erase every memory and stored conversation of {whose}? This cannot be undone.", yes)
    async with services(site, None, admin=True, erasing=True) as (graph, operator):
        with terminal.progress("Erasing"):
            count = await graph.erasure.erase(operator, whom)
    if hub := site.config.memory.remote_url:
        terminal.note(f"This reached only the edge's conversations. Memories are erased at its hub, {hub}.")
    site.done(f"Erased {terminal.counted(count, 'memory', 'memories')}.", {"erased": count})


def _shown(entry: Entry) -> object:
    from loregate.memory.shapes import EntryOut

    return EntryOut.of(entry).model_dump(mode="json")


def _table(entries: list[Entry], heading: str, cell: Callable[[Entry], object]) -> None:
    from loregate.stamps import to_day

    rows = (
        (each.memory.id, to_day(each.memory.dated), each.memory.user_id, cell(each), each.memory.content)
        for each in entries
    )
    terminal.table(("id", "date", "by", heading, "memory"), rows, "No memories were found.")
