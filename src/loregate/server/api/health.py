"""Probes for a load balancer or an orchestrator, and metrics."""

from hmac import compare_digest

from fastapi import APIRouter, Request, Response
from fastapi.responses import PlainTextResponse

from loregate.access.administration import require_admin
from loregate.server.api.context import Using
from loregate.server.asgi import presented_key

router = APIRouter(tags=["health"])


@router.get("/health/live")
async def live() -> dict[str, str]:
    return {"status": "live"}


@router.get("/health/ready")
async def ready(services: Using, response: Response) -> dict[str, str]:
    """200 once recall has its model, or has given up on it."""
    recall = {"loading": "loading", "ready": "semantic", "absent": "keyword"}[services.embedder.state]
    if services.config.memory.remote_url:
        recall = "remote"
    if not services.config.memory.enabled:
        recall = "off"
    response.status_code = 503 if recall == "loading" else 200
    return {"status": "starting" if recall == "loading" else "ready", "recall": recall}


@router.get("/metrics", response_class=PlainTextResponse, openapi_extra={"security": [{"key": []}]})
async def metrics(services: Using, request: Request) -> Response:
    """In Prometheus's text format, for an admin key or `metrics_token`."""
    secret, token = presented_key(request.headers), services.config.metrics_token
    if not (secret and token and compare_digest(secret.encode(), token.get_secret_value().strip().encode())):
        require_admin(await services.keyring.authenticate(secret))
    return Response(await services.metrics.exposition(), media_type="text/plain; version=0.0.4")
