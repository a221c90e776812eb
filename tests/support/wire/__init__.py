"""The provider's side of each protocol, written apart from `loregate.protocols` so that each checks the other."""

from tests.support.wire.base import Wire
from tests.support.wire.chat import Chat
from tests.support.wire.messages import Messages
from tests.support.wire.responses import Responses

WIRES: dict[str, Wire] = {wire.name: wire for wire in (Chat(), Responses(), Messages())}
PROTOCOLS = tuple(WIRES)
PATHS = {name: wire.path for name, wire in WIRES.items()}
