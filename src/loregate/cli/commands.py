"""What all commands have in common: the options that find an installation, and how failures are reported."""

import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

import typer

from loregate.cli import terminal
from loregate.cli.site import Site
from loregate.errors import LoregateError

ConfigFile = Annotated[Path | None, typer.Option("--config", envvar="LOREGATE_CONFIG", help="A TOML file of settings.")]
DataDir = Annotated[Path | None, typer.Option(help="Where the SQLite database is kept.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, for scripts.")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")]

_COMMON = [
    inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation)
    for name, annotation, default in (
        ("as_json", AsJson, False),
        ("config", ConfigFile, None),
        ("data_dir", DataDir, None),
    )
]


def group(summary: str) -> typer.Typer:
    return typer.Typer(
        help=summary, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None
    )


def command(parent: typer.Typer, name: str, summary: str | None = None) -> Callable[[Callable[..., Any]], None]:
    """The function, which may be async, takes a `Site` and then its own arguments and options."""

    def register(function: Callable[..., Any]) -> None:
        @wraps(function)
        def run(as_json: bool, config: Path | None, data_dir: Path | None, **given: Any) -> None:
            with reported():
                if inspect.iscoroutine(outcome := function(Site(config, data_dir, as_json), **given)):
                    import asyncio

                    asyncio.run(outcome)

        _, *own = inspect.signature(function).parameters.values()
        run.__signature__ = inspect.Signature([*own, *_COMMON])  # type: ignore[attr-defined]
        run.__annotations__ = {each.name: each.annotation for each in (*own, *_COMMON)}
        parent.command(name, help=summary)(run)

    return register


@contextmanager
def reported() -> Iterator[None]:
    """A value that is not allowed exits with 2, as a mistake in usage does, and any other failure with 1."""
    from pydantic import ValidationError

    from loregate.config import describe

    try:
        yield
    except ValidationError as error:
        terminal.note("\n".join(f"error: {describe(problem)}" for problem in error.errors()))
        raise typer.Exit(2) from None
    except BrokenPipeError:
        raise  # Typer ends quietly when the reader of a pipe has left
    except (LoregateError, OSError) as error:
        terminal.note(f"error: {error.message if isinstance(error, LoregateError) else error}")
        raise typer.Exit(1) from None
