"""ChatGPT's conversations.json. A conversation is a tree, in which each edit or regeneration starts a branch."""

import re
from collections.abc import Iterator
from typing import Any, BinaryIO, Literal

import msgspec
from msgspec import Struct

from loregate.memory.formats import chats
from loregate.memory.importing_lines import Record
from loregate.stamps import SECOND

_CITATION = re.compile("\ue200(?:file)?cite\ue202[^\ue200\ue201]*\ue201")


class _Author(Struct):
    role: Literal["user", "assistant", "system", "developer", "tool"]


class _Content(Struct):
    content_type: str = "text"
    parts: list[Any] | None = None


class _Message(Struct):
    author: _Author
    content: _Content | None = None
    create_time: float | None = None
    recipient: str | None = None
    channel: str | None = None
    metadata: dict[str, Any] | None = None


class _Node(Struct):
    message: _Message | None = None
    parent: str | None = None


class _Conversation(Struct):
    mapping: dict[str, _Node]
    id: str | None = None
    conversation_id: str | None = None
    current_node: str | None = None
    create_time: float | None = None


def records(file: BinaryIO) -> Iterator[Record]:
    return chats.records(file, "ChatGPT", _chat)


def _chat(given: Any) -> chats.Chat:
    conversation = msgspec.convert(given, _Conversation, strict=False)
    messages = [
        chats.Message(message.author.role, _text(message.content), _stamp(message.create_time))
        for message in _current_branch(conversation)
        if message.content and _is_shown(message)
    ]
    id_ = conversation.conversation_id or conversation.id or next(iter(conversation.mapping), "")
    return chats.Chat(id_, _stamp(conversation.create_time), messages)


def _current_branch(conversation: _Conversation) -> list[_Message]:
    nodes, at = dict(conversation.mapping), conversation.current_node
    if at not in nodes:
        parents = {node.parent for node in nodes.values()}
        leaves = {
            id_: node.message.create_time or 0 for id_, node in nodes.items() if node.message and id_ not in parents
        }
        at = max(leaves, key=leaves.__getitem__, default=None)
    branch = []
    while at and (node := nodes.pop(at, None)):  # taken out, so that a cycle ends
        branch.append(node.message)
        at = node.parent
    return [message for message in reversed(branch) if message]


def _is_shown(message: _Message) -> bool:
    return (
        message.author.role in ("user", "assistant")
        and message.recipient in (None, "all")
        and message.channel in (None, "final")
        and not (message.metadata or {}).get("is_visually_hidden_from_conversation")
    )


def _text(content: _Content) -> str:
    if content.content_type not in ("text", "multimodal_text"):
        return ""
    # A part that is an object is a picture, a recording or the transcription of one.
    texts = (part.get("text") if isinstance(part, dict) else part for part in content.parts or [])
    return _CITATION.sub("", "\n".join(text for text in texts if isinstance(text, str)))


def _stamp(seconds: float | None) -> int | None:
    return round(seconds * SECOND) if seconds else None
