"""PostgreSQL and Redis go away and come back, and the disk fills."""

import errno
import subprocess
import uuid
from contextlib import contextmanager

import psutil
import pytest

from tests.faults.fleet import at, replicas, statuses
from tests.faults.load import Load, extract_everything
from tests.support.caller import Caller
from tests.support.gateway import PRICED, Gateway, config_for
from tests.support.services import Postgres, Redis
from tests.support.waiting import eventually

pytestmark = pytest.mark.slow

LIMITS = {"rpm": 10**6, "max_concurrent": 100, "budget_usd": 10**6}
MOST_LOG_LINES = 20


@contextmanager
def stopped(service):
    service.stop()
    yield
    service.start()


@contextmanager
def frozen(service):
    """It takes connections and answers nothing, much as when the network to it is cut."""
    (server := psutil.Process(service.process.pid)).suspend()
    processes = [server, *server.children()]
    try:
        for process in processes:
            process.suspend()
        yield
    finally:
        for process in processes:
            process.resume()


def limited_user(gateway):
    user = gateway.new_user(**LIMITS)
    user.model = "priced"
    return user


def lines_since(gateway, seen):
    return gateway.output[seen:].splitlines()


@pytest.mark.parametrize("outage", [stopped, frozen])
def test_without_postgresql_known_callers_are_answered_and_no_one_else(own_gateway, provider, outage):
    extract_everything(provider)
    with Postgres() as postgres:
        config = config_for(provider, models=PRICED, memory={"recall_timeout_ms": 2000})
        gateway = own_gateway(config, database_url=postgres.new_database()).start()
        callers = [gateway.new_user(), limited_user(gateway)]
        known, revoked, unseen = limited_user(gateway), gateway.new_user(), gateway.new_user()
        assert statuses(revoked) == [200]
        gateway.admin.http.delete(f"/admin/keys/{revoked.key_id}")
        revoked.wait_until_refused()
        assert statuses(known, *callers) == [200] * 3

        with Load(callers) as load:
            load.wait_for_turns(4)
            seen = len(gateway.output)
            with outage(postgres):
                # A recall that is refused, unlike one that has timed out, was not waited for.
                eventually(lambda: known.ask("Hello").memory["recall"] == "degraded", "recall to be degraded")
                turns = [known.ask(f"Hello, number {number}") for number in range(2 * MOST_LOG_LINES)]
                refusal = known.http.post("/memory/v2/entries", json={"content": "Lark uses port 8764"})
                strangers = statuses(revoked, unseen, Caller(gateway.url, "made-up"))
                logged = lines_since(gateway, seen)
            load.wait_for_turns(4)

        assert {(turn.memory["recall"], turn.memory["store"]) for turn in turns} == {("degraded", "degraded")}
        assert {turn.memory["reason"] for turn in turns} == {"store_unavailable"}
        assert (refusal.status_code, "database" in refusal.text) == (503, True)
        assert strangers == [401, 503, 503]
        assert len(logged) <= MOST_LOG_LINES, "\n".join(logged)
        assert {status for kind, status, _ in load.answers if kind == "turn"} == {200}
        assert statuses(known, unseen, revoked) == [200, 200, 401]
        assert len(gateway.rounds(len(turns), key_id=known.key_id, limit=100)) >= len(turns)
        gateway.sql("UPDATE jobs SET due_at = 0 WHERE lease IS NOT NULL")  # rather than wait for those leases' end
        audit = load.audit()
        assert (audit.lost, audit.repeated) == ([], [])
        gateway.kill()


@pytest.mark.usefixtures("embedding_model")
def test_without_redis_each_replica_holds_the_limits_and_says_so(provider, postgres, tmp_path):
    with Redis() as redis:
        config = config_for(provider, models=PRICED, redis_url=redis.url)
        with replicas(tmp_path, config, postgres.new_database()) as (one, other):

            def admitted():
                user = one.new_user(rpm=1)
                return statuses(user, at(other, user)) + statuses(user, at(other, user))

            busy = limited_user(one)
            with Load([busy, at(other, busy)]) as load:
                for outage in (frozen, stopped):
                    load.wait_for_turns(2)
                    with outage(redis):
                        load.wait_for_turns(MOST_LOG_LINES)
                        assert admitted() == [200, 200, 429, 429]
                    eventually(lambda: admitted() == [200, 429, 429, 429], "limits to be shared again")

            assert {status for _, status, _ in load.answers} == {200}
            for gateway in (one, other):
                assert gateway.output.count("counted by each process apart") in (1, 2)
                assert gateway.output.count("warning") <= MOST_LOG_LINES


@pytest.fixture
def small_disk(tmp_path):
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=16m", "tmpfs", tmp_path], capture_output=True).returncode:
        pytest.skip("a tmpfs cannot be mounted")
    yield tmp_path
    subprocess.run(["umount", tmp_path], check=True)


@pytest.mark.usefixtures("embedding_model", "sqlite_only")
def test_a_full_disk_gives_a_clear_error_and_damages_nothing(provider, small_disk):
    """The log is on that disk too."""
    extract_everything(provider)
    with Gateway(small_disk, config_for(provider)) as gateway:
        user, ballast = gateway.start().new_user(), small_disk / "ballast"
        with Load([user]) as load:
            load.wait_for_turns(3)
            with (small_disk / "output.log").open("ab", buffering=0) as log, ballast.open("wb", buffering=0) as file:
                for each in (file, log):
                    with pytest.raises(OSError, check=lambda error: error.errno == errno.ENOSPC):
                        while True:
                            each.write(b"\n" * 4096)

            def refusal():
                response = user.http.post("/memory/v2/entries", json={"content": f"Note {uuid.uuid4()}"})
                return response if response.is_error else None

            refused = eventually(refusal, "a save to fail")
            assert (refused.status_code, "disk is full" in refused.text) == (503, True), refused.text
            eventually(lambda: user.ask(f"I am {uuid.uuid4()}").memory["store"] == "degraded", "saving to be degraded")
            assert user.search("staging port")
            ballast.unlink()
            load.wait_for_turns(3)

        assert {status for kind, status, _ in load.answers if kind == "turn"} == {200}
        gateway.sql("UPDATE jobs SET due_at = 0 WHERE lease IS NOT NULL")
        assert load.audit().repeated == []
        assert not set(load.audit().lost) & {*load.memories, *load.turns[:3], *load.turns[-3:]}
        assert gateway.sql("PRAGMA integrity_check")[0][0] == "ok"
