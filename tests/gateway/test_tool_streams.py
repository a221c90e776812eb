"""A stream with hidden rounds is one well-formed reply, and flows while the model is still writing."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.caller import error_message, read_until
from tests.support.memory_calls import MEMORY, SAID, calling, capped, item, search, store
from tests.support.replies import Gate, Reply, ToolCall
from tests.support.sse import parse_events
from tests.support.waiting import eventually
from tests.support.well_formed import check_stream
from tests.support.wire import every_pair

KEEPALIVES = {"chat": b"\n:", "messages": b"event: ping", "responses": b"event: response.in_progress"}
SHAPES = {
    "one search": lambda: [calling(search()), Reply("The end.")],
    "text and thinking in each round": lambda: [
        calling(search(), search("other"), text="Looking.", thinking="Hm."),
        calling(search(), text="Again.", thinking="Hmm."),
        Reply("The end.", thinking="So."),
    ],
    "the client's calls among hidden ones": lambda: [
        calling(search(), text="Looking."),
        calling(search(), ToolCall("read", {"path": "a"}), search(), ToolCall("read", {"path": "b"}), text="The end."),
    ],
    "cut short": lambda: [calling(search()), Reply("The end.", out_of_tokens=True)],
}


def assert_ends_in_an_error(protocol, stream):
    events = [event for event in parse_events(stream) if event.data != "[DONE]"]
    errors = [event for event in events if event.name == "response.failed" or "error" in event.data]
    assert errors and errors == events[-len(errors) :]
    assert errors[0].name == {"chat": None, "messages": "error", "responses": "response.failed"}[protocol]
    assert errors[0].data.get("response", errors[0].data)["error"]["message"]
    assert not {"message_stop", "response.completed"} & {event.name for event in events}


@pytest.mark.parametrize("cap", [8192, 40])
@pytest.mark.parametrize("shape", SHAPES)
def test_the_rounds_make_one_well_formed_stream(provider, user, protocol, shape, cap):
    *earlier, last = SHAPES[shape]()
    provider.chat.queue(*earlier)
    provider.chat.always(last)

    response = user.post("Hello", protocol, True, tools=["read", MEMORY], extra=capped(protocol, cap))

    assert response.headers["content-type"].startswith("text/event-stream")
    assert check_stream(protocol, response.content).endswith("The end.")
    for call in (call for reply in (*earlier, last) for call in reply.tool_calls):
        assert (call.id in response.text) == (call.name == "read")
    assert "memory_search" not in response.text


@pytest.mark.parametrize("hidden_rounds", [0, 1])
@pytest.mark.parametrize("first", ["text", "the client's call"])
def test_what_the_client_may_see_flows_before_its_round_ends(provider, user, protocol, first, hidden_rounds):
    gate, theirs = Gate(), ToolCall("read")
    text, wanted = ("Early words", b"Early") if first == "text" else ("", theirs.id.encode())
    provider.chat.queue(*[calling(search())] * hidden_rounds, calling(theirs, search(), text=text, pause=gate))

    with user.open_stream("Hello", protocol, tools=["read", MEMORY]) as response:
        chunks = response.iter_bytes()
        received = read_until(chunks, wanted)
        gate.open()
        received += b"".join(chunks)

    assert check_stream(protocol, received) == text


def test_silence_is_filled_with_the_keepalive_that_the_protocols_clients_count(provider, user):
    gate = Gate()
    provider.chat.always(lambda request: Reply("Done.", hold=gate) if request.tool_results else calling(search()))

    def listen(protocol):
        with user.open_stream("Hello", protocol, tools=[MEMORY]) as response:
            chunks, received = response.iter_bytes(), b"\n"
            while received.count(KEEPALIVES[protocol]) < 2:  # one may be the provider's own
                received += next(chunks)
            heard.append(protocol)
            return check_stream(protocol, received + b"".join(chunks))

    heard = []
    with ThreadPoolExecutor(len(KEEPALIVES)) as pool:  # side by side, since each has to wait for its seconds
        texts = pool.map(listen, KEEPALIVES)
        try:
            eventually(lambda: len(heard) == len(KEEPALIVES), "keepalives on every protocol")
        finally:
            gate.open()
        assert list(texts) == ["Done."] * len(KEEPALIVES)


def test_a_limit_reached_before_anything_is_shown_is_a_real_429(gateway, provider, protocol):
    provider.chat.queue(calling(search()))

    response = gateway.new_user(rpm=1).post("Hello", protocol, True, tools=[MEMORY])

    assert (response.status_code, "retry-after" in response.headers) == (429, True)
    assert error_message(response, protocol)


def test_a_limit_reached_after_text_is_the_protocols_error_event(gateway, provider, protocol):
    provider.chat.queue(calling(search(), text="Looking."))

    response = gateway.new_user(rpm=1).post("Hello", protocol, True, tools=[MEMORY])

    assert (response.status_code, len(provider.chat.requests)) == (200, 1)
    assert_ends_in_an_error(protocol, response.content)


@pytest.mark.parametrize("ending", ["die", "truncate", "error"])
@every_pair
def test_a_later_round_that_breaks_ends_the_stream_in_an_error(provider, user, protocol, ending):
    provider.chat.queue(calling(search(), text="Looking."), Reply("Half an answer", ending=ending))

    response = user.post("Hello", protocol, True, tools=[MEMORY])

    assert_ends_in_an_error(protocol, response.content)


def test_a_call_from_a_round_that_broke_is_not_run(provider, user, protocol):
    provider.chat.queue(calling(store(item()), ending="truncate"))

    response = user.post(SAID, protocol, True, tools=[MEMORY])

    assert "memory_store" not in response.text
    assert (len(provider.chat.requests), user.contents()) == (1, [])


def test_a_client_that_leaves_ends_the_hidden_round_and_frees_its_place(gateway, provider, protocol):
    gateway.change_settings(mode="tools")
    caller, gate = gateway.new_user(max_concurrent=1), Gate()
    provider.chat.queue(calling(search(), text="Looking."), Reply("Never heard.", hold=gate))

    with caller.open_stream("Hello", protocol) as response:
        chunks = response.iter_bytes()
        read_until(chunks, b"Looking.")
        gate.wait_until_reached()

    eventually(lambda: provider.chat.requests[1].hung_up, "the provider to be hung up on")
    eventually(lambda: caller.post("Hello again").status_code == 200, "the place to be free")
