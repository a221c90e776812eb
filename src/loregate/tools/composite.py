"""Any number of toolsets as one, under names that collide with nothing."""

import asyncio
import re
from collections.abc import Collection, Sequence

from msgspec import structs

from loregate.errors import LoregateError
from loregate.logs import log
from loregate.protocols.body import Json
from loregate.tools.base import Result, Toolset

_MOST_NAME_CHARACTERS = 64


class Composite(Toolset):
    """Its calls do not fail: the model is told what went wrong."""

    label = "loregate"

    def __init__(self, toolsets: Sequence[Toolset], taken: Collection[str], timeout_s: float) -> None:
        """The client keeps the names that are `taken`."""
        self._timeout_s = timeout_s
        self._owners: dict[str, tuple[Toolset, str]] = {}
        tools = []
        for toolset in toolsets:
            for tool in toolset.tools:
                name, copies = _legal(tool.name), 0
                prefix = self.label if name in taken else toolset.label
                while name in taken or name in self._owners:
                    name, copies = _legal(f"{prefix}{copies or ''}_{tool.name}", copies), copies + 1
                self._owners[name] = (toolset, tool.name)
                description = f"{tool.description}\n{toolset.hint}".strip()
                tools.append(structs.replace(tool, name=name, description=description))
        self.tools = tools
        self.names = self._owners.keys()

    async def call(self, name: str, arguments: Json) -> Result:
        if name not in self._owners:
            return failed("There is no such tool.")
        toolset, own_name = self._owners[name]
        try:
            async with asyncio.timeout(self._timeout_s):
                return await toolset.call(own_name, arguments)
        except TimeoutError:
            log.warning("a tool timed out", toolset=toolset.label)
            return failed(f"The tool timed out after {self._timeout_s:g} seconds.")
        except LoregateError as error:
            return failed(error.message)
        except Exception:
            log.exception("a tool failed", toolset=toolset.label)
            return failed("The tool failed.")


def failed(why: str) -> Result:
    return Result(f"Error: {why}", is_error=True, outside=False)


def _legal(name: str, copies: int = 0) -> str:
    """As every provider takes it. One that has to be cut ends in its copy's number, so that it comes out different."""
    name = re.sub(r"[^A-Za-z0-9_-]", "_", name) or "tool"
    return name if len(name) <= _MOST_NAME_CHARACTERS else f"{name[: _MOST_NAME_CHARACTERS - 8]}_{copies}"
