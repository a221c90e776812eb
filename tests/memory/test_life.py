"""A memory's life: said again, replaced, restored, expired, kept as a transcript, erased."""

import uuid
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from tests.memory.test_import import ENTRIES, counts, send
from tests.support.caller import RECALL_ONLY, ok
from tests.support.replies import Fact, facts_json

ERASE = "/memory/v2/erase"


def tell(provider, user, words, relation="new", known=None):
    """The extractor gives the user's words as a fact, in this relation to a known one."""
    fact = Fact(words, quote=words, relation=relation)
    provider.chat.queue("Noted.")
    provider.extraction.always(lambda asked: facts_json(replace(fact, known_id=known and asked.known[known])))
    user.ask(words)
    user.drain()


def history(user, entry):
    return ok(user.http.get(f"{ENTRIES}/{entry['memory_id']}/history"))


def found(user, query, **fields):
    return [result["content"] for result in user.search(query, **fields)]


def recalled(provider, user, question):
    user.ask(question, headers=RECALL_ONLY)
    return provider.chat.last.text


def test_a_restated_fact_is_one_memory_with_two_sources(provider, user):
    tell(provider, user, "I like oolong")
    tell(provider, user, "Oolong is a tea I like", "repeats", "I like oolong")

    [entry] = user.entries()
    assert [source["quote"] for source in history(user, entry)["sources"]] == [
        "I like oolong",
        "Oolong is a tea I like",
    ]


@pytest.mark.parametrize(
    ("first", "second"),
    [("The service uses port 8081", "The service uses port 8082"), ("I like olives", "I do not like olives")],
)
def test_different_facts_stay_apart_even_if_the_extractor_calls_one_a_repeat(provider, user, first, second):
    tell(provider, user, first)
    tell(provider, user, second, "repeats", first)

    assert user.contents() == [second, first]


def test_parallel_saves_over_two_workers_give_one_memory(own_gateway):
    gateway = own_gateway(arguments=["--workers", "2"]).start()
    try:
        user = gateway.new_user()
        with ThreadPoolExecutor(20) as threads:
            saved = list(threads.map(user.remember, ["My cat is Miso"] * 20))
            reports = list(threads.map(lambda _: send(user, [{"content": "My dog is Rex"}]), range(20)))

        assert len({entry["memory_id"] for entry in saved}) == 1
        assert sum(report["imported"] for report in reports) == 1
        assert user.contents() == ["My dog is Rex", "My cat is Miso"]
    finally:
        gateway.stop()  # killing the parent would leave its workers


def test_as_of_finds_what_held_then_whichever_was_saved_first(provider, user):
    ghent = user.remember("I moved to Ghent", key="home", occurred_at="2024-06-01")
    user.remember("I live in Porto", key="home", occurred_at="2024-01-10")
    question = "Where do I live?"

    assert found(user, question) == found(user, question, as_of="2024-06-01") == ["I moved to Ghent"]
    assert found(user, question, as_of="2024-03-01") == ["I live in Porto"]
    assert found(user, question, as_of="2024-03-01", relevant_only=True) == ["I live in Porto"]
    assert found(user, question, as_of="2023-01-01") == []
    assert [entry["content"] for entry in history(user, ghent)["replaced"]] == ["I live in Porto"]


def test_a_changed_taste_replaces_the_old_one_and_that_can_be_undone(provider, user):
    tell(provider, user, "I love olives")
    tell(provider, user, "I can't stand olives now", "replaces", "I love olives")
    assert found(user, "olives") == ["I can't stand olives now"]
    [old] = user.entries(status="superseded")

    restored = ok(user.http.post(f"{ENTRIES}/{old['memory_id']}/restore"))

    assert (restored["status"], restored["superseded_by"]) == ("active", None)
    assert "I love olives" in recalled(provider, user, "What do I think of olives?")
    assert user.http.post(f"{ENTRIES}/{old['memory_id']}/restore").status_code == 409


def test_facts_that_only_resemble_each_other_all_stay(provider, user):
    facts = ["Atlas uses Postgres", "Atlas runs in Dublin", "Borealis uses MySQL"]
    for fact in facts:
        tell(provider, user, fact)

    assert user.contents() == facts[::-1]


def test_an_imported_turn_is_recalled_with_its_own_date_and_calls_no_model(provider, user):
    turn = {"conversation": "c", "speaker": "user", "content": "I signed the lease yesterday"}
    send(user, [turn | {"occurred_at": "2024-03-10"}])
    assert (provider.requests, user.jobs()["pending"]) == ([], 0)

    assert "2024-03-10" in recalled(provider, user, "When did I sign the lease?")


def test_an_expired_memory_is_found_only_as_of_its_time_and_can_be_said_again(user):
    user.remember("I am staying in Lisbon", occurred_at="2024-01-01", expires_at="2024-02-01")
    assert (found(user, "Lisbon"), found(user, "Lisbon", as_of="2024-01-15")) == ([], ["I am staying in Lisbon"])

    again = user.remember("I am staying in Lisbon")

    assert [result["memory_id"] for result in user.search("Lisbon")] == [again["memory_id"]]


def test_a_pin_ends_when_it_is_replaced_expires_or_is_taken_off(provider, user):
    user.remember("Answer in French", key="language", pinned=True)
    user.remember("Answer in verse", pinned=True, occurred_at="2024-01-01", expires_at="2024-02-01")
    dutch = user.remember("Answer in Dutch", key="language", pinned=True)
    prompt = recalled(provider, user, "what is 17 x 3?")
    assert [word in prompt for word in ("French", "verse", "Dutch")] == [False, False, True]

    ok(user.http.put(f"{ENTRIES}/{dutch['memory_id']}", json={"pinned": False}))

    assert "Dutch" not in recalled(provider, user, "what is 18 x 3?")


@pytest.mark.parametrize("keep", [False, True])
def test_transcripts_are_kept_only_when_asked_for_and_go_with_their_fact(gateway, provider, user, keep):
    assert gateway.settings()["keep_transcripts"] is False
    gateway.change_settings(keep_transcripts=keep)
    name = f"Miso{uuid.uuid4().hex}"
    said, reply = f"My cat is called {name}, and she sleeps all day", "Older animals often need more rest."
    provider.extracts(Fact(f"The user's cat is called {name}", quote=f"My cat is called {name}"))
    provider.chat.queue(reply)
    user.ask(said)
    user.drain()

    [fact] = [line for line in user.export() if not line["verbatim"]]
    kept = [(line["speaker"], line["content"]) for line in user.export() if line["verbatim"]]
    assert kept == ([("user", said), ("assistant", reply)] if keep else [])
    user.http.delete(f"{ENTRIES}/{fact['memory_id']}").raise_for_status()
    assert (user.export(), gateway.files_holding(name)) == ([], [])


def test_an_erasure_during_an_extraction_leaves_no_byte_of_any_stage_of_life(gateway, provider, user):
    words = [f"w{uuid.uuid4().hex}" for _ in range(6)]
    edited = user.remember(f"My locker is {words[0]}", evidence=words[1])
    ok(user.http.put(f"{ENTRIES}/{edited['memory_id']}", json={"content": f"My locker is {words[2]}"}))
    send(user, [{"content": words[3], "status": "superseded"}, {"content": words[4], "subject": "ann"}])
    provider.extracts(Fact(f"My locker code is {words[5]}", quote=f"My locker code is {words[5]}"))
    gate = provider.extraction.hold()
    assert words[2] in user.ask(f"My locker code is {words[5]}", "responses").text
    gate.wait_until_reached()
    assert all(map(gateway.files_holding, words))

    ok(user.http.post(ERASE, json={"user_id": user.id}))
    gate.open()
    gateway.rounds(2, key_id=user.key_id)
    user.drain()

    assert (user.export(), user.search("locker"), user.entries(status="pending")) == ([], [], [])
    assert [word for word in words if gateway.files_holding(word) or word in gateway.output] == []


def test_hundreds_of_memories_can_all_be_listed_exported_and_erased(gateway, user):
    mark = uuid.uuid4().hex[:12]
    facts = [f"Shelf {number} {mark}" for number in range(450)]
    assert counts(send(user, [{"content": fact, "created_at": "2024-01-01"} for fact in facts])) == (450, 0, 0)

    listed, cursor = [], {}
    while page := user.entries(limit=200, **cursor):
        listed += [entry["content"] for entry in page]
        cursor = {"before_updated_at": page[-1]["updated_at"], "before_memory_id": page[-1]["memory_id"]}

    assert sorted(listed) == sorted(facts)
    assert [line["content"] for line in user.export()] == facts
    assert ok(user.http.post(ERASE, json={"user_id": user.id})) == {"erased": 450}
    assert (user.export(), gateway.files_holding(mark)) == ([], [])
