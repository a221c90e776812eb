"""Decides which of the gateway's tools a request is offered, and opens them."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from loregate.access.settings import MemorySettings
from loregate.config import Config
from loregate.errors import BadRequest
from loregate.gateway import block
from loregate.gateway.exchange import Request
from loregate.gateway.offer import Asked, Terms
from loregate.gateway.policy import Standing, State, resolve
from loregate.gateway.remembering import RememberedTurn
from loregate.memory.assistant import Assistant
from loregate.tools.base import Toolset
from loregate.tools.composite import Composite
from loregate.tools.external import ExternalTools
from loregate.tools.memory import Allowed, MemoryTools


class ToolTurns:
    def __init__(self, assistant: Assistant, external: ExternalTools, config: Config) -> None:
        self._assistant = assistant
        self._external = external
        self._config = config

    @asynccontextmanager
    async def prepare(
        self, turn: RememberedTurn, asked: Asked, terms: Terms, settings: MemorySettings
    ) -> AsyncIterator[Composite | None]:
        """Restores the turn and recalls for it. Gives its toolset, or None where it is to be sent without one."""
        memory = self._memory_tools(turn, asked, settings)
        messages = turn.history.messages
        prefilled = bool(messages) and messages[-1].role == "assistant"
        barred_by = terms.barred_by or ("a last message from the assistant" if prefilled else None)
        if barred_by and asked.external:
            raise BadRequest(f"The gateway's tools cannot be used together with {barred_by}.", param="tools")
        async with self._external.open(asked.entries, asked.mcp_servers) as external:
            _check_choice(terms, self._combined([memory, *external], terms))
            await turn.restore()
            callable_ = terms.lets_call and not barred_by
            memory.paused = not callable_ or turn.side_request
            if memory.tools and not memory.paused:
                await turn.recall(tool_notice=_notice(memory, settings), tools_only=settings.mode == "tools")
            else:
                await turn.recall()
            # Definitions that the conversation has had stay, or its cache and its signatures would be lost.
            kept = turn.had_tools and not barred_by
            toolsets = [*[memory] * (kept or not memory.paused), *external * (kept or callable_)]
            toolset = self._combined(toolsets, terms)
            if toolset.tools:
                turn.offer_tools()
            yield toolset if toolset.tools else None

    def outside_a_chat(self, request: Request, settings: MemorySettings) -> tuple[Composite, str]:
        """The memory tools, and the guidance for them."""
        policy = resolve(request, self._config.memory, settings, Standing())
        allowed = Allowed(policy.recall is State.ACTIVE, policy.store is State.ACTIVE, settings.agent_forget)
        memory = MemoryTools(self._assistant, request.key, policy.subject, request.id, allowed, None)
        return Composite([memory], (), self._config.tools.timeout_s), _notice(memory, settings)

    def _memory_tools(self, turn: RememberedTurn, asked: Asked, settings: MemorySettings) -> MemoryTools:
        request, policy = turn.request, turn.policy
        wanted = asked.memory is not None or settings.mode != "inject"
        recall, store = (wanted and state is State.ACTIVE for state in (policy.recall, policy.store))
        allowed = Allowed(recall, store, settings.agent_forget, asked.memory is not None)
        tools = MemoryTools(self._assistant, request.key, policy.subject, request.id, allowed, turn.witness)
        tools.hint = (asked.memory or {}).get("purpose_hint") or ""
        return tools

    def _combined(self, toolsets: list[Toolset], terms: Terms) -> Composite:
        return Composite(toolsets, terms.tools, self._config.tools.timeout_s)


def _notice(memory: MemoryTools, settings: MemorySettings) -> str:
    allowed = memory.allowed
    return block.tool_notice(recall=allowed.recall, store=allowed.store, guidance=settings.capture_instructions)


def _check_choice(terms: Terms, toolset: Composite) -> None:
    for name in terms.choice.among or ():
        if name not in terms.tools and (name in toolset.names or name.startswith(("loregate_", "otari_"))):
            raise BadRequest(
                f'tool_choice: "{name}" is a tool of the gateway, which cannot be forced.', param="tool_choice"
            )
    if terms.choice.mode == "required" and not terms.tools:
        raise BadRequest(
            "tool_choice: a call is required, but the request has no tools of its own.", param="tool_choice"
        )
