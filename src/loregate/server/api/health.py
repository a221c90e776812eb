"""Probes for a load balancer or an orchestrator."""

from fastapi import APIRouter, Response

from loregate.server.api.context import Using

router = APIRouter(prefix="/health", tags=["health"])


@router.get("/live")
async def live() -> dict[str, str]:
    return {"status": "live"}


@router.get("/ready")
async def ready(services: Using, response: Response) -> dict[str, str]:
    """200 once recall has its model, or has given up on it."""
    recall = {"loading": "loading", "ready": "semantic", "absent": "keyword"}[services.embedder.state]
    if services.config.memory.remote_url:
        recall = "remote"
    if not services.config.memory.enabled:
        recall = "off"
    response.status_code = 503 if recall == "loading" else 200
    return {"status": "starting" if recall == "loading" else "ready", "recall": recall}
