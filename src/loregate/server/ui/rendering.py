"""Pages from templates, under a policy that lets nothing run but the dashboard's own files."""

from typing import Any
from urllib.parse import urlencode

from fastapi import Request
from fastapi.responses import HTMLResponse
from jinja2 import Environment, PackageLoader, StrictUndefined

from loregate.gateway.trial import tokens
from loregate.gateway.usage_report import purpose_label
from loregate.memory.lines import actor_name
from loregate.server.ui import figures
from loregate.server.ui.visit import csrf, token_of
from loregate.stamps import now, to_datetime

_HEADERS = {
    "content-security-policy": "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "referrer-policy": "same-origin",
}

_templates = Environment(
    loader=PackageLoader("loregate.server.ui"),
    autoescape=True,
    undefined=StrictUndefined,
    auto_reload=False,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.filters |= {
    "actor": actor_name,
    "datetime": to_datetime,
    "day": figures.day,
    "number": figures.number,
    "purpose": purpose_label,
    "tokens": tokens,
    "usd": figures.usd,
}


def render(request: Request, name: str, status: int = 200, /, **values: Any) -> HTMLResponse:
    def link(**changes: object) -> str:
        """This page with some parameters changed, from its start unless they say otherwise."""
        kept = {key: value for key, value in request.query_params.items() if key not in ("done", "before", "offset")}
        return "?" + urlencode({key: value for key, value in (kept | changes).items() if value})

    common = {
        "viewer": getattr(request.state, "viewer", None),
        "csrf": csrf(token_of(request)),
        "path": request.url.path,
        "query": request.query_params,
        "link": link,
        "now": now(),
    }
    return HTMLResponse(_templates.get_template(f"{name}.html").render(common | values), status, _HEADERS)
