"""`loregate doctor`: what would keep a gateway from working, found without starting one."""

import os
from collections.abc import Awaitable
from typing import TYPE_CHECKING, Literal, NamedTuple

import typer

from loregate.cli import terminal
from loregate.cli.site import Site
from loregate.errors import LoregateError

if TYPE_CHECKING:
    from loregate.providers.catalog import Provider
    from loregate.providers.listing import ModelListing

Status = Literal["ok", "warning", "failed", "skipped"]
_EMBED_TIMEOUT_S = 20


class Finding(NamedTuple):
    check: str
    status: Status
    detail: str


async def doctor(site: Site) -> None:
    """Check the configuration, database, embedder and providers."""
    with terminal.progress("Checking"):
        findings = [await _finding("configuration", _configuration(site))]
        if findings[0].status == "ok":
            findings.append(await _finding("database", _database(site)))
            name, check = ("hub", _hub) if site.config.memory.remote_url else ("embedder", _embedder)
            findings.append(await _finding(name, check(site, findings[-1].status != "failed")))
            findings += await _providers(site)
        else:
            names = ("database", "embedder", "providers")
            findings += [Finding(name, "skipped", "Mend the configuration first.") for name in names]
    if site.as_json:
        terminal.show_json([finding._asdict() for finding in findings])
    else:
        terminal.table(Finding._fields, findings)
    if any(finding.status == "failed" for finding in findings):
        raise typer.Exit(1)


async def _finding(name: str, check: Awaitable[tuple[Status, str]]) -> Finding:
    try:
        return Finding(name, *await check)
    except LoregateError as error:
        return Finding(name, "failed", error.message)
    except OSError as error:
        return Finding(name, "failed", str(error))


async def _configuration(site: Site) -> tuple[Status, str]:
    from loregate.cli.serving import checked

    checked(site.config)
    return "ok", str(site.config_file or "No file: the defaults and the environment.")


async def _database(site: Site) -> tuple[Status, str]:
    from loregate.stamps import now
    from loregate.storage import accounts, inspection

    file = inspection.sqlite_file(site.config)
    with site.reading() as connection:
        if file and (damage := inspection.damage(connection)):
            return "failed", f"{file} is damaged: {damage}. Restore a backup."
        if not accounts.has_admin_key(connection, now()):
            return "warning", "No admin key works. `loregate keys create --admin --user USER` makes one."
        count = terminal.counted(inspection.memory_count(connection), "memory", "memories")
    held = "memories at the hub" if site.config.memory.remote_url else count
    return "ok", f"{file or 'database_url'}: schema {inspection.latest_revision()}, {held}."


async def _embedder(site: Site, has_database: bool) -> tuple[Status, str]:

    from loregate.memory.embedder import unpack

    config = site.config
    if not config.memory.enabled:
        return "skipped", "memory.enabled is false."
    if not has_database:
        return "skipped", "It is checked once there is a database."
    async with site.graph(embeds=True) as graph:
        vector = await graph.embedder.one("Which port does staging use?", _EMBED_TIMEOUT_S)
    if not vector:
        return "failed", f"{config.memory.embedding_model} gave no vector, so recall would be by keyword only."
    return "ok", f"{config.memory.embedding_model}: {unpack([vector])[0].shape[1]} dimensions."


async def _hub(site: Site, has_database: bool) -> tuple[Status, str]:
    from loregate.access.hub import Hub

    config = site.config.memory
    if not has_database:
        return "skipped", "It is checked once there is a database."
    with site.database() as database:
        hub = Hub(config, database, os.environ)
        try:
            await hub.ask("erased", None, {"ids": []}, object, config.remember_timeout_ms)
        except LoregateError as error:
            if error.status != 404:
                return "failed", f"{config.remote_url}: {error.message}"
            return "warning", f"{config.remote_url} is no loregate hub. One with Otari's routes cannot be checked."
        finally:
            await hub.close()
    return "ok", f"Memories are at {config.remote_url}, which accepts the gateway token."


async def _providers(site: Site) -> list[Finding]:
    import asyncio

    from loregate.providers.catalog import NO_PROVIDER_ADVICE, Catalog
    from loregate.providers.client import ProviderClient
    from loregate.providers.listing import ModelListing

    catalog, client = Catalog(site.config, os.environ), ProviderClient()
    if not catalog.providers:
        return [Finding("providers", "failed", NO_PROVIDER_ADVICE)]
    listing = ModelListing(catalog, client)
    try:
        checks = (_finding(f"provider {name}", _provider(listing, each)) for name, each in catalog.providers.items())
        return await asyncio.gather(*checks)
    finally:
        await client.close()


async def _provider(listing: ModelListing, provider: Provider) -> tuple[Status, str]:
    if not provider.kind.lists_models:
        return "skipped", "This kind lists no models, and any other call would cost money."
    return "ok", f"It lists {terminal.counted(len(await listing.fetch(provider, {})), 'model', 'models')}."
