"""What the gateway would add to a message that opened a conversation, with no model called and nothing saved."""

import math

from msgspec import Struct

from loregate.config import MemoryConfig
from loregate.gateway import block
from loregate.gateway.exchange import Request
from loregate.gateway.policy import SUBJECT_HEADER, Policy, Standing, State, resolve
from loregate.memory import lines
from loregate.memory.entries import Entries, Entry
from loregate.protocols import PROTOCOLS
from loregate.storage.accounts import Key


class Trial(Struct, frozen=True):
    policy: Policy
    tools_only: bool
    added: bool  # whether a chat would be given `found`
    found: list[tuple[Entry, str]]
    block: str


async def try_recall(entries: Entries, config: MemoryConfig, key: Key, subject: str | None, text: str) -> Trial:
    settings = (await entries.grants(key)).settings
    request = Request.bodiless(key, PROTOCOLS["chat"], {SUBJECT_HEADER: subject or ""})
    policy = resolve(request, config, settings, Standing())
    recall, store = policy.recall is State.ACTIVE, policy.store is State.ACTIVE
    tools_only = settings.mode == "tools"
    found = await entries.preview(key, policy.subject if policy.active else subject, "" if tools_only else text, None)
    if settings.mode == "inject":
        notice = block.SAVING_ON if store else None
    else:
        notice = block.tool_notice(recall=recall, store=store, guidance=settings.capture_instructions)
    return Trial(policy, tools_only, recall, found, block.render(notice, [line for _, line in found if recall]))


def tokens(text: str) -> int:
    """By the estimate that recall keeps its budget with."""
    return math.ceil(lines.size(text) / lines.CHARACTERS_IN_A_TOKEN)
