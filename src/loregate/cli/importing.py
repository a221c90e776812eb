"""`loregate memory import`."""

from collections.abc import AsyncIterator, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import asdict
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from loregate.cli import terminal
from loregate.cli.commands import Yes
from loregate.cli.memory import DEFAULT_USER, Subject, User, services
from loregate.cli.site import Site
from loregate.errors import LoregateError

if TYPE_CHECKING:
    from loregate.gateway.bulk_extraction import Estimate, Outcome
    from loregate.memory.formats import Reading
    from loregate.memory.importing import Failure
    from loregate.memory.importing_lines import Record

_PREVIEWED = 10
_PREVIEWED_CHARACTERS = 200
_SHOWN_ERRORS = 20
_PULLED_AT_ONCE = 64


async def import_file(
    site: Site,
    file: Annotated[Path, typer.Argument(exists=True, dir_okay=False, help="The file to read.")],
    format: Annotated[
        Literal["jsonl", "list", "csv", "mem0", "chatgpt", "claude"] | None,
        typer.Option(help="Needed only where the file does not tell."),
    ] = None,
    user: User = DEFAULT_USER,
    subject: Subject = None,
    everyone: Annotated[bool, typer.Option("--all", help="Give each memory to the owner that it names.")] = False,
    people: Annotated[Literal["me", "subjects", "users"], typer.Option(help="What mem0's user ids become.")] = "me",
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show what would happen, and store nothing.")] = False,
    extract: Annotated[bool, typer.Option("--extract", help="Have a model draw facts from a chat export.")] = False,
    model: Annotated[str | None, typer.Option(help="The model for --extract.")] = None,
    yes: Yes = False,
) -> None:
    """Import an export, a list, CSV, mem0's memories, or chats."""
    from loregate.memory import formats

    if model and not extract:
        raise typer.BadParameter("--model is for --extract")
    reading = formats.read(file, format, people=people)
    if not extract:
        await _import(site, reading, file.stat().st_size, user, subject, everyone or people == "users", dry_run)
    elif reading.conversations:
        await _extract(site, reading, user, subject, model, dry_run, yes)
    else:
        raise typer.BadParameter(f"--extract is for ChatGPT's and Claude's exports, and this file is {reading.format}")


async def _import(
    site: Site, reading: Reading, size: int, user: str, subject: str | None, admin: bool, dry_run: bool
) -> None:
    first = list[tuple[int, dict[str, Any]]]()

    def records() -> Iterator[Record]:
        for number, given in reading.records:
            previewed = dry_run and len(first) < _PREVIEWED
            if (subject or previewed) and (fields := _fields(given)):
                if subject and not fields.get("subject"):
                    given = fields = fields | {"subject": subject}
                if previewed:
                    first.append((number, fields))
            yield number, given

    async with services(site, user, admin=admin, embeds=not dry_run) as (graph, key):
        with terminal.progress("Importing", size) as reach:
            report = await graph.importer.run(
                key, _pulled(records()), dry_run=dry_run, progress=lambda _: reach(reading.position())
            )
    failed = {failure.line for failure in report.errors}
    preview = [_previewed(number, fields) for number, fields in first if number not in failed]
    if preview and not site.as_json:
        terminal.table(list(preview[0]), (list(row.values()) for row in preview))
    duplicates = terminal.counted(report.duplicates, "duplicate", "duplicates")
    site.done(
        f"{'Would import' if dry_run else 'Imported'} {report.imported:,} ({reading.format}); "
        f"{duplicates}; {report.failed:,} failed.",
        asdict(report) | {"format": reading.format} | ({"preview": preview} if dry_run else {}),
    )
    _fail_for(report.errors, report.failed, reading)


async def _extract(
    site: Site, reading: Reading, user: str, subject: str | None, model: str | None, dry_run: bool, yes: bool
) -> None:
    async with services(site, user, embeds=not dry_run, calls_models=True) as (graph, key):
        with terminal.progress("Reading"):
            plan = await graph.extraction.estimate(key, reading.records, model=model, subject=subject)
        estimate = plan.estimate
        if dry_run:
            site.done(_cost(estimate), {"estimate": asdict(estimate)})
            return _fail_for(plan.unreadable, estimate.unreadable, reading)
        terminal.note(_cost(estimate))
        terminal.confirm("Extract?", yes or not estimate.turns)
        with terminal.progress("Extracting", estimate.turns) as reach:

            def show(so_far: Outcome) -> None:
                reach(estimate.turns - so_far.left)
                if so_far.waiting:
                    terminal.note(f"Trying again: {so_far.waiting}")

            outcome = await graph.extraction.run(plan, show)
    memories = terminal.counted(outcome.memories, "memory", "memories")
    site.done(
        f"Extracted {memories} from {terminal.counted(outcome.extracted, 'turn', 'turns')}; {outcome.failed:,} failed"
        + (f", and {outcome.left:,} are left for another run." if outcome.left else "."),
        asdict(outcome) | {"estimate": asdict(estimate)},
    )
    return _fail_for(outcome.errors, outcome.failed + estimate.unreadable, reading)


def _cost(estimate: Estimate) -> str:
    price = "at a price that is not known" if estimate.cost_usd is None else f"about ${estimate.cost_usd:,.4f}"
    return (
        f"{terminal.counted(estimate.turns, 'turn', 'turns')} to extract ({estimate.already_extracted:,} done before): "
        f"{terminal.counted(estimate.calls, 'call', 'calls')} to {estimate.model}, with about "
        f"{estimate.input_tokens:,} tokens in and {estimate.output_tokens:,} out, {price}."
    )


async def _pulled(records: Iterable[Record]) -> AsyncIterator[Record]:
    import asyncio

    while some := await asyncio.to_thread(lambda: list(islice(records, _PULLED_AT_ONCE))):
        for record in some:
            yield record


def _fields(given: bytes | Mapping[str, Any] | LoregateError) -> dict[str, Any] | None:
    """None for a record that the importer will refuse, in its own words."""
    import msgspec

    if isinstance(given, bytes):
        with suppress(ValueError, RecursionError):
            return msgspec.json.decode(given, type=dict[str, Any])
    return dict(given) if isinstance(given, Mapping) else None


def _previewed(number: int, fields: dict[str, Any]) -> dict[str, Any]:
    from loregate.memory.scrub import scrub

    text = scrub(str(fields.get("content")))
    return {
        "entry": number,
        "date": str(fields.get("occurred_at") or fields.get("created_at") or "")[:10] or None,
        "subject": fields.get("subject"),
        "speaker": fields.get("speaker"),
        "memory": text[:_PREVIEWED_CHARACTERS] + "…" * (len(text) > _PREVIEWED_CHARACTERS),
    }


def _fail_for(errors: list[Failure], count: int, reading: Reading) -> None:
    place = "line" if reading.format in ("jsonl", "list", "csv") else "entry"
    for failure in errors[:_SHOWN_ERRORS]:
        terminal.note(f"{place} {failure.line}: {failure.message}")
    if count > _SHOWN_ERRORS:
        terminal.note(f"and {count - _SHOWN_ERRORS:,} more")
    if count:
        raise typer.Exit(1)
