"""What a page can ask for: the signed-in key and the posted form, which has been checked against forgery."""

import hmac
from typing import Annotated, Any
from urllib.parse import parse_qsl, quote

from fastapi import Depends, Request, Response
from fastapi.responses import RedirectResponse
from pydantic import BaseModel
from starlette.datastructures import ImmutableMultiDict

from loregate.access.administration import require_admin
from loregate.errors import Forbidden
from loregate.server.api.context import Using
from loregate.storage.accounts import Key

COOKIE = "loregate_session"


class Fields(ImmutableMultiDict[str, str]):
    def text(self, name: str) -> str:
        return self.get(name, "").strip()

    def read[M: BaseModel](self, form: type[M], *names: str, **more: Any) -> M:
        """A browser sends every field, and as text: an empty one has no value."""
        return form.model_validate({name: self.text(name) or None for name in names} | more, strict=False)


def token_of(request: Request) -> str:
    return request.cookies.get(COOKIE, "")


def set_token(request: Request, response: Response, token: str, seconds: int | None = None) -> None:
    secure = request.headers.get("x-forwarded-proto", request.url.scheme).startswith("https")
    response.set_cookie(COOKIE, token, seconds, path="/ui", secure=secure, httponly=True, samesite="lax")


def csrf(token: str) -> str:
    """Another site can make a browser send the cookie, but cannot read it to work this out."""
    return hmac.new(token.encode(), b"csrf", "sha256").hexdigest()


async def _posted(request: Request) -> Fields:
    pairs = parse_qsl((await request.body()).decode(errors="replace"), keep_blank_values=True)
    return Fields([(name, value.replace("\r\n", "\n")) for name, value in pairs])


async def _asked(request: Request) -> Fields:
    return Fields(request.query_params.multi_items())


Posted = Annotated[Fields, Depends(_posted)]
Asked = Annotated[Fields, Depends(_asked)]


async def guard(request: Request, form: Posted) -> None:
    if request.method == "GET":
        return
    token, site = token_of(request), request.headers.get("sec-fetch-site", "same-origin")
    if not (token and site == "same-origin" and hmac.compare_digest(form.text("csrf").encode(), csrf(token).encode())):
        raise Forbidden("This form is out of date, or came from another site. Reload the page and try again.")


async def _viewer(request: Request, services: Using) -> Key:
    key = request.state.viewer = await services.sessions.key_of(token_of(request))
    return key


Viewer = Annotated[Key, Depends(_viewer)]


async def _admin(key: Viewer) -> Key:
    require_admin(key)
    return key


Admin = Annotated[Key, Depends(_admin)]


def done(path: str, what: str) -> Response:
    """`what` names one of the messages in base.html."""
    return RedirectResponse(f"/ui{quote(path)}?done={what}", 303)
