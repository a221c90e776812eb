"""Code execution in a remote sandbox."""

import pytest

from tests.support.backends import Backends, gateway_with, result_of
from tests.support.caller import error_message, read_until
from tests.support.replies import Gate, Reply, ToolCall
from tests.support.waiting import eventually

CODE = {"type": "loregate_code_execution"}
CALL = ToolCall("code_execution", {"code": "print(6 * 7)"})


@pytest.fixture(scope="module")
def served(shared_provider, tmp_path_factory):
    with Backends().serving() as backends:
        tools = {"code_execution": {"url": backends.url}, "web_search": {"url": backends.url}}
        with gateway_with(tools, shared_provider, tmp_path_factory.mktemp("gateway")) as gateway:
            yield backends, gateway.new_user()


@pytest.fixture
def coder(served):
    return served[1]


@pytest.fixture
def sandbox(served):
    served[0].reset()
    return served[0]


def wait_until_deleted(sandbox):
    eventually(lambda: sandbox.deleted, "the session to be deleted")
    assert sandbox.deleted == list(sandbox.sessions)


def test_the_calls_of_a_request_share_a_session_that_is_then_deleted(coder, sandbox, provider, stream):
    sandbox.output["stdout"] = "42\n"
    provider.chat.queue(Reply(tool_calls=[ToolCall("code_execution", {"code": "x = 1"})]))

    assert result_of(coder, provider, CALL, "chat", stream, tools=[CODE]) == "42"

    assert list(sandbox.sessions.values()) == [
        [{"tool": "code_execution", "input": {"code": code}} for code in ("x = 1", "print(6 * 7)")]
    ]
    wait_until_deleted(sandbox)


def test_a_program_that_fails_shows_its_errors_and_status(coder, sandbox, provider):
    sandbox.output = {"stdout": "so far", "stderr": "KeyError", "return_code": 3}

    assert "so far\nstderr:\nKeyError\nexit status 3" in result_of(coder, provider, CALL, tools=[CODE])
    wait_until_deleted(sandbox)


def test_a_sandbox_that_fails_later_is_a_tool_error(coder, sandbox, provider):
    sandbox.fail("/exec")

    assert "status 503" in result_of(coder, provider, CALL, tools=[CODE])
    wait_until_deleted(sandbox)


def test_the_session_is_deleted_when_the_client_leaves(coder, sandbox, provider):
    provider.chat.queue(Reply("Thinking it over", pause=Gate()))

    with coder.open_stream("Hello", "chat", tools=[CODE]) as response:
        chunks = response.iter_bytes()
        read_until(chunks, b"Think")
        assert (len(sandbox.sessions), sandbox.deleted) == (1, [])

    wait_until_deleted(sandbox)


def test_the_session_is_deleted_when_another_backend_is_down(coder, sandbox):
    sandbox.fail("/healthz")

    assert coder.post("Hello", tools=[CODE, {"type": "loregate_web_search"}]).status_code == 502
    wait_until_deleted(sandbox)


def test_a_sandbox_that_is_down_fails_the_request_before_its_stream(coder, sandbox, provider):
    sandbox.fail()

    response = coder.post("Hello", "chat", True, tools=[CODE])

    assert (response.status_code, response.json()["error"]["code"]) == (502, "tool_backend_failed")
    assert "code sandbox" in error_message(response, "chat")
    assert provider.requests == []
