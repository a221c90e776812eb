"""Try recall. The message is posted, which keeps it out of browser history and proxy logs."""

from fastapi import APIRouter, Request, Response

from loregate.fields import Form, Subject, Words
from loregate.gateway.trial import try_recall
from loregate.server.api.context import Using
from loregate.server.ui.rendering import render
from loregate.server.ui.visit import Posted, Viewer

router = APIRouter(prefix="/recall")


class Message(Form):
    message: Words
    subject: Subject | None


@router.get("/")
async def blank(request: Request, _: Viewer) -> Response:
    return render(request, "recall", message="", subject=None, trial=None)


@router.post("/")
async def tried(request: Request, services: Using, key: Viewer, form: Posted) -> Response:
    asked, config = form.read(Message, "subject", message=form.text("message")), services.config.memory
    trial = await try_recall(services.entries, config, key, asked.subject, asked.message)
    return render(request, "recall", **asked.model_dump(), trial=trial, budget=config.recall_tokens)
