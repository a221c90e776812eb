"""What the gateway added to a turn is there again, in place, in every later request of the conversation."""

from itertools import pairwise

import pytest

from tests.support.conversation import STATUS_ERRORS, Image
from tests.support.replies import Fact, Failure, Reply, ToolCall
from tests.support.wire import every_pair

STORED = "Project Lark uses staging port 8764"
QUESTION = "Which staging port does project Lark use?"
THOUGHTFUL = Reply("I see.", thinking="Let me think.")


def assert_each_starts_with_the_last(requests):
    assert len(requests) > 1
    assert [request.status for request in requests] == [200] * len(requests)
    for earlier, later in pairwise(requests):
        assert later.prefix[: len(earlier.prefix)] == earlier.prefix


def thinking_blocks(request):
    return [block for item in request.items for block in item["content"] if block["type"] == "thinking"]


@every_pair
def test_each_request_starts_with_the_last_though_memory_changes_between_them(provider, user, protocol, stream):
    user.remember(STORED)
    provider.extracts(Fact("The user's cat is called Miso", quote="My cat is called Miso"))
    provider.chat.always(THOUGHTFUL)
    chat = user.conversation(protocol, stream, system="Be brief.", tools=["read"])

    chat.say(f"My cat is called Miso. {QUESTION}")
    user.drain()
    user.remember("The user's favourite editor is Helix")
    chat.say("What is my favourite editor?")
    chat.say("Thanks")

    first, second, _ = provider.chat.requests
    assert "8764" in first.memory_block
    assert "Helix" in second.memory_block
    assert_each_starts_with_the_last(provider.chat.requests)


@every_pair
def test_a_turn_of_tool_results_gets_no_recall_and_saves_the_question_no_second_time(provider, user, protocol, stream):
    user.remember(STORED)
    user.remember("The user's favourite editor is Helix")
    provider.chat.queue(Reply(tool_calls=[ToolCall("read")], thinking="I should look."), "It is in the file.")
    chat = user.conversation(protocol, stream, tools=["read"])

    chat.say(f"I am deploying today. {QUESTION}")
    turn = chat.answer_tools("What is my favourite editor?")
    user.drain()

    first, second = provider.chat.requests
    assert turn.recalled == 0
    assert second.text.count("<loregate-memory") == first.text.count("<loregate-memory") == 1
    assert_each_starts_with_the_last([first, second])
    assert provider.extracted_user_text.count("I am deploying today") == 1


def test_words_beside_a_tool_result_get_recall_after_the_result(provider, user):
    user.remember(STORED)
    provider.chat.queue(Reply(tool_calls=[call := ToolCall("read")]))
    chat = user.conversation("messages", tools=["read"])
    chat.say("Open the notes")
    result = {"type": "tool_result", "tool_use_id": call.id, "content": "empty"}
    chat.history.append({"role": "user", "content": [result, {"type": "text", "text": QUESTION}]})

    assert "8764" in chat.send().text
    assert provider.chat.last.items[-1]["content"][0] == result


def test_system_parts_and_images_arrive_intact(provider, user, protocol):
    user.remember(STORED)
    chat = user.conversation(protocol, system=["Be brief.", "Be kind."])

    sent = chat.say([QUESTION, Image()]).sent
    chat.say([Image()])

    seen = provider.chat.requests[0]
    *before, newest = sent.get("messages") or sent["input"]
    assert seen.json.get("system") == sent.get("system")
    assert (seen.json.get("messages") or seen.json["input"])[:-1] == before
    assert seen.items[-1]["content"][:2] == newest["content"]
    assert "8764" in seen.memory_block
    assert_each_starts_with_the_last(provider.chat.requests)


def test_a_history_is_known_again_after_the_client_reshapes_it(provider, user):
    user.remember(STORED)
    provider.chat.always(THOUGHTFUL)
    marker = {"cache_control": {"type": "ephemeral"}}
    chat = user.conversation("messages")
    chat.history.append({"role": "user", "content": [{"type": "text", "text": QUESTION, **marker}]})
    chat.send()

    chat.history[0] = {"content": QUESTION, "role": "user"}
    chat.history[1]["content"][-1] |= {"citations": None, **marker}
    chat.say("Thanks")

    assert "8764" in provider.chat.last.user_texts[0]
    assert_each_starts_with_the_last(provider.chat.requests)


@every_pair
def test_recall_goes_into_the_user_turn_when_a_system_message_follows_it(provider, user, protocol):
    user.remember(STORED)
    provider.chat.always(THOUGHTFUL)
    chat = user.conversation(protocol)
    chat.add("user", QUESTION)
    chat.add("system", "The working directory is /home/dana/lark.")

    chat.send()
    chat.say("Thanks")

    assert "8764" in provider.chat.requests[0].memory_block
    assert_each_starts_with_the_last(provider.chat.requests)


def test_two_chats_that_open_alike_each_keep_their_own_recall(provider, user, protocol):
    provider.chat.queue(Reply("No idea.", thinking="Hm."), Reply("I know that.", thinking="Ah."))
    early, late = user.conversation(protocol), user.conversation(protocol)
    early.say(QUESTION)
    user.remember(STORED)
    assert late.say(QUESTION).recalled == 1

    early.say("Thanks")
    late.say("Thanks")

    assert_each_starts_with_the_last(provider.chat.requests[0::2])
    assert_each_starts_with_the_last(provider.chat.requests[1::2])


def test_a_regenerated_turn_gets_fresh_recall_and_the_conversation_goes_on_from_it(provider, user, protocol):
    provider.chat.always(THOUGHTFUL)
    chat = user.conversation(protocol)
    chat.say(QUESTION)
    user.remember(STORED)

    assert chat.regenerate().recalled == 1
    chat.say("Thanks")

    assert_each_starts_with_the_last(provider.chat.requests[1:])


def test_a_fact_that_the_conversation_already_has_is_not_repeated(provider, user, protocol):
    user.remember(STORED)
    provider.chat.always("I see.")
    chat = user.conversation(protocol)

    chat.say(QUESTION)
    chat.say("Tell me project Lark's staging port again")

    assert provider.chat.last.text.count("8764") == 1


@every_pair
def test_a_deleted_memory_leaves_a_running_conversation(provider, user, protocol):
    entry = user.remember(STORED)
    provider.chat.always(THOUGHTFUL)
    chat = user.conversation(protocol)
    assert chat.say(QUESTION).recalled == 1

    user.http.delete(f"/memory/v2/entries/{entry['memory_id']}").raise_for_status()

    assert chat.say("Thanks").text == "I see."
    assert not any("8764" in request.text for request in provider.chat.requests[1:])


def test_an_edited_memory_stays_in_place_and_the_newest_turn_corrects_it(provider, user):
    entry = user.remember(STORED)
    provider.chat.always(THOUGHTFUL)
    chat = user.conversation("messages")
    chat.say(QUESTION)
    edit = {"content": "Project Lark uses staging port 9100", "expected_revision": entry["revision"]}
    user.http.put(f"/memory/v2/entries/{entry['memory_id']}", json=edit).raise_for_status()

    chat.say("Thanks")

    assert "9100" in provider.chat.last.memory_block
    assert_each_starts_with_the_last(provider.chat.requests)


def test_signed_thinking_is_kept_across_a_restart(own_gateway, provider):
    gateway = own_gateway().start()
    user = gateway.new_user()
    user.remember(STORED)
    provider.chat.always(THOUGHTFUL)
    chats = [user.conversation("messages", stream) for stream in (False, True)]
    for chat in chats:
        assert chat.say(QUESTION).recalled == 1

    gateway.restart()
    for chat in chats:
        chat.say("Thanks")

    for requests in (provider.chat.requests[0::2], provider.chat.requests[1::2]):
        assert_each_starts_with_the_last(requests)
        assert len(thinking_blocks(requests[-1])) == 1


@pytest.mark.parametrize("cause", ["switched off", "policy none", "history trimmed"])
def test_thinking_that_no_longer_fits_is_dropped_once_and_the_chat_goes_on(gateway, provider, user, stream, cause):
    user.remember(STORED)
    provider.chat.always(THOUGHTFUL)
    chat = user.conversation("messages", stream)
    chat.say("Hello")
    chat.say(QUESTION)
    if cause == "switched off":
        gateway.change_settings(enabled=False, read={"enabled": False})
    elif cause == "policy none":
        chat.headers["x-loregate-memory-policy"] = "none"
    else:
        del chat.history[:2]

    assert chat.say("Thanks").text == "I see."
    so_far = len(provider.chat.requests)
    assert chat.say("Goodbye").text == "I see."

    assert so_far <= 4
    assert_each_starts_with_the_last(provider.chat.requests[so_far - 1 :])
    assert len(thinking_blocks(provider.chat.last)) >= 1


def test_any_other_400_is_not_retried(provider, user):
    provider.chat.queue(THOUGHTFUL, Failure(400, "max_tokens: too large"))
    chat = user.conversation("messages")
    chat.say("Hello")

    with pytest.raises(STATUS_ERRORS, match="max_tokens: too large"):
        chat.say("Again")

    assert len(provider.chat.requests) == 2
