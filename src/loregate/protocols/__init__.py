"""What Chat Completions, Responses and Messages look like. Bytes in, values out: no I/O."""

from loregate.protocols.base import Protocol
from loregate.protocols.chat import Chat
from loregate.protocols.messages import Messages
from loregate.protocols.responses import Responses

PROTOCOLS: dict[str, Protocol] = {protocol.name: protocol for protocol in (Chat(), Responses(), Messages())}
