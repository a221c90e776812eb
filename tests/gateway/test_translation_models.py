"""A translated request holds nothing that its model is known to refuse."""

import re
from pathlib import Path

import pytest

from loregate.protocols import PROTOCOLS
from tests.support.caller import NO_MEMORY, ok
from tests.support.replies import Failure

WARM = {"temperature": 0.5}
ADAPTIVE = {"type": "adaptive", "display": "summarized"}
INCLUDE = ["reasoning.encrypted_content"]


@pytest.mark.parametrize(
    ("model", "asked", "sent"),
    [
        (
            "messages/claude-haiku-4-5",
            {"reasoning_effort": "low", **WARM},
            {"thinking": {"type": "enabled", "budget_tokens": 2048}, "temperature": None},
        ),
        ("messages/claude-haiku-4-5", {"reasoning_effort": "high", "max_tokens": 500}, {"thinking": None}),
        (
            "messages/claude-opus-4-6",
            {"reasoning_effort": "xhigh"},
            {"thinking": ADAPTIVE, "output_config": {"effort": "high"}},
        ),
        (
            "messages/claude-opus-4-6",
            {"top_p": 0.9, "stop": "END", **WARM},
            {"top_p": None, "stop_sequences": ["END"], **WARM},
        ),
        ("messages/claude-opus-5", WARM, {"temperature": None, "max_tokens": 16_384}),
        ("responses/gpt-4.1", WARM, {"include": None, "store": False, **WARM}),
        (
            "responses/gpt-5",
            {"max_tokens": 1, **WARM},
            {"include": INCLUDE, "temperature": None, "max_output_tokens": 16},
        ),
        ("chat/gpt-5", WARM, {"temperature": None, "max_tokens": None, "max_completion_tokens": 8192}),
        ("chat/qwen3", {"thinking": {"type": "enabled", "budget_tokens": 5000}}, {"reasoning_effort": "medium"}),
        (
            "chat/qwen3",
            {"thinking": {"type": "disabled"}, "output_config": {"effort": "high"}},
            {"reasoning_effort": None},
        ),
    ],
)
def test_settings_suit_the_model(provider, user, model, asked, sent):
    protocol = "messages" if model.startswith("chat/") else "chat"

    ok(user.post("Hello", protocol, model=f"only-{model}", extra=asked, headers=NO_MEMORY))

    assert {name: provider.chat.last.json.get(name) for name in sent} == sent


def test_a_model_that_never_reasons_is_asked_for_an_effort_only_once(provider, user):
    refusal = Failure(400, '"plain" does not support thinking')
    provider.chat.always(lambda request: refusal if "reasoning_effort" in request.json else "Hi")
    options = {"model": f"only-chat/{user.id}", "extra": {"output_config": {"effort": "high"}}}

    assert [user.ask("Hello", "messages", **options).text for _ in range(2)] == ["Hi", "Hi"]
    assert [request.status for request in provider.chat.requests] == [400, 200, 200]


def test_an_output_schema_is_narrowed_to_what_anthropic_takes(provider, user):
    inner = {"type": "object", "properties": {"maxItems": {"type": "integer", "minimum": 1}}}
    schema = {"type": "array", "maxItems": 3, "items": {"oneOf": [inner, {"type": "null"}]}}
    asked = {"response_format": {"type": "json_schema", "json_schema": {"name": "a", "schema": schema}}}

    ok(user.post("Hello", model="only-messages/small", extra=asked))

    told = {"maxItems": {"type": "integer", "description": '{"minimum":1}'}}
    closed = {"type": "object", "properties": told, "additionalProperties": False}
    assert provider.chat.last.json["output_config"]["format"]["schema"] == {
        "type": "array",
        "description": '{"maxItems":3}',
        "items": {"anyOf": [closed, {"type": "null"}]},
    }


def test_the_manual_lists_the_hints(protocol):
    manual = (Path(__file__).parents[2] / "docs/translation.md").read_text()

    [row] = re.findall(rf"(?m)^\| {protocol.title()} \|.*", manual)

    assert set(re.findall(r"`(\w+)`", row)) == PROTOCOLS[protocol].dialect.hints


def test_a_text_file_goes_to_anthropic_as_text(provider, user):
    file = {"type": "file", "file": {"filename": "a.txt", "file_data": "data:text/plain;base64,SGk="}}

    ok(user.post("", model="only-messages/small", extra={"messages": [{"role": "user", "content": [file]}]}))

    assert provider.chat.last.items[0]["content"][0]["source"] == {
        "type": "text",
        "media_type": "text/plain",
        "data": "Hi",
    }
