"""The responses that the scripted provider stores, as a real one does unless `store` is off."""

import json

from tests.support.recorded import Recorded
from tests.support.wire.base import Json, Rejected


def find(requests: list[Recorded], id_: str) -> tuple[Recorded, Json] | None:
    """The request that made this response, and the response."""
    for request in requests:
        if request.protocol == "responses" and id_.encode() in request.sent and request.json.get("store", True):
            if not request.json.get("stream"):
                response = json.loads(request.sent)
            else:
                response = json.loads(request.sent.rpartition(b"\ndata: ")[2]).get("response", {})
            if response.get("id") == id_:
                return request, response
    return None


def expanded(requests: list[Recorded], request: Recorded) -> Json:
    """The request's body, with the history that it names in the place of `previous_response_id`."""
    if request.protocol != "responses" or not (previous := request.json.get("previous_response_id")):
        return request.json
    if not (found := find(requests, previous)):
        raise Rejected(f"Previous response with id '{previous}' not found.")
    earlier = expanded(requests, found[0])["input"]
    earlier = found[0].items if isinstance(earlier, str) else earlier
    return request.json | {"input": [*earlier, *found[1]["output"], *request.items], "previous_response_id": None}
