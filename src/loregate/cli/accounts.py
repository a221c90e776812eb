"""`loregate users` and `loregate teams`."""

from typing import Annotated, Literal

import typer

from loregate.cli import limits, terminal
from loregate.cli.commands import Yes, command, group
from loregate.cli.site import Site

users = group("Add, list, change and delete users.")
teams = group("Manage teams and their members.")

AccountId = Annotated[str, typer.Argument(metavar="ID")]
Team = Annotated[str, typer.Argument(metavar="TEAM")]
User = Annotated[str, typer.Argument(metavar="USER")]


def _account_commands(app: typer.Typer, kind: Literal["user", "team"], consequence: str) -> None:
    @command(app, "create", f"Add a {kind}.")
    def create(
        site: Site,
        id_: AccountId,
        name: limits.Name = None,
        rpm: limits.Rpm = None,
        tpm: limits.Tpm = None,
        max_concurrent: limits.Concurrent = None,
        budget_usd: limits.Budget = None,
        budget_period: limits.Period = None,
    ) -> None:
        given = limits.fields(locals(), "id_", "kind")
        from loregate.access import directory
        from loregate.access.forms import NewAccount

        with site.changing() as (connection, by):
            made = limits.shown(connection, kind, directory.add(connection, by, kind, NewAccount(id=id_, **given)))
        site.done(f"Added the {kind} {id_}.", made)

    @command(app, "list", f"List {kind}s, with their limits and spend.")
    def list_accounts(site: Site) -> None:
        from loregate.storage import accounts

        with site.reading() as connection:
            shown = [limits.shown(connection, kind, each) for each in accounts.page(connection, kind, limits.EVERY, 0)]
        if site.as_json:
            return terminal.show_json(shown)
        rows = ((each["id"], each["name"], each["created_at"][:10], *limits.summary(each)) for each in shown)
        return terminal.table(("id", "name", "added", "limits", "spent"), rows)

    @command(app, "update", f"Change a {kind}'s name or limits.")
    def update(
        site: Site,
        id_: AccountId,
        name: limits.Name = None,
        rpm: limits.Rpm = None,
        tpm: limits.Tpm = None,
        max_concurrent: limits.Concurrent = None,
        budget_usd: limits.Budget = None,
        budget_period: limits.Period = None,
        clear: limits.Clear = None,
    ) -> None:
        given = limits.fields(locals(), "id_", "kind")
        from loregate.access import directory
        from loregate.access.forms import AccountChange

        with site.changing() as (connection, by):
            account = directory.update(connection, by, kind, id_, AccountChange(**given))
            changed = limits.shown(connection, kind, account)
        site.done(f"Changed the {kind} {id_}.", changed)

    @command(app, "delete", f"Delete a {kind}. {consequence}")
    def delete(site: Site, id_: AccountId, yes: Yes = False) -> None:
        from loregate.access import directory

        with site.reading() as connection:
            directory.get(connection, kind, id_)
        terminal.confirm(f"{consequence} Delete the {kind} {id_}?", yes)
        with site.changing() as (connection, by):
            directory.delete(connection, by, kind, id_)
        site.done(f"Deleted the {kind} {id_}.", {"deleted": id_})


_account_commands(users, "user", "Their keys are revoked; their memories stay until they are erased.")
_account_commands(teams, "team", "Its keys are revoked; its memories stay with their owners.")


@command(teams, "members")
def members(site: Site, team: Team) -> None:
    """List a team's members."""
    from msgspec import to_builtins

    from loregate.access import directory

    with site.reading() as connection:
        found = directory.members(connection, team)
    if site.as_json:
        return terminal.show_json(to_builtins(found))
    rows = ((each.user_id, each.role, "yes" if each.reads_memory else "no") for each in found)
    return terminal.table(("user", "role", "reads the team's memories"), rows)


@command(teams, "set-member")
def set_member(
    site: Site,
    team: Team,
    user: User,
    role: Annotated[Literal["member", "admin"], typer.Option(help="An admin edits the team's memories.")] = "member",
    read_memory: Annotated[bool, typer.Option("--read-memory", help="Let them read the team's memories.")] = False,
) -> None:
    """Add a member, or replace their permissions."""
    from msgspec import to_builtins

    from loregate.access import directory
    from loregate.access.forms import MemberChange

    with site.changing() as (connection, by):
        member = directory.set_member(connection, by, team, user, MemberChange(role=role, read_memory=read_memory))
    reads = "reads" if member.reads_memory else "does not read"
    site.done(f"{user} is in {team} as {role}, and {reads} its memories.", to_builtins(member))


@command(teams, "remove-member")
def remove_member(site: Site, team: Team, user: User, yes: Yes = False) -> None:
    """Take a user out of a team."""
    from loregate.access import directory

    with site.reading() as connection:
        directory.get_member(connection, team, user)
    terminal.confirm(f"Take {user} out of {team}?", yes)
    with site.changing() as (connection, by):
        directory.delete_member(connection, by, team, user)
    site.done(f"Took {user} out of {team}.", {"team_id": team, "removed": user})
