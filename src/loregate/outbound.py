"""What the environment says about calling another server: its key, the proxy to take and the authorities to trust."""

import os
import ssl
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from ipaddress import ip_address, ip_network
from pathlib import Path
from urllib.request import proxy_bypass_environment  # type: ignore[attr-defined]

import aiohttp
from yarl import URL

from loregate.errors import StartupError

_CA_VARIABLES = ("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE")


def secret(setting: str, variable: str | None, environment: Mapping[str, str]) -> str | None:
    """The value of the variable that a setting names, if it names one."""
    value = environment.get(variable or "", "").strip()
    if variable and not value:
        raise StartupError(f"{setting}: the variable {variable} is not set")
    return value or None


class Route:
    """The way to one server, found once: aiohttp's `trust_env` would find it in a thread for each request."""

    def __init__(self, url: str, environment: Mapping[str, str]) -> None:
        self.proxy = _proxy(URL(url), environment)
        self.tls = trusted(environment)
        self._session: aiohttp.ClientSession | None = None

    def session(self, timeout: aiohttp.ClientTimeout) -> aiohttp.ClientSession:
        """Made at its first use, which is on the event loop."""
        if self._session is None:
            # An idle connection is kept for less than the usual limit of servers, 5 s.
            connector = aiohttp.TCPConnector(limit=0, keepalive_timeout=4, ssl=self.tls or True)
            self._session = aiohttp.ClientSession(
                connector=connector, cookie_jar=aiohttp.DummyCookieJar(), proxy=self.proxy, timeout=timeout
            )
        return self._session

    async def close(self) -> None:
        if self._session:
            await self._session.close()


def trusted(environment: Mapping[str, str]) -> ssl.SSLContext | None:
    """None where the environment names no authorities."""
    named = tuple((name, environment[name]) for name in _CA_VARIABLES if environment.get(name))
    return _context(named) if named else None


@cache
def _context(named: tuple[tuple[str, str], ...]) -> ssl.SSLContext:
    context = ssl.create_default_context()
    for name, value in named:
        try:
            if name == "SSL_CERT_DIR" or Path(value).is_dir():
                for folder in filter(None, value.split(os.pathsep)):
                    context.load_verify_locations(capath=folder)
            else:
                context.load_verify_locations(cafile=value)
        except OSError as error:
            raise StartupError(f"{name}: {value} cannot be read as PEM certificates: {error.strerror}") from error
    return context


def _proxy(url: URL, environment: Mapping[str, str]) -> URL | None:
    def read(name: str) -> str:
        return environment.get(name.lower(), environment.get(name, "")).strip()

    variable = f"{url.scheme.upper()}_PROXY"
    if not (given := read(variable)) or _is_direct(url, read("NO_PROXY")):
        return None
    with suppress(ValueError):
        proxy = URL(given if "://" in given else f"http://{given}")
        if proxy.scheme in ("http", "https") and proxy.host:
            return proxy
    raise StartupError(f"{variable}: expected an http(s) URL")  # not quoted, since it may hold a password


def _is_direct(url: URL, no_proxy: str) -> bool:
    host = (url.host or "").rstrip(".")
    with suppress(ValueError):
        address = ip_address(host)
        if address.is_loopback or address.is_unspecified:
            return True
        for entry in no_proxy.split(","):
            with suppress(ValueError):
                if address in ip_network(entry.strip(), strict=False):
                    return True
    return any(proxy_bypass_environment(f"{host}:{url.port}", {"no": names}) for names in ("localhost", no_proxy))
