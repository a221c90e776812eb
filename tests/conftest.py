"""Starting a gateway takes seconds, so tests share one, each with a fresh user and a freshly scripted provider."""

import gc
import os
import signal
import socket
from collections.abc import Callable, Iterator
from contextlib import ExitStack

import pytest

pytest.register_assert_rewrite("tests.support")
gc.disable()  # until the tests are collected: what the SDKs make as they are imported is never garbage

from tests.support.caller import Caller  # noqa: E402
from tests.support.gateway import EMBEDDING_MODEL, PRICED, Gateway, config_for, free_port  # noqa: E402
from tests.support.provider import Provider  # noqa: E402
from tests.support.services import Postgres, Redis  # noqa: E402
from tests.support.wire import PROTOCOLS  # noqa: E402


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--database", choices=["sqlite", "postgresql"], default="sqlite", help="what every gateway uses")


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "slow: starts several processes; .ci/run runs it, `run.py test` does not")
    # Gateways have process groups of their own, so only the fixtures can end them.
    signal.signal(signal.SIGTERM, signal.default_int_handler)


def pytest_terminal_summary(terminalreporter: pytest.TerminalReporter) -> None:
    if terminalreporter.config.getoption("markexpr") == "not slow":
        terminalreporter.line("The tests marked slow were left out. To run them too, add: -m ''")


def pytest_collection_finish() -> None:
    gc.freeze()
    gc.enable()


@pytest.fixture(scope="session", autouse=True)
def _no_real_credentials() -> Iterator[None]:
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith(("OPENAI_", "ANTHROPIC_", "LOREGATE_"))]:
            patch.delenv(name)
        yield


@pytest.fixture(scope="session")
def postgres() -> Iterator[Postgres]:
    """Shared, so a test that stops the server takes its own: `with Postgres() as postgres`."""
    with Postgres() as server:
        yield server


@pytest.fixture(scope="session")
def redis() -> Iterator[Redis]:
    with Redis() as server:
        yield server


@pytest.fixture(scope="session", autouse=True)
def database_kind(request: pytest.FixtureRequest) -> str:
    if (kind := request.config.getoption("--database")) == "postgresql":
        Gateway.new_database = request.getfixturevalue("postgres").new_database
    return kind


@pytest.fixture
def sqlite_only(database_kind: str) -> None:
    if database_kind != "sqlite":
        pytest.skip("it is about SQLite's files")


@pytest.fixture(params=PROTOCOLS)
def protocol(request: pytest.FixtureRequest) -> str:
    return request.param


@pytest.fixture(params=[False, True], ids=["whole", "streamed"])
def stream(request: pytest.FixtureRequest) -> bool:
    return request.param


@pytest.fixture(scope="session")
def embedding_model() -> None:
    """Put the real embedder into the Hugging Face cache, where the offline gateways find it."""
    from loregate.memory.models import load_model

    load_model(EMBEDDING_MODEL)


@pytest.fixture(scope="session")
def shared_provider() -> Iterator[Provider]:
    with Provider() as provider:
        yield provider


@pytest.fixture
def provider(shared_provider: Provider) -> Iterator[Provider]:
    shared_provider.reset()
    yield shared_provider
    shared_provider.release()


@pytest.fixture(scope="session")
def shared_gateway(
    shared_provider: Provider, embedding_model: None, tmp_path_factory: pytest.TempPathFactory
) -> Iterator[Gateway]:
    with socket.socket() as deaf:  # bound but not listening, so its port refuses connections and stays ours
        deaf.bind(("127.0.0.1", 0))
        port = free_port()
        config = config_for(
            shared_provider,
            providers={
                **{f"only-{name}": shared_provider.config(protocols=[name]) for name in PROTOCOLS},
                "forgetful": shared_provider.config(stores_responses=False),
                "impatient": shared_provider.config(timeout_s=0.3),
                "dead": shared_provider.config(base_url=f"http://127.0.0.1:{deaf.getsockname()[1]}/v1"),
                "itself": shared_provider.config(
                    base_url=f"http://127.0.0.1:{port}/v1", api_key_env="LOREGATE_ADMIN_KEY"
                ),
            },
            models={"fast": {"targets": ["mock/small"]}, "circular": {"targets": ["itself/circular"]}, **PRICED},
        )
        with Gateway(tmp_path_factory.mktemp("gateway"), config, port=port) as gateway:
            yield gateway.start()


@pytest.fixture
def gateway(shared_gateway: Gateway, provider: Provider) -> Iterator[Gateway]:
    """The shared gateway, with saving and recall on for everyone."""
    seen = len(shared_gateway.output)
    yield shared_gateway
    provider.release()
    try:
        shared_gateway.reset()
    finally:
        print(shared_gateway.output[seen:])  # pytest shows it when the test has failed


@pytest.fixture
def upstream() -> str | None:
    """The one protocol that the provider of `user`'s model speaks, where a test's parameters name one."""
    return None


@pytest.fixture
def user(gateway: Gateway, upstream: str | None) -> Caller:
    caller = gateway.new_user()
    if upstream:
        caller.model = f"only-{upstream}/small"
    return caller


@pytest.fixture
def own_gateway(
    provider: Provider, embedding_model: None, tmp_path_factory: pytest.TempPathFactory
) -> Iterator[Callable[..., Gateway]]:
    """Make gateways, not yet started, from `Gateway`'s arguments. The default configuration is `config_for`'s."""
    with ExitStack() as stack:

        def make(config: dict | None = config_for(provider), **options: object) -> Gateway:  # noqa: B008
            gateway = stack.enter_context(Gateway(tmp_path_factory.mktemp("gateway"), config, **options))
            stack.callback(lambda: gateway.process and print(gateway.output))
            return gateway

        yield make


@pytest.fixture
def new_provider() -> Iterator[Callable[..., Provider]]:
    """Start further providers, such as `new_provider("chat")` for one that speaks only Chat."""
    with ExitStack() as stack:
        yield lambda *protocols: stack.enter_context(Provider(protocols or PROTOCOLS))
