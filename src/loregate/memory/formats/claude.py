"""Claude's conversations.json."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any, BinaryIO, Literal

import msgspec
from msgspec import Struct

from loregate.errors import Unprocessable
from loregate.fields import stamp
from loregate.memory.formats import chats
from loregate.memory.importing_lines import Record

_SPEAKERS = {"human": "user", "assistant": "assistant"}


class _Block(Struct):
    type: str
    text: str | None = None


class _Message(Struct):
    sender: Literal["human", "assistant"]
    text: str | None = None
    content: list[_Block] | None = None
    created_at: datetime | None = None


class _Account(Struct):
    uuid: str


class _Conversation(Struct):
    uuid: str
    chat_messages: list[_Message]
    created_at: datetime | None = None
    account: _Account | None = None


def records(file: BinaryIO) -> Iterator[Record]:
    accounts = set[str]()

    def chat(given: Any) -> chats.Chat:
        conversation = msgspec.convert(given, _Conversation)
        if conversation.account:
            accounts.add(conversation.account.uuid)
        if len(accounts) > 1:
            raise Unprocessable("The file holds several people's conversations: split it by account.uuid.")
        messages = [
            chats.Message(_SPEAKERS[message.sender], _text(message), stamp(message.created_at))
            for message in conversation.chat_messages
        ]
        return chats.Chat(conversation.uuid, stamp(conversation.created_at), messages)

    return chats.records(file, "Claude", chat)


def _text(message: _Message) -> str:
    """The blocks tell the answer from thinking and tool use; older exports have only `text`."""
    if not message.content:
        return message.text or ""
    return "\n\n".join(block.text for block in message.content if block.type == "text" and block.text)
