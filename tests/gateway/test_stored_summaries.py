"""Short-term memory."""

import json
import re
from itertools import pairwise

import pytest

from tests.support.caller import NO_MEMORY, ok
from tests.support.memory_calls import calling
from tests.support.replies import Failure, Reply, ToolCall
from tests.support.stateful import TOOL, Stateful, message, output_for, texts
from tests.support.waiting import eventually
from tests.support.wire import PROTOCOLS
from tests.support.wire.base import text_of

ASKING = {"short_term_memory_optimization": "true", "memory_access_policy": "none"}
LONG = "word " * 10_000  # two of these are beyond short_term_memory.tokens


def longest_summary(request):
    return "facts " * int(re.search(r"at most (\d+) words", request.text)[1])


def tokens(request):
    """At four characters each, and four for each message."""
    return sum(len(text_of(item["content"])) // 4 + 4 for item in request.items)


def converse(provider, user, turns, turn_tokens):
    """Gives the input tokens that went upstream, and those that the whole history would have taken."""
    half = "abc " * (turn_tokens // 2)
    provider.chat.always(half)
    provider.condensation.always(longest_summary)
    id_ = ok(user.http.post("/v1/conversations", json={"metadata": ASKING}))["id"]
    for _ in range(turns):
        ok(user.http.post("/v1/responses", json={"model": user.model, "conversation": id_, "input": half}))
    return sum(map(tokens, provider.requests)), tokens(provider.chat.requests[0]) * turns**2


def until_condensed(provider, client, last=None):
    def condensed():
        client.say("Go on", last)
        return "They talked." in provider.chat.last.text

    eventually(condensed, "the summary to be used")


def test_two_hundred_turns_send_at_least_seventy_percent_fewer_tokens_and_seldom_lose_the_cache(provider, user):
    sent, whole = converse(provider, user, 200, 30)

    assert sent <= 0.3 * whole
    breaks = sum(not later.starts_with(earlier) for earlier, later in pairwise(provider.chat.requests))
    assert 0 < breaks <= len(provider.condensation.requests) <= 7


@pytest.mark.parametrize("upstream", PROTOCOLS)
def test_a_chain_is_cut_between_a_result_and_the_next_call_and_its_items_stay(gateway, provider, user, upstream):
    asked = {"short_term_memory": {"enabled": True, "condenser_model_id": "mock/large"}}
    client = Stateful(user, tools=[TOOL], extra_headers={"x-conversation-memory-config": json.dumps(asked)})
    call = ToolCall("weather")
    provider.chat.always(Reply("Yes.", thinking="Hm."))
    provider.chat.queue("Hi.", calling(call))
    waiting = client.say("Weather?", client.say([message("Be kind.", "developer"), message("Hello")]))
    # The only place that leaves little behind is between the call and its result.
    last = client.say([*[message(LONG)] * 7, message("Hurry"), output_for(call.id)], waiting)

    until_condensed(provider, client, last)

    assert provider.chat.last.status == 200
    assert "Be kind." in provider.chat.last.text
    assert "Hello" not in provider.chat.last.text
    assert provider.condensation.last.json["model"] == "large"
    assert gateway.rounds(1, user_id=user.id, purpose="condensation")
    assert texts(client.sdk.responses.input_items.list(last.id, order="asc").data[:2]) == ["Be kind.", "Hello"]


def long_conversation(user, metadata):
    client = Stateful(user, extra_headers=NO_MEMORY)
    items = [each for turn in range(8) for each in (message(f"{turn} {LONG}"), message("Yes.", "assistant"))]
    return Stateful(user, conversation=client.sdk.conversations.create(items=items, metadata=metadata).id)


@pytest.mark.parametrize("answer", [Failure(), Reply(" "), Reply("They talked.", out_of_tokens=True)])
def test_a_failure_leaves_the_full_history_in_use(gateway, provider, user, answer):
    provider.condensation.always(answer)
    client, warned = long_conversation(user, ASKING), gateway.output.count("was not condensed")

    client.say("one")
    eventually(lambda: gateway.output.count("was not condensed") > warned, "the warning")
    client.say("two")

    assert len(provider.chat.last.user_texts) == 10
    assert len(provider.condensation.requests) == 1


def test_nothing_is_condensed_unasked(provider, user):
    unasked, asking = long_conversation(user, {"memory_access_policy": "none"}), long_conversation(user, ASKING)

    unasked.say("unasked")
    until_condensed(provider, asking)
    unasked.say("unasked")

    assert len(provider.chat.last.user_texts) == 10
