"""The dashboard. Its routes and templates are loaded at the first visit, so a gateway starts no slower for them."""

import asyncio
import importlib

from loregate.server.api.context import Services
from loregate.server.asgi import App, Message, Receive, Send


class Dashboard:
    def __init__(self, services: Services) -> None:
        self._services = services
        self._site: App | None = None

    async def __call__(self, scope: Message, receive: Receive, send: Send) -> None:
        if self._site is None:
            site = await asyncio.to_thread(importlib.import_module, "loregate.server.ui.site")
            self._site = site.build(self._services)
        await self._site(scope, receive, send)
