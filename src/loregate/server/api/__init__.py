"""Every route that is not inference, on FastAPI."""

from importlib.metadata import version

from fastapi import Depends, FastAPI
from fastapi.responses import RedirectResponse
from starlette.routing import Route

from loregate.server.api import admin, edge, health, hub, memory, models, notes, stored, usage
from loregate.server.api.context import Services, holds_memories
from loregate.server.asgi import App
from loregate.server.mcp import McpEndpoint


def build(services: Services, dashboard: App) -> App:
    # The interactive pages would load their scripts from a CDN.
    api = FastAPI(title="loregate", version=version("loregate"), docs_url=None, redoc_url=None, redirect_slashes=False)
    api.state.services = services
    for routes in (health, models, notes, admin, usage):
        api.include_router(routes.router)
    for routes in (memory, hub):
        api.include_router(routes.router, dependencies=[Depends(holds_memories)])
    api.include_router(stored.responses)
    api.include_router(stored.conversations)
    api.router.routes.append(Route("/mcp", McpEndpoint(services.keyring, services.tools)))
    api.router.routes += [Route(path, RedirectResponse("/ui/")) for path in ("/", "/ui")]
    api.mount("/ui", dashboard)
    edge.install(api, services.keyring, services.config.max_body_bytes)
    return api
