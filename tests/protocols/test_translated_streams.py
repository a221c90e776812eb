"""A translated stream, cut anywhere, is accumulated by the stock SDK to the unstreamed translation."""

import json
from itertools import pairwise

import httpx2
from hypothesis import given, settings
from hypothesis import strategies as st

from loregate.protocols import PROTOCOLS, sse
from loregate.protocols.body import Body
from loregate.protocols.translated_stream import TranslatedStream
from loregate.protocols.translation import Translation
from tests.support.conversation import CONVERSATIONS
from tests.support.replies import Reply, ToolCall, Usage
from tests.support.sse import Event
from tests.support.well_formed import check_stream
from tests.support.wire import WIRES, translated_pairs

REQUEST = {"model": "m", "messages": [], "input": [], "stream": True, "stream_options": {"include_usage": True}}

texts = st.text(min_size=1, max_size=30) | st.sampled_from(["[DONE]", '"error"', "a\n\ndata: b", "团子 🐈 says hi"])
answers = st.builds(
    Reply,
    text=st.just("") | texts,
    tool_calls=st.lists(st.builds(ToolCall, st.just("read"), st.dictionaries(texts, texts, max_size=2)), max_size=3),
    thinking=st.none() | texts,
    usage=st.just(Usage(100, 20, 60, 5)),
    out_of_tokens=st.booleans(),
)


def translation(protocol, upstream):
    return Translation(PROTOCOLS[protocol], PROTOCOLS[upstream], Body(REQUEST), "mock/m", "0")


def streamed(protocol, upstream, events, cuts=()):
    data = b"".join(event.encode() for event in events)
    source, framer = PROTOCOLS[upstream].assembler(Body(REQUEST)), sse.Framer()
    stream = TranslatedStream(translation(protocol, upstream), source)
    edges = [0, *sorted(cut % len(data) for cut in cuts), len(data)]
    return b"".join(stream.feed(framer.feed(data[a:b])) for a, b in pairwise(edges) if a < b) + stream.last


def through_sdk(protocol, data, stream):
    """What the SDK makes of these bytes: the turn, how it stopped, and the history that it would send back."""
    headers = {"content-type": "text/event-stream" if stream else "application/json"}
    http = httpx2.Client(transport=httpx2.MockTransport(lambda _: httpx2.Response(200, headers=headers, content=data)))
    chat = CONVERSATIONS[protocol]("http://127.0.0.1", "made-up", stream, http=http)
    turn = chat.say("Hello")
    # An unstreamed Messages reply has its arguments as an object, so their spacing is lost.
    for item in chat.history:
        for call in (each.get("function", each) for each in item.get("tool_calls", [item])):
            call["arguments"] = json.loads(call.get("arguments", "null"))
    return turn.text, turn.tool_calls, turn.thinking, turn.tokens, turn.stop, chat.history


@translated_pairs
@settings(derandomize=True, max_examples=25, deadline=None, database=None)
@given(answer=answers, cuts=st.lists(st.integers(0, 20_000), max_size=40) | st.just(range(20_000)))
def test_the_sdk_accumulates_the_unstreamed_translation(protocol, upstream, answer, cuts):
    wire = WIRES[upstream]
    whole = wire.whole(REQUEST, answer)
    unstreamed = json.dumps(translation(protocol, upstream).reply(whole)).encode()

    data = streamed(protocol, upstream, wire.events(REQUEST, answer, whole), cuts)

    accumulated = through_sdk(protocol, data, True)
    assert accumulated == through_sdk(protocol, unstreamed, False)
    assert accumulated[:4] == (
        answer.text,
        answer.tool_calls,
        answer.thinking or "",
        (40 if protocol == "messages" else 100, 20),
    )
    assert check_stream(protocol, data) == answer.text


def test_calls_that_chat_interleaves_arrive_one_after_the_other():
    pieces = [
        {"index": 0, "id": "a", "function": {"name": "read", "arguments": '{"n"'}},
        {"index": 1, "id": "b", "function": {"name": "list", "arguments": '{"n"'}},
        {"index": 0, "function": {"arguments": ": 1}"}},
        {"index": 1, "function": {"arguments": ": 2}"}},
    ]
    events = [Event(None, {"choices": [{"delta": {"tool_calls": [piece]}}]}) for piece in pieces]

    for protocol in ("responses", "messages"):
        data = streamed(protocol, "chat", [*events, Event(None, "[DONE]")])

        assert through_sdk(protocol, data, True)[1] == [
            ToolCall("read", {"n": 1}, "a"),
            ToolCall("list", {"n": 2}, "b"),
        ]
        assert check_stream(protocol, data) == ""
