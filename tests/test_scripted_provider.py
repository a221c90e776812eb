"""The other tests mean little unless the scripted provider is as faithful, and as strict, as a real one."""

import pytest

from tests.support.caller import Caller, error_message
from tests.support.conversation import STATUS_ERRORS
from tests.support.replies import Reply, ToolCall


@pytest.fixture
def direct(provider):
    return Caller(provider.url, "made-up-key")


def test_the_stock_sdks_read_thinking_text_and_calls(provider, direct, protocol, stream):
    calls = [ToolCall("read", {"path": "a b.txt"}), ToolCall("list")]
    provider.chat.queue(Reply("Let me look.", calls, thinking="Two things to do."), "All done.")
    chat = direct.conversation(protocol, stream, system="Be brief.", tools=["read", "list"])

    turn = chat.say("Tidy up")

    assert (turn.thinking, turn.text, turn.tool_calls) == ("Two things to do.", "Let me look.", calls)
    assert turn.tokens == (None if (protocol, stream) == ("chat", True) else (11, 7))
    assert chat.answer_tools("fine").text == "All done."
    assert provider.chat.last.tool_results == {call.id: "fine" for call in calls}
    assert provider.chat.last.starts_with(provider.chat.requests[0])


def test_a_call_without_its_result_is_rejected(provider, direct, protocol):
    provider.chat.queue(Reply(tool_calls=[ToolCall("read", id="call_unanswered")]))
    chat = direct.conversation(protocol, tools=["read"])
    chat.say("Read it")

    with pytest.raises(STATUS_ERRORS, match="call_unanswered"):
        chat.say("Never mind")


def test_a_result_without_its_call_is_rejected(provider, direct, protocol):
    provider.chat.queue(Reply(tool_calls=[ToolCall("read")]))
    chat = direct.conversation(protocol, tools=["read"])
    chat.say("Read it")
    chat.history.pop()

    with pytest.raises(STATUS_ERRORS, match="400"):
        chat.answer_tools()


def test_thinking_is_bound_to_what_came_before_it_but_not_to_its_form(provider, direct, stream):
    provider.chat.always(Reply("Yes.", thinking="Hm."))
    chat = direct.conversation("messages", stream)
    chat.say("First")

    chat.history[0]["content"] = [{"text": "First", "type": "text", "cache_control": {"type": "ephemeral"}}]
    assert chat.say("Second").text == "Yes."

    chat.history[0]["content"] = "Changed"
    with pytest.raises(STATUS_ERRORS, match=r"messages\.1\.content\.0: Invalid `signature`"):
        chat.say("Third")


def test_leading_thinking_may_be_left_out_but_not_the_middle(provider, direct):
    provider.chat.always(Reply("Yes.", thinking="Hm."))
    chat = direct.conversation("messages")
    for words in ("One", "Two", "Three"):
        chat.say(words)

    del chat.history[3]["content"][0]
    with pytest.raises(STATUS_ERRORS, match=r"messages\.5\.content\.0"):
        chat.say("Four")

    del chat.history[1]["content"][0]
    assert chat.send().text == "Yes."


def test_a_protocol_that_it_was_not_given_is_404(new_provider):
    direct = Caller(new_provider("chat").url, "made-up-key")

    refused = direct.post("Hello", "messages")

    assert refused.status_code == 404
    assert "/v1/messages" in error_message(refused, "messages")
    assert direct.ask("Hello", "chat").text == "Hello"
