"""The dashboard's routes, and its errors as pages."""

from pathlib import Path
from urllib.parse import urlencode

from fastapi import Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import RedirectResponse
from pydantic import ValidationError
from starlette.exceptions import HTTPException
from starlette.staticfiles import StaticFiles

from loregate.access.hub import require_own_memories
from loregate.config import describe
from loregate.errors import LoregateError, Unauthenticated
from loregate.server.api.context import Services, Using
from loregate.server.asgi import App
from loregate.server.ui import accounts, entrance, keys, memories, recall, settings, usage
from loregate.server.ui.rendering import render
from loregate.server.ui.visit import Viewer, guard


def build(services: Services) -> App:
    site = FastAPI(openapi_url=None, dependencies=[Depends(guard)])
    site.state.services = services
    for routes in (entrance, accounts, keys, usage):
        site.include_router(routes.router)
    for routes in (memories, recall, settings):
        site.include_router(routes.router, dependencies=[Depends(_holds_memories)])
    site.mount("/static", StaticFiles(directory=Path(__file__).with_name("static")))
    site.add_exception_handler(Unauthenticated, _to_sign_in)
    for kind in (LoregateError, ValidationError, RequestValidationError, HTTPException, Exception):
        site.add_exception_handler(kind, _error_page)
    return site


async def _holds_memories(services: Using, _: Viewer) -> None:
    require_own_memories(services.config.memory)


async def _to_sign_in(request: Request, _: Exception) -> Response:
    wanted = f"{request.url.path}?{request.url.query}".rstrip("?") if request.method == "GET" else "/ui/"
    return RedirectResponse(f"/ui/sign-in?{urlencode({'next': wanted})}", 303)


async def _error_page(request: Request, error: Exception) -> Response:
    status, message = 500, "The gateway failed: see its log."
    if isinstance(error, LoregateError):
        status, message = error.status, error.message
    elif isinstance(error, HTTPException):
        status, message = error.status_code, "There is no such page."
    elif isinstance(error, ValidationError | RequestValidationError):
        status, message = 422, "; ".join(map(describe, error.errors()[:10]))
    return render(request, "error", status, message=message, code=status)
