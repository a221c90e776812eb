"""The administrator's memory settings."""

from functools import cached_property, lru_cache
from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, StrictBool, field_validator, model_validator

from loregate.fields import Id, Text

DEFAULT_GUIDANCE = (
    "Keep what will still matter in a later conversation: lasting facts about the person and their work, their "
    "preferences, their decisions and their corrections. Do not wait to be asked. Leave out small talk, the details of "
    "a passing task, and guesses."
)


class Switch(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    enabled: StrictBool = False
    everyone: StrictBool = True
    user_ids: Annotated[list[Id], Field(max_length=10_000)] = []

    @model_validator(mode="after")
    def _selects_someone(self) -> Self:
        if self.enabled and not self.everyone and not self.user_ids:
            raise ValueError("select at least one user in user_ids, or set everyone to true")
        return self

    @cached_property
    def _selected(self) -> frozenset[str]:
        return frozenset(self.user_ids)

    def admits(self, user_id: str | None) -> bool:
        return self.enabled and (self.everyone or user_id in self._selected)


class MemorySettings(Switch):
    """The top level is the switch for saving, and `read` the one for recall."""

    read: Switch = Switch()
    capture_instructions: Annotated[Text, Field(max_length=4000)] = DEFAULT_GUIDANCE
    mode: Literal["inject", "tools", "both"] = "inject"
    agent_forget: StrictBool = False
    keep_transcripts: StrictBool = False

    @field_validator("capture_instructions")
    @classmethod
    def _not_blank(cls, guidance: str) -> str:
        if not guidance.strip():
            raise ValueError("the guidance must not be blank")
        return guidance

    @property
    def own_guidance(self) -> bool:
        return self.capture_instructions.strip() != DEFAULT_GUIDANCE


@lru_cache(maxsize=2)
def parse(stored: str | None) -> MemorySettings:
    return MemorySettings.model_validate_json(stored or "{}")
