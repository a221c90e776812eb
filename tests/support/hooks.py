"""A hook for the gateway under test to load. Words in a request or a save tell it what to do."""

import asyncio
import json

from loregate.hooks import Hook, Refused


class Scripted(Hook):
    def __init__(self):
        self._pair = asyncio.Barrier(2)

    async def before_round(self, round):
        text = json.dumps(round.body)
        if "BREAK-ROUND" in text:
            raise RuntimeError("the hook's own detail")
        if "REFUSE-ROUND" in text:
            raise Refused("This round is refused.")
        if "TAG-ROUND" in text:
            round.body["seen"] = [round.purpose, round.request_id, round.key_id, round.user_id, round.protocol]

    async def before_save(self, save):
        content = save.texts.get("content", "")
        if "BREAK-SAVE" in content:
            raise RuntimeError("the hook's own detail")
        if "HANG-SAVE" in content:
            await asyncio.Event().wait()
        if "PAIR-SAVE" in content:  # passes only while another such save is under way
            await self._pair.wait()
