"""Code execution in the embedded sandbox."""

import pytest

from tests.support.backends import gateway_with, result_of
from tests.support.replies import Reply, ToolCall

CODE = {"type": "loregate_code_execution"}


@pytest.fixture(scope="module")
def coder(shared_provider, tmp_path_factory):
    tools = {"code_execution": {"time_limit_s": 1, "memory_mb": 16}}
    with gateway_with(tools, shared_provider, tmp_path_factory.mktemp("gateway")) as gateway:
        yield gateway.new_user()


@pytest.fixture
def run(coder, provider):
    return lambda code, *how: result_of(coder, provider, ToolCall("code_execution", {"code": code}), *how, tools=[CODE])


def test_what_is_printed_and_the_last_value_come_back(run, protocol, stream):
    assert run("import math\nprint('factorial')\nmath.factorial(10)", protocol, stream) == "factorial\n3628800"


@pytest.mark.parametrize(
    ("code", "result"),
    [
        ("x = 1", "(no output)"),
        ("print(1)", "1"),
        ("0", "0"),
        ("é = 'é'; (é,\r\n 2)  # a pair", "('é', 2)"),
        ("from dataclasses import dataclass\n@dataclass\nclass P:\n    x: int\nP(1)", "P(x=1)"),
    ],
)
def test_the_last_expression_is_shown_as_python_prints_it(run, code, result):
    assert run(code) == result


@pytest.mark.parametrize(
    ("code", "said"),
    [
        ("print('so far')\n1 / 0", ["so far", "line 2", "ZeroDivisionError"]),
        ("def (", ["SyntaxError"]),
        (7, ["code"]),
        ("import socket", ["ModuleNotFoundError"]),
        ("while True: pass", ["TimeoutError"]),
        ("import time\ntime.sleep(5)", ["TimeoutError"]),
        ("x = 'a' * 20_000_000", ["MemoryError"]),
        ("['a' * 1_000_000] * 100", ["MemoryError"]),
        ("for _ in range(20): print('a' * 100_000)", ["MemoryError"]),
    ],
)
def test_code_that_fails_is_a_tool_error_and_the_next_call_works(run, provider, code, said):
    result = run(code, "messages")

    assert [words for words in said if words not in result] == []
    assert provider.chat.last.items[-1]["content"][0]["is_error"] is True
    assert run("6 * 7") == "42"


def test_code_sees_no_files_and_no_environment(run, tmp_path):
    (file := tmp_path / "note.txt").write_text("on the host")

    assert "PermissionError" in run(f"open({str(file)!r}).read()")
    assert "PermissionError" in run(f"open({str(file)!r}, 'w').write('changed')")
    assert "not supported" in run("import os\nos.getenv('PROVIDER_KEY')")
    assert file.read_text() == "on the host"


def test_nothing_is_left_for_the_next_call(run):
    run("kept = 1")

    assert "NameError" in run("kept")


def test_more_calls_than_processes_all_get_their_own_answer(coder, provider):
    calls = [ToolCall("code_execution", {"code": f"{number} ** 2"}) for number in range(12)]
    provider.chat.queue(Reply(tool_calls=calls), "Done.")

    coder.ask("Square these", tools=[CODE])

    assert provider.chat.last.tool_results == {call.id: str(number**2) for number, call in enumerate(calls)}
