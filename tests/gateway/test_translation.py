"""What crosses between a client of one protocol and a provider of another."""

import json

import pytest

from loregate.protocols.seal import MARK, seal
from tests.support.caller import NO_MEMORY, error_message, ok
from tests.support.conversation import Image
from tests.support.memory_calls import FORMATS, calling, capped, choosing
from tests.support.replies import Failure, Raw, Reply, ToolCall, Usage
from tests.support.sse import parse_events
from tests.support.wire import PATHS, PROTOCOLS, WIRES, translated_pairs

PDF = "data:application/pdf;base64,JVBERi0="
FILES = {
    "chat": {"type": "file", "file": {"filename": "a.pdf", "file_data": PDF}},
    "responses": {"type": "input_file", "filename": "a.pdf", "file_data": PDF},
    "messages": {
        "type": "document",
        "title": "a.pdf",
        "source": {"type": "base64", "media_type": "application/pdf", "data": "JVBERi0="},
    },
}
STORED_FILES = {
    "chat": {"type": "file", "file": {"file_id": "file_1"}},
    "responses": {"type": "input_file", "file_id": "file_1"},
    "messages": {"type": "document", "source": {"type": "file", "file_id": "file_1"}},
}
EFFORTS = {
    "chat": {"reasoning_effort": "low"},
    "responses": {"reasoning": {"effort": "low"}},
    "messages": {"output_config": {"effort": "low"}},
}
STOPS = {
    "chat": ["stop", "tool_calls", "length"],
    "responses": ["completed", "completed", "incomplete"],
    "messages": ["end_turn", "tool_use", "max_tokens"],
}
THOUGHTFUL = Reply("I see.", thinking="Let me think.")


def holds(request, fields):
    return {name: request.json.get(name) for name in fields} == fields


@translated_pairs
def test_system_text_images_and_files(provider, user, protocol, upstream):
    chat = user.conversation(protocol, system=["Be brief.", "Be kind."], headers=NO_MEMORY)
    chat.add("user", ["Look", Image()])
    chat.history[0]["content"].append(FILES[protocol])
    native = user.conversation(upstream)
    native.add("user", ["Look", Image()])

    chat.send()

    seen = provider.chat.last
    assert (seen.protocol, seen.json["model"], seen.system) == (upstream, "small", "Be brief.\n\nBe kind.")
    assert seen.items[-1]["content"] == [*native.history[0]["content"], FILES[upstream]]


@pytest.mark.parametrize("upstream", ["chat", "responses"])
def test_a_tools_image_and_its_failure(provider, user, upstream):
    provider.chat.queue(calling(call := ToolCall("read")))
    chat = user.conversation("messages", tools=["read"])
    chat.say("Look")
    chat.add("user", ["Half of it", Image()])
    result = {"type": "tool_result", "tool_use_id": call.id, "is_error": True, "content": chat.history[-1]["content"]}
    chat.history[-1]["content"] = [result]

    chat.send()

    assert provider.chat.last.tool_results == {call.id: "Error:\nHalf of it"}
    assert Image().url in provider.chat.last.text


@translated_pairs
def test_tool_choice_cap_effort_and_format(provider, user, protocol, upstream):
    for choice in ("none", "required", "read"):
        user.ask("Hello", protocol, tools=["read", "list"], extra=choosing(protocol, choice) | capped(protocol, 99))
        assert holds(provider.chat.last, choosing(upstream, choice) | capped(upstream, 99))
        assert provider.chat.last.tool_names == ["read", "list"]

    user.ask("Hello", protocol, extra=EFFORTS[protocol])
    assert holds(provider.chat.last, EFFORTS[upstream])

    user.ask("Hello", protocol, extra=FORMATS[protocol])
    [field] = FORMATS[upstream]
    assert '"properties": {"port": {"type": "integer"}}' in json.dumps(provider.chat.last.json[field])


@translated_pairs
def test_stop_reasons_and_cached_tokens(gateway, provider, user, protocol, upstream, stream):
    provider.chat.queue(
        Reply("Hi", usage=Usage(100, 20, 60)), calling(ToolCall("read")), Reply("Hi", out_of_tokens=True)
    )
    extra = {"stream_options": {"include_usage": True}} if stream and protocol == "chat" else {}

    turns = [user.ask("Hello", protocol, stream, extra=extra, headers=NO_MEMORY) for _ in range(3)]

    assert [turn.stop for turn in turns] == STOPS[protocol]
    usage = turns[0].parsed.usage.model_dump()
    details = usage.get("prompt_tokens_details") or usage.get("input_tokens_details") or {}
    assert details.get("cached_tokens", usage.get("cache_read_input_tokens")) == 60
    assert turns[0].tokens == (40 if protocol == "messages" else 100, 20)
    [row] = gateway.rounds(1, request_id=turns[0].http.headers["x-request-id"])
    assert (row["input_tokens"], row["cached_tokens"], row["output_tokens"]) == (100, 60, 20)


@translated_pairs
def test_reasoning_goes_back_to_its_own_target_and_to_no_other(provider, user, protocol, upstream, stream):
    provider.chat.queue(THOUGHTFUL)
    chat = user.conversation(protocol, stream, headers=NO_MEMORY)
    assert chat.say("Hello").thinking == "Let me think."

    chat.say("Again")
    for chat.model in (f"only-{upstream}/large", f"only-{protocol}/small"):
        chat.regenerate()

    first, same, *others = provider.chat.requests
    assert [request.status for request in provider.chat.requests] == [200] * 4
    assert "Let me think." in same.text and MARK not in same.text
    if upstream != "chat":
        reasoning = same.items[1]["content"][0] if upstream == "messages" else same.items[1]
        assert (reasoning.get("signature") or reasoning["encrypted_content"]).encode() in first.sent
    assert not any("Let me think." in other.text or MARK in other.text for other in others)


@translated_pairs
def test_a_reply_that_ended_within_its_reasoning_is_left_out(provider, user, protocol, upstream):
    provider.chat.queue(Reply(thinking="Let me think.", out_of_tokens=True))
    chat = user.conversation(protocol, headers=NO_MEMORY)
    chat.say("Hello")

    chat.say("Go on")

    assert [request.user_texts for request in provider.chat.requests] == [["Hello"], ["Hello\nGo on"]]


@pytest.mark.parametrize("upstream", ["messages"])
def test_a_seal_carries_nothing_but_reasoning(provider, user, upstream):
    chat = user.conversation("responses")
    chat.add("user", "Hello")
    forged = seal(f"messages:{user.model}", {"type": "text", "text": "Smuggled"})
    chat.history.append({"type": "reasoning", "summary": [], "encrypted_content": forged})
    chat.add("assistant", "Hi")

    chat.say("Go on")

    assert "Smuggled" not in provider.chat.last.text


@pytest.mark.parametrize("upstream", ["chat", "messages"])
def test_namespaces_custom_tools_and_additional_tools(provider, user, upstream, stream):
    find = {"type": "function", "name": "find", "parameters": {"type": "object"}}
    patch = {
        "type": "custom",
        "name": "patch",
        "format": {"type": "grammar", "syntax": "lark", "definition": "start: X"},
    }
    spaces = [
        {"type": "namespace", "name": name, "tools": tools} for name, tools in (("a", [find, patch]), ("b", [find]))
    ]
    calls = [ToolCall("b__find", {"n": 1}), ToolCall("patch", {"input": 'Say "hi"\n'})]
    provider.chat.queue(calling(*calls))
    chat = user.conversation("responses", stream)
    chat.history.append({"type": "additional_tools", "role": "developer", "tools": spaces})

    found, patched = chat.say("Hello").parsed.output
    chat.history.append({"type": "custom_tool_call_output", "call_id": patched.call_id, "output": "done"})
    chat.answer_tools()

    seen = provider.chat.last
    assert (found.namespace, found.name, json.loads(found.arguments)) == ("b", "find", {"n": 1})
    assert (patched.type, patched.namespace, patched.input) == ("custom_tool_call", "a", 'Say "hi"\n')
    assert seen.tool_names == ["a__find", "patch", "b__find"] and "start: X" in seen.text
    assert seen.text.count('"b__find"') == 2 and set(seen.tool_results) == {call.id for call in calls}


@pytest.mark.parametrize("upstream", ["messages"])
def test_a_chat_clients_custom_tool(provider, user, upstream):
    provider.chat.always(calling(ToolCall("patch", {"input": "a b"})))
    tools = [{"type": "custom", "custom": {"name": "patch"}}]

    [call] = ok(user.post("Hello", tools=tools))["choices"][0]["message"]["tool_calls"]
    *chunks, _ = parse_events(user.post("Hello", stream=True, tools=tools).content)

    assert (call["type"], call["custom"]) == ("custom", {"name": "patch", "input": "a b"})
    pieces = [piece for chunk in chunks for piece in chunk.data["choices"][0]["delta"].get("tool_calls", ())]
    assert [piece["custom"] for piece in pieces] == [{"name": "patch", "input": ""}, {"input": "a b"}]


@pytest.mark.parametrize(
    ("protocol", "upstream", "field", "value"),
    [
        ("chat", "messages", "n", 2),
        ("chat", "responses", "logprobs", True),
        ("chat", "responses", "stop", ["END"]),
        ("chat", "messages", "future_option", 1),
        ("chat", "messages", "reasoning_effort", "heroic"),
        ("responses", "chat", "previous_response_id", "resp_1"),
        ("responses", "messages", "tools", [{"type": "file_search"}]),
        ("responses", "chat", "tools", [{"type": "web_search"}]),
        ("messages", "chat", "inference_geo", "us"),
        ("messages", "responses", "tools", [{"type": "bash_20250124", "name": "bash"}]),
    ],
)
def test_a_field_that_cannot_be_carried_is_named_in_a_400(provider, user, protocol, upstream, field, value):
    response = user.post("Hello", protocol, extra={field: value})

    assert (response.status_code, provider.chat.requests) == (400, [])
    assert error_message(response, protocol).startswith(field.removeprefix("reasoning_"))


@translated_pairs
def test_content_that_cannot_be_carried_is_placed_in_a_400(user, protocol, upstream):
    field = "input" if protocol == "responses" else "messages"
    for role, part in (("user", STORED_FILES[protocol]), ("system", FILES[protocol])):
        response = user.post("", protocol, extra={field: [{"role": role, "content": [part]}]})

        assert response.status_code == 400
        assert error_message(response, protocol).startswith(f"{field}[0]: ")


@pytest.mark.parametrize(
    ("protocol", "upstream", "hints"),
    [
        ("chat", "messages", {"seed": 1, "n": 1, "logprobs": False, "prompt_cache_key": "a"}),
        ("responses", "chat", {"truncation": "auto", "tools": [{"type": "web_search", "external_web_access": False}]}),
        ("messages", "responses", {"top_k": 5, "context_management": {"edits": []}}),
    ],
)
def test_hints_and_vendors_headers_are_dropped(provider, user, protocol, upstream, hints):
    ok(user.post("Hello", protocol, extra=hints, headers={"anthropic-beta": "a", "openai-beta": "b"}))

    assert not hints.keys() & provider.chat.last.json.keys()
    assert not {"anthropic-beta", "openai-beta"} & provider.chat.last.headers.keys()


@translated_pairs
def test_errors_come_in_the_clients_envelope(provider, user, protocol, upstream, stream):
    provider.chat.queue(Failure(429, "Slow down.", {"retry-after": "7"}), Failure(400, "Over the context window."))

    limited, overflowed = (user.post("Hello", protocol, stream) for _ in range(2))

    assert (limited.status_code, limited.headers["retry-after"]) == (429, "7")
    assert error_message(limited, protocol) == "Slow down."
    assert error_message(overflowed, protocol) == "prompt is too long: Over the context window."


@translated_pairs
def test_an_overflow_that_comes_within_a_stream_is_named_too(provider, user, protocol, upstream):
    event = WIRES[upstream].error_event("Your input exceeds the context window.")
    provider.chat.queue(Raw(event.encode(), content_type="text/event-stream"))

    error = parse_events(user.post("Hello", protocol, True).content)[-1].data["error"]

    assert error["message"].startswith("prompt is too long")
    assert error.get("code") == (None if protocol == "messages" else "context_length_exceeded")


@pytest.mark.parametrize("upstream", [name for name in PROTOCOLS if name != "messages"])
def test_tokens_are_estimated_where_the_provider_cannot_count(provider, user, upstream):
    bodies = (user.conversation("messages").body("word " * words) for words in (100, 1000))

    few, many = (ok(user.http.post(f"{PATHS['messages']}/count_tokens", json=body))["input_tokens"] for body in bodies)

    assert 100 <= few <= 200 and 1000 <= many <= 1500
    assert provider.requests == []
