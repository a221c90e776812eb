"""Bad input and failing providers give an error in the route's own envelope."""

import http.client
import json
import time
from contextlib import suppress

import httpx2
import openai
import pytest

from tests.support.caller import NO_MEMORY, error_message, ok
from tests.support.conversation import API_ERRORS, MODEL
from tests.support.replies import Gate, Raw, Reply, ToolCall
from tests.support.sse import parse_events
from tests.support.waiting import PATIENCE_S, eventually
from tests.support.wire import PATHS, PROTOCOLS, every_pair

ROUTES = [*PATHS.items(), ("messages", "/v1/messages/count_tokens"), ("chat", "/v1/embeddings")]
JSON = {"content-type": "application/json"}
MEGABYTE = 2**20


def history_field(protocol):
    return "input" if protocol == "responses" else "messages"


@pytest.mark.parametrize(("protocol", "path"), ROUTES)
def test_a_missing_or_wrong_key_is_401(gateway, provider, protocol, path):
    for headers in ({}, {"authorization": "Bearer wrong"}, {"x-api-key": "wrong"}, {"x-api-key": b"\xff\xfe"}):
        response = gateway.http.post(path, json={"model": MODEL}, headers=headers)
        assert response.status_code == 401, headers
        assert "key" in error_message(response, protocol).lower()
    assert provider.requests == []


@pytest.mark.parametrize("path", ["/v1/models", "/memory/v2/entries", "/memory/v2/settings", "/memory/v2/jobs"])
def test_reading_needs_a_key(gateway, path):
    assert gateway.http.get(path).status_code == 401


@pytest.mark.parametrize(("protocol", "path"), ROUTES)
def test_a_body_that_is_not_a_json_object_is_400(provider, user, protocol, path):
    for body in (b'{"model": "mock/small", ', b"", b"[1, 2]", b"null", b"\xff\xfe\x00"):
        response = user.http.post(path, content=body, headers=JSON)
        assert response.status_code == 400, body
        assert "json" in error_message(response, protocol).lower()
    assert provider.requests == []


@pytest.mark.parametrize(("protocol", "path"), ROUTES)
def test_a_missing_model_is_400_and_an_unknown_one_404(user, protocol, path):
    body = user.conversation(protocol).body("Hello")

    for model in ({}, {"model": 7}):
        response = user.http.post(path, json={key: body[key] for key in body if key != "model"} | model)
        assert response.status_code == 400
        assert "model" in error_message(response, protocol)
    for name in ("nowhere/small", "unheard-of"):
        response = user.http.post(path, json=body | {"model": name})
        assert response.status_code == 404
        assert name in error_message(response, protocol)


@every_pair
def test_a_history_of_the_wrong_shape_is_400(user, protocol):
    user.remember("The user's favourite editor is Helix", pinned=True)
    body = user.conversation(protocol).body("Hello")

    for history in (7, None, [], [7], [None], {"role": "user"}):
        response = user.http.post(PATHS[protocol], json=body | {history_field(protocol): history})
        assert response.status_code == 400, history
        assert error_message(response, protocol)


@every_pair
def test_odd_content_is_the_providers_to_judge_and_never_a_server_error(provider, user, protocol):
    provider.chat.always("ok")
    body = user.conversation(protocol).body("Hello")

    for content in (7, None, "", [], [7], [{}], [{"type": "text", "text": 7}], {"a": 1}, "a\x00b", "half \ud83d pair"):
        request = json.dumps(body | {history_field(protocol): [{"role": "user", "content": content}]})
        response = user.http.post(PATHS[protocol], content=request, headers=JSON)
        assert response.status_code in (200, 400), (content, response.text)


@every_pair
@pytest.mark.parametrize("levels", [201, 5_000, 100_000, 2_000_000])
def test_absurd_nesting_is_400(user, protocol, levels):
    body = json.dumps(user.conversation(protocol).body("PLACE")).replace('"PLACE"', "[" * levels + "]" * levels)

    response = user.http.post(PATHS[protocol], content=body, headers=JSON)

    assert response.status_code == 400
    assert "nest" in error_message(response, protocol).lower()
    assert user.ask("Still there?", protocol).text.startswith("Still there?")


@pytest.mark.parametrize("levels", [600, 5_000, 25_000, 200_000])
@pytest.mark.parametrize(
    ("path", "body"),
    [
        ("/v1/memory", {"key": "deep", "value": "text", "metadata": "PLACE"}),
        ("/v1/conversations", {"items": [{"role": "user", "content": "Hello", "more": "PLACE"}]}),
        ("/memory/v2/entries", {"content": "PLACE"}),
        ("/memory/v2/search", {"query": "port", "unknown": "PLACE"}),
        ("/mcp", {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "x", "arguments": "PLACE"}}),
    ],
)
def test_deep_json_is_a_client_error_on_the_other_apis(user, path, body, levels):
    deep = json.dumps(body).replace('"PLACE"', "[" * levels + "]" * levels)

    response = user.http.post(path, content=deep, headers=JSON | {"accept": "application/json, text/event-stream"})

    assert response.status_code in (400, 422)
    assert len(response.content) < 2000


@pytest.mark.parametrize("levels", [600, 25_000, 200_000])
def test_a_deeply_nested_line_of_an_import_is_refused_alone(user, levels):
    lines = ['{"content": ' + "[" * levels + "]" * levels + "}", '{"content": "Wren has three nodes"}']

    ok(user.http.post("/memory/v2/import", content="\n".join(lines)))

    assert user.contents() == ["Wren has three nodes"]


@pytest.mark.parametrize("upstream", PROTOCOLS)
@pytest.mark.parametrize("levels", [150, 600, 5_000, 25_000, 200_000])
def test_deep_json_inside_a_calls_arguments_is_never_a_server_error(provider, user, upstream, levels):
    deep = '{"query": ' + "[" * levels + "]" * levels + "}"
    chat = user.conversation("chat", tools=["look"])
    provider.chat.queue(Reply(tool_calls=[ToolCall("look", {"query": "PLACE"})]), "ok")
    chat.say("Look it up")
    chat.history[-1]["tool_calls"][0]["function"]["arguments"] = deep

    with suppress(openai.BadRequestError):
        chat.answer_tools()

    provider.chat.always("ok")
    assert user.ask("Still there?").text == "ok"


@pytest.mark.parametrize(("protocol", "path"), [*PATHS.items(), (None, "/memory/v2/entries")])
def test_a_body_declared_too_large_is_refused_before_it_is_sent(gateway, user, protocol, path):
    connection = http.client.HTTPConnection("127.0.0.1", gateway.port, timeout=PATIENCE_S)
    connection.request("POST", path, headers={**JSON, "x-api-key": user.key, "content-length": str(33 * MEGABYTE)})

    with connection.getresponse() as raw:
        response = httpx2.Response(raw.status, content=raw.read())
    connection.close()

    assert response.status_code == 413
    message = error_message(response, protocol) if protocol else response.text
    assert "32 MB" in message or (protocol is None and "max_body_mb" not in message), "it names the wrong limit"


def test_a_body_of_undeclared_length_is_refused_once_past_the_limit(gateway, provider, user):
    connection = http.client.HTTPConnection("127.0.0.1", gateway.port, timeout=PATIENCE_S)
    connection.request("POST", PATHS["chat"], headers={**JSON, "x-api-key": user.key, "transfer-encoding": "chunked"})
    for size in [MEGABYTE] * 32 + [1]:  # and never the closing chunk
        connection.send(b"%x\r\n%b\r\n" % (size, b" " * size))

    with connection.getresponse() as response:
        assert response.status == 413
    connection.close()
    assert provider.requests == []


def test_a_large_body_within_the_limit_is_relayed(provider, user):
    provider.chat.queue("ok")
    attachment = "x" * 8 * MEGABYTE

    ok(user.post("Look at this", extra={"attachment": attachment}))

    assert len(provider.chat.last.json["attachment"]) == len(attachment)


def test_a_provider_that_is_down_is_502(user, protocol, stream):
    response = user.post("Hello", protocol, stream, model="dead/small")

    assert response.status_code == 502
    assert "dead" in error_message(response, protocol)


@pytest.mark.parametrize(("protocol", "stream"), [("chat", False), ("responses", True), ("messages", False)])
def test_a_provider_that_does_not_answer_in_time_is_504(provider, user, protocol, stream):
    provider.chat.hold()

    response = user.post("Hello", protocol, stream, model="impatient/small")

    assert response.status_code == 504
    assert "impatient" in error_message(response, protocol)


def test_a_stream_that_falls_silent_ends_in_an_error(provider, user, protocol):
    provider.chat.queue(Reply("Half of this", pause=Gate()))

    response = user.post("Hello", protocol, True, model="impatient/small")

    assert b"Half" in response.content
    assert "timed out" in str(parse_events(response.content)[-1].data)
    eventually(lambda: provider.chat.last.hung_up, "the gateway to hang up")


def test_a_client_that_reads_slowly_is_no_silence_of_the_providers(provider, user):
    frame = b'data: {"choices":[{"delta":{"content":"%b"}}]}\n\n' % (b"word " * 20_000)
    provider.chat.queue(Raw([*[frame] * 300, b"data: [DONE]\n\n"], content_type="text/event-stream"))

    with user.open_stream("Hello", "chat", model="impatient/small", headers=NO_MEMORY) as response:
        time.sleep(1)
        assert response.read().endswith(b"data: [DONE]\n\n")


def test_a_provider_that_dies_mid_reply_is_502(provider, user, protocol):
    provider.chat.always(Reply("Half of this", ending="die"))

    response = user.post("Hello", protocol)

    assert response.status_code == 502
    assert error_message(response, protocol)


@every_pair
def test_an_error_page_from_a_proxy_keeps_its_status(provider, user, protocol):
    provider.chat.always(Raw(b"<h1>Down for maintenance</h1>", 503, "text/html"))

    response = user.post("Hello", protocol)

    assert response.status_code == 503
    assert "Down for maintenance" in response.text


@pytest.mark.parametrize("policy", ["none", "store_and_recall"])
@pytest.mark.parametrize("ending", ["die", "truncate", "error"])
def test_a_broken_stream_ends_in_its_protocols_error(provider, user, protocol, ending, policy):
    provider.chat.queue(Reply("Half of this", ending=ending))

    response = user.post("Hello", protocol, True, headers={"x-loregate-memory-policy": policy})

    events = parse_events(response.content)
    assert b"Half" in response.content
    assert not any(event.data == "[DONE]" or event.name in ("message_stop", "response.completed") for event in events)
    errors = [event for event in events if event.name == "response.failed" or "error" in event.data]
    # Responses has two error events, and its clients differ in which they heed.
    own = ["response.failed"] if ending == "error" else ["response.failed", "error"]
    assert [event.name for event in errors] == {"chat": [None], "responses": own, "messages": ["error"]}[protocol]
    assert errors == events[-len(errors) :]
    assert all(event.data.get("response", event.data)["error"]["message"] for event in errors)


@every_pair
def test_the_sdks_do_not_take_a_broken_stream_for_a_reply(provider, user, protocol):
    provider.chat.queue(Reply("Half of this", ending="die"))

    with pytest.raises(API_ERRORS, match='provider "only-'):
        user.ask("Hello", protocol, True)


def test_a_provider_url_that_points_back_at_the_gateway_is_508(user, protocol):
    response = user.post("Hello", protocol, model="circular")

    assert response.status_code == 508
    assert error_message(response, protocol)


@pytest.mark.parametrize("name", ["mock/" + "x" * 4000, "mock/a\0b"], ids=["long", "nul"])
@pytest.mark.parametrize(
    ("section", "field"), [("long_term_memory", "extraction_model_id"), ("short_term_memory", "condenser_model_id")]
)
def test_a_model_in_a_header_is_checked_as_one_in_the_body_is(provider, user, section, field, name):
    config = {section: {"enabled": True, "policy": "store_and_recall", field: name}}
    earlier = {"items": [{"role": "user", "content": "Hello"}]}
    conversation = ok(user.http.post("/v1/conversations", json=earlier, headers=NO_MEMORY))["id"]
    headers = {"x-conversation-memory-config": json.dumps(config)}

    response = user.post("Hello", "responses", headers=headers, extra={"conversation": conversation})

    assert (response.status_code, "256 characters" in response.text, provider.chat.requests) == (400, True, [])


@pytest.mark.parametrize(
    ("path", "status", "hint"),
    [("/chat/completions", 404, "base URL"), ("/v1/v1/messages", 404, "base URL"), ("/v1/responses/compact", 405, "")],
)
def test_a_route_that_is_not_served_is_named(user, path, status, hint):
    response = user.http.post(path, json={})

    assert response.status_code == status
    assert f"POST {path} is not served" in response.text and hint in response.text
