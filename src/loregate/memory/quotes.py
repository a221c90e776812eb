"""The checks that tie a fact to words that were really said."""

import re

from loregate.memory import sentences, terms

_MOST_QUOTE_CHARACTERS = 2000
_PLAIN_MARKS = str.maketrans("‘’“”–—", "''\"\"--")
_DATE = re.compile(r"(?:19|20)\d\d(?:-\d\d){0,2}|\d\d?(?:st|nd|rd|th)?")
_FIRST_PERSON = re.compile(r"(?i)(?:(?:as|since|because|given that) )?(?:i|we|my|our)\b\S* \S+ \S|(?:i|we)['’]|as an? ")
_STANDING = re.compile(
    r"(?i)\b(?:always|never|from now on|going forward|in (?:the )?future|every time|whenever|by default)\b"
)


def locate(quote: str, text: str) -> tuple[str, str] | None:
    """The quote as the text has it, and the sentences around it. Case, spacing and curly quotes may differ."""
    pieces = quote.translate(_PLAIN_MARKS).strip(" \n\t.\"'").split()
    if not terms.words(quote) or not pieces or len(quote) > _MOST_QUOTE_CHARACTERS:
        return None
    # A quote that stops within a number, "port 876", is a quote of something else.
    pattern = r"(?<![0-9a-z])" + r"\s+".join(map(re.escape, pieces)) + r"(?![0-9a-z])\.?"
    if not (found := re.search(pattern, text.translate(_PLAIN_MARKS), re.IGNORECASE)):
        return None
    start, end = found.span()
    end -= found[0].endswith(".") and not quote.rstrip().endswith(".")
    around, position = [], 0
    for sentence in sentences.split(text):
        position = text.index(sentence, position) + len(sentence)
        if position > start and position - len(sentence) < end:
            around.append(sentence)
    return text[start:end], " ".join(around)


def supports(text: str, content: str) -> bool:
    """The fact has a word of the text, and no number or identifier from elsewhere. A date may be worked out."""
    said = terms.words(text)
    compact = "".join(re.findall(r"\w+", " ".join(said)))
    invented = (word for word in figures(content) if not _DATE.fullmatch(word) and word not in said)
    if any("".join(re.findall(r"\w+", word)) not in compact for word in invented):
        return False
    return not terms.term_set(content).isdisjoint(map(terms.term, said))


def figures(text: str) -> set[str]:
    return {word for word in terms.words(text) if terms.has_digit(word)}


def is_standing(sentence: str) -> bool:
    """Words that ask for something in every conversation, as a pin does."""
    return _STANDING.search(sentence) is not None


def tells_within_a_question(quote: str) -> bool:
    """As "I'm vegan" does in "I'm vegan, so what can I cook?"."""
    return _FIRST_PERSON.match(quote) is not None


def names(text: str) -> set[int]:
    """The terms of the capitalised words that do not open the text."""
    return terms.term_set(" ".join(word for word in text.split()[1:] if word[0].isupper())) - terms.term_set("user")


def is_bare(sentence: str) -> bool:
    """One plain word, such as "ping", states nothing."""
    return re.fullmatch(r"\W*[a-zA-Z]*\W*", sentence) is not None
