"""The checks that tie a fact to words that were really said."""

import re

from loregate.memory import sentences, terms

_MOST_QUOTE_CHARACTERS = 2000
_PLAIN_MARKS = str.maketrans("‘’“”–—", "''\"\"--")
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DAY = r"\d\d?(?:st|nd|rd|th)?"
_DATE = re.compile(
    rf"(?i)\b(?:(?:\d\d?[./]){{2}})?(?:19|20)\d\d(?:[-/]\d\d){{0,2}}\b|\b{_DAY} (?:of )?{_MONTH}|\b{_MONTH} {_DAY}\b"
)
_NUMBER = re.compile(r"\d+(?:,\d{3})*")
_NUMBER_WORDS = "zero one two three four five six seven eight nine ten eleven twelve".split()
_CLAUSE_END = re.compile(r"[,;，¿]")
_SUPPOSING = re.compile(r"(?i)\W*(?:if|what if|suppose|imagine)\b")
_AUXILIARY = re.compile(r"(?i)\b(?:should|can|could|would|will|shall|do|did|may|must|if|whether|is|are)\s*$")
_FIRST_PERSON = re.compile(r"(?i)(?:(?:as|since|because|given that) )?(?:i|we|my|our)\b\S* \S+ \S|(?:i|we)['’]|as an? ")
_STANDING = re.compile(
    r"(?i)\b(?:always|never(?! \w+ed\b)|from now on|going forward|in (?:the )?future|every time|whenever|by default)\b"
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


def supports(source: str, turn: str, content: str) -> bool:
    """The fact has a word of the quoted text, and no number or identifier from outside the turn but for dates."""
    said, undated = terms.words(turn), _DATE.sub(" ", content)
    known = _numbers(turn) | {str(value) for value, word in enumerate(_NUMBER_WORDS) if word in said}
    compact = "".join(re.findall(r"\w+", " ".join(said)))
    identifiers = ("".join(re.findall(r"\w+", word)) for word in figures(undated) if terms.is_identifier(word))
    if {number.replace(",", "") for number in _NUMBER.findall(undated)} - known or any(
        word not in compact for word in identifiers
    ):
        return False
    return not terms.term_set(content).isdisjoint(terms.term_set(source))


def _numbers(text: str) -> set[str]:
    found = _NUMBER.findall(text)
    return {number.replace(",", "") for number in found} | {part for number in found for part in number.split(",")}


def figures(text: str) -> set[str]:
    return {word for word in terms.words(text) if terms.has_digit(word)}


def is_standing(sentence: str) -> bool:
    """Words that ask for something in every conversation, as a pin does."""
    return _STANDING.search(sentence) is not None


def tells_within_a_question(quote: str, question: str) -> bool:
    """As "I'm vegan" does in "I'm vegan, so what can I cook?", and "I move" does not in "Should I move?"."""
    before, _, after = question.partition(quote)
    lead = _CLAUSE_END.split(before)[-1]
    if _SUPPOSING.match(lead + quote) or _AUXILIARY.search(lead):
        return False
    own_clause = _CLAUSE_END.search(quote + after) and not sentences.asks(lead + _CLAUSE_END.split(quote + after)[0])
    return bool(own_clause or _FIRST_PERSON.match(quote) or (is_standing(quote) and " you " in question))


def names(text: str) -> set[int]:
    """The terms of the capitalised words that do not open the text."""
    return terms.term_set(" ".join(word for word in text.split()[1:] if word[0].isupper())) - terms.term_set("user")


def is_bare(sentence: str) -> bool:
    """One plain word, such as "ping", states nothing."""
    return re.fullmatch(r"\W*[a-zA-Z]*\W*", sentence) is not None
