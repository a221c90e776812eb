"""The `loregate` command. Each command imports what it needs when it runs, so that `--help` is quick."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from loregate.errors import LoregateError

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)

ConfigFile = Annotated[Path | None, typer.Option("--config", envvar="LOREGATE_CONFIG", help="A TOML file of settings.")]
DataDir = Annotated[Path | None, typer.Option(help="Where the SQLite database is kept.")]


@app.callback()
def loregate() -> None:
    """An LLM gateway that remembers."""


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
    serving.serve(load(config, options), memory_on=memory)


def main() -> None:
    try:
        app(prog_name="loregate")
    except LoregateError as error:
        print(f"error: {error.message}", file=sys.stderr)
        sys.exit(1)
