"""The embedded sandbox: Monty's Python interpreter, in a new process for each call."""

import ast
import warnings
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import pydantic_monty as monty

from loregate.config import CodeExecutionConfig
from loregate.tools.backend import BackendFailed
from loregate.tools.base import Result, Toolset
from loregate.tools.code import CodeExecution, outcome

_MAX_OUTPUT = 2**20
_FILE = "<sandbox>"
_DESCRIPTION = (
    "Run Python in a sandbox. Gives what the code prints and the value of its last expression. Each call starts "
    "afresh. There are no files, network or packages, and only part of the standard library, including math, json, "
    "re, datetime, random, itertools, collections and functools."
)

warnings.filterwarnings("ignore", module=_FILE)  # the parser's warnings quote the code


class Sandbox:
    def __init__(self, config: CodeExecutionConfig, pool: monty.AsyncMonty) -> None:
        self._pool = pool
        self._limits: monty.ResourceLimits = {
            "max_feed_duration_secs": config.time_limit_s,
            "max_total_sleep_secs": config.time_limit_s,
            "max_memory": config.memory_mb * 2**20,
        }

    def toolset(self, hint: str) -> Toolset:
        return CodeExecution(_DESCRIPTION, self._run, hint)

    async def _run(self, code: str) -> Result:
        printed = monty.CollectString(_MAX_OUTPUT)
        try:
            async with self._pool.checkout(limits=self._limits) as session:
                value = await session.feed_run(_ending_in_text(code), print_callback=printed)
        except (monty.MontyRuntimeError, monty.MontySyntaxError) as error:
            return outcome(printed.output, error.display(), failed=True)
        except monty.MontyError as error:
            return outcome(printed.output, f"The sandbox stopped: {error}", failed=True)
        return outcome(printed.output, value if isinstance(value, str) else None)


def _ending_in_text(code: str) -> str:
    """The code, made to give its last expression as text. A small value that repeats its parts can have a vast text,
    so that is made inside the sandbox, under its limits."""
    try:
        statements = ast.parse(code, _FILE).body
    except SyntaxError, ValueError, RecursionError, MemoryError:
        statements = []  # the sandbox says what is wrong
    if not statements or not isinstance(last := statements[-1], ast.Expr):
        return f"{code}\n\nNone"
    source = code.encode()
    start = sum(map(len, source.splitlines(keepends=True)[: last.lineno - 1])) + last.col_offset
    return (source[:start] + b"_ = " + source[start:] + b'\n\nNone if _ is None else f"{_}"').decode()


@asynccontextmanager
async def running(config: CodeExecutionConfig) -> AsyncIterator[Sandbox]:
    try:
        async with monty.AsyncMonty(max_checkouts_per_worker=1) as pool:
            yield Sandbox(config, pool)
    except (monty.MontyError, OSError) as error:
        raise BackendFailed(f"The embedded sandbox cannot start ({type(error).__name__}).") from None
