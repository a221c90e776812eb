"""The tool loop under hooks, a timeout, a prompt log, a set budget and a restart."""

import shutil
from pathlib import Path

import pytest

from tests.support.caller import error_message, ok
from tests.support.gateway import Gateway, config_for
from tests.support.memory_calls import (
    FACT,
    MEMORY,
    QUESTION,
    SAID,
    STORED,
    calling,
    item,
    read,
    search,
    store,
    use_tools,
)
from tests.support.replies import Reply

BUDGET_BYTES = 500 * 4


@pytest.fixture(scope="module")
def shared_gateway(shared_provider, embedding_model, tmp_path_factory):
    settings = {"tools": {"timeout_s": 2}, "memory": {"recall_tokens": 500}, "log_prompts": True}
    config = config_for(shared_provider, hooks=["hooks:Scripted"], **settings)
    folder = tmp_path_factory.mktemp("gateway")
    shutil.copy(Path(__file__).parents[1] / "support/hooks.py", folder)
    with Gateway(folder, config, env={"PYTHONPATH": str(folder)}) as gateway:
        yield gateway.start()


def test_a_hook_sees_each_round_under_the_one_request_id(provider, user, protocol):
    provider.chat.queue(calling(search()), "Done.")

    request_id = user.ask("TAG-ROUND", protocol, tools=[MEMORY]).http.headers["x-request-id"]

    seen = [request.json["seen"][:2] for request in provider.chat.requests]
    assert seen == [["chat", request_id], ["tool_round", request_id]]


def test_a_hook_can_refuse_a_round_for_what_a_tool_found(gateway, provider, user):
    gateway.change_settings(mode="tools")
    user.remember(f"{STORED} REFUSE-ROUND")
    provider.chat.queue(calling(search()))

    response = user.post("Hello")

    assert (response.status_code, error_message(response, "chat")) == (403, "This round is refused.")
    assert len(provider.chat.requests) == 1


def test_a_broken_hook_stops_a_store_and_keeps_its_detail_from_the_model(provider, user):
    (result,) = use_tools(user, provider, SAID, store(item(f"{FACT} BREAK-SAVE")))

    assert "guardrail" in result and "own detail" not in result
    assert user.contents() == []


def test_the_calls_of_one_turn_run_at_once(provider, user):
    facts = [f"{FACT} PAIR-SAVE", f"{STORED} PAIR-SAVE"]

    use_tools(user, provider, f"{SAID}. {STORED}", store(item(facts[0])), store(item(facts[1], STORED)))

    assert sorted(user.contents()) == sorted(facts)


def test_a_call_that_hangs_is_an_error_and_the_others_keep_their_results(provider, user):
    user.remember(STORED)

    hung, found = use_tools(user, provider, SAID, store(item(f"{FACT} HANG-SAVE")), search(), protocol="messages")

    assert [bool(block.get("is_error")) for block in provider.chat.last.items[-1]["content"]] == [True, False]
    assert "time" in hung.lower() or "second" in hung.lower()
    assert STORED in found
    assert user.contents() == [STORED]


def test_thirty_long_matches_fit_the_budget_and_the_result_says_that_there_is_more(provider, user):
    for number in range(30):
        sentences = (
            f"Lark staging port note {number}.{line} names host h{number * 997 + line}." for line in range(200)
        )
        user.remember(" ".join(sentences)[:6000])

    (result,) = use_tools(user, provider, "Hello", search(limit=30))

    assert len(result.encode()) <= BUDGET_BYTES
    assert "Lark staging port note" in result and "more" in result


def test_the_prompt_log_shows_found_and_read_memories_as_ids(gateway, provider, user, protocol):
    made = user.remember(STORED)
    provider.chat.queue(calling(search(), read(made["memory_id"])), "Done.")
    gateway.change_settings(mode="tools")

    request_id = user.ask("Hello", protocol).http.headers["x-request-id"]

    gateway.rounds(2, request_id=request_id)
    logged = str(ok(gateway.admin.http.get(f"/admin/usage/{request_id}")))
    assert made["memory_id"] in logged and STORED not in logged


def test_signed_thinking_with_recall_and_a_hidden_round_outlives_a_restart(gateway, provider, user):
    user.remember(STORED)
    chats = [user.conversation("messages", stream, tools=[MEMORY]) for stream in (False, True)]
    for chat in chats:
        provider.chat.queue(calling(search(), thinking="I should look."), Reply("8764.", thinking="There it is."))
        assert chat.say(f"{QUESTION} {chat.stream}").recalled == 1
    earlier = provider.chat.requests[1::2]

    gateway.restart()

    for chat, before in zip(chats, earlier, strict=True):
        chat.say("Thanks")
        assert provider.chat.last.starts_with(before)
        assert "I should look." in provider.chat.last.text and "There it is." in provider.chat.last.text
    assert [request.status for request in provider.chat.requests] == [200] * 6
