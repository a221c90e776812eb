"""A Responses client that leaves the history to the server."""

from typing import Any

import openai

from tests.support.caller import Caller

TOOL = {"type": "function", "name": "weather", "parameters": {"type": "object"}}


def sdk(caller: Caller) -> openai.OpenAI:
    return openai.OpenAI(base_url=f"{caller.url}/v1", api_key=caller.key, max_retries=0, http_client=caller.http)


class Stateful:
    """`options` go with every request."""

    def __init__(self, caller: Caller, stream: bool = False, **options: Any) -> None:
        self.sdk, self._stream, self._options = sdk(caller), stream, {"model": caller.model, **options}

    def say(self, said: Any, after: Any = None, **options: Any) -> Any:
        """A streamed response is returned the moment that its last event arrives."""
        options = self._options | options | ({"previous_response_id": after.id} if after else {})
        if not self._stream:
            return self.sdk.responses.create(input=said, **options)
        ids = set()
        with self.sdk.responses.create(input=said, stream=True, **options) as events:
            for event in events:
                ids |= {event.response.id} if hasattr(event, "response") else set()
                if event.type in ("response.completed", "response.incomplete", "response.failed"):
                    assert len(ids) == 1 or event.type == "response.failed"
                    return event.response
        raise AssertionError("the stream had no last event")

    def is_readable(self, response: Any) -> bool:
        try:
            return self.sdk.responses.retrieve(response.id).id == response.id
        except openai.NotFoundError:
            return False


def output_for(call_id: str) -> dict[str, str]:
    return {"type": "function_call_output", "call_id": call_id, "output": "sunny"}


def message(text: str, role: str = "user") -> dict[str, str]:
    return {"type": "message", "role": role, "content": text}


def texts(items: Any) -> list[str]:
    return [item.content[0].text for item in items]
