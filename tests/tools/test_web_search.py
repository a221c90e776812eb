"""Web search, through a gateway whose backend is a stand-in for SearXNG."""

import pytest
from fastapi.responses import HTMLResponse, RedirectResponse

from tests.support.backends import Backends, gateway_with, result_of
from tests.support.caller import error_message
from tests.support.replies import ToolCall

SEARCH = {"type": "loregate_web_search"}
HOSTS = ["example.com", "Docs.Example.com.", "notexample.com", "example.com@other.test", "xn--bcher-kva.test"]


@pytest.fixture(scope="module")
def served(shared_provider, tmp_path_factory):
    with Backends().serving() as backends:
        tools = {"web_search": {"url": backends.url}, "result_tokens": 200}
        with gateway_with(tools, shared_provider, tmp_path_factory.mktemp("gateway")) as gateway:
            yield backends, gateway.new_user()


@pytest.fixture
def engine(served):
    served[0].reset()
    return served[0]


@pytest.fixture
def search(served, engine, provider):
    def run(*how, query="tides & moons", **entry):
        return result_of(served[1], provider, ToolCall("web_search", {"query": query}), *how, tools=[SEARCH | entry])

    return run


def test_the_model_reads_what_the_engine_found(search, engine, protocol, stream):
    engine.pages = [{"url": "https://example.com/tides", "title": "Tides", "content": "Twice\na day", "score": 1}]

    assert search(protocol, stream) == "[1] Tides\nhttps://example.com/tides\nTwice a day"
    assert engine.queries == [{"q": "tides & moons", "format": "json"}]


@pytest.mark.parametrize(
    ("entry", "kept"),
    [
        ({}, [0, 1, 2, 3, 4]),
        ({"max_results": 2}, [0, 1]),
        ({"allowed_domains": ["EXAMPLE.com"]}, [0, 1]),
        ({"allowed_domains": ["bücher.test"]}, [4]),
        ({"blocked_domains": ["example.com"], "max_results": 2}, [2, 3]),
        ({"allowed_domains": ["example.com"], "blocked_domains": ["docs.example.com"]}, [0]),
    ],
)
def test_the_entry_narrows_the_results(search, engine, entry, kept):
    engine.pages = [{"url": "http://["}, {"title": "No address"}, *({"url": f"https://{host}/"} for host in HOSTS)]

    urls = [line for line in search(**entry).splitlines() if line.startswith("http")]

    assert urls == [f"https://{HOSTS[index]}/" for index in kept]


def test_a_long_result_is_cut_and_says_so(search, engine):
    engine.pages = [{"url": "https://example.com/", "title": "First", "content": "word " * 5000 + "last"}]

    result = search()

    assert len(result) <= 800
    assert result.startswith("[1] First") and "Cut here" in result and result.endswith("last")


def test_the_purpose_hint_reaches_the_model(search, provider):
    assert search(purpose_hint="For tide tables only.") == "No results."
    assert "For tide tables only." in provider.chat.last.json["tools"][0]["function"]["description"]


def test_an_empty_query_is_a_tool_error(search, engine):
    assert "query" in search(query=" ")
    assert engine.queries == []


@pytest.mark.parametrize(
    ("answer", "said"),
    [
        (HTMLResponse("Forbidden", 403), "status 403"),
        (HTMLResponse("<p>Results</p>"), "expected JSON"),
        (RedirectResponse("/elsewhere"), "status 307"),
    ],
)
def test_a_search_that_fails_is_a_tool_error(search, engine, answer, said):
    engine.answers["/search"] = answer

    assert said in search()


def test_an_engine_that_is_down_fails_the_request_before_its_stream(served, engine, provider, protocol):
    engine.fail()

    response = served[1].post("Hello", protocol, True, tools=[SEARCH])

    assert response.status_code == 502
    assert "search backend" in error_message(response, protocol)
    assert provider.requests == []


@pytest.mark.parametrize(
    "mistake",
    [
        {"max_results": 0},
        {"allowed_domains": "example.com"},
        {"blocked_domains": ["https://example.com/"]},
        {"blocked_domain": ["example.com"]},
    ],
)
def test_a_misshapen_entry_is_refused_by_its_field(served, engine, mistake):
    response = served[1].post("Hello", tools=[SEARCH | mistake])

    assert response.status_code == 400
    assert next(iter(mistake)) in error_message(response, "chat")
    assert engine.seen == []


@pytest.mark.parametrize(
    ("asked", "setting"),
    [
        ({"tools": [SEARCH]}, "tools.web_search.url"),
        ({"tools": [{"type": "loregate_code_execution"}]}, "tools.code_execution"),
        ({"mcp_servers": [{"name": "wiki"}]}, "tools.mcp_servers"),
    ],
)
def test_each_toolset_is_off_until_configured(user, asked, setting):
    response = user.post("Hello", extra=asked)

    assert response.status_code == 400
    assert setting in error_message(response, "chat")
