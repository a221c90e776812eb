"""The state that a request goes on from, where the gateway keeps that and not the client."""

from loregate.gateway.commit import Step
from loregate.gateway.history import History
from loregate.gateway.ledger import WHOLE, Condensed
from loregate.gateway.policy import Policy, Standing
from loregate.protocols.body import Json


class Thread:
    """This one has none: the client sends its whole history."""

    name = ""  # tells the conversation from others that open alike
    standing = Standing()
    earlier = 0  # how many of the request's items came from the gateway's store
    may_keep = False
    keeps = False

    def admit(self, policy: Policy) -> None:
        """Or refuse to go on under this policy."""

    def own(self) -> None:
        """The gateway changes what the provider sees, so the provider's own record will not do."""

    async def condensed(self, history: History) -> Condensed:
        return WHOLE

    def steps(self, reply: Json, subject: str | None, *, recalled: bool) -> list[Step]:
        """What keeps a finished reply."""
        return []

    async def commit(self, reply: Json, subject: str | None) -> None:
        """Of a turn that has nothing else to write."""


UNKEPT = Thread()
