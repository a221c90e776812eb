"""Hooks and prompt logging, which are both off unless the configuration asks for them."""

import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.support.caller import NO_MEMORY, RECALL_ONLY, error_message, ok
from tests.support.gateway import Gateway, config_for
from tests.support.replies import Fact

ROOT = Path(__file__).parents[2]
ENTRIES = "/memory/v2/entries"
FACT = "Project Lark uses staging port 8764"
QUESTION = "Which staging port does project Lark use?"


@pytest.fixture(scope="module")
def shared_gateway(shared_provider, embedding_model, tmp_path_factory):
    hooks = [f"{ROOT}/examples/guardrail.py:Guardrail", "hooks:Scripted"]
    config = config_for(shared_provider, hooks=hooks, log_prompts=True)
    folder = tmp_path_factory.mktemp("gateway")
    (folder / "hooks.py").write_bytes((ROOT / "tests/support/hooks.py").read_bytes())
    with Gateway(folder, config, env={"PYTHONPATH": str(folder)}) as gateway:
        yield gateway.start()


def logged(gateway, turn, count=1):
    request_id = turn.http.headers["x-request-id"]
    gateway.rounds(count, request_id=request_id)
    return {row["purpose"]: row for row in ok(gateway.admin.http.get(f"/admin/usage/{request_id}"))["rounds"]}


def test_a_refused_round_is_403_and_is_neither_sent_nor_saved(provider, user, protocol, stream):
    response = user.post("The merger is CONFIDENTIAL", protocol, stream)

    assert response.status_code == 403
    assert "confidential" in error_message(response, protocol).lower()
    assert (provider.requests, user.export(), user.jobs()["pending"]) == ([], [], 0)


def test_embeddings_and_token_counts_pass_the_hooks_too(provider, user):
    counted = {"model": "mock/small", "messages": [{"role": "user", "content": "CONFIDENTIAL"}]}

    assert user.http.post("/v1/embeddings", json={"model": "mock/small", "input": "CONFIDENTIAL"}).status_code == 403
    assert user.http.post("/v1/messages/count_tokens", json=counted).status_code == 403
    assert provider.requests == []


def test_a_hook_changes_each_round_that_goes_upstream(provider, user, protocol):
    request_id = user.ask("My label is TAG-ROUND", protocol).http.headers["x-request-id"]
    user.drain()

    assert provider.chat.last.json["seen"] == ["chat", request_id, user.key_id, user.id, protocol]
    assert provider.extraction.last.json["seen"][:4] == ["extraction", request_id, user.key_id, user.id]


def test_a_broken_hook_fails_closed(gateway, provider):
    user = gateway.new_user(max_concurrent=1)

    responses = [user.post("BREAK-ROUND"), user.http.post(ENTRIES, json={"content": "BREAK-SAVE"})]

    assert all(response.status_code >= 500 and "own detail" not in response.text for response in responses)
    assert provider.requests == []
    assert user.post("My label is BREAK-SAVE").status_code == 200
    assert (user.export(), user.jobs()["pending"], provider.extraction.requests) == ([], 0, [])


def test_a_hook_refuses_and_changes_new_and_edited_entries(user):
    made = user.remember("Ask dana@example.com about Lark", evidence="From dana@example.com")
    path = f"{ENTRIES}/{made['memory_id']}"

    assert (made["content"], made["evidence"]) == ("Ask [email] about Lark", "From [email]")
    assert user.http.post(ENTRIES, json={"content": "Lark", "title": "CONFIDENTIAL"}).status_code == 403
    assert user.http.put(path, json={"content": "Lark is CONFIDENTIAL"}).status_code == 403
    ok(user.http.put(path, json={"content": "Ask eli@example.com instead"}))
    assert user.contents() == ["Ask [email] instead"]


def test_a_hook_sees_a_turn_before_it_is_kept_and_each_fact_from_it(provider, user):
    provider.extracts(
        Fact("Lark is CONFIDENTIAL", quote="Lark is secret"), Fact("Lark is led by eli@example.com", quote="leads Lark")
    )

    user.ask("Lark is secret, and dana@example.com leads Lark")
    user.drain()

    assert "dana@example.com" not in provider.extraction.last.text
    assert user.contents() == ["Lark is led by [email]"]
    assert user.jobs()["failed"] == 0


def test_a_hook_that_cannot_be_loaded_stops_start_up(own_gateway, provider):
    gateway = own_gateway(config_for(provider, hooks=["missing.py:Guardrail"]))

    assert gateway.launch().wait(30) != 0
    assert "missing.py" in gateway.output
    assert "Traceback" not in gateway.output


def test_the_log_shows_recalled_memories_by_id_on_every_turn(gateway, provider, user, protocol, stream):
    made = user.remember(f'{FACT}, says the "café" runbook')
    provider.chat.always("Look it up.")
    chat = user.conversation(protocol, stream, headers=RECALL_ONLY)

    for turn in (chat.say(QUESTION), chat.say("Thanks")):
        row = logged(gateway, turn)["chat"]
        request = json.dumps(row["request"])
        assert QUESTION in request
        assert f"[memory {made['memory_id']}]" in request
        assert "runbook" not in request
        assert "Look it up." in json.dumps(row["reply"])
    assert "runbook" in provider.chat.last.text


def test_the_log_holds_no_secrets_and_nothing_of_an_extraction(gateway, user):
    secret = "sk-" + "madeUp0123456789" * 3

    turn = user.ask(f"My cat is called Miso and my key is\n{secret}")
    user.drain()

    rounds = logged(gateway, turn, 2)
    assert "Miso" in json.dumps(rounds["chat"]["request"])
    assert secret not in json.dumps(rounds)
    assert (rounds["extraction"]["request"], rounds["extraction"]["reply"]) == (None, None)
    assert gateway.files_holding(secret) == []


def test_erasing_a_user_deletes_their_logs_even_those_not_yet_written(gateway, user):
    words = f"The locker of {user.id} has a green door"
    kept = gateway.new_user().ask("Hello there", headers=NO_MEMORY)
    erased = user.ask(words, headers=NO_MEMORY)

    ok(gateway.admin.http.post("/memory/v2/erase", json={"user_id": user.id}))

    assert logged(gateway, erased)["chat"]["request"] is None
    assert "Hello there" in json.dumps(logged(gateway, kept))
    assert gateway.files_holding(words) == []


def test_erasing_a_subject_deletes_its_logs(gateway):
    service = gateway.new_key()
    ann, bob = (service.ask("Hello", headers=RECALL_ONLY | {"x-loregate-subject": name}) for name in ("ann", "bob"))

    ok(service.http.post("/memory/v2/erase", json={"subject": "ann"}))

    assert logged(gateway, ann)["chat"]["request"] is None
    assert logged(gateway, bob)["chat"]["request"] is not None


def test_an_admin_erases_a_subject_that_has_logs_but_no_memories(gateway, user):
    subject = f"customer-of-{user.id}"
    turn = user.ask("Hello", headers=NO_MEMORY | {"x-loregate-subject": subject})

    ok(gateway.admin.http.post("/memory/v2/erase", json={"subject": subject}))

    assert logged(gateway, turn)["chat"]["request"] is None


def test_erasing_a_subject_deletes_the_logs_of_its_embeddings(gateway, user):
    words = f"The locker of {user.id} has a green door"
    ok(user.http.post("/v1/embeddings", json={"model": "mock/small", "input": words, "user": "ann"}))

    ok(user.http.post("/memory/v2/erase", json={"subject": "ann"}))

    assert gateway.files_holding(words) == []


def test_a_round_in_flight_during_an_erasure_leaves_no_log_and_no_memory(gateway, provider, user):
    gate = provider.chat.hold()
    provider.extraction.hold()
    with ThreadPoolExecutor(1) as pool:
        asking = pool.submit(user.ask, "My cat is called Miso")
        gate.wait_until_reached()
        ok(gateway.admin.http.post("/memory/v2/erase", json={"user_id": user.id}))
        gate.open()

    assert (logged(gateway, asking.result())["chat"]["request"], user.contents(status="pending")) == (None, [])
