"""Many slow streams, and a client that stops reading."""

import asyncio
import time

import pytest

from benchmarks.faults import streams
from benchmarks.wire import CHAT
from tests.support.caller import NO_MEMORY
from tests.support.replies import Raw
from tests.support.waiting import eventually


@pytest.mark.slow
def test_slow_streams_all_finish_in_little_memory():
    assert asyncio.run(streams.bytes_for_each(streams.KINDS[-1], 150, chunks=1000, seconds=6)) < streams.MOST_BYTES


@pytest.mark.parametrize(
    ("protocol", "upstream", "headers"),
    [("chat", "chat", NO_MEMORY), ("chat", "chat", None), ("responses", "chat", None)],
    ids=["relayed", "memory on", "translated"],
)
def test_a_client_that_stops_reading_holds_the_provider_back(provider, user, protocol, headers):
    opening, deltas, closing = CHAT.stream(["word " * 400] * 500)
    megabytes = [b"".join(deltas)] * 100
    provider.chat.queue(Raw([opening, *megabytes, closing], content_type="text/event-stream"))

    def has_stalled():
        sent = len(request.sent)
        time.sleep(0.3)
        return len(request.sent) == sent

    with user.open_stream("Hello", protocol, headers=headers) as response:
        request = provider.chat.wait_for()
        eventually(has_stalled, "the provider to stall")
        held_at = len(request.sent)
        assert held_at < 30e6  # what the sockets' own buffers may hold
        chunks = response.iter_bytes()
        eventually(lambda: all(next(chunks) for _ in range(20)) and len(request.sent) > held_at, "it to go on")

    eventually(lambda: request.hung_up, "the gateway to hang up")
