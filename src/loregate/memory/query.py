"""What a message is asking for, as search needs it."""

from msgspec import Struct

from loregate.memory import sentences, terms

# Embedding takes time for each token, and a question drowns in a long paste.
FOCUS_CHARACTERS = 240
_MOST_CHARACTERS = 8000
_MOST_TERMS = 96
_BACKGROUND_WEIGHT = 0.25


class Query(Struct, frozen=True):
    focus: str  # the part that is embedded
    weights: dict[int, float]
    words: dict[int, str]
    vector: bytes | None = None

    @staticmethod
    def focus_of(text: str) -> str:
        return _focus(sentences.clip(text.strip(), _MOST_CHARACTERS))

    @classmethod
    def of(cls, text: str) -> "Query":
        return cls._of(sentences.clip(text.strip(), _MOST_CHARACTERS), cls.focus_of(text))

    @classmethod
    def of_statement(cls, text: str) -> "Query":
        """For finding what bears on all of a text, not only on its question."""
        return cls._of(text, sentences.clip(text, 4 * FOCUS_CHARACTERS))

    @classmethod
    def _of(cls, text: str, focus: str) -> "Query":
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
