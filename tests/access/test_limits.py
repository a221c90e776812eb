"""Rates, concurrency and budgets, for keys, users and teams."""

import time
from concurrent.futures import ThreadPoolExecutor

import openai
import pytest

from tests.support.caller import NO_MEMORY, error_message, ok, read_until
from tests.support.conversation import http_client
from tests.support.gateway import PRICED, ROUND_USD, config_for
from tests.support.replies import Failure, Gate, Reply, Usage
from tests.support.waiting import eventually


def send(caller, *arguments, model="priced"):
    return caller.post("Hello", *arguments, model=model, headers=NO_MEMORY)


def statuses(*callers):
    return [send(caller).status_code for caller in callers]


@pytest.fixture(params=["keys", "users", "teams"])
def limited(request, gateway):
    """Put limits on a new key, user or team. Gives its path and two callers under it."""

    def make(**limits):
        if request.param == "keys":
            caller = gateway.new_user(**limits)
            return f"/admin/keys/{caller.key_id}", caller, caller
        if request.param == "teams":
            team = gateway.new_team(**limits)
            return f"/admin/teams/{team}", gateway.new_user(team_id=team), gateway.new_key(team_id=team)
        caller = gateway.new_user()
        ok(gateway.admin.http.patch(f"/admin/users/{caller.id}", json=limits))
        return f"/admin/users/{caller.id}", caller, gateway.new_key(user_id=caller.id)

    return make


def test_a_refusal_is_429_in_the_routes_envelope_and_never_goes_upstream(gateway, provider, protocol, stream):
    caller = gateway.new_user(rpm=1)
    assert send(caller, protocol, stream).status_code == 200

    refused = send(caller, protocol, stream)

    assert refused.status_code == 429
    assert error_message(refused, protocol)
    assert 1 <= int(refused.headers["retry-after"]) <= 120
    assert refused.headers.get("x-should-retry") != "false"
    assert len(provider.chat.requests) == 1


def test_requests_a_minute_are_shared_by_those_under_the_limit_only(limited, user):
    _, first, second = limited(rpm=2)

    assert statuses(first, second, first, second, user) == [200, 200, 429, 429, 200]


def test_tokens_a_minute_count_what_the_provider_reports(limited, provider):
    _, first, second = limited(tpm=1000)
    provider.chat.queue("Short.", Reply("Long.", usage=Usage(900, 900)))

    assert statuses(first, first, second) == [200, 200, 429]


def test_a_stream_holds_its_place_until_its_client_leaves(limited, provider):
    _, first, second = limited(max_concurrent=1)
    provider.chat.queue(Reply("Slowly does it.", pause=Gate()))

    with first.open_stream("Hello", "chat", headers=NO_MEMORY) as response:
        chunks = response.iter_bytes()
        read_until(chunks, b"data:")
        refused = send(second)

    assert (refused.status_code, "retry-after" in refused.headers) == (429, True)
    eventually(lambda: statuses(second) == [200], "the place to be free")


def test_a_failed_round_gives_its_place_back(gateway, provider):
    caller = gateway.new_user(max_concurrent=1)
    provider.chat.queue(Failure(500), Reply("Cut off.", ending="die"))

    assert [send(caller, model="mock/small").status_code for _ in range(2)] == [500, 502]
    assert send(caller, model="dead/small").status_code == 502
    assert statuses(caller) == [200]


def test_a_request_that_the_team_refuses_uses_nothing_of_the_keys_limits(gateway):
    team = gateway.new_team(rpm=1)
    caller = gateway.new_user(team_id=team, rpm=2, max_concurrent=1)
    assert statuses(caller, caller, caller) == [200, 429, 429]

    ok(gateway.admin.http.patch(f"/admin/teams/{team}", json={"rpm": None}))

    eventually(lambda: statuses(caller) == [200], "the key's second request", timeout_s=5)


def test_embeddings_are_limited_too(gateway):
    caller, body = gateway.new_user(rpm=1), {"model": "mock/small", "input": "Hello"}

    assert [caller.http.post("/v1/embeddings", json=body).status_code for _ in range(2)] == [200, 429]


def test_a_spent_budget_refuses_until_it_is_raised(gateway, limited):
    path, first, second = limited(budget_usd=1.5 * ROUND_USD)

    assert statuses(first, second, first, second) == [200, 200, 429, 429]

    eventually(lambda: ok(gateway.admin.http.get(path))["spent_usd"] == pytest.approx(2 * ROUND_USD), "the spend")
    ok(gateway.admin.http.patch(path, json={"budget_usd": 1}))
    eventually(lambda: statuses(first) == [200], "the new budget to hold")


def test_a_budget_of_nothing_allows_nothing(gateway, protocol):
    refused = send(gateway.new_user(budget_usd=0), protocol)

    assert (refused.status_code, refused.headers["x-should-retry"]) == (429, "false")
    assert "budget" in error_message(refused, protocol)
    assert int(refused.headers["retry-after"]) > 0


def test_a_daily_budget_says_when_it_resets_and_the_sdk_does_not_retry(gateway):
    caller, sent = gateway.new_user(budget_usd=ROUND_USD / 2, budget_period="day"), []
    send(caller)
    http = http_client(event_hooks={"request": [sent.append]})
    sdk = openai.OpenAI(base_url=f"{gateway.url}/v1", api_key=caller.key, max_retries=2, http_client=http)

    with pytest.raises(openai.RateLimitError) as refusal:
        sdk.chat.completions.create(model="priced", messages=[{"role": "user", "content": "Hello"}])

    assert len(sent) == 1
    assert int(refusal.value.response.headers["retry-after"]) == pytest.approx(86400 - time.time() % 86400, abs=60)


def test_parallel_requests_overshoot_a_budget_by_no_more_than_those_in_flight(gateway):
    caller, in_flight = gateway.new_user(budget_usd=4.5 * ROUND_USD), 4

    with ThreadPoolExecutor(in_flight) as pool:
        results = [response.status_code for response in pool.map(send, [caller] * 24)]

    assert set(results) == {200, 429}
    assert 5 <= results.count(200) <= 4 + in_flight


def test_under_a_budget_an_unpriced_model_is_refused(limited, provider):
    _, caller, _ = limited(budget_usd=100)

    refused = send(caller, model="mock/small")

    assert (refused.status_code, refused.json()["error"]["code"]) == (403, "unpriced_model")
    assert provider.chat.requests == []


def test_extraction_is_billed_to_the_key_but_uses_none_of_its_rates(gateway, provider):
    caller = gateway.new_user(rpm=2, tpm=1000)
    provider.extraction.always(Reply('{"facts": []}', usage=Usage(5000, 5000)))

    caller.ask("My cat is called Miso", model="priced")
    caller.drain()

    assert statuses(caller) == [200]
    [billed] = [row for row in gateway.rounds(3, key_id=caller.key_id) if row["purpose"] == "extraction"]
    assert billed["cost_usd"] == pytest.approx(15)


def test_a_job_waits_while_the_budget_is_spent(gateway, provider):
    caller = gateway.new_user(budget_usd=ROUND_USD / 2)

    caller.ask("My cat is called Miso", model="priced")
    bystander = gateway.new_user()
    bystander.ask("My dog is called Rex")
    bystander.drain()

    assert "Miso" not in provider.extracted_user_text
    assert (caller.jobs()["pending"], caller.jobs()["failed"]) == (1, 0)
    ok(caller.http.post("/memory/v2/erase", json={"user_id": caller.id}))  # or the job would outlast the test


def test_workers_share_limits_and_spend_outlives_a_shutdown(own_gateway, provider):
    config = config_for(provider, models=PRICED, memory={"enabled": False})
    gateway = own_gateway(config, arguments=["--workers", "2"]).start()
    try:
        rated, budgeted = gateway.new_user(rpm=6), gateway.new_user(budget_usd=ROUND_USD / 2)
        with ThreadPoolExecutor(6) as pool:
            results = [response.status_code for response in pool.map(send, [rated] * 40)]
        assert statuses(budgeted) == [200]
    finally:
        gateway.stop()  # killing the parent would leave its workers
    assert set(results) == {200, 429}
    assert results.count(200) <= 6

    gateway.arguments = []
    gateway.start()

    assert len(gateway.usage(key_id=budgeted.key_id)) == 1
    assert statuses(budgeted) == [429]
