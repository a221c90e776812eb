"""Logging. A log line never holds a prompt, a memory or a key."""

import logging
import sys
import time
import traceback
from contextlib import suppress

import structlog
from structlog.typing import EventDict, ExcInfo, Processor

from loregate import underway
from loregate.errors import LoregateError

log: structlog.typing.FilteringBoundLogger = structlog.get_logger("loregate")

# The message of any other exception may quote the value that caused it.
_QUOTABLE = (LoregateError, OSError, ImportError)
_RECURRING_EVERY_S = 30
_recurring: dict[str, tuple[float, int]] = {}  # until when an event is kept quiet, and how often it has been


def warn_recurring(event: str, **fields: object) -> None:
    """For what every request meets in an outage. A line says how many were left out since the last."""
    quiet_until, left_out = _recurring.get(event, (0, 0))
    if time.monotonic() < quiet_until:
        _recurring[event] = quiet_until, left_out + 1
    else:
        _recurring[event] = time.monotonic() + _RECURRING_EVERY_S, 0
        log.warning(event, **fields, **({"left_out": left_out} if left_out else {}))


def configure(level: str, log_format: str = "text") -> None:
    renderer: Processor = structlog.processors.JSONRenderer()
    if log_format == "text":
        renderer = structlog.dev.ConsoleRenderer(
            colors=sys.stderr.isatty(), exception_formatter=structlog.dev.plain_traceback, repr_native_str=True
        )
    structlog.configure(
        processors=[
            structlog.processors.add_log_level,
            structlog.processors.TimeStamper(fmt="iso"),
            _add_request_id,
            structlog.processors.ExceptionRenderer(_traceback),
            renderer,
        ],
        wrapper_class=structlog.make_filtering_bound_logger(logging.getLevelNamesMapping()[level.upper()]),
        logger_factory=lambda *_: _Stderr(),
    )
    # Below this level, libraries log the bodies that they send.
    logging.basicConfig(handlers=[_Libraries(logging.WARNING)], level=logging.WARNING, force=True)
    logging.captureWarnings(True)


class _Stderr:
    def _write(self, line: str) -> None:
        with suppress(OSError):  # a log on a full disk must not fail the work that it reports on
            sys.stderr.write(line + "\n")  # one write, so that workers' lines do not mix
            sys.stderr.flush()

    debug = info = warning = error = exception = _write


class _Libraries(logging.Handler):
    """Puts uvicorn's and other libraries' messages, and Python's warnings, into the same log."""

    def emit(self, record: logging.LogRecord) -> None:
        message = record.getMessage().strip()
        if record.name == "asyncio":  # its further lines show tasks with their results
            message = message.partition("\n")[0]
        write = log.error if record.levelno >= logging.ERROR else log.warning
        write(message, logger=record.name, exc_info=record.exc_info)


def _add_request_id(_logger: object, _method: str, event: EventDict) -> EventDict:
    if request_id := underway.request_id():
        event.setdefault("request_id", request_id)
    return event


def _traceback(exc_info: ExcInfo) -> str:
    """Of an exception, then of those that led to it or that it groups."""
    errors, parts = [exc_info[1]], []
    for error in errors:
        name = f"{type(error).__module__}.{type(error).__qualname__}".removeprefix("builtins.")
        frames = "".join(traceback.format_tb(error.__traceback__))
        parts.append(f"{frames}{name}: {error}" if isinstance(error, _QUOTABLE) else frames + name)
        cause = error.__cause__ or (None if error.__suppress_context__ else error.__context__)
        grouped = error.exceptions if isinstance(error, BaseExceptionGroup) else ()
        errors += [each for each in (cause, *grouped) if each is not None and each not in errors]
    return "Traceback (most recent call last):\n" + "\nCaused by:\n".join(parts)
