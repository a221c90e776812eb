"""Ties what a model wants saved to words that were really said. The model proposes; the rules here decide."""

import re
from collections.abc import Sequence

from msgspec import Struct, structs

from loregate.errors import Unprocessable
from loregate.memory import quotes, sentences
from loregate.storage.memories import Memory

MOST_CONTENT_CHARACTERS = 2000
_ABOUT_THE_ASSISTANT = re.compile(r"(?i)(?:the )?assistant\b")


class Said(Struct, frozen=True):
    """A text that may be quoted."""

    speaker: str  # user, assistant or tool
    text: str
    turn: str
    at: int


class Ungrounded(Unprocessable):
    """The message tells the model what to mend."""


def ground(claim: Memory, sources: Sequence[Said], known: Sequence[str]) -> tuple[Memory, Said]:
    """The claim as it may be stored, and the first of the sources that has its quote.

    `known` is what the model was shown of memory, and so may only be repeating.
    """
    located = ((said, found) for said in sources if (found := quotes.locate(claim.evidence or "", said.text)))
    if not (source := next(located, None)):
        raise Ungrounded("its evidence is not an exact quote from the newest turn. Copy the words as they were written")
    said, (quote, around) = source
    content, firsthand = claim.content.strip()[:MOST_CONTENT_CHARACTERS], said.speaker == "user"
    if not firsthand:
        # The model may have put another's words in the user's mouth.
        if said.speaker == "tool":
            content = f'A tool\'s result said: "{quote}"'
        elif not _ABOUT_THE_ASSISTANT.match(content):
            content = f'The assistant said: "{around[:MOST_CONTENT_CHARACTERS]}"'
        if not sentences.without_restatements(quote, known):
            raise Ungrounded("it only repeats what is in memory already")
        claim = structs.replace(claim, title=None, when_to_use=None)
    if quotes.is_bare(around) or (sentences.only_asks(around) and not quotes.tells_within_a_question(quote, around)):
        raise Ungrounded("its evidence states no fact")
    if not quotes.supports(said.text, " ".join(each.text for each in sources), content):
        raise Ungrounded("its content has numbers or words that the turn does not bear out")
    grounded = structs.replace(
        classified(claim),
        content=content,
        evidence=quote,
        speaker=said.speaker,
        occurred_at=said.at,
        certainty="user_stated" if firsthand else "observed",
        pinned=firsthand and claim.kind == "instruction" and quotes.is_standing(around),
    )
    return grounded, said


def classified(claim: Memory) -> Memory:
    """Only what is about the work is shared with a team."""
    kind = claim.kind if claim.kind in ("work", "instruction") else "personal"
    return structs.replace(claim, kind=kind, private=kind != "work")


def secluded(facts: Sequence[Memory]) -> list[Memory]:
    """A fact that teammates may read must not carry, in its quote, words that were judged private."""
    private = [fact.evidence for fact in facts if fact.private and fact.evidence]
    return [
        structs.replace(fact, private=True) if any(words in (fact.evidence or "") for words in private) else fact
        for fact in facts
    ]
