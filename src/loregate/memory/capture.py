"""A finished turn becomes a durable job and, until that has run, a pending memory."""

import re

from msgspec import Struct, structs

from loregate.access.visibility import Grants
from loregate.memory import quotes, records, sentences, terms
from loregate.memory.scrub import REMOVED, scrub
from loregate.stamps import DAY, HOUR, now
from loregate.storage import Connection, jobs, memories, provenance
from loregate.storage.accounts import Key
from loregate.storage.jobs import Job

USER_CHARACTERS = 8000
REPLY_CHARACTERS = 3000
PENDING_FOR = HOUR
RECEIPT_FOR = 7 * DAY

_DICTATION = re.compile(r"(?i)(?:please )?(?:remember|note|keep in mind)\b[^?]*$")
_SELF_TALK = re.compile(
    r"(?i)\bI(?:['’]m| am) (?:sorry|an?|unable)\b|\bI (?:apologi[sz]e|can['’]?t|cannot|don['’]t have)\b"
)


class Turn(Struct, frozen=True):
    id: str  # a keyed hash of the conversation up to here; also the id of its pending memory
    earlier: list[str]  # those of the conversation's earlier human turns
    conversation: str
    subject: str | None
    request_id: str
    model: str
    user_text: str
    reply_text: str
    recalled: list[str]  # the text of every memory that the model had in view
    extract: bool = True  # else the model has had its tools to save with, and the turn only gets its receipt
    said_at: int | None = None  # where that is not now


def storable(text: str, most: int) -> str:
    """Scrubbed before the last cut, which could otherwise leave half of a secret unrecognised."""
    return sentences.clip(scrub(sentences.clip(text, 4 * most)).replace("\0", " "), most)


def came_from(stored: str, said: str) -> bool:
    """Whether `said` holds the words of a stored turn, which may have been cut or have had secrets removed."""
    return all(piece.strip() in said for piece in stored.replace(sentences.CUT, REMOVED).split(REMOVED))


def queue(connection: Connection, key: Key, turn: Turn, delay: int) -> Job | None:
    """None for a turn that was saved before, or that needs no extraction."""
    moment = now()
    if not provenance.receive(connection, turn.id, moment + RECEIPT_FOR) or not turn.extract:
        return None
    said = storable(turn.user_text, USER_CHARACTERS)
    # A reply may repeat anything that came before it, so it is a source only if all of that was.
    all_saved = len(provenance.received(connection, turn.earlier)) == len(turn.earlier)
    reply = _news(storable(turn.reply_text, REPLY_CHARACTERS), said, turn.recalled) if all_saved else ""
    said_at = moment if turn.said_at is None else turn.said_at
    job = Job(
        turn.id, key.owner, turn.subject or "", key.id, turn.conversation, turn.request_id, turn.model,
        said_at, said, reply, due_at=min(said_at, moment) + delay,
    )  # fmt: skip
    jobs.add(connection, job)
    return job


def make_pending(connection: Connection, grants: Grants, job: Job, vector: bytes | None, embedder: str) -> None:
    said, fresh = job.user_text, job.said_at > now() - PENDING_FOR
    if (
        fresh
        and not grants.settings.own_guidance
        and len(terms.words(said[:200])) > 1
        and not sentences.only_asks(said)
    ):
        pending = structs.replace(
            records.new(grants, job.subject, said, "chat"),
            id=job.turn,
            status="pending",
            private=True,
            verbatim=True,
            speaker="user",
            conversation=job.conversation,
            expires_at=now() + PENDING_FOR,
            fingerprint=terms.fingerprint(said),
        )
        memories.insert(connection, [(pending, records.indexed(pending, vector, embedder))])


def _news(reply: str, said: str, recalled: list[str]) -> str:
    """What a reply adds: not an acknowledgement, an apology, or something that the model was told."""
    parts = sentences.split(said)
    if all(_DICTATION.match(sentence) for sentence in parts):
        return ""
    told = [sentence for sentence in parts if not sentences.asks(sentence)]
    names = terms.term_set(said)
    own = [
        sentence
        for sentence in sentences.split(reply)
        # One that names something new is an answer, however many of the user's words it has.
        if not _SELF_TALK.search(sentence)
        and (quotes.names(sentence) - names or sentences.without_restatements(sentence, told))
    ]
    return sentences.without_restatements("\n".join(own), recalled)
