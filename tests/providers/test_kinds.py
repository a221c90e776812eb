"""Azure OpenAI, and Bedrock and Gemini through any-llm and their real SDKs."""

import socket
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from loregate.config import Config
from loregate.errors import StartupError
from loregate.providers.catalog import Catalog
from tests.support.caller import error_message, ok, read_until
from tests.support.clouds import SIGNATURE, Clouds
from tests.support.conversation import API_ERRORS
from tests.support.gateway import PROVIDER_KEY, Gateway
from tests.support.replies import Failure, Gate, Reply, ToolCall
from tests.support.waiting import eventually

through_the_library = pytest.mark.parametrize("model", ["bedrock/small", "gemini/small"])


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    with Clouds() as clouds, socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        here = {"base_url": clouds.url, "api_key_env": "PROVIDER_KEY"}
        aws = {"region_name": "eu-west-1"}
        providers = {
            "azure": {"kind": "azure", **here},
            "dated": {"kind": "azure", "api_version": "2024-10-21", **here, "base_url": f"{clouds.url}/openai/"},
            "bedrock": {"kind": "any-llm", "service": "bedrock", "options": aws, "base_url": clouds.url},
            "gemini": {"kind": "any-llm", "service": "gemini", **here},
        }
        for name in ("bedrock", "gemini"):
            providers[f"dead-{name}"] = providers[name] | {"base_url": f"http://127.0.0.1:{deaf.getsockname()[1]}"}
        providers["impatient"] = providers["gemini"] | {"timeout_s": 0.2}
        config = {"providers": providers, "memory": {"enabled": False}}
        # With these boto3 looks for credentials nowhere else.
        env = {
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_ACCESS_KEY_ID": PROVIDER_KEY,
            "AWS_SECRET_ACCESS_KEY": "made-up",
        }
        with Gateway(tmp_path_factory.mktemp("gateway"), config, memory=False, env=env) as gateway:
            yield clouds, gateway.start(), gateway.new_user()
            assert "Traceback" not in gateway.output


@pytest.fixture
def clouds(running):
    running[0].reset()
    yield running[0]
    running[0].release()


@pytest.fixture
def user(running):
    return running[2]


@pytest.mark.parametrize(
    ("model", "client", "path", "query"),
    [
        ("azure/small", "chat", "/openai/v1/chat/completions", ""),
        ("azure/small", "responses", "/openai/v1/responses", ""),
        ("azure/small", "messages", "/openai/v1/responses", ""),
        ("dated/gpt-4.1", "chat", "/openai/deployments/gpt-4.1/chat/completions", "api-version=2024-10-21"),
        ("dated/small", "responses", "/openai/deployments/small/chat/completions", "api-version=2024-10-21"),
    ],
)
def test_azure_is_called_at_its_own_addresses_with_its_own_header(clouds, user, stream, model, client, path, query):
    assert user.ask("Hello", client, stream, model=model).text == "Hello"

    sent = clouds.chat.last
    assert (sent.path, sent.query, sent.headers["api-key"]) == (path, query, PROVIDER_KEY)
    assert "authorization" not in sent.headers


def test_azure_embeds_by_deployment(clouds, user):
    ok(user.http.post("/v1/embeddings", json={"model": "dated/vectors", "input": "Hello"}))

    assert clouds.embeddings.last.path == "/openai/deployments/vectors/embeddings"


@pytest.mark.parametrize("name", ["..", "a/b", "a?b", "a b"])
def test_a_name_that_no_deployment_has_is_refused(clouds, user, name):
    response = user.post("Hello", model=f"dated/{name}")

    assert (response.status_code, clouds.requests) == (400, [])
    assert "deployment" in error_message(response, "chat")


@through_the_library
def test_reasoning_tools_and_usage_cross_the_library(clouds, user, protocol, stream, model):
    calls = [ToolCall("weather", {"city": "Oslo"}), ToolCall("weather", {"city": "Lima"})]
    clouds.chat.queue(Reply(tool_calls=calls), Reply("It is mild.", thinking="Compare them."))
    conversation = user.conversation(protocol, stream, model=model, system=["Be brief.", "Be kind."], tools=["weather"])
    if protocol == "chat" and stream:
        conversation.extra = {"stream_options": {"include_usage": True}}

    asked = conversation.say("Weather?")
    if protocol == "chat":  # the client returns each call as it came, with any fields that it does not know
        conversation.history[-1]["tool_calls"] = [call.to_dict() for call in asked.parsed.choices[0].message.tool_calls]
    answered = conversation.answer_tools("Twelve degrees")

    assert [(call.name, call.arguments) for call in asked.tool_calls] == [(c.name, c.arguments) for c in calls]
    assert (answered.text, answered.thinking, answered.tokens) == ("It is mild.", "Compare them.", (11, 7))
    sent = clouds.chat.last
    assert all(words in sent.text for words in ("Be brief.", "Be kind.", "Oslo", "Twelve degrees"))
    assert PROVIDER_KEY in str(sent.headers) and user.key not in str(sent.headers)
    assert (SIGNATURE in sent.text) == model.startswith("gemini")


@through_the_library
def test_the_cap_and_a_named_tool_reach_the_provider(clouds, user, model):
    clouds.chat.queue(Reply("ok"))
    choice = {"type": "function", "function": {"name": "clock"}}
    extra = {"max_completion_tokens": 77, "tool_choice": choice, "parallel_tool_calls": True, "store": False}

    user.ask("Hello", model=model, tools=["weather", "clock"], extra=extra)

    sent = clouds.chat.last.json
    if model.startswith("bedrock"):
        assert (sent["inferenceConfig"]["maxTokens"], sent["toolConfig"]["toolChoice"]) == (77, {"any": {}})
        assert [tool["toolSpec"]["name"] for tool in sent["toolConfig"]["tools"]] == ["clock"]
    else:
        assert sent["generationConfig"]["maxOutputTokens"] == 77
        assert sent["toolConfig"]["functionCallingConfig"]["allowedFunctionNames"] == ["clock"]


@through_the_library
@pytest.mark.parametrize("status", [400, 429, 503])
def test_an_error_keeps_its_status_and_wait_and_the_sdk_does_not_retry(clouds, user, stream, model, status):
    clouds.chat.always(Failure(status, "Not now.", {"Retry-After": "7"}))

    response = user.post("Hello", "chat", stream, model=model)

    assert (response.status_code, response.headers["retry-after"], len(clouds.chat.requests)) == (status, "7", 1)
    assert error_message(response, "chat") == "Not now."


@through_the_library
@pytest.mark.parametrize(
    "extra", [{"http_options": {"timeout": 1}}, {"tools": [{"type": "function"}]}, {"temperature": "hot"}, {"n": 2}]
)
def test_what_the_library_cannot_take_is_refused_by_name(clouds, user, model, extra):
    response = user.http.post(
        "/v1/chat/completions", json={"model": model, "messages": [{"role": "user", "content": "Hello"}], **extra}
    )

    assert (response.status_code, clouds.chat.requests) == (400, [])
    assert any(form.format(*extra) in error_message(response, "chat") for form in ("{}:", "$.{}"))


@through_the_library
def test_a_refused_connection_is_named(user, stream, model):
    response = user.post("Hello", "chat", stream, model=f"dead-{model}")

    assert (response.status_code, response.json()["error"]["code"]) == (502, "provider_unreachable")


def test_silence_is_a_timeout(clouds, user):
    clouds.chat.always(Reply("late"))
    clouds.chat.hold()

    assert user.post("Hello", model="impatient/small").status_code == 504


@through_the_library
def test_a_stream_that_ends_early_is_an_error(clouds, user, protocol, model):
    clouds.chat.queue(Reply("Half of it", ending="truncate"))

    with pytest.raises(API_ERRORS, match="broke"):
        user.ask("Hello", protocol, True, model=model)


@through_the_library
def test_a_waiting_stream_holds_up_no_other_and_ends_when_its_client_leaves(clouds, user, model):
    pause = Gate()
    clouds.chat.queue(Reply("On and on", pause=pause, ending="die"), Reply("Meanwhile"))

    with user.open_stream("Hello", "chat", model=model) as response:
        chunks = response.iter_bytes()
        read_until(chunks, b"On")
        assert user.ask("Hello", "chat", True, model=model).text == "Meanwhile"
    pause.open()

    eventually(lambda: clouds.chat.requests[0].hung_up, "the provider to be hung up on")


@through_the_library
def test_calls_run_side_by_side(clouds, user, model):
    clouds.chat.always(Reply("ok"))
    gate = clouds.chat.hold()
    with ThreadPoolExecutor(12) as pool:
        responses = [pool.submit(user.post, "Hello", model=model) for _ in range(12)]
        clouds.chat.wait_for(12)
        gate.open()

    assert {response.result().status_code for response in responses} == {200}


def test_the_library_embeds(clouds, user):
    body = ok(user.http.post("/v1/embeddings", json={"model": "gemini/vectors", "input": ["a", "b"]}))

    assert [each["embedding"] for each in body["data"]] == [[0.5, 0.25]] * 2


@pytest.mark.parametrize(
    ("settings", "problem"),
    [
        ({}, "base_url: this setting is required"),
        ({"kind": "azur"}, "kind: expected one of compatible, azure, any-llm"),
        ({"base_url": "http://127.0.0.1", "api_version": "1"}, "api_version: not a setting of"),
        ({"kind": "azure", "base_url": "http://127.0.0.1", "protocols": ["messages"]}, "protocols: .* only"),
        ({"kind": "azure", "base_url": "http://127.0.0.1/openai/deployments/a"}, "base_url: end it before"),
        ({"kind": "any-llm"}, "service: name one"),
        ({"kind": "any-llm", "service": "bedrok"}, "service: any-llm has no .* bedrock"),
        ({"kind": "any-llm", "service": "cohere"}, r"service: .* pip install 'any-llm-sdk\[cohere\]'"),
    ],
)
def test_a_bad_provider_stops_start_up_with_its_setting(settings, problem):
    with pytest.raises(StartupError, match=f"providers.mine.{problem}"):
        Catalog(Config(providers={"mine": settings}), {})


def test_a_missing_extra_stops_start_up_with_the_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "any_llm", None)

    assert Catalog(Config(upstream="http://127.0.0.1"), {}).providers
    with pytest.raises(StartupError, match=r"pip install '\.\[any-llm\]'"):
        Catalog(Config(providers={"mine": {"kind": "any-llm", "service": "gemini"}}), {})
