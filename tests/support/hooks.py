"""A hook for the gateway under test to load. Words in a request or a save tell it what to do."""

import json

from loregate.hooks import Hook


class Scripted(Hook):
    async def before_round(self, round):
        text = json.dumps(round.body)
        if "BREAK-ROUND" in text:
            raise RuntimeError("the hook's own detail")
        if "TAG-ROUND" in text:
            round.body["seen"] = [round.purpose, round.request_id, round.key_id, round.user_id, round.protocol]

    async def before_save(self, save):
        if "BREAK-SAVE" in save.texts.get("content", ""):
            raise RuntimeError("the hook's own detail")
