"""Lists of items, paged as OpenAI's are."""

from typing import Annotated, Literal

from pydantic import BaseModel, Field

from loregate.errors import NotFound
from loregate.fields import Label
from loregate.protocols.body import Json


class Paging(BaseModel):
    limit: Annotated[int, Field(ge=1, le=100)] = 20
    order: Literal["asc", "desc"] = "desc"
    after: Label | None = None

    @property
    def ascending(self) -> bool:
        return self.order == "asc"

    def page(self, found: list[Json]) -> Json:
        """`found` has one item beyond the limit, where there is one."""
        data = found[: self.limit]
        first, last = (data[0]["id"], data[-1]["id"]) if data else (None, None)
        return {"object": "list", "data": data, "first_id": first, "last_id": last, "has_more": len(found) > len(data)}

    def unknown(self) -> NotFound:
        return NotFound("after: there is no item with this id.", param="after")
