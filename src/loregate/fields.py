"""Checked types for what users send to the APIs."""

import json
from datetime import datetime
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, JsonValue

from loregate.stamps import from_datetime

MAX_SUBJECT_CHARACTERS = 256


def _storable(text: str) -> str:
    if "\0" in text:
        raise ValueError("text must not hold a NUL character")
    text.encode()  # refuses half of a surrogate pair
    return text


def _not_blank(text: str) -> str:
    if not text.strip():
        raise ValueError("must not be blank")
    return text.strip()


def _in_range(moment: datetime) -> datetime:
    if not 1000 <= moment.year <= 9000:
        raise ValueError("expected a year from 1000 to 9000")
    return moment


def _storable_json(value: JsonValue) -> JsonValue:
    json.dumps(value, ensure_ascii=False, allow_nan=False).encode()
    return value


def _trimmed(value: Any) -> Any:
    return value.strip() if isinstance(value, str) else value


Text = Annotated[str, AfterValidator(_storable)]
Json = Annotated[JsonValue, AfterValidator(_storable_json)]
Label = Annotated[Text, Field(max_length=256)]
Words = Annotated[Text, AfterValidator(_not_blank)]
Subject = Annotated[Words, Field(max_length=MAX_SUBJECT_CHARACTERS)]
Id = Annotated[str, Field(pattern=r"^[\w@+|:=~-][\w.@+|:=~-]*$", max_length=128)]
Moment = Annotated[datetime, BeforeValidator(_trimmed), AfterValidator(_in_range)]


def stamp(moment: datetime | None) -> int | None:
    return None if moment is None else from_datetime(moment)


class Form(BaseModel):
    """A misspelt field is refused: passing over `privat` would share what was meant to be private."""

    model_config = ConfigDict(extra="forbid", frozen=True)
