"""Coding clients wrap the human's words in boilerplate and make requests of their own. Only the words count."""

import json

import pytest

WORDS = "I deploy project Lark on Fridays"
NOISE = "The walrus handbook says to indent with tabs."
CLAUDE_CODE = {"x-claude-code-session-id": "session-1"}


def codex(**metadata):
    return {"session-id": "session-1", "x-codex-turn-metadata": json.dumps({"turn_id": "t1", **metadata})}


def offered(provider, user):
    user.drain()
    return [turn["user"].strip() for request in provider.extraction.requests for turn in request.turns]


@pytest.mark.parametrize(
    "boilerplate",
    [
        f"<system-reminder>\n{NOISE}\n</system-reminder>",
        f"<local-command-stdout>{NOISE}</local-command-stdout>",
        f"<local-command-caveat>{NOISE}</local-command-caveat>",
        f"<command-name>/walrus</command-name>\n<command-args>{NOISE}</command-args>",
    ],
    ids=["reminder", "command output", "caveat", "command"],
)
def test_tagged_blocks_beside_the_words_are_not_saved(provider, user, boilerplate):
    provider.chat.always("Noted.")

    user.ask([boilerplate, WORDS, boilerplate], "messages", True, tools=["read"], headers=CLAUDE_CODE)

    assert offered(provider, user) == [WORDS]
    assert "walrus" not in provider.extraction.last.text
    assert provider.chat.last.newest_user_text.count(boilerplate) == 2


def test_project_instructions_and_environment_before_the_words_are_not_saved(provider, user):
    provider.chat.always("Noted.")
    chat = user.conversation("responses", True, headers=codex(request_kind="turn"))
    chat.history.append({"type": "additional_tools", "role": "developer", "tools": []})
    chat.add("developer", [NOISE])
    instructions = f"# AGENTS.md instructions for /home/dana/walrus\n\n<INSTRUCTIONS>\n{NOISE}\n</INSTRUCTIONS>"
    chat.add("user", [instructions, "<environment_context>\n<cwd>/home/dana/walrus</cwd>\n</environment_context>"])

    chat.say([WORDS])

    assert offered(provider, user) == [WORDS]
    assert "walrus" not in provider.extraction.last.text


@pytest.mark.parametrize(
    "opening",
    [
        "This session is being continued from a previous conversation",
        "Another language model started to solve this problem",
    ],
)
def test_a_compaction_summary_is_not_saved(provider, user, protocol, opening):
    provider.chat.always("Noted.")
    chat = user.conversation(protocol)

    chat.say(f"{opening}. What happened so far: {NOISE}")
    chat.say(WORDS)

    assert offered(provider, user) == [WORDS]


def test_boilerplate_does_not_steer_recall(provider, user):
    user.remember(NOISE)

    turn = user.ask([f"<system-reminder>{NOISE}</system-reminder>", "What is 17 x 3?"], "messages", tools=["read"])

    assert turn.recalled == 0


@pytest.mark.parametrize(
    ("protocol", "headers", "tools"),
    [
        ("messages", CLAUDE_CODE | {"x-claude-code-request-class": "compaction"}, ["read"]),
        ("messages", CLAUDE_CODE | {"x-claude-code-request-class": "auxiliary"}, ["read"]),
        ("messages", CLAUDE_CODE, []),
        ("responses", codex(request_kind="compaction"), ["read"]),
        ("responses", codex(request_kind="turn", thread_source="thread_title"), []),
        ("responses", {"x-codex-turn-metadata": "{not json"}, ["read"]),
        ("chat", {"x-opencode-session-id": "session-1"}, []),
    ],
    ids=["compaction", "auxiliary", "tool-less", "marked compaction", "marked title", "unreadable", "tool-less chat"],
)
def test_a_side_request_saves_and_recalls_nothing(provider, user, protocol, headers, tools):
    user.remember("Project Lark is deployed to Dublin")

    turn = user.ask(WORDS, protocol, headers=headers, tools=tools)

    assert turn.text == WORDS
    assert offered(provider, user) == []


def test_an_unmarked_title_request_saves_nothing(provider, user, protocol):
    chat = user.conversation(protocol, headers={"x-session-id": "session-1"})
    chat.add("user", "Generate a title for this conversation:\n")

    chat.say(WORDS)

    assert offered(provider, user) == []


@pytest.mark.parametrize(
    ("protocol", "headers"),
    [
        ("messages", CLAUDE_CODE | {"x-claude-code-request-class": "main"}),
        ("responses", codex(request_kind="turn", thread_source="user")),
        ("chat", {"x-opencode-session-id": "session-1"}),
    ],
)
def test_the_same_clients_main_requests_are_saved(provider, user, protocol, headers):
    user.ask(WORDS, protocol, headers=headers, tools=["read"])

    assert offered(provider, user) == [WORDS]


def test_a_compaction_request_still_starts_with_the_conversation_so_far(provider, user):
    user.remember("Project Lark is deployed to Dublin")
    chat = user.conversation("messages", tools=["read"], headers=CLAUDE_CODE)
    assert chat.say(WORDS).recalled == 1

    chat.say("Summarise what we did.", headers={"x-claude-code-request-class": "compaction"})

    assert provider.chat.last.starts_with(provider.chat.requests[0])
