"""What a message is asking for, as search needs it."""

import re
from datetime import UTC, datetime

from msgspec import Struct, structs

from loregate.memory import dates, sentences, terms
from loregate.memory.dates import Span

# Embedding takes time for each token, and a question drowns in a long paste.
FOCUS_CHARACTERS = 240
_MOST_CHARACTERS = 8000
_MOST_TERMS = 96
_BACKGROUND_WEIGHT = 0.25
_FOLLOW_UP_WORDS = 3
_ASKS_WHEN = re.compile(r"(?i)(?:^|[.,!] )(?:when|how long|(?:what|which) (?:year|month|day|date))\b")


class Query(Struct, frozen=True):
    focus: str  # the part that is embedded
    weights: dict[int, float]
    words: dict[int, str]
    dates: list[Span] = []
    vector: bytes | None = None
    unembedded: bool = False  # it should have had a vector, but the embedder gave none

    @property
    def asks_when(self) -> bool:
        return _ASKS_WHEN.search(self.focus) is not None

    @staticmethod
    def focus_of(text: str) -> str:
        return _focus(sentences.clip(text.strip(), _MOST_CHARACTERS))

    @classmethod
    def of(cls, text: str) -> Query:
        query = cls._of(sentences.clip(text.strip(), _MOST_CHARACTERS), cls.focus_of(text))
        return structs.replace(query, dates=dates.named_in(query.focus, datetime.now(UTC)))

    @classmethod
    def of_follow_up(cls, before: str, text: str) -> Query | None:
        """A short message, such as "and in production?", together with the one before it."""
        short = len(text) < FOCUS_CHARACTERS // 2 and len(terms.words(text)) <= _FOLLOW_UP_WORDS
        return cls.of(f"{cls.focus_of(before)[-FOCUS_CHARACTERS // 2 :]} {text}") if before and short else None

    @classmethod
    def of_statement(cls, text: str) -> Query:
        """For finding what bears on all of a text, not only on its question."""
        return cls._of(text, sentences.clip(text, 4 * FOCUS_CHARACTERS))

    @classmethod
    def _of(cls, text: str, focus: str) -> Query:
        words = {terms.term(word): word for word in terms.words(focus)}
        weights = dict.fromkeys(words, 1.0)
        if focus != text:
            for word in sorted(dict.fromkeys(terms.words(text)), key=lambda word: not terms.is_identifier(word)):
                if len(words) >= _MOST_TERMS:
                    break
                words.setdefault(terms.term(word), word)
                weights.setdefault(terms.term(word), _BACKGROUND_WEIGHT)
        return cls(focus, weights, words)


def _focus(text: str) -> str:
    """A long message's questions, the last first; or else its last and first sentences."""
    if len(text) <= FOCUS_CHARACTERS:
        return text
    parts = sentences.split(text)
    questions = [part for part in reversed(parts) if sentences.asks(part)]
    chosen: list[str] = []
    for part in dict.fromkeys(questions or [parts[-1], parts[0]]):
        if not chosen or sum(map(len, chosen)) + len(part) <= FOCUS_CHARACTERS:
            chosen.insert(0, part[-FOCUS_CHARACTERS:])
    return " ".join(chosen)
