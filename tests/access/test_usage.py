"""Each physical call is one usage row."""

import pytest

from tests.support.caller import NO_MEMORY, RECALL_ONLY, ok, read_until
from tests.support.gateway import ROUND_USD
from tests.support.replies import Failure, Gate, Reply, Usage


def test_a_round_is_one_row_with_its_tokens_and_cost(gateway, provider, protocol, stream):
    team = gateway.new_team()
    caller = gateway.new_user(team_id=team)
    provider.chat.queue(Reply("Hi.", usage=Usage(100, 40, cached_tokens=30, reasoning_tokens=10)))

    turn = caller.ask("Hello", protocol, stream, model="priced", headers=NO_MEMORY)

    [row] = gateway.rounds(1, request_id=turn.http.headers["x-request-id"])
    expected = {"purpose": "chat", "model": "mock/costly", "requested_model": "priced", "status": 200}
    expected |= {"input_tokens": 100, "output_tokens": 40, "cached_tokens": 30, "cost_usd": pytest.approx(0.18)}
    expected |= {"reasoning_tokens": 0 if protocol == "messages" else 10, "estimated": False}
    expected |= {"key_id": caller.key_id, "user_id": caller.id, "team_id": team}
    assert {name: row[name] for name in expected} == expected


def test_a_known_model_has_a_price_that_is_lower_for_cached_tokens(gateway, provider, user, protocol):
    provider.chat.queue(*(Reply("Hi.", usage=Usage(10_000, 1000, cached_tokens=cached)) for cached in (0, 8000)))

    for _ in range(2):
        user.ask("Hello", protocol, model="mock/gpt-5-mini", headers=NO_MEMORY)

    cached, fresh = (row["cost_usd"] for row in gateway.rounds(2, user_id=user.id))
    assert 0 < cached < fresh < 0.1


def test_an_unpriced_model_is_not_shown_as_free(gateway, user):
    user.ask("Hello", headers=NO_MEMORY)

    [row] = gateway.rounds(1, user_id=user.id)
    assert (row["model"], row["input_tokens"], row["cost_usd"]) == ("mock/small", 11, None)


def test_a_stream_that_does_not_ask_for_usage_is_counted_and_not_sent_it(gateway, user):
    response = user.post("Hello", "chat", True, model="priced", headers=NO_MEMORY)

    [row] = gateway.rounds(1, user_id=user.id)
    assert (row["cost_usd"], row["estimated"]) == (pytest.approx(ROUND_USD), False)
    assert "prompt_tokens" not in response.text


@pytest.mark.parametrize("headers", [NO_MEMORY, RECALL_ONLY], ids=["relayed", "with recall"])
def test_a_dropped_stream_is_charged_by_estimate(gateway, provider, user, protocol, headers):
    user.remember("Always answer briefly", pinned=True)
    provider.chat.queue(Reply("Zebras " * 20, pause=Gate()))

    with user.open_stream("Hello", protocol, model="priced", headers=headers) as response:
        read_until(response.iter_bytes(), b"Zeb")

    [row] = gateway.rounds(1, user_id=user.id)
    assert row["estimated"] is True
    assert min(row["input_tokens"], row["output_tokens"], row["cost_usd"]) > 0


def test_a_providers_refusal_is_a_row_that_costs_nothing(gateway, provider, user, stream):
    provider.chat.queue(Failure(503))

    user.post("Hello", "chat", stream, model="priced", headers=NO_MEMORY)

    retried, row = gateway.rounds(2, user_id=user.id)
    assert (row["status"], row["input_tokens"], row["output_tokens"]) == (503, 0, 0)
    assert not row["cost_usd"]
    assert retried["cost_usd"] == pytest.approx(ROUND_USD)


@pytest.mark.parametrize("count", [-(10**6), 10**30])
def test_absurd_usage_from_a_provider_neither_earns_money_nor_stops_accounting(gateway, provider, user, count):
    provider.chat.queue(Reply("Hi.", usage=Usage(count, count)))

    for _ in range(2):
        user.post("Hello", model="priced", headers=NO_MEMORY)

    usual, absurd = (row["cost_usd"] for row in gateway.rounds(2, user_id=user.id))
    assert usual == pytest.approx(ROUND_USD)
    assert absurd >= 0


def test_embeddings_make_a_row_and_counting_tokens_does_not(gateway, user):
    counted = {"model": "priced", "messages": [{"role": "user", "content": "Hello"}]}

    ok(user.http.post("/v1/messages/count_tokens", json=counted))
    ok(user.http.post("/v1/embeddings", json={"model": "priced", "input": ["one", "two"]}))

    [row] = gateway.rounds(1, user_id=user.id)
    assert (row["purpose"], row["input_tokens"], row["cost_usd"]) == ("embedding", 2, pytest.approx(0.002))


def test_extraction_is_a_row_under_the_request_that_caused_it(gateway, user):
    turn = user.ask("My cat is called Miso")
    user.drain()

    rows = gateway.rounds(2, request_id=turn.http.headers["x-request-id"])
    assert [(row["purpose"], row["key_id"]) for row in rows] == [("extraction", user.key_id), ("chat", user.key_id)]


def test_a_row_names_what_was_recalled_and_by_default_keeps_no_text(gateway, user):
    made, words = user.remember("Project Lark uses staging port 8764"), f"Which port does Lark use? I am {user.id}!"

    request_id = user.ask(words, headers=RECALL_ONLY).http.headers["x-request-id"]

    gateway.rounds(1, request_id=request_id)
    [row] = ok(gateway.admin.http.get(f"/admin/usage/{request_id}"))["rounds"]
    assert (row["memory_ids"], row["request"], row["reply"]) == ([made["memory_id"]], None, None)
    assert gateway.files_holding(words) == []


def test_rows_are_filtered_and_come_newest_first(gateway):
    team = gateway.new_team()
    at_work = gateway.new_user(team_id=team)
    callers = [at_work, gateway.new_key(user_id=at_work.id), gateway.new_key(team_id=team)]
    work, home, service = (caller.post("Hello", headers=NO_MEMORY).headers["x-request-id"] for caller in callers)

    def ids(count, **query):
        return [row["request_id"] for row in gateway.rounds(count, **query)]

    assert ids(2, team_id=team) == [service, work]
    assert ids(2, user_id=at_work.id) == [home, work]
    assert ids(1, key_id=at_work.key_id) == [work]
