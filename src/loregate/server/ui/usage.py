"""Usage over time, and one request's rounds."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from loregate.fields import Label
from loregate.gateway.usage_report import report, rounds_of
from loregate.server.api.context import Using
from loregate.server.api.shapes import Offset
from loregate.server.ui import figures
from loregate.server.ui.rendering import render
from loregate.server.ui.visit import Admin
from loregate.storage import usage
from loregate.storage.usage_totals import Dimension

router = APIRouter(prefix="/usage")

PAGE = 15


@router.get("/")
async def overview(
    request: Request,
    services: Using,
    admin: Admin,
    by: Dimension = "purpose",
    days: Annotated[int, Query(ge=7, le=366)] = 30,
    offset: Offset = 0,
) -> Response:
    await services.meter.flush()
    found, rows = await services.admin.read(admin, lambda c: (report(c, by, days), usage.page(c, PAGE + 1, offset)))
    charts = [
        figures.chart(found, "Spend", "usd", figures.usd),
        figures.chart(found, "Requests", "requests", figures.number),
        figures.chart(found, "Tokens", "tokens", figures.number),
    ]
    return render(request, "usage", report=found, charts=charts, by=by, days=days, rows=rows, offset=offset, size=PAGE)


@router.get("/request")
async def one_request(request: Request, id: Label, services: Using, admin: Admin) -> Response:
    await services.meter.flush()
    rows = await services.admin.read(admin, lambda c: rounds_of(c, id.strip()))
    ids = list(dict.fromkeys(each for row in rows for each in row.memory_ids.split()))
    recalled = await services.entries.several(admin, ids)
    return render(request, "request", rows=rows, recalled=recalled, gone=len(ids) - len(recalled))
