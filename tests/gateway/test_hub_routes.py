"""`/gateway/memory/`, as another gateway calls it."""

import pytest

from tests.cli.conftest import Commands
from tests.support.caller import ok
from tests.support.dashboard import Visitor, found
from tests.support.gateway import config_for
from tests.support.memory_calls import FACT, QUESTION, SAID, STORED
from tests.support.replies import Fact

BODIES = {
    "resolve": {},
    "recall": {"query": QUESTION},
    "remember": {"messages": []},
    "search": {"query": QUESTION},
    "store": {"content": STORED},
    "read": {"memory_id": "mem_0"},
    "forget": {"memory_id": "mem_0"},
    "check": {"ids": []},
    "erased": {"ids": []},
    "erasures": {},
}
WITHOUT_A_CALLER = {"erased", "erasures"}


@pytest.fixture
def call(gateway, user):
    gateway_token = gateway.new_key(gateway=True).key

    def call(route, token=gateway_token, key=user.key, **body):
        headers = {name: value for name, value in (("x-gateway-token", token), ("x-user-token", key)) if value}
        return gateway.http.post(f"/gateway/memory/{route}", json=BODIES[route] | body, headers=headers)

    return call


def test_every_route_checks_both_tokens(gateway, user, call):
    paths = ok(gateway.admin.http.get("/openapi.json"))["paths"]
    assert {path.rpartition("/")[2] for path in paths if path.startswith("/gateway/")} == set(BODIES)
    revoked = gateway.new_key(gateway=True)
    assert gateway.admin.http.delete(f"/admin/keys/{revoked.key_id}").is_success

    for route in BODIES:
        for token in (None, "made-up", user.key, revoked.key):
            assert call(route, token=token).json()["error"]["code"] == "invalid_gateway_token", route
        for key in (None, "made-up", revoked.key):
            assert call(route, key=key).status_code == (200 if route in WITHOUT_A_CALLER else 401), route
        assert call(route).status_code in (200, 202, 404), route


def test_otaris_requests_get_otaris_answers(gateway, provider, user, call):
    provider.extracts(Fact(FACT, SAID))
    assert ok(call("resolve")).items() >= {"enabled": True, "scope": "user", "recall_limit": 10}.items()
    memory_id = ok(call("store"))["id"]

    assert ok(call("recall")).items() >= {"facts": [STORED], "ids": [memory_id]}.items()
    assert ok(call("search"))["facts"] == [{"id": memory_id, "memory": STORED}]
    other = gateway.new_user().key
    assert ok(call("recall", key=other))["facts"] == ok(call("search", key=other))["facts"] == []
    assert [call("forget", memory_id=memory_id, key=key).status_code for key in (other, user.key)] == [404, 204]

    messages = [{"role": "user", "content": SAID}, {"role": "assistant", "content": "Noted."}]
    for _ in range(2):
        assert call("remember", messages=messages).status_code == 202
        user.drain()
    assert (user.contents(), len(provider.extraction.requests)) == ([FACT], 1)


def test_the_switches_hold(gateway, call):
    gateway.change_settings(enabled=False, read={"enabled": False})

    assert ok(call("resolve"))["enabled"] is False
    assert {call(route).status_code for route in ("recall", "remember", "search", "store", "forget")} == {403}


def test_bad_input_is_refused(call):
    bad = [
        call("recall", query=None),
        call("store", content=" "),
        call("remember", messages="Hello"),
        call("remember", request_id="req_1"),
        call("erasures", after=2**70),
    ]
    assert [each.status_code for each in bad] == [422] * len(bad)
    for message in ({}, {"role": "user", "content": 5}, {"role": [], "content": [None, {"type": "text"}]}):
        assert call("remember", messages=[message]).status_code in (202, 400, 422)


def test_the_command_line_and_the_dashboard_make_gateway_tokens(gateway, call):
    printed = Commands.on(gateway).ok("keys", "create", "--gateway").strip()
    (shown, *_) = found(
        r"\b\w+[-_][0-9a-f]{48}\b", Visitor(gateway.url, gateway.admin.key).post("/keys/", gateway="on").text
    )

    assert [call("resolve", token=token).status_code for token in (printed, printed[:-48] + shown[-48:])] == [200, 200]


def test_a_hub_with_one_provider_does_not_extract_with_a_model_of_the_edges(own_gateway, provider):
    hub = own_gateway(config_for(provider, models={"cheap": {"targets": ["mock/small"]}})).start()
    user, turn = hub.new_user(), {"messages": [{"role": "user", "content": STORED}], "model": "paris/llama"}
    tokens = {"x-gateway-token": hub.admin.key, "x-user-token": user.key}

    assert hub.http.post("/gateway/memory/remember", json=turn, headers=tokens).is_success
    user.drain()

    assert [request.json["model"] for request in provider.extraction.requests] == ["small"]
