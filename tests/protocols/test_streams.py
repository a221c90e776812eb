"""A stream, cut anywhere and with any line ends, is relayed whole and assembled to its unstreamed reply."""

from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from loregate.errors import ProviderFailed
from loregate.protocols import PROTOCOLS, sse
from loregate.protocols.body import Body
from loregate.protocols.neutral import Text, ToolCall
from tests.support import replies
from tests.support.wire import WIRES

REQUEST = {"model": "m", "messages": [], "input": [], "stream": True, "stream_options": {"include_usage": True}}

texts = st.text(max_size=40) | st.sampled_from(["[DONE]", '"error"', 'data: {"usage": {}}\n\n', '"message_stop"'])
answers = st.builds(
    replies.Reply,
    text=texts,
    tool_calls=st.lists(
        st.builds(replies.ToolCall, st.just("read"), st.dictionaries(texts, texts, max_size=2)), max_size=2
    ),
    thinking=st.none() | texts,
)


def relay(protocol, data, cuts):
    assembler, framer = PROTOCOLS[protocol].assembler(Body(REQUEST)), sse.Framer()
    edges = [0, *sorted(cut % (len(data) + 1) for cut in cuts), len(data)]
    passed = b"".join(assembler.feed(framer.feed(data[a:b])) for a, b in pairwise(edges) if a < b)
    passed += assembler.feed(framer.rest())
    assembler.close()
    return assembler, passed


@pytest.mark.parametrize("protocol", PROTOCOLS)
@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(answer=answers, cuts=st.lists(st.integers(0, 10_000), max_size=30), end=st.sampled_from([b"\n", b"\r\n", b"\r"]))
def test_cuts_and_line_ends_change_nothing(protocol, answer, cuts, end):
    data = b"".join(event.encode() for event in WIRES[protocol].events(REQUEST, answer))

    assembler, passed = relay(protocol, data.replace(b"\n", end), cuts)

    assert assembler.finished
    assert passed + assembler.last == data
    reply = assembler.reply()
    parts = PROTOCOLS[protocol].reply_parts(reply)
    assert "".join(part.text for part in parts if isinstance(part, Text)) == answer.text
    assert [part.id for part in parts if isinstance(part, ToolCall)] == [call.id for call in answer.tool_calls]
    usage = PROTOCOLS[protocol].usage(reply["usage"])
    assert (usage.input, usage.output) == (answer.usage.input_tokens, answer.usage.output_tokens)


@pytest.mark.parametrize("protocol", PROTOCOLS)
@settings(derandomize=True, max_examples=40, deadline=None, database=None)
@given(share=st.floats(0, 1))
def test_a_stream_that_stops_before_its_reply_is_complete_is_an_error(protocol, share):
    data = b"".join(event.encode() for event in WIRES[protocol].events(REQUEST, replies.Reply("One two three")))

    with pytest.raises(ProviderFailed, match="ended before"):
        relay(protocol, data[: int(share * data.index(b"three"))], [])
