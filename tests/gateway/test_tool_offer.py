"""Which tools the model is offered, and what `tool_choice` and the mode do to that."""

import json

import pytest

from tests.support.caller import NO_MEMORY, error_message, ok
from tests.support.memory_calls import (
    ALL_TOOLS,
    FACT,
    MEMORY,
    QUESTION,
    READING,
    SAID,
    STORED,
    calling,
    choosing,
    item,
    search,
    store,
)
from tests.support.replies import Fact, ToolCall


@pytest.mark.parametrize(
    ("saving", "recall", "offered"),
    [
        (False, False, set()),
        (True, False, {"memory_store"}),
        (False, True, READING),
        (True, True, READING | {"memory_store"}),
    ],
)
@pytest.mark.parametrize("mode", ["tools", "both"])
def test_the_mode_offers_just_what_the_switches_allow(gateway, provider, user, mode, saving, recall, offered):
    gateway.change_settings(mode=mode, enabled=saving, read={"enabled": recall})

    user.ask("Hello")

    assert set(provider.chat.last.tool_names) == offered


@pytest.mark.parametrize("kind", ["loregate_memory", "otari_memory"])
def test_an_entry_offers_just_what_the_policy_allows(provider, user, protocol, kind):
    offers = {"store_and_recall": ALL_TOOLS, "recall_only": READING, "store_only": ALL_TOOLS - READING}
    for policy, offered in offers.items():
        user.ask("Hello", protocol, tools=["read", {"type": kind}], headers={"x-loregate-memory-policy": policy})

        assert sorted(provider.chat.last.tool_names) == sorted(offered | {"read"})


def test_an_entry_is_403_where_memory_is_not_allowed(gateway, provider, user, protocol, stream):
    unwanted = user.post("Hello", protocol, stream, tools=[MEMORY], headers=NO_MEMORY)
    gateway.change_settings(enabled=False, read={"enabled": False})
    off = user.post("Hello", protocol, stream, tools=[MEMORY])

    assert (unwanted.status_code, off.status_code) == (403, 403)
    assert "memory" in error_message(off, protocol).lower()
    assert provider.requests == []


def test_no_tools_go_under_inject_or_the_policy_none_and_forgetting_needs_its_setting(gateway, provider, user):
    user.ask("Hello")
    gateway.change_settings(mode="tools", agent_forget=True)
    user.ask("Hello again", headers=NO_MEMORY)
    user.ask("Hello once more")

    assert [set(request.tool_names) for request in provider.chat.requests] == [set(), set(), ALL_TOOLS]


@pytest.mark.parametrize(
    ("mode", "tools", "automatic"), [("tools", [], False), ("both", [], True), ("inject", [MEMORY], True)]
)
def test_only_the_mode_tools_leaves_recall_and_saving_to_the_model(gateway, provider, user, mode, tools, automatic):
    gateway.change_settings(mode=mode, capture_instructions="Keep notes on pets.")
    user.remember(STORED)
    user.remember("The user wants metric units", pinned=True)
    provider.extracts(Fact(FACT, quote=SAID))

    user.ask(f"{SAID}. {QUESTION}", system="Be brief.", tools=tools)
    user.drain()

    sent = provider.chat.last
    assert sent.system == "Be brief."
    assert "metric units" in sent.memory_block and "Keep notes on pets." in sent.memory_block
    assert ("8764" in sent.text, FACT in user.contents(), bool(provider.extraction.requests)) == (automatic,) * 3


def test_definitions_and_guidance_are_the_same_bytes_whoever_asks_and_whatever_is_stored(
    gateway, provider, user, protocol
):
    gateway.change_settings(mode="tools")
    user.ask("Hello", protocol)
    user.remember(STORED)
    user.ask("Hello", protocol, system=None)
    gateway.new_user("Another").ask("Hello", protocol)

    assert "memory_store" in provider.chat.last.tool_names
    assert len({request.raw for request in provider.chat.requests}) == 1


def test_a_purpose_hint_reaches_the_model_and_the_gateways_fields_do_not(provider, user, protocol):
    entry = MEMORY | {"purpose_hint": "Look up ports here."}

    user.ask("Hello", protocol, tools=[entry], extra={"max_tool_iterations": 25})

    sent = provider.chat.last.text
    assert "Look up ports here." in sent
    assert not any(word in sent for word in ("purpose_hint", "max_tool_iterations", '"loregate_memory"'))


@pytest.mark.parametrize("rounds", [0, -1, 26, "many", 1.5, True])
def test_a_bad_number_of_rounds_is_400(provider, user, rounds):
    response = user.post("Hello", tools=[MEMORY], extra={"max_tool_iterations": rounds})

    assert response.status_code == 400
    assert "max_tool_iterations" in error_message(response, "chat")
    assert provider.requests == []


def test_a_client_keeps_its_own_tools_name_and_the_gateways_gets_a_prefix(provider, user, protocol, stream):
    user.remember(STORED)
    ours, theirs = ToolCall("loregate_memory_search", search().arguments), search("the client's")
    provider.chat.queue(calling(ours), calling(theirs))

    turn = user.ask("Hello", protocol, stream, tools=["memory_search", MEMORY])

    assert sorted(provider.chat.last.tool_names) == sorted(ALL_TOOLS | {ours.name})
    assert STORED in provider.chat.last.tool_results[ours.id]
    assert turn.tool_calls == [theirs]


@pytest.mark.parametrize(("choice", "tools"), [("memory_search", ["read", MEMORY]), ("required", [MEMORY])])
def test_a_choice_that_only_a_gateway_tool_could_meet_is_400(provider, user, protocol, choice, tools):
    response = user.post("Hello", protocol, tools=tools, extra=choosing(protocol, choice))

    assert response.status_code == 400
    assert "tool_choice" in error_message(response, protocol)
    assert provider.requests == []


@pytest.mark.parametrize(
    ("protocol", "reason"),
    [(protocol, choice) for protocol in ("chat", "responses", "messages") for choice in ("none", "read")]
    + [("chat", "n"), ("messages", "prefill")],
)
def test_where_the_model_cannot_call_tools_the_gateway_recalls_and_saves_for_it(
    gateway, provider, user, protocol, reason
):
    gateway.change_settings(mode="tools")
    user.remember(STORED)
    provider.extracts(Fact(FACT, quote=SAID))
    extra = {"n": {"n": 2}, "prefill": {}}.get(reason, choosing(protocol, reason))
    chat = user.conversation(protocol, tools=["read"], extra=extra)
    chat.add("user", f"{SAID}. {QUESTION}")
    if reason == "prefill":
        chat.add("assistant", "The port is")

    chat.send()
    user.drain()

    (sent,) = provider.chat.requests
    assert "8764" in sent.memory_block
    assert sent.tool_names == ["read"]
    assert {name: sent.json[name] for name in extra} == extra
    assert FACT in user.contents()


def test_a_conversation_keeps_its_definitions_through_a_turn_without_tools(provider, user, protocol):
    provider.chat.queue(calling(search(), thinking="I should look."))
    chat = user.conversation(protocol, tools=["read", MEMORY])
    chat.say("Hello")
    chat.extra = choosing(protocol, "none")

    chat.say("Sum it up")

    _, before, after = provider.chat.requests
    assert after.prefix[: len(before.prefix)] == before.prefix
    assert after.tool_choice == "none"


def test_a_hidden_call_does_not_satisfy_required(provider, user, protocol, stream):
    theirs, required = ToolCall("read"), choosing(protocol, "required")
    provider.chat.queue(calling(store(item())), calling(theirs))

    turn = user.ask(SAID, protocol, stream, tools=["read", MEMORY], extra=required)

    assert turn.tool_calls == [theirs]
    assert [request.json["tool_choice"] for request in provider.chat.requests] == [required["tool_choice"]] * 2


def test_the_parallel_calls_setting_is_kept_in_every_round(provider, user, protocol):
    serial = {"parallel_tool_calls": False}
    if protocol == "messages":
        serial = {"tool_choice": {"type": "auto", "disable_parallel_tool_use": True}}
    provider.chat.queue(calling(search()))

    user.ask("Hello", protocol, tools=["read", MEMORY], extra=serial | {"max_tool_iterations": 1})

    assert [json.dumps(serial)[1:-1] in request.text for request in provider.chat.requests] == [True, True]


def test_a_token_count_does_not_send_the_provider_an_entry_that_it_cannot_know(provider, user):
    body = user.conversation("messages", tools=["read", MEMORY]).body("Hello")
    del body["max_tokens"]

    ok(user.http.post("/v1/messages/count_tokens", json=body))

    assert "read" in provider.counting.last.tool_names
    assert MEMORY["type"] not in provider.counting.last.tool_names


def test_tools_declared_in_an_input_item_are_the_clients_too(gateway, provider, user):
    gateway.change_settings(mode="tools")
    theirs = search("the client's")
    provider.chat.queue(calling(theirs))
    chat = user.conversation("responses", True, extra=choosing("responses", "required"))
    declared = {"type": "function", "name": theirs.name, "parameters": {"type": "object"}}
    chat.history.append({"type": "additional_tools", "role": "developer", "tools": [declared]})

    assert chat.say("Hello").tool_calls == [theirs]
    assert "loregate_memory_search" in provider.chat.last.text


def test_an_input_that_is_a_string_gets_hidden_rounds(provider, user):
    provider.chat.queue(calling(store(item())), "Saved.")

    reply = ok(user.http.post("/v1/responses", json={"model": "mock/small", "input": SAID, "tools": [MEMORY]}))

    assert [output["content"][0]["text"] for output in reply["output"]] == ["Saved."]
    assert user.contents() == [FACT]
