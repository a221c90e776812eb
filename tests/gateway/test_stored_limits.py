"""What stored responses may take, and the settings that decide where history is kept."""

from concurrent.futures import ThreadPoolExecutor

import openai
import pytest

from tests.support import sql_trace
from tests.support.gateway import Gateway, config_for
from tests.support.stateful import Stateful
from tests.support.waiting import PATIENCE_S, eventually

PER_KEY, OWNER_BYTES = 4, 2**18


@pytest.fixture(scope="module")
def small(shared_provider, embedding_model, tmp_path_factory):
    config = config_for(shared_provider, responses={"per_key": PER_KEY, "owner_mb": OWNER_BYTES / 2**20})
    config["memory"]["default_policy"] = "recall_only"
    with Gateway(tmp_path_factory.mktemp("small"), config, python_arguments=["-P", sql_trace.__file__]) as gateway:
        yield gateway.start()


@pytest.fixture(autouse=True)
def _short_replies(provider):
    provider.chat.always("Yes.")


def stored_bytes(gateway, caller):
    sizes = " + ".join(f"coalesce(sum(length({column})), 0)" for column in ("input", "output", "envelope"))
    return gateway.sql(f"SELECT {sizes} FROM responses WHERE key_id = :key", key=caller.key_id)[0][0]


def test_a_long_chain_outlives_eviction_in_linear_space_and_a_fixed_number_of_queries(small, provider):
    caller = small.new_user()
    # Each response repeats its instructions. Those of the evicted must not count towards the owner's bytes.
    client, chain, queries, sizes = Stateful(caller, instructions="Be brief. " * 1000), [None], [], []
    for turn in range(60):
        before = small.output.count("SQL> ")
        chain.append(client.say(f"turn {turn} " + "word " * 100, chain[-1]))
        queries.append(small.output.count("SQL> ") - before)
        sizes.append(stored_bytes(small, caller))

    assert [client.is_readable(each) for each in chain[-PER_KEY - 1 :]] == [False] + [True] * PER_KEY
    assert len(provider.chat.last.user_texts) == 60
    assert sizes[59] - sizes[39] == sizes[39] - sizes[19] > 0
    assert min(queries[-10:]) == min(queries[10:20]) > 0  # background polling falls into some requests


def test_an_owners_oldest_response_makes_room(small):
    caller = small.new_user()
    one, other = Stateful(caller), Stateful(small.new_key(user_id=caller.id))

    made = [(client, client.say("x" * (OWNER_BYTES * 2 // 5))) for client in (one, other, other)]

    assert [client.is_readable(response) for client, response in made] == [False, True, True]


def test_a_response_too_large_to_keep_says_so_and_evicts_nothing(small, stream):
    client = Stateful(small.new_user(), stream)
    first = client.say("Hello")

    large = client.say("x" * OWNER_BYTES, first)

    assert (first.store, large.store, client.is_readable(first)) == (True, False, True)
    with pytest.raises(openai.NotFoundError, match="too large"):
        client.say("Go on", large)


def test_a_parent_that_goes_while_its_follower_is_made_stays_in_its_history(small, provider):
    client = Stateful(small.new_user())
    first, gate = client.say("one"), provider.chat.hold()
    with ThreadPoolExecutor() as pool:
        second = pool.submit(client.say, "two", first)
        gate.wait_until_reached()
        client.sdk.responses.delete(first.id)
        gate.open()

    client.say("three", second.result())

    assert provider.chat.last.user_texts == ["one", "two", "three"]


def test_expiry_holds_at_once_and_the_sweep_spares_what_a_readable_response_needs(small, provider):
    caller = small.new_user()
    client = Stateful(caller)
    alone, parent = client.say("x" * 50_000), client.say("one")
    child = client.say("two", parent)
    aged = "UPDATE responses SET readable_until = readable_until - :day WHERE id IN (:alone, :parent)"
    small.sql(aged, day=24 * 3600 * 10**6, alone=alone.id, parent=parent.id)

    assert [client.is_readable(each) for each in (alone, parent, child)] == [False, False, True]
    assert stored_bytes(small, caller) > 50_000
    small.restart()  # which sweeps
    eventually(lambda: stored_bytes(small, caller) < 50_000, "the sweep")
    client.say("three", child)
    assert provider.chat.last.user_texts == ["one", "two", "three"]


@pytest.mark.parametrize(
    "settings",
    [{"history": "none", "short_term_memory": {"enabled": True}}, {"database_url": "sqlite:///:memory:", "workers": 2}],
)
def test_settings_that_cannot_work_together_stop_start_up(own_gateway, provider, settings):
    gateway = own_gateway(config_for(provider, **settings))

    assert gateway.launch().wait(PATIENCE_S) != 0
    assert all(name in gateway.output for name in settings)
    assert "Traceback" not in gateway.output


def test_without_history_state_is_the_providers(own_gateway, provider):
    client = Stateful(own_gateway(config_for(provider, history="none")).start().new_user())

    first = client.say("one")
    client.say("two", first)

    assert provider.chat.last.json["previous_response_id"] == first.id
    with pytest.raises(openai.BadRequestError, match="history"):
        client.sdk.conversations.create()


def test_a_database_in_memory_serves_parallel_requests_and_leaves_no_file(own_gateway, provider):
    gateway = own_gateway(config_for(provider, database_url="sqlite:///:memory:")).start()

    def converse(number):
        caller, last = gateway.new_user(), None
        caller.remember(f"Project Lark uses staging port {number}")
        client = Stateful(caller, stream=number % 2)
        for turn in range(5):
            last = client.say(f"Which staging port does Lark use, {turn}?", last)
        caller.drain()
        return len(client.sdk.responses.input_items.list(last.id).data)

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(converse, range(8))) == [9] * 8
    assert all("uses staging port" in request.text for request in provider.chat.requests)
    assert [file for file in gateway.folder.rglob("*") if "loregate.db" in file.name or "memory" in file.name] == []
