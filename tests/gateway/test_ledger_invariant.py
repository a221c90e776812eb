"""Over random conversations, each upstream request starts with the previous one and its reply.

The provider signs thinking over the whole prefix, so a request that it accepts at the first try also has every
earlier reply where it was made.
"""

import copy
import random

import pytest

from tests.support.conversation import Image
from tests.support.replies import Fact, Reply, ToolCall
from tests.support.wire import every_pair

TOPICS = {
    "Lark": "Project Lark uses staging port 8764",
    "Helix": "The user's favourite editor is Helix",
    "Miso": "The user's cat is called Miso",
    "Ghent": "The user lives in Ghent",
}
QUESTIONS = [
    "Which staging port does project Lark use?",
    "What is my favourite editor?",
    "What is my cat called?",
    "Where do I live?",
    "What is 17 x 3?",
    "Thanks",
]


def reshape(history, protocol, rng):
    """What clients do to their history between requests, none of which changes its meaning."""
    kind = "input_text" if protocol == "responses" else "text"
    for position, item in enumerate(history):
        content = item.get("content")
        if item.get("role") == "user" and rng.random() < 0.4:
            if isinstance(content, str):
                item["content"] = [{"type": kind, "text": content}]
            elif [block["type"] for block in content] == [kind]:
                item["content"] = content[0]["text"]
        if protocol == "messages" and isinstance(item["content"], list) and item["role"] == "user":
            item["content"][-1].pop("cache_control", None)
            if position == len(history) - 2:
                item["content"][-1]["cache_control"] = {"type": "ephemeral"}
        history[position] = dict(rng.sample(sorted(item.items(), key=lambda pair: pair[0]), len(item)))


def random_reply(rng, step):
    calls = [ToolCall("read", {"path": f"{step}.txt", "lines": 3}) for _ in range(rng.choice([0, 0, 1, 2]))]
    return Reply(f"Reply {step}.", calls, thinking=rng.choice([None, f"Thought {step}."]))


def change_memory(user, rng, stored):
    topic = rng.choice(list(TOPICS))
    if topic not in stored:
        stored[topic] = user.remember(TOPICS[topic], pinned=rng.random() < 0.2)["memory_id"]
    else:
        reworded = f"{TOPICS[topic]}, as of version {rng.randrange(100)}"
        user.http.put(f"/memory/v2/entries/{stored[topic]}", json={"content": reworded}).raise_for_status()


@pytest.mark.parametrize("seed", range(2))
@every_pair
def test_each_upstream_request_starts_with_the_previous_one(provider, user, protocol, upstream, seed):
    rng = random.Random(f"{protocol}{upstream}{seed}")
    provider.extracts(Fact("The user drinks oolong", quote="I drink oolong"))
    chat = user.conversation(protocol, system="Be brief.", tools=["read"])
    stored, previous, calls = {}, None, []

    for step in range(12):
        if rng.random() < 0.5:
            change_memory(user, rng, stored)
        reshape(chat.history, protocol, rng)
        chat.stream = rng.random() < 0.5
        provider.chat.queue(random_reply(rng, step))
        asked = len(provider.chat.requests)
        if calls:
            turn = chat.answer_tools(f"Result {step}")
        else:
            words = rng.choice(["", "I drink oolong. "]) + rng.choice(QUESTIONS)
            turn = chat.say(rng.choice([words, [words], [words, Image()]]))
        if rng.random() < 0.3:
            # Another branch from the same point must not disturb this one.
            kept = copy.deepcopy(chat.history), chat._calls
            provider.chat.queue(Reply(f"Another reply {step}.", thinking="Another thought."))
            change_memory(user, rng, stored)
            chat.regenerate()
            chat.history, chat._calls = kept

        assert {request.status for request in provider.chat.requests[asked:]} == {200}
        current = provider.chat.requests[asked]
        if previous:
            assert current.prefix[: len(previous.prefix)] == previous.prefix
            assert f"Reply {step - 1}." in current.text
        previous, calls = current, turn.tool_calls

    assert "<loregate-memory" in previous.text
