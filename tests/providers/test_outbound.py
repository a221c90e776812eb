"""Proxies and certificate authorities, for providers and tool backends alike."""

import base64
import socket

import pytest
from yarl import URL

from loregate.errors import StartupError
from loregate.outbound import Route
from tests.support.caller import error_message
from tests.support.gateway import config_for
from tests.support.proxy import HOST, Proxy


@pytest.fixture
def proxy(provider, tmp_path):
    with Proxy(tmp_path, URL(provider.url).port) as proxy:
        yield proxy


@pytest.fixture
def behind_proxy(own_gateway, provider, proxy):
    def start(**env):
        providers = {scheme: provider.config(base_url=f"{scheme}://{HOST}/v1") for scheme in ("http", "https")}
        tools = {"web_search": {"url": f"http://search.{HOST}"}}
        config = config_for(provider, providers=providers, tools=tools, memory={"enabled": False})
        env |= {"HTTPS_PROXY": f"http://me:made-up@{proxy.address}", "http_proxy": proxy.address}
        return own_gateway(config, memory=False, env=env).start().new_user()

    return start


def test_providers_and_tools_go_through_the_proxy_and_loopback_does_not(behind_proxy, provider, proxy):
    user = behind_proxy(REQUESTS_CA_BUNDLE=str(proxy.authority))

    assert (user.ask("Hello").text, proxy.heads) == ("Hello", [])
    assert user.ask("Hello", model="https/small").text == "Hello"
    assert "proxy-authorization" not in provider.chat.last.headers
    assert user.ask("Hello", model="http/small").text == "Hello"
    user.post("Search", tools=[{"type": "loregate_web_search"}])

    tunnel, plain, search = proxy.heads
    assert tunnel.startswith(f"CONNECT {HOST}:443 ") and base64.b64encode(b"me:made-up").decode() in tunnel
    assert plain.startswith(f"POST http://{HOST}/v1/chat/completions ")
    assert search.startswith(f"GET http://search.{HOST}/")


def test_an_unknown_authority_is_not_trusted(behind_proxy, provider):
    response = behind_proxy().post("Hello", model="https/small")

    assert (response.status_code, provider.requests) == (502, [])
    assert "SSL_CERT_FILE" in error_message(response, "chat")


@pytest.mark.parametrize("variable", ["SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE"])
def test_each_variable_adds_an_authority(proxy, variable):
    # OpenSSL finds a certificate in a folder by a hash of its subject.
    (proxy.authority.parent / "97a1d24b.0").write_bytes(proxy.authority.read_bytes())
    named = proxy.authority.parent if variable == "SSL_CERT_DIR" else proxy.authority
    context = Route(f"https://{HOST}", {variable: str(named)}).tls

    with socket.create_connection(proxy.server_address) as tunnel:
        tunnel.sendall(b"CONNECT\r\n\r\n")
        tunnel.recv(100)
        with context.wrap_socket(tunnel, server_hostname=HOST) as secured:
            assert secured.getpeercert()["subjectAltName"] == (("DNS", HOST),)


@pytest.mark.parametrize(
    ("host", "no_proxy", "direct"),
    [
        ("api.corp.invalid", "", False),
        ("api.corp.invalid", "other.invalid, .corp.invalid", True),
        ("api.corp.invalid", "orp.invalid", False),
        ("api.corp.invalid", "api.corp.invalid:443", True),
        ("api.corp.invalid", "api.corp.invalid:8443", False),
        ("api.corp.invalid", "*", True),
        ("192.0.2.7", "a.invalid,192.0.2.0/24", True),
        ("192.0.2.7", "192.0.2.70", False),
        ("localhost", "", True),
        ("127.0.0.2", "", True),
        ("[::1]", "", True),
    ],
)
def test_no_proxy(host, no_proxy, direct):
    route = Route(f"https://{host}", {"HTTPS_PROXY": "127.0.0.1:1", "NO_PROXY": no_proxy})

    assert route.proxy == (None if direct else URL("http://127.0.0.1:1"))


@pytest.mark.parametrize("variable", ["HTTPS_PROXY", "SSL_CERT_FILE"])
def test_a_bad_variable_stops_start_up_with_its_name(variable, tmp_path):
    value = "socks5://me:made-up@127.0.0.1" if variable == "HTTPS_PROXY" else str(tmp_path / "missing.pem")

    with pytest.raises(StartupError, match=f"^{variable}: ") as raised:
        Route(f"https://{HOST}", {variable: value})

    assert "made-up" not in raised.value.message
