"""Sentences, and whether they ask or tell."""

import re
from collections.abc import Sequence
from functools import lru_cache

from loregate.memory import terms

CUT = "\n[…]\n"

_BOUNDARY = re.compile(r"(?<=[.!?])\s+|(?<=[。！？؟])|\n+")
_QUESTION = re.compile(
    r"""[?？؟]["')\]]*$|^\W*(?:(?:and|so|but|ok|hey|please)\W+)?(?:
        (?:what|which|who|where|when|why|how)(?:'s|’s|\s+(?:\w+\s+){0,2}?(?:is|are|was|were|do|does|did|should|can|would))
        |(?:do|does|did|is|are|can|could|should|would)\s+(?:i|we|you|my|our|there|it|the)
        |(?:tell|remind)\s+me\s+(?:what|which|who|where|when|why|how|about|my|our|the)
    )\b(?!.*[.!]$)""",
    re.IGNORECASE | re.VERBOSE,
)
_POLITE_REQUEST = re.compile(
    r"\b(?:can|could|would|will) you (?:please |also )?(?:remember|note|keep in mind)(?: that\b|:| this\b|.{0,80} is )",
    re.IGNORECASE,
)


_TIME = re.compile(
    r"""\b(?:yesterday|today|tonight|tomorrow|ago|recently|since|(?:week|weekend|month|year)s?|(?:19|20)\d\d
    |(?:mon|tues|wednes|thurs|fri|satur|sun)day|(?:last|next)\ \w+)\b""",
    re.IGNORECASE | re.VERBOSE,
)


def traits(text: str) -> list[int]:
    """Of a verbatim turn."""
    ends_asking = any(mark in text[-160:].rpartition(". ")[2] for mark in "?？")
    return [terms.ASKS] * ends_asking + [terms.TELLS_WHEN] * bool(_TIME.search(text))


def split(text: str) -> list[str]:
    return [sentence for piece in _BOUNDARY.split(text) if (sentence := piece.strip())]


def asks(sentence: str) -> bool:
    """ "Could you remember that the port is 8764?" has the form of a question, but tells."""
    return _QUESTION.search(sentence) is not None and not _POLITE_REQUEST.search(sentence)


def only_asks(text: str) -> bool:
    """Nothing is told beside the questions, a greeting aside."""
    parts = split(text)
    told = [sentence for sentence in parts if not asks(sentence)]
    return len(told) < len(parts) and all(len(terms.words(sentence)) < 2 for sentence in told)


def without_restatements(text: str, known: Sequence[str]) -> str:
    """The text less each sentence that mostly repeats one of the `known` statements, or shares a number with one."""
    said = [(sentence, terms.words(sentence)) for sentence in split(text)]
    if not said:
        return ""
    own = [(sentence, words, set(map(terms.term, words))) for sentence, words in said]
    for statements, numbers in map(_stated, known):
        own = [
            (sentence, words, held)
            for sentence, words, held in own
            if numbers.isdisjoint(words)
            and not any(2 * len(held & each) >= min(len(held), len(each)) for each in statements)
        ]
    return " ".join(sentence for sentence, _, _ in own)


@lru_cache(maxsize=4096)  # a conversation's recalled memories come by at each of its turns
def _stated(text: str) -> tuple[list[set[int]], set[str]]:
    """The terms of each sentence, and the numbers."""
    statements = [found for part in split(text) if (found := terms.term_set(part))]
    return statements, {word for word in terms.words(text) if len(word) > 3 and terms.has_digit(word)}


def clip(text: str, most: int) -> str:
    """Its beginning and end, where it is longer than `most` characters."""
    half = (most - len(CUT)) // 2
    return text if len(text) <= most else text[:half] + CUT + text[-half:]


def excerpt(text: str, wanted: set[int], most: int) -> str:
    """At most `most` characters: the sentences with most of the `wanted` terms, in their order."""
    if len(text) <= most:
        return text
    parts = split(text)
    kept: dict[int, str] = {}
    room = most
    for position in sorted(range(len(parts)), key=lambda position: -len(wanted & terms.term_set(parts[position]))):
        if len(parts[position]) + 3 <= room or not kept:
            kept[position] = parts[position][: max(room - 3, 0)]
            room -= len(kept[position]) + 3
    return " ".join(kept[position] + ("" if position + 1 in kept else " …") for position in sorted(kept))
