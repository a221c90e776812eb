"""The examples run as a user would run them."""

import subprocess
import sys
from pathlib import Path

from tests.support.waiting import PATIENCE_S

REMEMBER = Path(__file__).parents[1] / "examples" / "remember.py"


def remember(*arguments, **env):
    command = [sys.executable, REMEMBER, *arguments]
    return subprocess.run(command, env=env, capture_output=True, text=True, timeout=2 * PATIENCE_S, check=False)


def test_remember_tells_a_fact_in_one_conversation_and_gets_it_in_the_next(provider, user):
    provider.extraction.hold()
    provider.chat.queue("Noted.", lambda request: "It is 8764." if "8764" in request.memory_block else "No idea.")

    run = remember(user.model, OPENAI_BASE_URL=f"{user.url}/v1", OPENAI_API_KEY=user.key)

    assert run.returncode == 0, run.stderr
    assert "model:  It is 8764.\nmemory: recall=active; store=active; recalled=1" in run.stdout
    assert [len(request.items) for request in provider.chat.requests] == [1, 1]


def test_remember_asks_for_a_key(user):
    run = remember(user.model, "--base-url", f"{user.url}/v1")

    assert run.returncode == 2
    assert "set OPENAI_API_KEY" in run.stderr
