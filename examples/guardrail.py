"""A guardrail. Turn it on with `hooks = ["examples/guardrail.py:Guardrail"]`."""

import json
import re

from loregate.hooks import Hook, Refused, Round, Save

MARKING = "CONFIDENTIAL"
EMAIL_ADDRESS = re.compile(r"[\w.+-]{1,64}@[\w-]{1,63}(?:\.[\w-]{1,63})+")


class Guardrail(Hook):
    """Marked text reaches no model and no memory, and e-mail addresses are not remembered."""

    async def before_round(self, round: Round) -> None:
        if MARKING in json.dumps(round.body):
            raise Refused(f"Text marked {MARKING} may not be sent to a model.")

    async def before_save(self, save: Save) -> None:
        for field, text in save.texts.items():
            if MARKING in text:
                raise Refused(f"Text marked {MARKING} may not be saved.")
            save.texts[field] = EMAIL_ADDRESS.sub("[email]", text)
