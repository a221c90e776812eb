"""`loregate keys`."""

from typing import Annotated, Any, Literal

import typer

from loregate.cli import limits, terminal
from loregate.cli.commands import Yes, command, group
from loregate.cli.site import Site

app = group("Make, list, change and revoke API keys.")

KeyId = Annotated[str, typer.Argument(metavar="ID", help="As `keys list` shows it.")]
Models = Annotated[list[str] | None, typer.Option("--model", help="A model that the key may use. Repeatable.")]
Expiry = Annotated[str | None, typer.Option(metavar="TIME", help="ISO 8601; UTC unless it names a zone.")]
Subjects = Annotated[
    Literal["optional", "required", "ignore"] | None, typer.Option(help="Whether requests name a subject.")
]


@command(app, "create")
def create(
    site: Site,
    user_id: Annotated[str | None, typer.Option("--user", help="Its user. Without one it is a service key.")] = None,
    team_id: Annotated[str | None, typer.Option("--team", help="Its team, which the user then joins.")] = None,
    admin: Annotated[bool | None, typer.Option("--admin", help="Let it administer the gateway.")] = None,
    gateway: Annotated[bool | None, typer.Option("--gateway", help="Let an edge use this gateway as its hub.")] = None,
    name: limits.Name = None,
    models: Models = None,
    expires_at: Expiry = None,
    subjects: Subjects = None,
    rpm: limits.Rpm = None,
    tpm: limits.Tpm = None,
    max_concurrent: limits.Concurrent = None,
    budget_usd: limits.Budget = None,
    budget_period: limits.Period = None,
) -> None:
    """Make a key, and print it this once."""
    given = limits.fields(locals())
    from loregate.access import keys
    from loregate.access.forms import NewKey

    with site.changing() as (connection, by):
        key, secret = keys.add(connection, by, NewKey(**given))
        made = limits.shown(connection, "key", key)
    _reveal(site, made, secret)


@command(app, "list")
def list_keys(
    site: Site,
    user: Annotated[str | None, typer.Option(help="Only this user's.")] = None,
    team: Annotated[str | None, typer.Option(help="Only this team's.")] = None,
) -> None:
    """List keys, newest first."""
    from loregate.stamps import now
    from loregate.storage import accounts

    with site.reading() as connection:
        keys = accounts.key_page(connection, user, team, limits.EVERY, 0)
        shown = [limits.shown(connection, "key", key) for key in keys]
    if site.as_json:
        return terminal.show_json(shown)
    rows = []
    for key, fields in zip(keys, shown, strict=True):
        expired = key.expires_at is not None and key.expires_at <= now()
        state = "revoked" if key.revoked_at else "expired" if expired else "admin" if key.admin else "active"
        rows.append((key.id, key.hint, key.name, key.user_id, key.team_id, state, *limits.summary(fields)))
    return terminal.table(("id", "key", "name", "user", "team", "state", "limits", "spent"), rows)


@command(app, "update")
def update(
    site: Site,
    key_id: KeyId,
    admin: Annotated[bool | None, typer.Option("--admin/--no-admin", help="Whether it administers.")] = None,
    gateway: Annotated[bool | None, typer.Option("--gateway/--no-gateway", help="Whether an edge may use it.")] = None,
    name: limits.Name = None,
    models: Models = None,
    expires_at: Expiry = None,
    subjects: Subjects = None,
    rpm: limits.Rpm = None,
    tpm: limits.Tpm = None,
    max_concurrent: limits.Concurrent = None,
    budget_usd: limits.Budget = None,
    budget_period: limits.Period = None,
    clear: limits.Clear = None,
) -> None:
    """Change a key's name, rights or limits."""
    given = limits.fields(locals(), "key_id")
    from loregate.access import keys
    from loregate.access.forms import KeyChange

    with site.changing() as (connection, by):
        changed = limits.shown(connection, "key", keys.update(connection, by, key_id, KeyChange(**given)))
    site.done(f"Changed the key {key_id}.", changed)


@command(app, "rotate")
def rotate(site: Site, key_id: KeyId, yes: Yes = False) -> None:
    """Give a key a new secret. The old one stops working."""
    from loregate.access import keys

    _confirm(site, "Replace the secret of", key_id, yes)
    with site.changing() as (connection, by):
        key, secret = keys.rotate(connection, by, key_id)
        made = limits.shown(connection, "key", key)
    _reveal(site, made, secret)


@command(app, "revoke")
def revoke(site: Site, key_id: KeyId, yes: Yes = False) -> None:
    """Stop a key from working, for good."""
    from loregate.access import keys

    _confirm(site, "Revoke", key_id, yes)
    with site.changing() as (connection, by):
        keys.revoke(connection, by, key_id)
    site.done(f"Revoked the key {key_id}.", {"revoked": key_id})


def _confirm(site: Site, verb: str, key_id: str, yes: bool) -> None:
    from loregate.access import keys

    with site.reading() as connection:
        key = keys.get(connection, key_id)
    terminal.confirm(f"{verb} {key.name or key.id} ({key.hint}, of {key.user_id or 'a service'})?", yes)


def _reveal(site: Site, key: dict[str, Any], secret: str) -> None:
    terminal.note(f"The key {key['id']} is shown only this once.")
    site.done(secret, key | {"key": secret})
