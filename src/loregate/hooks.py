"""Guardrails: classes named in the configuration that may refuse or change each round and each save."""

import importlib
import inspect
import runpy
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from loregate.errors import Forbidden, LoregateError, StartupError
from loregate.logs import log


class Refused(Forbidden):
    """Raise it from a hook. The caller is shown its message."""

    code = "refused_by_hook"


@dataclass(frozen=True)
class Round:
    """A model call that is about to be made."""

    request_id: str
    purpose: str
    key_id: str | None
    user_id: str | None
    team_id: str | None
    protocol: str
    model: str
    body: dict[str, Any]  # change it in place


@dataclass(frozen=True)
class Save:
    """Text that is about to be written to memory."""

    origin: str
    user_id: str | None
    team_id: str | None
    subject: str | None
    texts: dict[str, str]  # change it in place


class Hook:
    async def before_round(self, round: Round) -> None:
        """Runs for every model call, hidden and background ones too."""

    async def before_save(self, save: Save) -> None:
        """Runs for every turn, fact, entry, edit and imported line."""


class Hooks:
    """The configured hooks, in order. One that fails refuses: a guardrail must not fail open."""

    def __init__(self, names: Sequence[str]) -> None:
        hooks = [_load(name) for name in names]
        self._for_rounds = [hook.before_round for hook in hooks if type(hook).before_round is not Hook.before_round]
        self._for_saves = [hook.before_save for hook in hooks if type(hook).before_save is not Hook.before_save]
        self.watch_rounds, self.watch_saves = bool(self._for_rounds), bool(self._for_saves)

    async def run(self, event: Round | Save) -> None:
        methods: Sequence[Any] = self._for_rounds if isinstance(event, Round) else self._for_saves
        for method in methods:
            try:
                if inspect.isawaitable(result := method(event)):
                    await result
            except LoregateError:
                raise
            except Exception as error:
                log.exception("a hook failed", hook=method.__qualname__)
                raise LoregateError("A guardrail failed: see the gateway's log.", code="hook_failed") from error


def _load(name: str) -> Hook:
    source, _, attribute = name.rpartition(":")
    try:
        names = runpy.run_path(source) if source.endswith(".py") else vars(importlib.import_module(source))
        hook = names[attribute]()
    except Exception as error:
        raise StartupError(
            f'hooks: cannot load "{name}" (expected MODULE:Class or FILE.py:Class): {error!r}'
        ) from error
    if not isinstance(hook, Hook):
        raise StartupError(f'hooks: "{name}" does not derive from loregate.hooks.Hook')
    return hook
