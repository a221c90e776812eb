"""The kinds of provider. Each is a module with a `Kind`, and a line here."""

from loregate.providers.kinds.azure import Azure
from loregate.providers.kinds.base import Kind
from loregate.providers.kinds.compatible import Compatible
from loregate.providers.kinds.library import Library

KINDS: dict[str, type[Kind]] = {
    "compatible": Compatible,
    "azure": Azure,
    "any-llm": Library,
}
