"""Memory at /mcp, through the official MCP client."""

import asyncio
import ssl

import httpx2
import pytest
from mcp import Client, MCPError
from mcp.client.streamable_http import streamable_http_client

from tests.support.caller import NO_MEMORY, RECALL_ONLY
from tests.support.memory_calls import (
    ALL_TOOLS,
    FACT,
    MEMORY,
    QUESTION,
    READING,
    SAID,
    STORED,
    forget,
    item,
    read,
    search,
    store,
    use_tools,
)
from tests.support.replies import ToolCall
from tests.support.waiting import PATIENCE_S

LIST = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}
ACCEPT = {"accept": "application/json, text/event-stream"}


def connected(caller, work, headers=None, mode="auto"):
    async def run():
        async with (
            httpx2.AsyncClient(
                headers={"authorization": f"Bearer {caller.key}", **(headers or {})},
                trust_env=False,
                timeout=PATIENCE_S,
                verify=ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT),
            ) as http,
            Client(streamable_http_client(f"{caller.url}/mcp", http_client=http), mode=mode) as client,
        ):
            return await work(client)

    return asyncio.run(run())


def listed(caller, **options):
    return {tool.name: tool for tool in connected(caller, lambda client: client.list_tools(), **options).tools}


async def attempt(client, tool_call):
    """Whether the call worked, and its text."""
    try:
        result = await client.call_tool(tool_call.name, tool_call.arguments)
    except MCPError as error:
        return False, str(error)
    return not result.is_error, "\n".join(block.text for block in result.content)


def call(caller, tool_call, **options):
    return connected(caller, lambda client: attempt(client, tool_call), **options)


def test_the_tools_that_only_read_say_so(user):
    assert {name for name, tool in listed(user).items() if tool.annotations.read_only_hint} == READING


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_it_shares_one_memory_with_chats(provider, user, mode):
    assert call(user, store(item(STORED)), mode=mode)[0]
    use_tools(user, provider, SAID, store(item()))
    user.drain()

    assert user.ask(QUESTION).recalled == 1
    memory_id = user.search("cat")[0]["memory_id"]
    for worked, text in (call(user, search("cat"), mode=mode), call(user, read(memory_id), mode=mode)):
        assert worked and FACT in text and memory_id in text


def test_it_lists_just_the_tools_that_the_caller_may_use(gateway, user):
    assert set(listed(user)) == READING | {"memory_store"}
    assert set(listed(user, headers=RECALL_ONLY)) == READING
    assert set(listed(user, headers={"x-loregate-memory-policy": "store_only"})) == {"memory_store"}
    assert set(listed(user, headers=NO_MEMORY)) == set()
    gateway.change_settings(agent_forget=True)
    assert set(listed(user)) == ALL_TOOLS
    gateway.change_settings(enabled=False)
    assert set(listed(user)) == READING
    gateway.change_settings(read={"enabled": False})
    assert set(listed(user)) == set()


def test_its_reading_tools_are_those_of_a_chat(provider, user):
    user.ask("Hello", "messages", tools=[MEMORY], headers=RECALL_ONLY)

    ours = {name: (tool.description, tool.input_schema) for name, tool in listed(user, headers=RECALL_ONLY).items()}

    assert ours == {t["name"]: (t["description"], t["input_schema"]) for t in provider.chat.last.json["tools"]}


def test_a_stored_memory_has_no_evidence_no_pin_and_no_password(gateway, user):
    content = "Always use postgres://app:FAKEpw456@db.example/prod"

    assert call(user, store(item(content, "Nobody can check this", kind="instruction")))[0]

    (entry,) = user.entries()
    assert (entry["origin"], entry["evidence"], entry["pinned"]) == ("mcp", None, False)
    assert "db.example" in entry["content"]
    assert gateway.files_holding("FAKEpw456") == [] and "FAKEpw456" not in gateway.output


def test_a_tool_that_is_not_listed_cannot_be_called(user):
    memory_id = user.remember(STORED)["memory_id"]

    answers = [
        call(user, forget(memory_id)),
        call(user, store(item()), headers=RECALL_ONLY),
        call(user, search(), headers={"x-loregate-memory-policy": "store_only"}),
        call(user, ToolCall("made_up")),
    ]

    assert [worked for worked, _ in answers] == [False] * 4
    assert "8764" not in str(answers)
    assert user.contents() == [STORED]


def test_forgetting_hides_the_callers_own_and_touches_no_one_elses(gateway, user):
    gateway.change_settings(agent_forget=True)
    other = gateway.new_user()
    mine, theirs = user.remember(STORED), other.remember(FACT)

    assert [call(user, forget(made["memory_id"]))[0] for made in (mine, theirs)] == [True, False]
    assert (user.contents(status="forgotten"), other.contents()) == ([STORED], [FACT])


def test_subjects_and_owners_are_kept_apart(gateway):
    service, other = gateway.new_key(), gateway.new_key()
    ann, bob = ({"x-loregate-subject": name} for name in ("ann", "bob"))
    assert call(service, store(item(STORED)), headers=ann)[0]
    (entry,) = service.entries(subject="ann")

    for tool_call in (search(), read(entry["memory_id"])):
        asked = [(service, ann), (service, bob), (service, None), (other, ann)]
        shown = [STORED in call(caller, tool_call, headers=headers)[1] for caller, headers in asked]
        assert shown == [True, False, False, False]


def test_permissions_are_read_again_within_one_connection(gateway, user):
    user.remember(STORED)

    async def twice(client):
        before = await attempt(client, search())
        gateway.change_settings(read={"enabled": False})
        return before, await attempt(client, search())

    before, after = connected(user, twice)

    assert STORED in before[1]
    assert not after[0] and STORED not in after[1]


def test_bad_arguments_are_an_error_that_names_the_cause(user):
    worked, text = call(user, ToolCall("memory_search", {"limit": 3}))

    assert not worked and "query" in text


def test_it_takes_the_key_in_either_header_keeps_no_session_and_refuses_a_bad_key(gateway, user):
    def post(headers):
        return gateway.http.post("/mcp", json=LIST, headers=ACCEPT | headers)

    accepted = post({"x-api-key": user.key})
    assert (accepted.status_code, "mcp-session-id" in accepted.headers) == (200, False)
    assert "memory_search" in accepted.text
    gateway.admin.http.delete(f"/admin/keys/{user.key_id}").raise_for_status()
    refused = [post({}), post({"authorization": "Bearer lg-made-up"}), post({"x-api-key": user.key})]
    assert [response.status_code for response in refused] == [401] * 3


def test_it_answers_under_any_host_name_and_refuses_a_body_that_is_not_json(user):
    behind_a_proxy = user.http.post("/mcp", json=LIST, headers=ACCEPT | {"host": "gateway.example"})
    broken = user.http.post("/mcp", content=b"{", headers=ACCEPT | {"content-type": "application/json"})

    assert (behind_a_proxy.status_code, broken.status_code) == (200, 400)
