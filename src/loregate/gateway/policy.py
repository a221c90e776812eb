"""What memory does for one request: what it asks for, within what the administrator allows."""

from contextlib import suppress
from enum import StrEnum
from typing import Any

import msgspec
from msgspec import Struct, structs

from loregate.access.settings import MemorySettings
from loregate.config import MemoryConfig
from loregate.fields import MAX_SUBJECT_CHARACTERS
from loregate.gateway.exchange import Request
from loregate.logs import log

POLICY_HEADER = "x-loregate-memory-policy"
SUBJECT_HEADER = "x-loregate-subject"
CONFIG_HEADER = "x-conversation-memory-config"

# Whether each asks for recall, and for saving.
_POLICIES = {
    "store_and_recall": (True, True),
    "recall_only": (True, False),
    "store_only": (False, True),
    "none": (False, False),
}


class State(StrEnum):
    ACTIVE = "active"
    NOT_REQUESTED = "not_requested"
    GATED_OFF = "gated_off"
    DEGRADED = "degraded"


class Policy(Struct, frozen=True):
    recall: State
    store: State
    reason: str = ""
    subject: str | None = None
    extraction_model: str | None = None

    @property
    def active(self) -> bool:
        return self.recall is State.ACTIVE or self.store is State.ACTIVE

    def but(self, reason: str, **states: State) -> Policy:
        """With those of the named halves that are active put in another state."""
        changed = {half: state for half, state in states.items() if getattr(self, half) is State.ACTIVE}
        return structs.replace(self, **changed, reason=reason) if changed else self

    def header(self, recalled: int) -> str:
        status = f"recall={self.recall}; store={self.store}; recalled={recalled}"
        return f"{status}; reason={self.reason}" if self.reason else status


class Standing(Struct, frozen=True):
    """What a stored conversation asks for in each of its requests."""

    policy: str | None = None
    subject: str | None = None
    inherited_subject: str | None = None  # gives way to any that the request names


class ShortTerm(Struct):
    enabled: bool | None = None
    condenser_model_id: str | None = None


class _LongTerm(Struct):
    enabled: bool | None = None
    policy: str | None = None
    subject_id: str | None = None
    embedding_model_id: str | None = None
    extraction_model_id: str | None = None


class _HeaderConfig(Struct):
    long_term_memory: _LongTerm | None = None
    short_term_memory: ShortTerm | None = None


class _Unreadable(Exception):
    """The sender may have meant `none`, or another end user, so memory is off for the request."""


def resolve(request: Request, config: MemoryConfig, settings: MemorySettings, standing: Standing) -> Policy:
    """With no query: the settings are the cached ones, and each memory operation checks again."""
    try:
        return _resolve(request, config, settings, standing)
    except _Unreadable as reason:
        log.warning("memory is off for a request that cannot be understood", reason=str(reason), request_id=request.id)
        return Policy(State.NOT_REQUESTED, State.NOT_REQUESTED, str(reason))


def named_subject(request: Request, config: MemoryConfig, standing: Standing) -> str | None:
    """Whether or not memory is on."""
    with suppress(_Unreadable):
        return _subject(request, _long_term(request, config), config, standing)
    return None


def short_term(request: Request) -> ShortTerm:
    with suppress(_Unreadable):
        return _header_config(request).short_term_memory or ShortTerm()
    return ShortTerm()


def _resolve(request: Request, config: MemoryConfig, settings: MemorySettings, standing: Standing) -> Policy:
    names = [request.headers[POLICY_HEADER]] if POLICY_HEADER in request.headers else []
    names += [standing.policy] if standing.policy else []
    if long_term := _long_term(request, config):
        names.append((long_term.enabled and (long_term.policy or "").strip()) or "none")
    recall, store = _POLICIES[config.default_policy] if not names else _narrowest(names)
    reason = ""
    if not (recall and store):
        reason = "recall_only" if recall else "store_only" if store else "explicit_none" if names else "default_none"

    key = request.key
    may_recall = config.enabled and settings.read.admits(key.user_id)
    may_store = config.enabled and settings.admits(key.user_id)
    if (recall and not may_recall) or (store and not may_store):
        reason = "not_enrolled" if config.enabled else "disabled"
    policy = Policy(_state(recall, may_recall), _state(store, may_store), reason)
    if not policy.active:
        return policy
    subject = None if key.subjects == "ignore" else _subject(request, long_term, config, standing)
    if subject is None and key.subjects == "required":
        return policy.but("no_subject", recall=State.GATED_OFF, store=State.GATED_OFF)
    extraction_model = (long_term and long_term.extraction_model_id) or ""
    return structs.replace(policy, subject=subject, extraction_model=extraction_model.strip() or None)


def _state(wanted: bool, allowed: bool) -> State:
    return State.NOT_REQUESTED if not wanted else State.ACTIVE if allowed else State.GATED_OFF


def _narrowest(names: list[str]) -> tuple[bool, bool]:
    try:
        recalls, stores = zip(*(_POLICIES[name.strip().lower()] for name in names), strict=True)
    except KeyError:
        raise _Unreadable("unrecognized_policy") from None
    return all(recalls), all(stores)


def _header_config(request: Request) -> _HeaderConfig:
    try:
        return msgspec.json.decode(request.headers.get(CONFIG_HEADER, "{}"), type=_HeaderConfig)
    except ValueError, RecursionError:
        raise _Unreadable("malformed_header") from None


def _long_term(request: Request, config: MemoryConfig) -> _LongTerm | None:
    section = _header_config(request).long_term_memory if CONFIG_HEADER in request.headers else None
    if section and (section.embedding_model_id or "").strip() not in ("", config.embedding_model):
        log.warning("embedding_model_id is ignored: it is not the configured model", request_id=request.id)
    return section


def _subject(request: Request, long_term: _LongTerm | None, config: MemoryConfig, standing: Standing) -> str | None:
    named: list[Any] = [request.headers.get(SUBJECT_HEADER), long_term and long_term.subject_id, standing.subject]
    named += request.protocol.subjects(request.body)
    named += (request.headers.get(name.lower()) for name in config.subject_headers)
    named.append(standing.inherited_subject)
    for value in named:
        if value is None or (subject := str(value).strip()) == "":
            continue
        # Bytes that are not UTF-8 have become U+FFFD, and two end users could look alike.
        if type(value) not in (str, int) or len(subject) > MAX_SUBJECT_CHARACTERS or {"\0", "\ufffd"} & set(subject):
            raise _Unreadable("invalid_subject")
        return subject
    return None
