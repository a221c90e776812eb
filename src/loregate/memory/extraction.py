"""Prepares an extraction and applies its answer."""

import re
from collections.abc import Sequence

from msgspec import Struct, structs

from loregate.access.visibility import Grants, Use
from loregate.errors import Unauthenticated
from loregate.memory import grounding, quotes, records, sentences, terms
from loregate.memory.extraction_prompt import Fact, Prompt, prompt
from loregate.memory.grounding import Said, Ungrounded
from loregate.memory.query import Query
from loregate.memory.records import Draft
from loregate.memory.search import Scope, Searcher
from loregate.storage import Connection, accounts, jobs, memories, provenance
from loregate.storage.jobs import Job
from loregate.storage.memories import Memory

_KNOWN_FOR_A_TURN = 5
_MOST_KNOWN = 12
_LIKING = re.compile(r"(?i)\b(?:love|enjoy|prefer)s?\b")
_NEGATION = re.compile(r"(?i)\b(?:not|no|never|cannot)\b|n['’]t\b")


class Extraction(Struct, frozen=True):
    turns: list[Job]
    grants: Grants
    known: list[Memory]
    prompt: Prompt


class Proposal(Struct, frozen=True):
    memory: Memory
    turn: str
    repeats: Memory | None = None
    replaces: Memory | None = None


def prepare(connection: Connection, searcher: Searcher, turns: list[Job], queries: Sequence[Query]) -> Extraction:
    # The turn was accepted, so a key that has since expired or been revoked still has it saved.
    if not (key := accounts.get_key(connection, turns[0].key_id)):
        raise Unauthenticated("The key that saved this turn no longer exists.")
    grants = Grants.of(connection, key)
    view = grants.view(Use.SAVE, turns[0].subject)
    scope = Scope(statuses=("active",), facts_only=True)
    hits = [hit for query in queries for hit in searcher.search(connection, view, query, _KNOWN_FOR_A_TURN, scope)]
    hits.sort(key=lambda hit: -hit.rank.score if hit.rank else 0)
    known = list({hit.memory.id: hit.memory for hit in hits}.values())[:_MOST_KNOWN]
    return Extraction(turns, grants, known, prompt(grants.settings.capture_instructions, turns, known))


def verify(extraction: Extraction, facts: Sequence[Fact]) -> list[Proposal]:
    """The facts that the turns bear out, oldest first; and the turns themselves, where transcripts are kept."""
    proposals = [proposal for fact in facts if (proposal := _verify(extraction, fact))]
    judged = grounding.secluded([each.memory for each in proposals])
    proposals = [structs.replace(each, memory=memory) for each, memory in zip(proposals, judged, strict=True)]
    if extraction.grants.settings.keep_transcripts:
        for job in extraction.turns:
            for speaker, text in (("user", job.user_text), ("assistant", job.reply_text)):
                if text and (speaker == "assistant" or not sentences.only_asks(text)):
                    turn = structs.replace(_memory(extraction, job, text, speaker), verbatim=True)
                    proposals.append(Proposal(turn, job.turn))
    return sorted(proposals, key=lambda each: each.memory.dated)


def apply(connection: Connection, extraction: Extraction, drafts: Sequence[tuple[Proposal, Draft]]) -> int:
    """Store the facts, and delete the turns and their pending memories. Gives the number stored."""
    first = extraction.turns[0]
    view = Grants.of(connection, extraction.grants.key).view(Use.SAVE, first.subject)
    finished = jobs.finish(connection, str(first.lease))
    memories.delete(connection, memories.by_id(connection, view, list(finished)))
    kept = [(proposal, draft) for proposal, draft in drafts if proposal.turn in finished]
    for proposal, draft in kept:
        if draft.memory.verbatim:
            memories.insert(connection, [(draft.memory, draft.indexed)])
            provenance.add_sources(connection, [records.source_of(draft.memory, draft.memory.id, draft.turn)])
            continue
        # The model was shown these a while ago, and they may have been changed or erased since.
        seen = proposal.repeats or proposal.replaces
        current = memories.by_id(connection, view, [seen.id]) if seen else []
        related = next((each for each in current if seen and each.fingerprint == seen.fingerprint), None)
        records.save(
            connection,
            draft,
            repeats=related if proposal.repeats else None,
            replaces=related if proposal.replaces else None,
        )
    return len(kept)


def _verify(extraction: Extraction, fact: Fact) -> Proposal | None:
    sources = [Said("user", job.user_text, job.turn, job.said_at) for job in reversed(extraction.turns)]
    sources += [Said("assistant", job.reply_text, job.turn, job.said_at) for job in reversed(extraction.turns)]
    claim = _memory(extraction, extraction.turns[-1], fact.content, "user")
    claim = structs.replace(claim, evidence=fact.quote, kind=fact.kind)
    try:
        memory, said = grounding.ground(claim, sources, [each.content for each in extraction.known])
    except Ungrounded:
        return None
    number = fact.known_id or 0
    related = extraction.known[number - 1] if 0 < number <= len(extraction.known) else None
    if related and fact.relation == "repeats" and _may_repeat(memory.content, related.content):
        return Proposal(memory, said.turn, repeats=related)
    return Proposal(memory, said.turn, replaces=related if fact.relation == "replaces" else None)


def _may_repeat(new: str, old: str) -> bool:
    """A wrong merge loses a fact, so the model's word is not enough."""
    new_terms, old_terms = (terms.term_set(_LIKING.sub("like", text)) - terms.term_set("user") for text in (new, old))
    added = new_terms - old_terms
    return (
        quotes.figures(new) <= quotes.figures(old)
        and bool(_NEGATION.search(new)) == bool(_NEGATION.search(old))
        and (not added or (len(added) == 1 and old_terms <= new_terms))  # not one word in another's place
        and quotes.names(new) <= old_terms
    )


def _memory(extraction: Extraction, job: Job, content: str, speaker: str) -> Memory:
    memory = records.new(extraction.grants, job.subject, content, "chat")
    return structs.replace(
        memory, occurred_at=job.said_at, private=True, speaker=speaker, conversation=job.conversation
    )
