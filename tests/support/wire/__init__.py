"""The provider's side of each protocol, written apart from `loregate.protocols` so that each checks the other."""

from itertools import permutations, product

import pytest

from tests.support.wire.base import Wire
from tests.support.wire.chat import Chat
from tests.support.wire.messages import Messages
from tests.support.wire.responses import Responses

WIRES: dict[str, Wire] = {wire.name: wire for wire in (Chat(), Responses(), Messages())}
PROTOCOLS = tuple(WIRES)
PATHS = {name: wire.path for name, wire in WIRES.items()}

# The client speaks `protocol`, and the provider of the `user` fixture's model speaks only `upstream`.
every_pair = pytest.mark.parametrize(("protocol", "upstream"), list(product(PROTOCOLS, repeat=2)))
translated_pairs = pytest.mark.parametrize(("protocol", "upstream"), list(permutations(PROTOCOLS, 2)))
