"""`previous_response_id`, and reading a response back."""

import openai
import pytest

from tests.support.caller import NO_MEMORY, RECALL_ONLY, ok
from tests.support.memory_calls import MEMORY, QUESTION, STORED, calling, search
from tests.support.replies import Reply, ToolCall
from tests.support.stateful import TOOL, Stateful, output_for, texts
from tests.support.wire import PROTOCOLS

every_upstream = pytest.mark.parametrize("upstream", PROTOCOLS)


@every_upstream
def test_a_follow_up_replays_what_was_hidden_and_retrieval_shows_none_of_it(provider, user, upstream, stream):
    user.remember(STORED)
    client, hidden = Stateful(user, stream, extra_body={"tools": [MEMORY]}), search()
    provider.chat.queue(calling(hidden, thinking="Look it up."), "Found it.", "You are welcome.")

    first = client.say(QUESTION)
    answered = provider.chat.last
    second = client.say("Thanks", first)

    assert provider.chat.last.starts_with(answered)
    assert STORED in provider.chat.last.tool_results[hidden.id]
    assert second.previous_response_id == first.id
    assert client.sdk.responses.retrieve(first.id).model_dump() == first.model_dump()
    items = client.sdk.responses.input_items.list(second.id, order="asc", limit=1)
    assert texts(item for item in items if item.type != "reasoning") == [QUESTION, "Found it.", "Thanks"]
    assert STORED not in user.http.get(f"/v1/responses/{second.id}/input_items").text


@every_upstream
def test_a_function_output_continues_a_response_that_also_made_a_hidden_call(provider, user, upstream, stream):
    client, hidden, own = Stateful(user, stream, extra_body={"tools": [MEMORY, TOOL]}), search(), ToolCall("weather")
    provider.chat.queue(calling(hidden), calling(own), "Sunny.", "Bye.")

    client.say("Thanks", client.say([output_for(own.id)], client.say("Weather?")))

    assert list(provider.chat.last.tool_results) == [hidden.id, own.id]
    assert provider.chat.last.starts_with(provider.chat.requests[-2])


@pytest.mark.parametrize("model", ["only-chat/small", "only-messages/small", "forgetful/small"])
def test_without_memory_a_provider_that_stores_nothing_is_sent_the_chosen_branch(provider, user, model, stream):
    client = Stateful(user, stream, model=model, extra_headers=NO_MEMORY)
    root = client.say("root", instructions="Only for the first turn.")
    left = client.say("left", root)
    client.say("right", root)
    client.say("end", left)

    assert [each.user_texts for each in provider.chat.requests[2:]] == [["root", "right"], ["root", "left", "end"]]
    assert not {"Only for the first turn.", "previous_response_id"} & {
        provider.chat.last.system,
        *provider.chat.last.json,
    }


@pytest.mark.parametrize("headers", [{}, NO_MEMORY], ids=["kept by the gateway", "kept by the provider"])
def test_only_its_key_reaches_a_response(gateway, provider, user, headers, stream):
    other, client = gateway.new_key(user_id=user.id), Stateful(user, stream, extra_headers=headers)
    response = client.say("Hello")
    path = f"/v1/responses/{response.id}"

    with pytest.raises(openai.NotFoundError):
        Stateful(other).say("Go on", response)
    answers = [other.http.get(path), other.http.get(f"{path}/input_items"), other.http.delete(path)]

    assert [each.status_code for each in answers] == [404] * 3
    assert len(provider.chat.requests) == 1
    assert client.is_readable(response)


def test_a_response_that_is_unstored_or_failed_cannot_be_read_or_continued(provider, user):
    client = Stateful(user, stream=True)
    provider.chat.queue("Kept.", "Unstored.", Reply("Half of it", ending="error"))
    kept = client.say("Hello")

    for response in (client.say("Forget this", kept, store=False), client.say("Fail", kept)):
        assert not client.is_readable(response)
        with pytest.raises(openai.NotFoundError):
            client.say("Go on", response)
    assert len(provider.chat.requests) == 3


def test_a_deleted_response_is_gone_but_its_followers_keep_their_history(provider, user):
    client = Stateful(user, model="only-chat/small", extra_headers=NO_MEMORY)
    first = client.say("one")
    second = client.say("two", first)

    client.sdk.responses.delete(first.id)
    client.say("three", second)

    assert not client.is_readable(first)
    assert provider.chat.last.user_texts == ["one", "two", "three"]


@every_upstream
def test_unmatched_and_incomplete_calls_are_409_before_any_provider_call(provider, user, upstream, stream):
    client, whole, cut = Stateful(user, stream, tools=[TOOL]), ToolCall("weather"), ToolCall("weather", written='{"ci')
    provider.chat.queue(calling(whole), calling(cut, out_of_tokens=True))
    waiting, cut_short = client.say("Weather?"), client.say("Weather, again?")

    for said, after in [
        ("Never mind", waiting),
        ([output_for(whole.id), output_for("call_other")], waiting),
        ([output_for(cut.id)], cut_short),
    ]:
        with pytest.raises(openai.ConflictError):
            client.say(said, after)
    assert len(provider.chat.requests) == 2


def test_recalled_memory_is_not_resumed_once_recall_is_off(gateway, provider, user, stream):
    client = Stateful(user, stream, extra_headers=RECALL_ONLY)
    provider.chat.always("Yes.")
    plain = client.say("Hello")
    user.remember(STORED)
    holding = client.say("Thanks", client.say(QUESTION))
    assert STORED in provider.chat.last.text

    client.say("Without memory", holding, extra_headers=NO_MEMORY)
    assert STORED not in provider.chat.last.text
    gateway.change_settings(read={"enabled": False})
    with pytest.raises(openai.PermissionDeniedError):
        client.say("Go on", holding)
    assert client.say("Go on", plain).status == "completed"


def test_a_chain_begun_at_the_provider_goes_on_with_memory(provider, user, stream):
    user.remember(STORED)
    client, call = Stateful(user, stream, tools=[TOOL]), ToolCall("weather")
    provider.chat.queue(calling(call), "Sunny.", "Found it.", "Bye.")
    native = client.say("Weather?", extra_headers=NO_MEMORY)
    assert native.id.encode() in provider.chat.last.sent

    client.say("Thanks", client.say(QUESTION, client.say([output_for(call.id)], native)))

    assert provider.chat.last.json["previous_response_id"] == native.id
    assert provider.chat.last.starts_with(provider.chat.requests[-2])
    assert STORED in provider.chat.last.text


@pytest.mark.parametrize("headers", [{}, NO_MEMORY], ids=["memory", "no memory"])
def test_a_chain_stays_its_subjects_and_is_erased_with_them(gateway, provider, user, headers):
    client, secret = Stateful(user, model="only-chat/small", extra_headers=headers), f"words-of-{user.id}"
    spared = client.say("Hello", user="bob")
    last = client.say(f"More {secret}", client.say(secret, user="ann"))
    with pytest.raises(openai.NotFoundError):
        client.say("What did she say?", last, user="bob")
    user.drain()
    assert gateway.files_holding(secret)

    ok(user.http.post("/memory/v2/erase", json={"subject": "ann"}))

    assert gateway.files_holding(secret) == []
    assert (client.is_readable(last), client.is_readable(spared)) == (False, True)


@pytest.mark.parametrize(
    ("fields", "status"),
    [
        ({"previous_response_id": 7}, 400),
        ({"previous_response_id": "resp_lg\0"}, 404),
        ({"conversation": ["conv_1"]}, 400),
        ({"conversation": "conv_1"}, 404),
        ({"conversation": "conv_1", "previous_response_id": "resp_1"}, 400),
    ],
)
def test_state_that_cannot_be_found_is_refused(provider, user, fields, status):
    assert (user.post("Hello", "responses", extra=fields).status_code, provider.chat.requests) == (status, [])
