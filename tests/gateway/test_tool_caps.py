"""A small output cap or a format binds the answer, and never the model's private calls."""

import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.memory_calls import (
    FACT,
    FORMATS,
    MEMORY,
    SAID,
    STORED,
    calling,
    capped,
    item,
    search,
    store,
)
from tests.support.replies import Reply, ToolCall, Usage

ALLOWANCE = 4096
CUT_OFF = '{"memories": [{"title": "A note", "content": "UNFINISHED'


def obedient(request):
    """A model that needs 100 tokens to store what it is asked to remember, and then says "ok"."""
    if request.tool_results:
        return Reply("ok", usage=Usage(output_tokens=1))
    if request.cap < 100:
        return calling(ToolCall("memory_store", written=CUT_OFF), out_of_tokens=True)
    fact = re.search(r"Remember that (.+?), then", request.newest_user_text)[1]
    return calling(store(item(fact, fact)), text="I will save that.", usage=Usage(output_tokens=100))


def caps(provider):
    return [request.cap for request in provider.chat.requests]


def test_forty_tokens_give_the_exact_answer_and_a_saved_memory(provider, user, protocol, stream):
    provider.chat.always(obedient)
    words = f"Remember that {STORED}, then reply exactly ok"

    turn = user.ask(words, protocol, stream, tools=[MEMORY], extra=capped(protocol, 40))

    assert (turn.text, user.contents(), caps(provider)) == ("ok", [STORED], [ALLOWANCE, 40])
    assert turn.tokens in (None, (11, 1))


def test_twenty_at_once_save_twenty_facts_and_give_twenty_exact_answers(gateway, provider, user):
    gateway.change_settings(mode="tools")
    provider.chat.always(obedient)
    facts = [f"service {number} listens on port {8000 + number}" for number in range(20)]

    def ask(number):
        protocol = ("chat", "responses", "messages")[number % 3]
        words = f"Remember that {facts[number]}, then reply exactly ok"
        return user.ask(words, protocol, bool(number % 2), extra=capped(protocol, 40)).text

    with ThreadPoolExecutor(20) as pool:
        assert list(pool.map(ask, range(20))) == ["ok"] * 20
    assert sorted(user.contents(limit=200)) == sorted(facts)


@pytest.mark.parametrize(("cap", "sent"), [(4095, [ALLOWANCE, 4095]), (4096, [4096, 4096]), (9000, [9000, 9000])])
def test_only_a_cap_below_the_allowance_is_raised_for_preparation(provider, user, protocol, cap, sent):
    provider.chat.queue(calling(store(item())), "ok")

    user.ask(SAID, protocol, tools=[MEMORY], extra=capped(protocol, cap))

    assert caps(provider) == sent


def test_the_cap_is_raised_under_the_name_that_the_client_gave_it(provider, user):
    provider.chat.queue(calling(store(item())), "ok")

    user.ask(SAID, tools=[MEMORY], extra={"max_completion_tokens": 40})

    assert caps(provider) == [ALLOWANCE, 40]
    assert not any("max_tokens" in request.json for request in provider.chat.requests)


@pytest.mark.parametrize("calls", [[], [ToolCall("read", {"path": "a"})]], ids=["text", "the client's call"])
def test_a_preparation_that_fits_the_cap_is_the_answer(provider, user, protocol, stream, calls):
    provider.chat.queue(calling(*calls, text="Short.", usage=Usage(output_tokens=40)))

    response = user.ask("Hello", protocol, stream, tools=["read", MEMORY], extra=capped(protocol, 40))

    assert (response.text, response.tool_calls, caps(provider)) == ("Short.", calls, [ALLOWANCE])


def test_a_preparation_beyond_the_cap_is_dropped_and_billed(gateway, provider, user, protocol, stream):
    provider.chat.queue(Reply("A long draft.", usage=Usage(output_tokens=41)), Reply("A long", out_of_tokens=True))
    gateway.change_settings(mode="tools")

    turn = user.ask("Hello", protocol, stream, extra=capped(protocol, 40))

    assert (turn.text, caps(provider)) == ("A long", [ALLOWANCE, 40])
    assert re.search("'(length|max_tokens|max_output_tokens)'", repr(turn.parsed))
    assert "draft" not in provider.chat.last.text
    rows = gateway.rounds(2, request_id=turn.http.headers["x-request-id"])
    assert sorted(row["output_tokens"] for row in rows) == [7, 41]


def test_a_search_may_be_followed_by_a_store_under_the_allowance(provider, user, protocol):
    provider.chat.queue(calling(search()), calling(store(item(evidence="Not said"))), calling(store(item())), "ok")

    turn = user.ask(SAID, protocol, tools=[MEMORY], extra=capped(protocol, 40))

    assert (turn.text, user.contents(), caps(provider)) == ("ok", [FACT], [ALLOWANCE] * 3 + [40])


def test_a_preparation_that_runs_out_is_dropped_and_the_model_is_told(provider, user, protocol, stream):
    unfinished = ToolCall("memory_store", written=CUT_OFF)
    provider.chat.queue(calling(unfinished, text="UNFINISHED", out_of_tokens=True, usage=Usage(11, ALLOWANCE)), "ok")
    chat = user.conversation(protocol, stream, tools=[MEMORY], extra=capped(protocol, 40))

    turn = chat.say(SAID)

    prepared, final = provider.chat.requests
    assert (turn.text, final.cap, user.contents()) == ("ok", 40, [])
    assert "UNFINISHED" not in final.text
    assert len(str(final.prefix)) > len(str(prepared.prefix))
    chat.say("Thanks")
    assert provider.chat.requests[2].prefix[: len(final.prefix)] == final.prefix


@pytest.mark.parametrize("searches", [0, 1])
def test_a_format_binds_only_the_answer_and_no_other_text_is_shown(provider, user, protocol, stream, searches):
    user.remember(STORED)
    wanted = FORMATS[protocol]
    provider.chat.queue(*[calling(search(), text="Let me look.")] * searches)
    provider.chat.always(lambda request: '{"port": 8764}' if "json_schema" in request.text else "In prose: 8764.")

    turn = user.ask("Hello", protocol, stream, tools=["read", MEMORY], extra=wanted | capped(protocol, 500))

    *prepared, final = provider.chat.requests
    assert turn.text == '{"port": 8764}'
    assert caps(provider) == [ALLOWANCE] * (searches + 1) + [500]
    assert not any("json_schema" in request.text for request in prepared)
    assert {name: final.json[name] for name in wanted} == wanted
    assert "read" in final.tool_names and final.tool_choice == "auto"
    assert (STORED in final.text) == bool(searches)


def test_a_prepared_turn_is_in_place_in_the_next_request(provider, user, protocol, stream):
    provider.chat.queue(calling(store(item()), text="Saving.", thinking="Keep it."), Reply("ok", thinking="Kept."))
    chat = user.conversation(protocol, stream, tools=[MEMORY], extra=capped(protocol, 40))

    chat.say(SAID)
    chat.say("Thanks")

    _, final, following = provider.chat.requests[:3]
    assert following.status == 200 and "Kept." in following.text
    assert following.prefix[: len(final.prefix)] == final.prefix


def test_a_response_reports_the_callers_own_cap_and_tools(provider, user, stream):
    provider.chat.queue("Short.")

    turn = user.ask("Hello", "responses", stream, tools=["read", MEMORY], extra=capped("responses", 40))

    assert turn.parsed.max_output_tokens == 40
    assert [tool.name for tool in turn.parsed.tools if tool.type == "function"] == ["read"]
