"""Processes that are killed, or told to stop."""

import asyncio
from contextlib import closing

import psutil
import pytest

from loregate.access.fleet import Fleet
from loregate.config import Config
from loregate.errors import Unavailable
from loregate.stamps import SECOND
from loregate.storage import schema
from loregate.storage.database import Database
from tests.faults.fleet import at, paused, replicas, workers_of
from tests.faults.load import under_kills
from tests.support.caller import read_until
from tests.support.gateway import config_for
from tests.support.replies import Fact, Gate, Reply, facts_json
from tests.support.waiting import PATIENCE_S, eventually

SAID = "My cat is called Miso"


@pytest.mark.slow
def test_kills_under_load_lose_nothing_and_repeat_nothing(own_gateway, provider):
    audit = under_kills(own_gateway().start(), provider, kills=2)

    assert audit.memories and audit.turns
    assert (audit.lost, audit.repeated) == ([], [])


@pytest.mark.slow
@pytest.mark.usefixtures("embedding_model")
def test_a_silent_workers_job_is_taken_over_and_its_late_answer_is_dropped(provider, tmp_path, database_kind, request):
    """To the others, a paused process is a dead one. Unlike that, it can also come back."""
    url = f"sqlite:///{tmp_path}/shared.db"
    if database_kind == "postgresql":
        url = request.getfixturevalue("postgres").new_database()
    late = Gate()
    provider.extraction.queue(Reply(facts_json(Fact("The user has a cat, Miso", SAID)), hold=late))
    provider.extracts(Fact("The user's cat is called Miso", SAID))
    with replicas(tmp_path, config_for(provider, log_level="debug"), url) as (one, other):
        user = one.new_user()
        with paused(other):
            user.ask(SAID)
            late.wait_until_reached()
        with paused(one):
            late.open()
            one.sql("UPDATE jobs SET due_at = due_at - :lease", lease=10 * SECOND)
            at(other, user).drain()

        eventually(lambda: "extracted" in one.output, "the first to end its extraction")

        assert user.contents() == ["The user's cat is called Miso"]
        assert len(provider.extraction.requests) == 2


@pytest.mark.slow
def test_on_sigterm_workers_refuse_new_clients_and_let_a_stream_finish_and_be_saved(own_gateway, provider):
    gateway = own_gateway(config_for(provider, workers=2, memory={"extraction_delay_ms": 60_000})).start()
    provider.chat.queue(Reply("Slowly does it.", pause=(pause := Gate())))

    with gateway.new_user().open_stream(SAID, "chat") as response:
        chunks = response.iter_bytes()
        read_until(chunks, b"data:")
        gateway.process.terminate()
        eventually(gateway.refuses_connections, "the port to close")
        pause.open()
        read_until(chunks, b"[DONE]")

    gateway.process.wait(PATIENCE_S)
    assert [text for (text,) in gateway.sql("SELECT user_text FROM jobs")] == [SAID]
    assert [status for (status,) in gateway.sql("SELECT status FROM usage")] == [200]
    assert "Traceback" not in gateway.output


@pytest.mark.slow
def test_a_killed_worker_is_replaced_and_workers_end_with_a_killed_supervisor(own_gateway, provider):
    gateway = own_gateway(config_for(provider, workers=2, memory={"enabled": False}), memory=False).start()
    killed, _ = workers_of(gateway)

    killed.kill()
    eventually(lambda: not killed.is_running() and len(workers_of(gateway)) == 2, "a new worker")
    assert gateway.new_user().ask("Hello").text == "Hello"
    workers = workers_of(gateway)
    gateway.process.kill()

    eventually(lambda: not any(map(is_alive, workers)), "the workers to end")
    assert gateway.refuses_connections()


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_one_process_sweeps_however_long_it_takes_and_another_may_after_the_interval(tmp_path, database_kind, request):
    url = request.getfixturevalue("postgres").new_database() if database_kind == "postgresql" else None
    interval_s, runs = 0.6, []

    async def scene(database):
        ending = asyncio.Event()

        async def sweep():
            runs.append(len(runs))
            await ending.wait()

        one, other = (Fleet(database, expected=True).one_at_a_time(sweep, interval_s) for _ in range(2))
        first = asyncio.create_task(one())
        await asyncio.sleep(1.5 * interval_s)
        await asyncio.wait_for(other(), 5)
        ending.set()
        await first
        await other()
        assert runs == [0]
        await asyncio.sleep(interval_s)
        await other()
        assert runs == [0, 1]

    with closing(Database.open(Config(data_dir=tmp_path, database_url=url))) as database:
        schema.upgrade(database)
        asyncio.run(scene(database))


@pytest.mark.slow
def test_a_replica_that_freezes_in_a_transaction_loses_its_lock(own_gateway, postgres):
    gateway = own_gateway(database_url=postgres.new_database()).start()
    frozen = Database.open(Config(database_url=gateway.database_url))

    with closing(frozen), pytest.raises(Unavailable), frozen.writing():
        user = gateway.new_user()

    assert user.remember(SAID)
