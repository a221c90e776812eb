"""What clients need of a stream, checked more strictly than any one SDK does."""

from tests.support.sse import Event, parse_events


def check_stream(protocol: str, stream: bytes) -> str:
    """Assert that this is one whole reply, and give its text."""
    return {"chat": _chat, "responses": _responses, "messages": _messages}[protocol](parse_events(stream))


def _chat(events: list[Event]) -> str:
    *chunks, last = [event.data for event in events]
    assert last == "[DONE]" and "[DONE]" not in chunks
    assert len({chunk["id"] for chunk in chunks}) == 1
    choices = [choice for chunk in chunks for choice in chunk["choices"]]
    assert choices[0]["delta"]["role"] == "assistant"
    assert [choice for choice in choices if choice.get("finish_reason")] == choices[-1:]
    assert not any(chunk.get("usage") for chunk in chunks[:-1])
    opened = 0
    for call in (call for choice in choices for call in choice["delta"].get("tool_calls") or []):
        if call["index"] >= opened:
            assert call["index"] == opened and call["id"] and call["function"]["name"]
            opened += 1
    return "".join(choice["delta"].get("content") or "" for choice in choices)


def _responses(events: list[Event]) -> str:
    assert all(event.name == event.data["type"] for event in events)
    assert [event.data["sequence_number"] for event in events] == list(range(len(events)))
    assert _named(events, "response.created") == [events[0].data]
    assert _named(events, "response.completed", "response.incomplete", "response.failed") == [events[-1].data]
    assert len({event.data["response"]["id"] for event in events if "response" in event.data}) == 1
    final = events[-1].data["response"]
    assert final["usage"]["total_tokens"] == final["usage"]["input_tokens"] + final["usage"]["output_tokens"]
    added, done = _named(events, "response.output_item.added"), _named(events, "response.output_item.done")
    assert [data["output_index"] for data in added] == list(range(len(final["output"])))
    assert [(data["output_index"], data["item"]) for data in done] == list(enumerate(final["output"]))
    for event in events:
        if "item_id" in event.data:
            assert event.data["item_id"] == final["output"][event.data["output_index"]]["id"]
    return "".join(data["delta"] for data in _named(events, "response.output_text.delta"))


def _messages(events: list[Event]) -> str:
    assert all(event.name == event.data["type"] for event in events)
    start, *blocks, delta, stop = [event for event in events if event.name != "ping"]
    assert (start.name, delta.name, stop.name) == ("message_start", "message_delta", "message_stop")
    assert "input_tokens" in start.data["message"]["usage"] and "output_tokens" in delta.data["usage"]
    index, is_open = 0, False
    for event in blocks:
        assert event.name in (("content_block_delta", "content_block_stop") if is_open else ("content_block_start",))
        assert event.data["index"] == index
        is_open = event.name != "content_block_stop"
        index += not is_open
    assert not is_open
    return "".join(data["delta"].get("text", "") for data in _named(blocks, "content_block_delta"))


def _named(events: list[Event], *names: str) -> list[dict]:
    return [event.data for event in events if event.name in names]
