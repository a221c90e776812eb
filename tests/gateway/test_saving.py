"""A finished turn becomes a durable job, is pending until it is extracted, and then leaves only facts."""

import json
import re

import pytest

from tests.support.caller import read_until
from tests.support.gateway import config_for
from tests.support.replies import Fact, Failure, Gate, Raw, Reply, facts_json
from tests.support.waiting import eventually
from tests.support.wire import every_pair

SAID = "My cat is called Miso"
CAT = Fact("The user's cat is called Miso", quote=SAID, kind="personal")
QUESTION = "What is my cat called?"
ONLY_RECALL = {"x-loregate-memory-policy": "recall_only"}


@every_pair
def test_the_extractor_gets_the_turn_its_date_and_a_schema(provider, user, protocol, stream):
    provider.chat.queue(Reply("A fine name.", thinking="Private musings."))
    provider.extracts(CAT)

    user.ask(SAID, protocol, stream, system="You are Orbit.")
    user.drain()

    [request] = provider.extraction.requests
    [turn] = request.turns
    assert (turn["user"], turn["assistant"]) == (SAID, "A fine name.")
    assert re.fullmatch(r"\d{4}-\d\d-\d\d", turn["date"])
    assert (request.json["model"], bool(request.json.get("stream"))) == ("small", False)
    assert "json_schema" in request.text
    assert not re.search("Orbit|musings", request.text)
    [entry] = user.entries()
    assert (entry["content"], entry["evidence"], entry["speaker"]) == (CAT.content, SAID, "user")


def test_a_failed_or_broken_reply_saves_nothing(provider, user, protocol, stream):
    for answer in [Failure(400), *(Reply("Half of this", ending=ending) for ending in ("die", "truncate", "error"))]:
        provider.chat.always(answer)
        user.post(SAID, protocol, stream)
    user.drain()

    assert len(provider.chat.requests) >= 4
    assert provider.extraction.requests == []
    assert user.entries(status="pending") == []


@every_pair
def test_a_stream_that_the_client_drops_saves_nothing_but_keeps_its_place_in_the_ledger(provider, user, protocol):
    user.remember("The user's cat eats salmon")
    provider.chat.queue(Reply("Early and belated", pause=Gate()))
    with user.open_stream(SAID, protocol) as response:
        read_until(response.iter_bytes(), b"Early")
    dropped = provider.chat.last
    eventually(lambda: dropped.hung_up, "the upstream call to be cancelled")

    def resumes_in_place():
        chat = user.conversation(protocol, headers=ONLY_RECALL)
        chat.add("user", SAID)
        chat.add("assistant", "Early")
        chat.say("Go on")
        return "salmon" in provider.chat.last.user_texts[0]

    assert eventually(resumes_in_place, "the dropped turn's recall to be restored", timeout_s=10)
    user.drain()
    assert provider.extraction.requests == []


def test_a_turn_is_pending_until_it_is_extracted(provider, user):
    provider.extracts(CAT)
    extraction = provider.extraction.hold()

    user.ask(SAID)
    assert (user.contents(status="pending"), user.contents()) == ([SAID], [])

    extraction.open()
    user.drain()
    assert (user.contents(status="pending"), user.contents()) == ([], [CAT.content])


def test_a_turn_without_facts_leaves_nothing_to_recall(provider, user):
    user.ask(SAID)
    user.drain()

    assert len(provider.extraction.requests) == 1
    assert "Miso" not in user.ask(QUESTION).text


def test_a_pending_turn_is_not_recalled_into_a_request_that_holds_it(provider, user, protocol):
    provider.extraction.hold()
    provider.chat.always("I see.")
    chat = user.conversation(protocol)
    chat.say(SAID)

    assert chat.say(QUESTION).recalled == 0
    assert provider.chat.last.text.count("Miso") == 1


def test_a_mere_question_is_not_recalled(provider, user):
    provider.extraction.hold()
    user.ask("Which staging port does project Lark use?")

    assert user.ask("What is project Lark's staging port?").recalled == 0


def test_the_administrators_guidance_steers_extraction_and_nothing_is_pending(gateway, provider, user):
    gateway.change_settings(capture_instructions="Keep only decisions about deployments.")
    provider.extraction.hold()

    user.ask(SAID)

    assert "Keep only decisions about deployments." in provider.extraction.wait_for().system
    assert "Miso" not in user.ask(QUESTION).text


def test_a_resent_turn_saves_once(provider, user, protocol):
    provider.extracts(CAT)
    chat = user.conversation(protocol)

    chat.say(SAID)
    chat.regenerate()
    user.drain()
    chat.regenerate()
    user.drain()

    assert user.contents() == [CAT.content]
    assert provider.extracted_user_text.count(SAID) == 1


def test_a_deleted_memory_does_not_come_back_with_a_resent_turn(provider, user):
    provider.extracts(CAT)
    chat = user.conversation()
    chat.say(SAID)
    user.drain()
    user.http.delete(f"/memory/v2/entries/{user.entries()[0]['memory_id']}").raise_for_status()

    chat.regenerate()
    user.drain()

    assert user.entries() == []


def test_waiting_turns_of_a_conversation_share_one_call_to_the_extraction_model(own_gateway, provider):
    memory = {"extraction_delay_ms": (delay_ms := 600_000), "extraction_model": "mock/large"}
    gateway = own_gateway(config_for(provider, memory=memory)).start()
    user = gateway.new_user()
    provider.chat.always("Noted.")
    provider.extracts(CAT, Fact("The user lives in Ghent", quote="I live in Ghent"))
    chat = user.conversation()

    chat.say(SAID)
    chat.say("I live in Ghent")
    gateway.sql("UPDATE jobs SET due_at = due_at - :delay", delay=delay_ms * 1000)
    user.drain()

    [request] = provider.extraction.requests
    assert [turn["user"] for turn in request.turns] == [SAID, "I live in Ghent"]
    assert request.json["model"] == "large"
    assert len(user.entries()) == 2


@pytest.mark.parametrize(
    "first_answer",
    ['{"facts": [{"quote": "My cat', f"```json\n{facts_json(CAT)}\n```", json.dumps({"facts": 7}), Failure(503)],
    ids=["broken JSON", "code fence", "wrong shape", "provider error"],
)
def test_a_poor_first_answer_from_the_extractor_is_read_or_retried(provider, user, first_answer):
    provider.extraction.queue(first_answer)
    provider.extracts(CAT)

    user.ask(SAID)
    user.drain()

    assert user.contents() == [CAT.content]
    assert user.jobs()["failed"] == 0


def test_a_job_that_keeps_failing_shows_as_failed(provider, user):
    provider.extraction.always("I would rather not.")

    user.ask(SAID)
    user.drain()

    jobs = user.jobs()
    assert (jobs["failed"], len(jobs["failures"])) == (1, 1)
    assert len(provider.extraction.requests) == 5
    assert user.entries() == []


def test_a_job_that_a_shutdown_interrupted_runs_after_the_next_start(own_gateway, provider):
    gateway = own_gateway().start()
    user = gateway.new_user()
    provider.extracts(CAT)
    extraction = provider.extraction.hold()
    user.ask(SAID)
    provider.extraction.wait_for()

    gateway.stop()
    extraction.open()
    gateway.start()
    user.drain()

    assert user.contents() == [CAT.content]


def test_an_extractions_error_with_a_nul_in_it_is_tried_again(provider, user):
    failed = {"status": "failed", "output": [], "error": {"message": "bad \0 token"}}
    provider.extraction.queue(Raw(json.dumps(failed).encode()))
    provider.extracts(CAT)

    user.ask(SAID, model="only-responses/small")
    user.drain()

    assert (user.contents(), len(provider.extraction.requests)) == ([CAT.content], 2)
