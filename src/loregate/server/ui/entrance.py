"""Signing in and out, and the first page."""

from fastapi import APIRouter, Request, Response
from fastapi.responses import RedirectResponse

from loregate.access.sessions import LIFETIME, new_token
from loregate.errors import Unauthenticated
from loregate.server.api.context import Using
from loregate.server.ui.rendering import render
from loregate.server.ui.visit import Posted, Viewer, csrf, set_token, token_of
from loregate.stamps import SECOND

router = APIRouter()


@router.get("/")
async def home(services: Using) -> Response:
    return RedirectResponse("/ui/connect/" if services.config.memory.remote_url else "/ui/memory/", 303)


@router.get("/sign-in")
async def sign_in_page(request: Request, next: str = "") -> Response:
    # This token opens nothing. It is there so that another site cannot sign a visitor in as someone else.
    token = token_of(request) or new_token()
    response = render(request, "sign_in", csrf=csrf(token), next=next, problem=None)
    if not token_of(request):
        set_token(request, response, token)
    return response


@router.post("/sign-in")
async def sign_in(request: Request, services: Using, form: Posted) -> Response:
    wanted = form.text("next")
    try:
        token = await services.sessions.begin(form.text("key"))
    except Unauthenticated as error:
        return render(request, "sign_in", 401, next=wanted, problem=error.message)
    await services.sessions.end(token_of(request))
    response = RedirectResponse(wanted if wanted.startswith("/ui/") else "/ui/", 303)
    set_token(request, response, token, LIFETIME // SECOND)
    return response


@router.post("/sign-out")
async def sign_out(request: Request, services: Using) -> Response:
    await services.sessions.end(token_of(request))
    response = RedirectResponse("/ui/sign-in", 303)
    set_token(request, response, "", 0)
    return response


@router.get("/connect/")
async def connect(request: Request, _: Viewer) -> Response:
    return render(request, "connect", address=address(request))


def address(request: Request) -> str:
    """The gateway's, as the browser reached it."""
    return f"{request.headers.get('x-forwarded-proto', request.url.scheme).partition(',')[0]}://{request.url.netloc}"
