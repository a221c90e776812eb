"""Retry and fallback over an alias's targets."""

import itertools
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.caller import error_message
from tests.support.gateway import ROUND_USD, Gateway, config_for
from tests.support.replies import Failure, Gate, Raw, Reply
from tests.support.waiting import eventually
from tests.support.wire import WIRES

# What the gateway learns of a target outlasts a test, so each takes an alias with targets of its own.
ALIASES = 50
_numbers = itertools.count()


@pytest.fixture(scope="module")
def routed(shared_provider, tmp_path_factory):
    models = {}
    for n in range(ALIASES):
        models[f"pair{n}"] = {
            "targets": [f"mock/first-{n}", f"local/second-{n}"],
            "input_price": 1000,
            "output_price": 2000,
        }
        models[f"cheap{n}"] = {"targets": [f"local/second-{n}"], "input_price": 100, "output_price": 200}
    models["brief"] = {"targets": ["mock/first-brief", "local/second-brief"], "cooldown_s": 0.2}
    config = config_for(shared_provider, providers={"local": shared_provider.config(protocols=["chat"])}, models=models)
    with Gateway(tmp_path_factory.mktemp("gateway"), config, memory=False) as gateway:
        yield gateway.start()


@pytest.fixture
def user(routed, provider):
    caller = routed.new_user()
    caller.model = f"pair{next(_numbers)}"
    return caller


def tried(provider):
    return [request.json["model"].partition("-")[0] for request in provider.chat.requests]


def test_a_failing_target_gives_way_to_the_next_and_cools_down(provider, user, protocol, stream):
    provider.chat.queue(Failure(503))

    assert [user.ask(words, protocol, stream).text for words in ("One", "Two")] == ["One", "Two"]

    assert tried(provider) == ["first", "second", "second"]
    assert [request.protocol for request in provider.chat.requests] == [protocol, "chat", "chat"]


@pytest.mark.parametrize("status", [401, 404, 429, 529])
def test_what_is_the_targets_fault_falls_back(provider, user, status):
    provider.chat.queue(Failure(status))

    assert user.ask("Hello").text == "Hello"
    assert tried(provider) == ["first", "second"]


@pytest.mark.parametrize("status", [400, 403, 413, 422])
def test_what_the_client_got_wrong_is_not_retried_and_cools_nothing(provider, user, status):
    provider.chat.queue(Failure(status, "Your mistake."))

    response = user.post("Hello")
    user.ask("Hello")

    assert (response.status_code, error_message(response, "chat")) == (status, "Your mistake.")
    assert tried(provider) == ["first", "first"]


def test_when_every_attempt_fails_the_client_gets_the_last_error(provider, user):
    provider.chat.queue(Failure(), Failure(), Failure(), Failure(503, "The last."))

    response = user.post("Hello", "messages")

    assert (response.status_code, error_message(response, "messages")) == (503, "The last.")
    assert tried(provider) == ["first", "second"] * 2


@pytest.mark.parametrize("header", [{"retry-after": "0.6"}, {"retry-after-ms": "600"}], ids=str)
def test_a_short_retry_after_is_waited_out(provider, user, header):
    asked = []
    provider.chat.queue(
        *(lambda _, a=a: asked.append(time.monotonic()) or a for a in (Failure(429, headers=header), "Hi"))
    )

    assert user.ask("Hello", model=user.model.replace("pair", "cheap")).text == "Hi"
    assert asked[1] - asked[0] >= 0.6


@pytest.mark.parametrize("wait", ["120", "Fri, 01 Jan 2100 00:00:00 GMT"])
def test_a_long_retry_after_is_the_clients_to_wait_and_the_target_is_left_alone(provider, user, wait):
    provider.chat.queue(Failure(429, headers={"retry-after": wait}))

    first, second = (user.post("Hello", model=user.model.replace("pair", "cheap")) for _ in range(2))

    assert (first.status_code, first.headers["retry-after"], second.status_code) == (429, wait, 429)
    assert int(second.headers["retry-after"]) > 60
    assert len(provider.chat.requests) == 1


def test_each_attempt_is_a_round_priced_as_its_own_target(routed, provider, user):
    provider.chat.queue("Hi", Failure(503))

    turns = [user.ask("Hello") for _ in range(2)]

    rows = [
        row
        for count, turn in enumerate(turns, 1)
        for row in routed.rounds(count, request_id=turn.http.headers["x-request-id"])
    ]
    assert sorted((row["model"].partition("-")[0], row["status"], row["cost_usd"]) for row in rows) == [
        ("local/second", 200, pytest.approx(ROUND_USD / 10)),
        ("mock/first", 200, pytest.approx(ROUND_USD)),
        ("mock/first", 503, 0),
    ]


def test_a_conversation_stays_on_its_fallback_while_that_is_healthy(provider, user, protocol):
    provider.chat.queue(Failure(503))
    chat = user.conversation(protocol, model="brief")
    chat.say("Hello")
    eventually(lambda: user.ask("Another", model="brief") and tried(provider)[-1] == "first", "the cooling to end")
    provider.chat.requests.clear()

    chat.say("Still here")
    provider.chat.queue(Failure(503))
    chat.say("Moving")
    chat.say("Settled")

    assert tried(provider) == ["second", "second", "first", "first"]


@pytest.mark.parametrize("fault", ["error event", "nothing"])
def test_a_stream_that_fails_before_its_first_byte_falls_back(provider, user, protocol, fault):
    body = WIRES[protocol].error_event("Overloaded.").encode() if fault == "error event" else b""
    provider.chat.queue(Raw(body, content_type="text/event-stream"))

    assert user.ask("Hello", protocol, True).text == "Hello"
    assert tried(provider) == ["first", "second"]


def test_an_overflow_within_a_stream_is_the_clients_error(provider, user, protocol):
    event = WIRES[protocol].error_event("Your input exceeds the context window.")
    provider.chat.queue(Raw(event.encode(), content_type="text/event-stream"))

    assert user.post("Hello", protocol, True).status_code == 400
    assert tried(provider) == ["first"]


def test_a_stream_that_fails_after_its_first_byte_is_not_tried_again(provider, user, protocol):
    provider.chat.queue(Reply("Half of this", ending="die"))

    response = user.post("Hello", protocol, True)

    assert b"Half" in response.content and b'"error"' in response.content
    assert tried(provider) == ["first"]


def test_a_fallback_that_cannot_take_the_request_is_passed_over(provider, user):
    provider.chat.queue(Failure(503))

    assert user.ask("Hello", "messages", extra={"inference_geo": "us"}).text == "Hello"
    assert tried(provider) == ["first", "first"]


def test_an_earlier_requests_success_does_not_lift_a_retry_after(provider, user):
    user.model = user.model.replace("pair", "cheap")
    provider.chat.queue(Reply("At last.", hold=(gate := Gate())), Failure(429, headers={"retry-after": "600"}))
    with ThreadPoolExecutor() as threads:
        earlier = threads.submit(user.ask, "One")
        gate.wait_until_reached()
        assert user.post("Two").status_code == 429
        gate.open()

    assert (earlier.result().text, user.post("Three").status_code) == ("At last.", 429)
    assert len(provider.chat.requests) == 2
