"""The `loregate` command. Each command imports what it needs when it runs, so that `--help` is quick."""

import gc
from typing import Annotated

import typer

from loregate.cli import accounts, db, doctor, importing, keys, memory, settings
from loregate.cli.commands import ConfigFile, DataDir, command, group, reported

app = group("An LLM gateway that remembers.")


@app.command()
def serve(
    memory: Annotated[
        bool, typer.Option("--memory", help="Turn saving and recall on for everyone, if no settings are stored yet.")
    ] = False,
    upstream: Annotated[
        str | None, typer.Option(metavar="URL", help="An OpenAI-compatible server, as the default provider.")
    ] = None,
    config: ConfigFile = None,
    data_dir: DataDir = None,
    host: Annotated[str | None, typer.Option(help="The address to listen on.  [default: 127.0.0.1]")] = None,
    port: Annotated[int | None, typer.Option(help="The port to listen on.  [default: 4000]")] = None,
    workers: Annotated[int | None, typer.Option(help="How many processes serve requests.  [default: 1]")] = None,
) -> None:
    """Run the gateway."""
    from loregate.cli import serving
    from loregate.config import load
    from loregate.logs import configure

    configure("info")
    options = {"upstream": upstream, "data_dir": data_dir, "host": host, "port": port, "workers": workers}
    with reported():
        serving.serve(load(config, options), memory_on=memory)


command(app, "doctor")(doctor.doctor)
command(memory.app, "import")(importing.import_file)
app.add_typer(keys.app, name="keys")
app.add_typer(accounts.users, name="users")
app.add_typer(accounts.teams, name="teams")
app.add_typer(memory.app, name="memory")
app.add_typer(settings.app, name="settings")
app.add_typer(db.app, name="db")


def main() -> None:
    gc.set_threshold(10_000)  # at the default, looking for garbage takes a seventh of a start
    app(prog_name="loregate")
