"""Starting, configuring and stopping the gateway."""

import re
import stat

import httpx2
import pytest

from tests.support.caller import Caller, ok, read_until
from tests.support.gateway import ADMIN_KEY, config_for
from tests.support.replies import Gate, Reply
from tests.support.waiting import PATIENCE_S, eventually


def working_keys(gateway, output):
    words = set(re.findall(r"[\w-]{24,}", output))
    callers = [Caller(gateway.url, word) for word in words]
    return [caller for caller in callers if caller.http.get("/memory/v2/status").status_code == 200]


def test_the_health_routes_need_no_key(gateway):
    assert gateway.http.get("/health/live").status_code == 200
    assert ok(gateway.http.get("/health/ready"))["recall"] != "keyword"


def test_data_files_are_readable_by_their_owner_only(sqlite_only, gateway, user):
    user.remember("The user's favourite editor is Helix")

    paths = [gateway.data_dir, *gateway.data_dir.rglob("*")]

    assert len(paths) > 1
    assert [path.name for path in paths if stat.S_IMODE(path.stat().st_mode) & 0o077] == []


def test_keys_are_neither_stored_nor_logged_in_the_clear(gateway, user):
    user.ask("Hello")

    assert gateway.files_holding(user.id)
    for key in (user.key, ADMIN_KEY):
        assert gateway.files_holding(key) == []
        assert key not in gateway.output


def test_the_first_start_prints_an_admin_key_and_a_personal_key_once(own_gateway, provider):
    gateway = own_gateway(None, arguments=["--upstream", f"{provider.url}/v1"], env={"LOREGATE_ADMIN_KEY": None})
    gateway.start()

    first_output = gateway.output
    by_status = {key.http.get("/memory/v2/settings").status_code: key for key in working_keys(gateway, first_output)}
    assert sorted(by_status) == [200, 403]
    personal = by_status[403]
    assert ok(personal.http.get("/memory/v2/status"))["user_id"] == "admin"
    assert personal.ask("Hello", model="small").memory["store"] == "active"
    assert provider.chat.last.json["model"] == "small"

    gateway.restart()

    assert working_keys(gateway, gateway.output[len(first_output) :]) == []
    assert personal.ask("Hello again", model="small").text.startswith("Hello again")


def test_with_no_provider_it_starts_with_memory_off_and_says_how_to_add_one(own_gateway, provider):
    base_urls = {"OPENAI_BASE_URL": f"{provider.url}/v1", "ANTHROPIC_BASE_URL": provider.url}
    gateway = own_gateway(None, memory=False, env=base_urls).start()

    assert "--upstream" in gateway.output
    assert gateway.admin.post("Hello", model="small").status_code == 404
    assert provider.requests == []
    settings = gateway.settings()
    assert (settings["enabled"], settings["read"]["enabled"]) == (False, False)
    assert (settings["everyone"], settings["read"]["everyone"], settings["mode"]) == (True, True, "inject")


def test_the_memory_flag_does_not_override_stored_settings(own_gateway):
    gateway = own_gateway().start()
    assert (gateway.settings()["enabled"], gateway.settings()["read"]["enabled"]) == (True, True)
    gateway.change_settings(enabled=False)

    gateway.restart()

    assert (gateway.settings()["enabled"], gateway.settings()["read"]["enabled"]) == (False, True)


@pytest.mark.parametrize(
    ("mistake", "named"),
    [
        ({"providers": {"mock": {"base_url": "localhost:8080"}}}, "providers.mock.base_url"),
        ({"memory": {"recal_tokens": 600}}, "memory.recal_tokens"),
        ({"models": {"fast": {"targets": []}}}, "models.fast"),
    ],
    ids=["bad value", "unknown setting", "alias of nothing"],
)
def test_a_bad_configuration_stops_start_up_and_names_the_setting(own_gateway, provider, mistake, named):
    gateway = own_gateway(config_for(provider, **mistake))

    assert gateway.launch().wait(PATIENCE_S) != 0
    assert named in gateway.output
    assert "Traceback" not in gateway.output


def test_a_bad_memory_timeout_falls_back_with_a_warning(own_gateway):
    gateway = own_gateway(env={"LOREGATE_MEMORY__RECALL_TIMEOUT_MS": "soon"}).start()

    assert "recall_timeout_ms" in gateway.output.lower()
    assert gateway.new_user().ask("Hello").text.startswith("Hello")


def test_shutdown_lets_a_running_stream_finish_and_keeps_its_turn(own_gateway, provider):
    gateway = own_gateway().start()
    user = gateway.new_user()
    provider.chat.queue(Reply("Noted, and goodbye.", pause=(gate := Gate())))
    provider.extraction.hold()

    with user.open_stream("My cat is called Miso", "chat") as response:
        chunks = response.iter_bytes()
        read_until(chunks, b"Noted")
        gateway.process.terminate()
        eventually(gateway.refuses_connections, "the gateway to stop listening")
        gate.open()
        rest = b"".join(chunks)

    assert b"goodbye" in rest
    assert rest.endswith(b"data: [DONE]\n\n")
    assert gateway.process.wait(PATIENCE_S) in (0, -15)
    assert "Traceback" not in gateway.output
    with pytest.raises(httpx2.ConnectError):
        gateway.http.get("/health/live")
    gateway.start()
    assert "Miso" in user.ask("What is my cat called?").text
