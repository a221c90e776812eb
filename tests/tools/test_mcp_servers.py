"""The gateway as a client of MCP servers, which here are the official SDK's."""

import socket

import pytest
from fastapi.responses import RedirectResponse

from tests.support.backends import Backends, gateway_with, result_of
from tests.support.caller import error_message
from tests.support.gateway import config_for
from tests.support.replies import Reply, ToolCall
from tests.support.waiting import PATIENCE_S

TOKEN = "made-up-workshop-token"
WORKSHOP = {"name": "workshop"}
ADD = ToolCall("add", {"a": 2, "b": 3})


@pytest.fixture(scope="module")
def served(shared_provider, tmp_path_factory):
    with Backends().serving() as backends, socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        servers = {
            "workshop": {"url": f"{backends.url}/own/mcp", "api_key_env": "WORKSHOP_TOKEN"},
            "dead": {"url": f"http://127.0.0.1:{deaf.getsockname()[1]}/mcp"},
        }
        tools = {"mcp_servers": servers, "mcp_url_prefixes": [f"{backends.url}/open"]}
        folder = tmp_path_factory.mktemp("gateway")
        with gateway_with(tools, shared_provider, folder, env={"WORKSHOP_TOKEN": TOKEN}) as gateway:
            yield backends, gateway.new_user(), deaf.getsockname()[1]


@pytest.fixture
def server(served):
    served[0].reset()
    return served[0]


@pytest.fixture
def caller(served):
    return served[1]


def using(*servers):
    return {"extra": {"mcp_servers": list(servers)}}


def test_the_model_calls_a_listed_server_with_its_token(caller, server, provider, protocol, stream):
    assert result_of(caller, provider, ADD, protocol, stream, **using(WORKSHOP)) == "5"

    assert provider.chat.last.tool_names == ["add", "draw", "jam", "shout"]
    assert "mcp_servers" not in provider.chat.last.json
    assert {seen.authorization for seen in server.seen} == {f"Bearer {TOKEN}"}


def test_allowed_tools_narrows_what_is_offered(caller, server, provider):
    caller.ask("Hello", **using(WORKSHOP | {"allowed_tools": ["shout"], "purpose_hint": "For headlines."}))

    [tool] = [tool["function"] for tool in provider.chat.last.json["tools"]]
    assert (tool["name"], tool["parameters"]["required"]) == ("shout", ["text"])
    assert "Say it louder." in tool["description"] and "For headlines." in tool["description"]


@pytest.mark.parametrize(
    ("call", "said", "is_error"),
    [(ToolCall("jam"), "the lathe is jammed", True), (ToolCall("draw"), "A sketch:\n[image content left out]", False)],
)
def test_errors_and_pictures_reach_the_model_as_text(caller, server, provider, call, said, is_error):
    assert said in result_of(caller, provider, call, "messages", **using(WORKSHOP))
    assert provider.chat.last.items[-1]["content"][0].get("is_error", False) is is_error


def test_two_servers_with_the_same_tools_are_both_reached(caller, server, provider):
    def call_each(request):
        return Reply(tool_calls=[ToolCall(name, {"a": 1, "b": 1}) for name in request.tool_names])

    provider.chat.queue(call_each, "Done.")
    only_add = {"allowed_tools": ["add"]}

    caller.ask("Add", **using(WORKSHOP | only_add, {"name": "other", "url": f"{server.url}/open/mcp"} | only_add))

    assert list(provider.chat.last.tool_results.values()) == ["2", "2"]
    paths = [seen.path for seen in server.seen]
    assert paths.count("/own/mcp") == paths.count("/open/mcp")


@pytest.mark.parametrize("path", ["/open/mcp", "/open/team/../mcp", "/own/mcp"])
@pytest.mark.parametrize("token", [None, "the-callers-own"])
def test_a_url_of_the_request_gets_only_the_token_of_the_request(caller, server, provider, path, token):
    entry = WORKSHOP | {"type": "url", "url": server.url + path, "authorization_token": token}

    assert result_of(caller, provider, ADD, **using(entry)) == "5"
    assert {seen.authorization for seen in server.seen} == {token and f"Bearer {token}"}


@pytest.mark.parametrize(
    "url",
    [
        "http://{host}/opener/mcp",
        "http://{host}/own/mcp/below/mcp",
        "http://{host}/own/mcp?as=admin",
        "http://{host}/open/../closed/mcp",
        "http://{host}/open/%2e%2E/closed/mcp",
        "http://{host}/open/..%2fclosed/mcp",
        "http://{host}/open/..;/closed/mcp",
        "http://{host}/open/..\\closed/mcp",
        "http://someone@{host}/open/mcp",
        "http://127.0.0.1:{other_port}/open/mcp",
        "https://{host}/open/mcp",
        "http://{host}x/open/mcp",
        "",
    ],
)
def test_a_url_that_is_not_listed_is_refused(served, caller, server, url):
    url = url.format(host=server.url.removeprefix("http://"), other_port=served[2])

    response = caller.post("Hello", **using(WORKSHOP, {"name": "other", "url": url}))

    assert response.status_code == 400
    assert "mcp_servers[1].url" in error_message(response, "chat")
    assert server.seen == []


@pytest.mark.parametrize(
    ("start", "target", "followed"),
    [
        ("/open/old", "/open/mcp", True),
        ("/open/old", "/closed/mcp", False),
        ("/own/mcp", "/own/mcp/", True),
        ("/own/mcp", "/open/mcp", False),
    ],
)
def test_a_redirect_is_followed_only_within_what_is_listed(caller, server, provider, start, target, followed):
    server.answers[start] = RedirectResponse(target)
    entry = WORKSHOP if start == "/own/mcp" else {"name": "other", "url": server.url + start}

    response = caller.post("Hello", **using(entry))

    assert response.status_code == (200 if followed else 502)
    assert (target in {seen.path for seen in server.seen}) is followed


@pytest.mark.parametrize(("name", "cause"), [("dead", "ConnectError"), ("workshop", "status 503")])
def test_a_server_that_is_down_fails_the_request_before_its_stream(caller, server, provider, protocol, name, cause):
    server.fail()

    response = caller.post("Hello", protocol, True, **using({"name": name}))

    assert response.status_code == 502
    assert f'MCP server "{name}"' in error_message(response, protocol)
    assert cause in error_message(response, protocol)
    assert provider.requests == []


def test_a_server_that_fails_later_is_a_tool_error(caller, server, provider):
    def break_then_call(_):
        server.fail()
        return Reply(tool_calls=[ADD])

    provider.chat.queue(break_then_call, "Done.")

    assert caller.ask("Add", **using(WORKSHOP)).text == "Done."
    assert 'MCP server "workshop" failed' in provider.chat.last.tool_results[ADD.id]


@pytest.mark.parametrize(
    ("servers", "named"),
    [
        (["workshop"], "mcp_servers[0]"),
        ([{}], "name"),
        ([{"name": "unheard-of"}], "tools.mcp_servers"),
        ([WORKSHOP, WORKSHOP], "mcp_servers[1].name"),
        ([WORKSHOP | {"allowed_tools": "add"}], "allowed_tools"),
        ([WORKSHOP | {"authorization_token": "two\nlines"}], "authorization_token"),
        ([WORKSHOP] * 17, "at most 16"),
    ],
)
def test_a_misshapen_entry_is_refused_by_its_field(caller, server, servers, named):
    response = caller.post("Hello", **using(*servers))

    assert response.status_code == 400
    assert named in error_message(response, "chat")
    assert server.seen == []


def test_a_token_that_is_not_set_stops_start_up(own_gateway, provider, server):
    tools = {"mcp_servers": {"workshop": {"url": f"{server.url}/mcp", "api_key_env": "WORKSHOP_TOKEN"}}}
    gateway = own_gateway(config_for(provider, tools=tools))

    assert gateway.launch().wait(PATIENCE_S) != 0
    assert "tools.mcp_servers.workshop.api_key_env" in gateway.output
    assert "Traceback" not in gateway.output
