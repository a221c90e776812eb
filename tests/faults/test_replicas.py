"""What is done on one process holds on the other, however the two are arranged."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.faults.fleet import at, each_worker, replicas, statuses
from tests.faults.load import Load, extract_everything
from tests.support.caller import NO_MEMORY, RECALL_ONLY, read_until
from tests.support.gateway import PRICED, ROUND_USD, Gateway, config_for
from tests.support.replies import Gate, Reply
from tests.support.stateful import Stateful
from tests.support.waiting import eventually

pytestmark = pytest.mark.slow

STORED = "Project Lark uses staging port 8764"
QUESTION = "Which staging port does project Lark use?"


@pytest.fixture(scope="module", params=["postgresql and redis", "postgresql", "one sqlite file", "workers"])
def started(request, shared_provider, embedding_model, tmp_path_factory):
    folder, config = tmp_path_factory.mktemp("fleet"), config_for(shared_provider, models=PRICED)
    if request.param == "workers":
        with Gateway(folder, config | {"workers": 2}) as gateway, each_worker(gateway.start()) as pair:
            yield pair
        return
    if "redis" in request.param:
        config["redis_url"] = request.getfixturevalue("redis").url
    url = f"sqlite:///{folder}/shared.db"
    if "postgresql" in request.param:
        url = request.getfixturevalue("postgres").new_database()
    with replicas(folder, config, url) as pair:
        if "sqlite" in request.param:
            eventually(lambda: all("another process" in each.output for each in pair), "each to notice the other")
        yield pair


@pytest.fixture
def pair(started, provider):
    yield started
    provider.release()
    started[0].reset()


def user_of_both(pair, **limits):
    user = pair[0].new_user(**limits)
    return at(pair[0], user), at(pair[1], user)


def recalled(caller):
    return caller.ask(QUESTION, headers=RECALL_ONLY).recalled


def test_a_save_and_a_deletion_hold_at_once(pair):
    here, there = user_of_both(pair)
    assert recalled(there) == 0

    entry = here.remember(STORED)
    assert (recalled(there), recalled(here)) == (1, 1)

    assert there.http.delete(f"/memory/v2/entries/{entry['memory_id']}").is_success
    assert (recalled(here), recalled(there)) == (0, 0)


def test_a_revocation_reaches_a_cached_key(pair):
    here, there = user_of_both(pair)
    assert statuses(here, there) == [200, 200]

    assert pair[0].admin.http.delete(f"/admin/keys/{here.key_id}").is_success

    assert there.http.get("/memory/v2/entries").status_code == 401
    there.wait_until_refused()


def test_a_change_of_settings_reaches_the_other(pair):
    here, there = user_of_both(pair)
    here.remember(STORED)
    assert recalled(there) == 1

    pair[0].change_settings(enabled=False, read={"enabled": False})

    assert recalled(there) == 0
    eventually(lambda: there.ask("Hello").memory["store"] != "active", "saving to be off", timeout_s=5)
    pair[0].reset()
    eventually(lambda: there.ask("Hello").memory["store"] == "active", "saving to be on", timeout_s=5)


def test_a_conversation_goes_on_at_the_other_with_its_ledger(pair, provider, protocol):
    here, there = user_of_both(pair)
    here.remember(STORED)
    provider.chat.always(Reply("I see.", thinking="Let me think."))
    begun, continued = here.conversation(protocol, True), there.conversation(protocol, True)

    begun.say(QUESTION)
    continued.history = begun.history
    continued.say("Thanks")

    first, second = provider.chat.requests
    assert "8764" in first.memory_block
    assert second.starts_with(first)


def test_a_stored_response_is_continued_and_deleted_at_the_other(pair, provider):
    here, there = (Stateful(caller, stream=True) for caller in user_of_both(pair))

    first = here.say("My name is Ada")
    second = there.say("What is my name?", after=first)

    assert "Ada" in provider.chat.last.user_texts[0]
    assert here.is_readable(second)
    there.sdk.responses.delete(second.id)
    assert not here.is_readable(second)


@pytest.mark.parametrize("limit", [{"rpm": 3}, {"budget_usd": 2.5 * ROUND_USD}], ids=["rate", "budget"])
def test_a_limit_is_not_multiplied(pair, limit):
    here, there = user_of_both(pair, **limit)

    assert statuses(here, there, here, there, here) == [200, 200, 200, 429, 429]


def test_a_race_lets_no_more_in_than_the_rate(pair):
    with ThreadPoolExecutor(8) as threads:
        answers = [status for (status,) in threads.map(statuses, user_of_both(pair, rpm=5) * 8)]

    assert sorted(answers) == [200] * 5 + [429] * 11


def test_a_stream_holds_its_place_at_both_until_it_ends(pair, provider):
    here, there = user_of_both(pair, max_concurrent=1)
    provider.chat.queue(Reply("Slowly does it.", pause=Gate()))

    with here.open_stream("Hello", "chat", headers=NO_MEMORY) as response:
        chunks = response.iter_bytes()
        read_until(chunks, b"data:")
        assert statuses(there) == [429]

    eventually(lambda: statuses(there) == [200], "the place to be free", timeout_s=5)
    assert statuses(here, there, here) == [200] * 3


def test_each_turn_is_extracted_by_one_of_them(pair, provider):
    extract_everything(provider)
    with Load([*user_of_both(pair), *user_of_both(pair)]) as load:
        load.wait_for_turns(8)
    load.callers = load.callers[::2]

    audit = load.audit()

    assert (audit.lost, audit.repeated) == ([], [])
    assert [provider.extracted_user_text.count(mark) for mark in load.turns] == [1] * audit.turns
