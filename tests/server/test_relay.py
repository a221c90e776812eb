"""The gateway passes requests and replies on as they are."""

import json
import socket

import openai
import pytest

from tests.support.caller import ok, read_until
from tests.support.conversation import MODEL, Image, http_client
from tests.support.gateway import PROVIDER_KEY
from tests.support.replies import Failure, Gate, Raw, Reply, ToolCall
from tests.support.sse import parse_events
from tests.support.waiting import eventually
from tests.support.wire import PATHS, WIRES, every_pair

UNKNOWN = {"future_option": {"nested": [1, 2.5, None, "é"], "big": 2**70}}


@pytest.fixture(params=["none", "store_and_recall"], ids=["plain", "with memory"])
def policy(request):
    return {"x-loregate-memory-policy": request.param}


@every_pair
def test_thinking_text_calls_and_usage_reach_the_sdk(provider, user, protocol, stream, policy):
    calls = [ToolCall("read", {"path": "naïve 团子.txt"}), ToolCall("list")]
    provider.chat.queue(Reply("Let me look. 🐈", calls, thinking="Two things to do."), "All done.")
    chat = user.conversation(protocol, stream, tools=["read", "list"], headers=policy)

    turn = chat.say("Tidy up")

    assert (turn.thinking, turn.text, turn.tool_calls) == ("Two things to do.", "Let me look. 🐈", calls)
    assert turn.tokens == (None if (protocol, stream) == ("chat", True) else (11, 7))
    assert chat.answer_tools().text == "All done."


def test_with_memory_off_the_provider_sees_the_clients_request(gateway, provider, user, protocol, stream):
    user.remember("Project Lark uses staging port 8764", pinned=True)
    gateway.change_settings(enabled=False, read={"enabled": False})

    turn = user.ask(["Which port does Lark use?", Image()], protocol, stream, system="Hi", tools=["ls"], extra=UNKNOWN)

    expected = turn.sent | {"model": "small"}
    if (protocol, stream) == ("chat", True):
        expected["stream_options"] = {"include_usage": True}
    assert provider.chat.last.json == expected
    assert provider.chat.last.path == PATHS[protocol]


def test_unknown_fields_pass_through_beside_recalled_text(provider, user, protocol):
    user.remember("Project Lark uses staging port 8764")
    chat = user.conversation(protocol, extra=UNKNOWN)
    chat.add("user", ["Which staging port does Lark use?"])
    chat.history[0]["future_mark"] = 1
    chat.history[0]["content"][0]["future_hint"] = 2

    chat.send()

    seen = provider.chat.last
    assert "8764" in seen.memory_block
    assert seen.json["future_option"] == UNKNOWN["future_option"]
    assert (seen.items[0]["future_mark"], seen.items[0]["content"][0]["future_hint"]) == (1, 2)


def test_unknown_fields_of_a_reply_pass_through(provider, user, protocol, policy):
    reply = WIRES[protocol].whole({"model": "small"}, Reply("Hi")) | UNKNOWN
    provider.chat.queue(Raw(json.dumps(reply).encode()))

    assert ok(user.post("Hello", protocol, headers=policy)) == reply


def test_a_stream_cut_at_odd_places_arrives_whole(provider, user, protocol, policy):
    events = list(WIRES[protocol].events({"model": "small"}, Reply("团子 is naïve 🐈")))
    sent = b": a comment\n\n" + b"".join(event.encode() for event in events)
    provider.chat.queue(Raw([sent[at : at + 61] for at in range(0, len(sent), 61)], content_type="text/event-stream"))

    response = user.post("Hello", protocol, True, headers=policy)

    assert response.headers["content-type"].startswith("text/event-stream")
    assert parse_events(response.content) == events


def test_a_chat_stream_has_a_usage_chunk_only_when_asked(user, policy):
    unasked = parse_events(user.post("Hello", "chat", True, headers=policy).content)
    asked = user.ask("Hello", "chat", True, headers=policy, extra={"stream_options": {"include_usage": True}})

    assert all(event.data["choices"] for event in unasked[:-1])
    assert unasked[-1].data == "[DONE]"
    assert asked.tokens == (11, 7)


@pytest.mark.parametrize(
    ("protocol", "headers"),
    [
        ("messages", {"anthropic-version": "2023-06-01", "anthropic-beta": "first-2026-01-01,second-2026-02-02"}),
        ("responses", {"openai-beta": "future=v2", "x-codex-window-id": "w1", "x-openai-subagent": "review"}),
    ],
)
def test_version_and_beta_headers_go_upstream(provider, user, protocol, headers):
    user.ask("Hello", protocol, headers=headers)

    assert headers.items() <= provider.chat.last.headers.items()


def test_the_query_string_goes_upstream(provider, user):
    ok(user.http.post("/v1/messages?beta=true", json=user.conversation("messages").body("Hello")))

    assert provider.chat.last.query == "beta=true"


@pytest.mark.parametrize("header", ["authorization", "x-api-key"])
def test_either_header_carries_the_key_and_it_never_goes_upstream(gateway, provider, user, protocol, header):
    headers = {header: f"Bearer {user.key}" if header == "authorization" else user.key, "cookie": f"k={user.key}"}

    ok(gateway.http.post(PATHS[protocol], json=user.conversation(protocol).body("I use Helix"), headers=headers))
    user.drain()

    assert provider.extraction.requests
    for seen in provider.requests:
        assert user.key not in f"{seen.headers} {seen.query} {seen.text}"
        assert PROVIDER_KEY in str(seen.headers)


def test_an_upstream_error_passes_through_untouched(provider, user, protocol, stream, policy):
    headers = {"retry-after": "7", "x-should-retry": "false"}
    provider.chat.always(Failure(429, "Slow down, please.", headers))

    response = user.post("Hello", protocol, stream, headers=policy)

    assert (response.status_code, response.content) == (429, provider.chat.last.sent)
    assert {name: response.headers.get(name) for name in headers} == headers


@every_pair
def test_tokens_are_relayed_as_they_arrive(provider, user, protocol, policy):
    provider.chat.queue(Reply("Early and belated", pause=(gate := Gate())))

    with user.open_stream("Hello", protocol, headers=policy) as response:
        chunks = response.iter_bytes()
        assert b"belated" not in read_until(chunks, b"Early")
        gate.open()
        assert b"belated" in b"".join(chunks)


def test_a_client_that_leaves_mid_stream_cancels_the_upstream_call(provider, user, protocol, policy):
    provider.chat.queue(Reply("Early and belated", pause=Gate()))

    with user.open_stream("Hello", protocol, headers=policy) as response:
        read_until(response.iter_bytes(), b"Early")

    assert eventually(lambda: provider.chat.last.hung_up, "the upstream call to be cancelled")


def test_a_client_that_leaves_before_the_first_byte_cancels_the_upstream_call(gateway, provider, user, stream, policy):
    provider.chat.hold()
    body = json.dumps(user.conversation("chat", stream).body("Hello"))
    headers = {"host": "gateway", "x-api-key": user.key, "content-length": len(body), **policy}
    head = "".join(f"{name}: {value}\r\n" for name, value in headers.items())

    with socket.create_connection(("127.0.0.1", gateway.port)) as connection:
        connection.sendall(f"POST /v1/chat/completions HTTP/1.1\r\n{head}\r\n{body}".encode())
        seen = provider.chat.wait_for()

    assert eventually(lambda: seen.hung_up, "the upstream call to be cancelled")


def test_each_response_has_its_own_request_id(user, protocol):
    responses = [user.post("Hello", protocol), user.post("Hello", protocol, True)]
    responses.append(user.post("Hello", protocol, model="nowhere/small"))

    assert len({response.headers["x-request-id"] for response in responses}) == 3


def test_an_alias_and_a_name_with_slashes_resolve_to_the_providers_name(provider, user):
    user.ask("Hello", model="fast")
    user.ask("Hello", model="mock/some-org/some-model")

    assert [seen.json["model"] for seen in provider.chat.requests] == ["small", "some-org/some-model"]


def test_counting_tokens_is_relayed_and_saves_nothing(provider, user):
    provider.counting.queue(Raw(b'{"input_tokens": 42}'))
    body = {"model": MODEL, "messages": [{"role": "user", "content": "My cat is called Miso"}]}

    assert ok(user.http.post("/v1/messages/count_tokens", json=body)) == {"input_tokens": 42}

    user.drain()
    assert provider.counting.last.json == body | {"model": "small"}
    assert provider.requests == provider.counting.requests


def test_embeddings_are_relayed(gateway, provider, user):
    sdk = openai.OpenAI(base_url=f"{gateway.url}/v1", api_key=user.key, http_client=http_client())

    result = sdk.embeddings.create(model=MODEL, input=["one", "two"])

    assert [len(item.embedding) for item in result.data] == [64, 64]
    assert provider.embeddings.last.json["model"] == "small"
    assert provider.embeddings.last.json["input"] == ["one", "two"]


def test_models_are_listed_by_names_that_work_even_with_a_provider_down(gateway, user):
    sdk = openai.OpenAI(base_url=f"{gateway.url}/v1", api_key=user.key, http_client=http_client())

    assert {"fast", "mock/small", "mock/large"} <= {model.id for model in sdk.models.list()}
