"""Kills and a soak, with the tests' own load and scripted provider, so that extraction really stores facts."""

import sqlite3
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from statistics import median

import psutil

from benchmarks.process import BenchmarkError
from loregate.memory.models import load_model
from tests.faults.load import Audit, Load, extract_everything, under_kills
from tests.support.caller import ok
from tests.support.gateway import EMBEDDING_MODEL, Gateway, config_for
from tests.support.provider import Provider

_SAMPLES = 10
_WARM_UP_REQUESTS = 15_000  # until about then, bounded caches are still filling
_MOST_GROWTH = 0.02
_MOST_FURTHER_DESCRIPTORS = 8


def kills(count: int) -> None:
    with _gateway() as (gateway, provider):
        _check(audit := under_kills(gateway, provider, count))
        print(f"{count} kills: {audit.memories:,} acknowledged memories and {audit.turns:,} finished turns, each once")
        gateway.stop()
        with closing(sqlite3.connect(gateway.data_dir / "loregate.db")) as database:
            if (verdict := database.execute("PRAGMA integrity_check").fetchone()[0]) != "ok":
                raise BenchmarkError(f"the database is damaged: {verdict}")


def soak(minutes: float, rate: float) -> None:
    """The users erase their memories after each sample, so that a growing store cannot pass for a leak, or hide one."""
    with _gateway() as (gateway, provider):
        extract_everything(provider)
        process, callers = psutil.Process(gateway.process.pid), [gateway.new_user() for _ in range(4)]
        requests = 0

        def sample(title: str, seconds: float) -> tuple[float, float]:
            nonlocal requests
            readings, end = [], time.monotonic() + seconds
            with Load(callers, pause_s=len(callers) / rate) as load:
                while not readings or time.monotonic() < end:
                    time.sleep(1)
                    readings.append((process.memory_info().rss, process.num_fds()))
            _check(load.audit())
            if failed := sum(status != 200 for _, status, _ in load.answers):
                raise BenchmarkError(f"{failed} requests failed")
            for caller in callers:
                ok(caller.http.post("/memory/v2/erase", json={"user_id": caller.id}))
            rss, descriptors = map(median, zip(*readings, strict=True))
            requests += len(load.answers)
            print(f"| {title} | {requests:,} | {rss / 1e6:.1f} MB | {descriptors:g} |", flush=True)
            return rss, descriptors

        print("| minute | requests | RSS | descriptors |\n| ---: | ---: | ---: | ---: |")
        step = minutes / _SAMPLES
        while requests < _WARM_UP_REQUESTS:
            sample("warm-up", 60 * step)
        first, *_, last = (sample(f"{step * number:g}", 60 * step) for number in range(1, _SAMPLES + 1))
    if last[0] > first[0] * (1 + _MOST_GROWTH) or last[1] > first[1] + _MOST_FURTHER_DESCRIPTORS:
        raise BenchmarkError("memory or descriptors were still growing after the warm-up")


def _check(audit: Audit) -> None:
    if audit.lost or audit.repeated:
        raise BenchmarkError(f"lost: {audit.lost[:10]}; there twice: {audit.repeated[:10]}")


@contextmanager
def _gateway() -> Iterator[tuple[Gateway, Provider]]:
    load_model(EMBEDDING_MODEL)
    with (
        tempfile.TemporaryDirectory(prefix="benchmark-") as folder,
        Provider() as provider,
        Gateway(Path(folder), config_for(provider)) as gateway,
    ):
        yield gateway.start(), provider
