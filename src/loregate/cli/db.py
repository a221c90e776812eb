"""`loregate db`."""

from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from loregate.cli import terminal
from loregate.cli.commands import Yes, command, group
from loregate.cli.site import Site
from loregate.errors import LoregateError

app = group("Look after the database.")


@command(app, "upgrade")
def upgrade(site: Site) -> None:
    """Bring the database to this version's schema."""
    from loregate.storage import inspection, schema

    with site.database(any_schema=True) as database:
        with database.reading() as connection:
            old = inspection.revision(connection)
        with terminal.progress("Upgrading"):
            new = schema.upgrade(database)
    words = f"The schema is up to date, at {new}." if old == new else f"Upgraded the schema from {old} to {new}."
    site.done(words, {"from": old, "to": new})


@command(app, "backup")
def back_up(
    site: Site, file: Annotated[Path, typer.Argument(dir_okay=False, help="The file to write.")], yes: Yes = False
) -> None:
    """Write a consistent copy, even while a gateway is serving."""
    from loregate.storage import backup, inspection

    if not inspection.sqlite_file(site.config):
        raise LoregateError("This command backs up SQLite. For PostgreSQL, use pg_dump.")
    with site.database(any_schema=True) as database:
        terminal.confirm_writing(file, yes)
        with terminal.progress("Backing up"):
            backup.write(database, file)
    size = file.stat().st_size
    site.done(f"Wrote {file} ({size / 1e6:,.1f} MB).", {"file": str(file), "bytes": size})


@command(app, "copy")
def copy(site: Site, url: Annotated[str, typer.Argument(help="An empty database, such as postgresql://...")]) -> None:
    """Copy the whole installation to another database. Stop the gateway first: later changes are not copied."""
    from pydantic import SecretStr

    from loregate.storage import copying
    from loregate.storage.database import Database

    elsewhere = site.config.model_copy(update={"database_url": SecretStr(url)})
    with site.database() as source, closing(Database.open(elsewhere)) as target, terminal.progress("Copying"):
        counts = copying.copy(source, target)
    site.done(f"Copied {sum(counts.values()):,} rows, {counts['memories']:,} of them memories.", counts)
