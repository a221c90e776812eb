"""`loregate settings`."""

from typing import Annotated, Any, Literal

import typer

from loregate.cli import terminal
from loregate.cli.commands import command, group
from loregate.cli.site import Site

app = group("Show and change the administrator's memory settings.")

OnOff = Literal["on", "off"] | None
_WHO = "`everyone`, or user ids with commas between them."


@command(app, "show")
def show(site: Site) -> None:
    """Show the memory settings."""
    from loregate.access import directory

    site.require_own_memories()
    with site.reading() as connection:
        _show(site, directory.memory_settings(connection).model_dump())


@command(app, "set")
def change(
    site: Site,
    save: Annotated[OnOff, typer.Option(help="Save memories.")] = None,
    save_for: Annotated[str | None, typer.Option(metavar="WHO", help=_WHO)] = None,
    recall: Annotated[OnOff, typer.Option(help="Use saved memories.")] = None,
    recall_for: Annotated[str | None, typer.Option(metavar="WHO", help=_WHO)] = None,
    mode: Annotated[Literal["inject", "tools", "both"] | None, typer.Option(help="How models get memories.")] = None,
    guidance: Annotated[str | None, typer.Option(help="What memory should remember, or `default`.")] = None,
    agent_forget: Annotated[OnOff, typer.Option(help="Let assistants forget memories.")] = None,
    keep_transcripts: Annotated[OnOff, typer.Option(help="Keep turns as they were said.")] = None,
) -> None:
    """Change the settings that are named, and keep the others."""
    from loregate.access import directory
    from loregate.access.settings import DEFAULT_GUIDANCE, MemorySettings

    saving, reading = _switch(save, save_for), _switch(recall, recall_for)
    others = _flags(agent_forget=agent_forget, keep_transcripts=keep_transcripts) | ({"mode": mode} if mode else {})
    if guidance is not None:
        others["capture_instructions"] = DEFAULT_GUIDANCE if guidance == "default" else guidance
    if not (saving or reading or others):
        raise typer.BadParameter("name a setting to change, such as --save on")
    site.require_own_memories()
    with site.changing() as (connection, by):
        old = directory.memory_settings(connection).model_dump()
        new = MemorySettings(**old | saving | others | {"read": old["read"] | reading})
        directory.set_memory_settings(connection, by, new)
    _show(site, new.model_dump())


def _flags(**given: str | None) -> dict[str, Any]:
    return {name: state == "on" for name, state in given.items() if state}


def _switch(state: str | None, who: str | None) -> dict[str, Any]:
    if who is None:
        return _flags(enabled=state)
    if who == "everyone":
        return _flags(enabled=state) | {"everyone": True}
    return _flags(enabled=state) | {"everyone": False, "user_ids": who.replace(",", " ").split()}


def _show(site: Site, settings: dict[str, Any]) -> None:
    if site.as_json:
        return terminal.show_json(settings)
    state = {True: "on", False: "off"}
    rows = []
    for name, switch in (("save", settings), ("recall", settings["read"])):
        who = "everyone" if switch["everyone"] else ", ".join(switch["user_ids"])
        rows += [(name, state[switch["enabled"]]), (f"{name}-for", who)]
    rows += [(name.replace("_", "-"), state[settings[name]]) for name in ("agent_forget", "keep_transcripts")]
    rows += [("mode", settings["mode"]), ("guidance", settings["capture_instructions"])]
    return terminal.table(("setting", "value"), rows)
