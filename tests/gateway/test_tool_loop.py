"""Hidden rounds: the client sees one reply, and each round is limited, billed and restored like any other."""

from itertools import pairwise

import pytest

from tests.support.caller import error_message
from tests.support.gateway import ROUND_USD
from tests.support.memory_calls import (
    ALL_TOOLS,
    FACT,
    MEMORY,
    SAID,
    STORED,
    calling,
    capped,
    item,
    read,
    search,
    store,
)
from tests.support.replies import Failure, Reply, ToolCall, Usage
from tests.support.wire import every_pair


def assert_each_continues_the_last(requests):
    assert [request.status for request in requests] == [200] * len(requests)
    for earlier, later in pairwise(requests):
        assert later.prefix[: len(earlier.prefix)] == earlier.prefix


@every_pair
def test_the_model_searches_reads_and_stores_and_the_client_gets_just_the_answer(provider, user, protocol, stream):
    made = user.remember(STORED)
    found, opened, saved = search(), read(made["memory_id"]), store(item())
    provider.chat.queue(calling(found), calling(opened), calling(saved), "It is 8764.")

    turn = user.ask(SAID, protocol, stream, tools=[MEMORY])

    results = provider.chat.last.tool_results
    assert (turn.text, turn.tool_calls) == ("It is 8764.", [])
    assert STORED in results[found.id] and STORED in results[opened.id]
    assert user.contents() == [FACT, STORED]
    assert_each_continues_the_last(provider.chat.requests)


def test_tools_that_are_not_called_cost_no_second_round(provider, user, protocol, stream):
    provider.chat.queue(Reply("Hello to you.", thinking="A greeting."))

    turn = user.ask("Hello", protocol, stream, tools=[MEMORY])

    assert (turn.text, turn.thinking) == ("Hello to you.", "A greeting.")
    assert [bool(request.json.get("stream")) for request in provider.chat.requests] == [stream]


@pytest.mark.parametrize("hidden_rounds", [0, 1])
def test_a_reply_holds_no_trace_of_the_gateways_tools(gateway, provider, user, protocol, stream, hidden_rounds):
    gateway.change_settings(mode="tools")
    user.remember(STORED)
    provider.chat.queue(*[calling(call := search())] * hidden_rounds, "Done.")

    response = user.post("Hello", protocol, stream, tools=["read"])

    assert response.status_code == 200 and "Done." in response.text
    traces = [*ALL_TOOLS, call.id, "Lark", "loregate-memory", "tool_use", '"tool_calls"', "function_call"]
    assert [trace for trace in traces if trace in response.text] == []


def test_text_before_a_hidden_call_is_part_of_the_reply(provider, user, protocol, stream):
    provider.chat.queue(calling(search(), text="Let me look."), "Nothing there.")

    turn = user.ask("Hello", protocol, stream, tools=[MEMORY])

    assert turn.text == ("\n\n" if protocol == "chat" else "").join(["Let me look.", "Nothing there."])


def test_the_client_is_shown_the_last_input_and_each_round_is_billed(gateway, provider, user, protocol, stream):
    provider.chat.queue(
        calling(search(), text="Looking.", usage=Usage(1000, 10)),
        calling(search(), text="Again.", usage=Usage(1100, 20)),
        Reply("Done.", usage=Usage(1200, 30)),
    )
    extra = {"stream_options": {"include_usage": True}} if stream and protocol == "chat" else {}
    gateway.change_settings(mode="tools")

    turn = user.ask("Hello", protocol, stream, extra=extra)

    rows = gateway.rounds(3, request_id=turn.http.headers["x-request-id"])
    assert turn.tokens == (1200, 60)
    assert sorted((row["input_tokens"], row["output_tokens"], row["purpose"]) for row in rows) == [
        (1000, 10, "chat"),
        (1100, 20, "tool_round"),
        (1200, 30, "tool_round"),
    ]


@pytest.mark.parametrize("limit", [{"rpm": 2}, {"tpm": 1000}, {"budget_usd": ROUND_USD * 1.5}], ids=str)
def test_a_limit_reached_between_rounds_is_429(gateway, provider, protocol, limit):
    caller = gateway.new_user(**limit)
    heavy = Usage(900, 900) if "tpm" in limit else Usage()
    provider.chat.queue(calling(search()))
    provider.chat.always(lambda _: calling(search(), usage=heavy))

    response = caller.post("Hello", protocol, model="priced", tools=[MEMORY])

    assert response.status_code == 429
    assert error_message(response, protocol)
    assert len(provider.chat.requests) == 2


def test_one_place_is_enough_for_all_the_rounds_of_a_request(gateway, provider, stream):
    gateway.change_settings(mode="tools")
    provider.chat.queue(calling(search()), calling(search()), "Done.")

    assert gateway.new_user(max_concurrent=1).ask("Hello", stream=stream).text == "Done."


def test_a_providers_refusal_of_a_later_round_is_relayed(provider, user, protocol):
    provider.chat.queue(calling(search()), Failure(400, "The prompt is too long."))

    response = user.post("Hello", protocol, tools=[MEMORY])

    assert (response.status_code, error_message(response, protocol)) == (400, "The prompt is too long.")


@pytest.mark.parametrize("own_tools", [[], ["read"]], ids=["alone", "beside the client's"])
def test_at_the_cap_on_rounds_one_last_call_makes_the_answer(provider, user, protocol, stream, own_tools):
    def insatiable(request):
        may_search = "memory_search" in request.tool_names and request.tool_choice != "none"
        return calling(search(), thinking="Once more.") if may_search else "I give up."

    provider.chat.always(insatiable)

    turn = user.ask("Hello", protocol, stream, tools=[*own_tools, MEMORY], extra={"max_tool_iterations": 2})

    answered = [request for request in provider.chat.requests if request.status == 200]
    last = answered[-1]
    assert (turn.text, len(answered), len(last.tool_results)) == ("I give up.", 3, 2)
    assert (set(last.tool_names), last.tool_choice) == (({"read"}, "auto") if own_tools else (ALL_TOOLS, "none"))


def test_a_model_that_will_not_stop_calling_gets_nine_rounds_and_leaks_nothing(provider, user, protocol, stream):
    provider.chat.always(lambda _: calling(search()))

    response = user.post("Hello", protocol, stream, tools=[MEMORY])

    assert (response.status_code, len(provider.chat.requests)) == (200, 9)
    assert [trace for trace in ("memory_search", "tool_use", '"tool_calls"') if trace in response.text] == []


@pytest.mark.parametrize("hidden_first", [True, False])
@every_pair
def test_a_mixed_turn_is_split_for_the_client_and_whole_again_for_the_model(
    provider, user, protocol, stream, hidden_first
):
    user.remember(STORED)
    ours, theirs = search(), ToolCall("read", {"path": "notes.txt"})
    calls = [ours, theirs] if hidden_first else [theirs, ours]
    provider.chat.queue(calling(*calls, text="Both, then.", thinking="Two places to look."), "It is 8764.")
    chat = user.conversation(protocol, stream, tools=["read", MEMORY])

    first = chat.say("Hello")
    assert (first.text, first.tool_calls, len(provider.chat.requests)) == ("Both, then.", [theirs], 1)
    assert chat.answer_tools("The file is empty.").text == "It is 8764."
    chat.say("Thanks")

    resumed = provider.chat.requests[1]
    assert resumed.tool_results[theirs.id] == "The file is empty."
    assert STORED in resumed.tool_results[ours.id]
    assert resumed.text.index(calls[0].id) < resumed.text.index(calls[1].id)
    assert [resumed.text.count(text) for text in ("Both, then.", "Two places to look.")] == [1, 1]
    assert_each_continues_the_last(provider.chat.requests)


def test_a_mixed_turn_stores_though_the_client_never_answers(provider, user):
    provider.chat.queue(calling(store(item()), ToolCall("read")))

    user.ask(SAID, tools=["read", MEMORY])

    assert user.contents() == [FACT]


@every_pair
def test_hidden_rounds_are_in_place_in_every_later_request(provider, user, protocol, stream):
    user.remember(STORED)
    provider.chat.queue(
        calling(search(), text="Looking.", thinking="First thought."),
        Reply("Found it.", thinking="Second thought."),
        calling(store(item()), thinking="Third thought."),
        calling(ToolCall("read"), thinking="Fourth thought."),
        "Saved and read.",
    )
    chat = user.conversation(protocol, stream, system="Be brief.", tools=["read", MEMORY])

    chat.say("Hello")
    chat.say(SAID)
    chat.answer_tools()
    chat.say("Thanks")

    last = provider.chat.last
    once = ["Looking.", "Found it.", "First thought.", "Second thought.", "Third thought.", "Fourth thought."]
    assert [last.text.count(text) for text in once] == [1] * len(once)
    assert (len(provider.chat.requests), len(last.tool_results)) == (6, 3)
    assert_each_continues_the_last(provider.chat.requests)


def test_a_regenerated_turn_starts_afresh_and_the_kept_reply_has_its_own_rounds(provider, user, protocol):
    old, new = search("first try"), search("second try")
    provider.chat.queue(calling(old), "One.", calling(new), "Two.")
    chat = user.conversation(protocol, tools=[MEMORY])

    chat.say("Hello")
    chat.regenerate()
    chat.say("Thanks")

    assert provider.chat.requests[2].tool_results == {}
    assert list(provider.chat.last.tool_results) == [new.id]


def test_another_caller_with_the_same_history_gets_none_of_its_hidden_rounds(gateway, provider, user, protocol):
    user.remember(STORED)
    provider.chat.queue(calling(search()), "Done.")
    mine, theirs = (caller.conversation(protocol, tools=[MEMORY]) for caller in (user, gateway.new_user()))
    mine.say("Hello")
    theirs.history = mine.history

    theirs.say("Go on")

    assert provider.chat.last.tool_results == {}
    assert "8764" not in provider.chat.last.text


@pytest.mark.parametrize("change", ["deleted", "turned off"])
def test_a_hidden_result_is_not_sent_again_once_its_memory_is_out_of_reach(gateway, provider, user, protocol, change):
    gateway.change_settings(mode="tools")
    made = user.remember(STORED)
    provider.chat.queue(calling(search(), thinking="I should look."), Reply("Found.", thinking="There."), "Welcome.")
    chat = user.conversation(protocol)
    chat.say("Hello")
    assert STORED in provider.chat.last.text
    if change == "deleted":
        user.http.delete(f"/memory/v2/entries/{made['memory_id']}").raise_for_status()
    else:
        gateway.change_settings(enabled=False, read={"enabled": False})

    assert chat.say("Thanks").text == "Welcome."
    assert [request for request in provider.chat.requests[2:] if STORED in request.text] == []
    assert bool(provider.chat.last.tool_names) == (change == "deleted")


@every_pair
def test_a_mixed_turn_under_a_small_cap_is_whole_again_too(provider, user, protocol, stream):
    ours, theirs = store(item()), ToolCall("read")
    provider.chat.queue(calling(ours, theirs, thinking="Both."))
    provider.chat.always(lambda request: "Read." if "The file" in request.text else calling(ToolCall("read")))
    chat = user.conversation(protocol, stream, tools=["read", MEMORY], extra=capped(protocol, 40))

    assert [call.name for call in chat.say(SAID).tool_calls] == ["read"]
    assert chat.answer_tools("The file is empty.").text == "Read."
    assert (ours.id in provider.chat.last.tool_results, user.contents()) == (True, [FACT])
    assert {request.status for request in provider.chat.requests} == {200}


def test_a_call_of_a_tool_that_nobody_declared_is_left_to_the_client(provider, user, protocol, stream):
    provider.chat.queue(calling(stray := ToolCall("made_up")))

    assert user.ask("Hello", protocol, stream, tools=["read", MEMORY]).tool_calls == [stray]


@pytest.mark.parametrize(("written", "stream"), [('{"query": "Lar', True), ("[1, 2]", False), ("", True)])
def test_arguments_that_are_no_json_object_are_an_error_for_the_model(provider, user, protocol, stream, written):
    broken = ToolCall("memory_search", written=written)
    provider.chat.queue(calling(broken), "Sorry.")

    assert user.ask("Hello", protocol, stream, tools=[MEMORY]).text == "Sorry."
    assert "argument" in provider.chat.last.tool_results[broken.id].lower()
