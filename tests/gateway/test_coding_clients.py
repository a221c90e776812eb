"""What coding clients send in the user's role in the middle of their work: templates, captions and agents' mail."""

from itertools import pairwise

import pytest

from tests.support.caller import ok
from tests.support.memory_calls import FACT, MEMORY, SAID, calling, item, search, store
from tests.support.replies import ToolCall
from tests.support.wire import PATHS

TEMPLATE = "Sort the imports, as the walrus handbook demands."
COMMAND = "<command-message>tidy</command-message>\n<command-name>/tidy</command-name>\n"
SUMMARY = "Another language model started to solve this problem. It read two files."


def offered(provider, user):
    user.drain()
    return [turn["user"] for request in provider.extraction.requests for turn in request.turns]


def mail(*content):
    return {"type": "agent_message", "author": "/root/scout", "recipient": "/root", "content": list(content)}


def text(words):
    return {"type": "input_text", "text": words}


def after_a_tool(provider, user, result, *texts, then=("Done.",), **options):
    """A Messages turn whose tool result has texts beside it."""
    call = ToolCall("read")
    provider.chat.queue(calling(call), *then)
    chat = user.conversation("messages", **{"tools": ["read"], **options})
    chat.say(SAID)
    blocks = [{"type": "tool_result", "tool_use_id": call.id, "content": result}]
    chat.history.append({"role": "user", "content": blocks + [{"type": "text", "text": each} for each in texts]})
    chat.send()


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ([COMMAND, TEMPLATE], []),
        ([COMMAND + TEMPLATE], []),
        ([COMMAND, "<system-reminder>Be brief.</system-reminder>", TEMPLATE], []),
        ([f"{COMMAND}<command-args>{SAID}</command-args>", TEMPLATE], [SAID]),
        ([COMMAND, TEMPLATE, SAID], [SAID]),
    ],
    ids=["alone", "in one text", "after a reminder", "with arguments", "before more words"],
)
def test_a_commands_template_is_not_saved_but_what_was_typed_is(provider, user, content, words):
    user.ask(content, "messages")

    assert offered(provider, user) == words


@pytest.mark.parametrize(
    ("result", "texts", "more"),
    [
        ("Launching skill: tidy", [TEMPLATE], []),
        ("Launching skill: tidy", [TEMPLATE, "I deploy on Fridays"], ["I deploy on Fridays"]),
        ("done", ["Tool loaded."], []),
        ("done", ["[Image: original 30x20, shown smaller.]"], []),
        ("refused", ["I deploy on Fridays"], ["I deploy on Fridays"]),
    ],
    ids=["skill", "skill and words", "deferred tool", "caption", "words"],
)
def test_beside_a_tools_result_only_the_persons_words_are_saved(provider, user, result, texts, more):
    after_a_tool(provider, user, result, *texts)

    assert offered(provider, user) == [SAID, *more]


def test_the_model_can_still_quote_the_person_after_a_tool_was_loaded(provider, user):
    provider.extraction.hold()

    after_a_tool(provider, user, "done", "Tool loaded.", then=[calling(store(item())), "Done."], tools=["read", MEMORY])

    assert FACT in user.contents()


@pytest.mark.parametrize(
    "boilerplate",
    [
        '<image name=[Image #1] path="walrus.png">',
        "</image>",
        "<user_action>The walrus reviewed the change.</user_action>",
        '<codex_internal_context source="goal">Feed the walrus.</codex_internal_context>',
        "Attached media from tool result:",
        "The following tool was executed by the user",
        "Summarize the task tool output above, walrus.",
        " Use the above message and context to generate a prompt for the walrus.",
        "The previous request exceeded the provider's size limit, by a walrus.",
        "Create or update `AGENTS.md` for this repository.\n\nThe goal is a happy walrus.",
    ],
)
def test_a_clients_own_text_is_not_saved(provider, user, boilerplate):
    user.ask([boilerplate, SAID])

    assert offered(provider, user) == [SAID]


@pytest.mark.parametrize(
    "words",
    [
        "Tool loaded. That is what our plugin prints when it starts",
        "Create or update `AGENTS.md` for this repository. We indent with tabs",
        "<image> is the tag that our templates use for photos",
    ],
)
def test_words_that_only_begin_like_a_clients_are_saved(provider, user, words):
    user.ask(words)

    assert offered(provider, user) == [words]


def test_a_request_to_compact_is_known_behind_long_words(provider, user):
    turn = user.ask([f"{SAID}. " * 50, "Now create a detailed summary of the conversation."], "messages")

    assert turn.memory["reason"] == "side_request"
    assert offered(provider, user) == []


def test_a_web_search_that_the_client_makes_for_its_model_is_a_side_request(provider, user):
    turn = user.ask("Perform a web search for the query: walrus habits", "messages", tools=["web_search"])

    assert turn.memory["reason"] == "side_request"
    assert offered(provider, user) == []


def test_words_that_a_compaction_repeats_are_recalled_for_but_not_saved(provider, user):
    user.remember("The user's cat Miso eats only fish")
    chat = user.conversation("responses")
    chat.add("user", SAID)

    turn = chat.say(SUMMARY)

    assert turn.recalled == 1
    assert offered(provider, user) == []


def test_the_model_cannot_store_words_that_a_compaction_repeats(provider, user):
    call = store(item())
    provider.chat.queue(calling(call), "Done.")
    chat = user.conversation("responses", tools=[MEMORY])
    chat.add("user", SAID)

    chat.say(SUMMARY)

    assert "Error" in provider.chat.last.tool_results[call.id]
    assert user.contents() == []


def test_words_after_a_compactions_summary_are_saved(provider, user):
    chat = user.conversation("responses")
    chat.add("user", SUMMARY)

    chat.say(SAID)

    assert offered(provider, user) == [SAID]


def test_mail_from_an_agent_keeps_the_tools_and_the_conversation_so_far(provider, user):
    provider.chat.queue(calling(search()), "I sent a scout.", calling(search()), "The scout is back.", "Bye.")
    chat = user.conversation("responses", tools=[MEMORY])
    chat.say(SAID)

    chat.history.append(mail(text("The walrus sleeps at noon.")))
    chat.send()
    chat.say("Thank you")

    requests = provider.chat.requests
    assert len(requests) == 5
    assert all(later.starts_with(earlier) for earlier, later in pairwise(requests))
    assert offered(provider, user) == [SAID, "Thank you"]


@pytest.mark.parametrize("upstream", ["chat", "messages"])
def test_mail_from_an_agent_is_translated_and_is_not_the_persons(provider, user, upstream):
    task = mail(text("A task:"), {"type": "encrypted_content", "encrypted_content": "Count the walruses."})

    ok(
        user.http.post(
            PATHS["responses"], json={"model": user.model, "input": [{"role": "user", "content": SAID}, task]}
        )
    )

    assert "Count the walruses." in provider.chat.last.newest_user_text
    assert offered(provider, user) == [SAID]
