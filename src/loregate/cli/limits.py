"""What keys, users and teams have alike: a name, limits and spend."""

from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

if TYPE_CHECKING:
    from loregate.storage import Connection
    from loregate.storage.accounts import Account, Key

Name = Annotated[str | None, typer.Option(help="A name to show.")]
Rpm = Annotated[int | None, typer.Option(help="Requests a minute.")]
Tpm = Annotated[int | None, typer.Option(help="Tokens a minute.")]
Concurrent = Annotated[int | None, typer.Option(help="Requests at once.")]
Budget = Annotated[float | None, typer.Option(help="The most that may be spent in a period.")]
Period = Annotated[Literal["day", "week", "month"] | None, typer.Option(help="Without one, the budget never renews.")]
Clear = Annotated[list[str] | None, typer.Option(metavar="FIELD", help="Take a value away, such as rpm. Repeatable.")]

EVERY = 10_000_000


def fields(arguments: dict[str, Any], *others: str) -> dict[str, Any]:
    """A command's arguments, but for `others`, as a form's fields: one not given is left out, or null if cleared."""
    cleared = dict.fromkeys(name.replace("-", "_") for name in arguments.get("clear") or ())
    given = {name: value for name, value in arguments.items() if name not in ("site", "clear", *others)}
    return cleared | {name: value for name, value in given.items() if value is not None}


def shown(connection: Connection, kind: str, holder: Account | Key) -> dict[str, Any]:
    """With the admin API's fields, as JSON has them."""
    from msgspec import to_builtins

    from loregate.access import directory

    return dict(to_builtins(directory.shown(connection, kind, holder)))


def summary(holder: dict[str, Any]) -> tuple[str, str]:
    """Its limits, and its spend."""
    units = {"rpm": "rpm", "tpm": "tpm", "max_concurrent": "at once"}
    parts = [f"{holder[name]:,} {unit}" for name, unit in units.items() if holder[name]]
    if holder["budget_usd"] is not None:
        period = holder["budget_period"]
        parts.append(f"${holder['budget_usd']:,.2f} {f'a {period}' if period else 'in all'}")
    return ", ".join(parts), f"${holder['spent_usd']:,.2f}"
