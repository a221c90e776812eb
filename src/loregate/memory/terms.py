"""Text as keywords. A term is the 32-bit hash of a stemmed word, an identifier, or a pair of unspaced characters.

Terms are stored with each memory. A change to how they are made needs a new `VERSION`, which has them made again.
"""

import hashlib
import re
import unicodedata
import zlib
from array import array
from functools import lru_cache
from string import ascii_lowercase

import Stemmer

VERSION = 1

# Thai and Lao, Myanmar, Khmer, kana, Han and Hangul.
UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\U00020000-\U0002ffff"
_UNSPACED_RUN = re.compile(f"[{UNSPACED}]+")
_LETTERS = r"[\w\u0900-\u0963\u0966-\u0dff]++"  # `\w` lacks the vowel signs of Indic scripts
_WORD = re.compile(rf"{_LETTERS}(?:[-.:/@']{_LETTERS})*+[+#]{{0,2}}")
_JOINT = re.compile(r"[-.:/@_]")
_CLITIC = re.compile(r"'(?:s|m|re|ve|d|ll)$")
_ACCENT = re.compile("[\u0300-\u036f]")

STOP_WORDS = frozenset(
    """a about after again all also am an and any are aren't as at be because been before being both but by can can't
    cannot could couldn't did didn't do does doesn't doing don't during each for from had has hasn't have haven't
    having he her here hers herself him himself his how i if in into is isn't it its itself just me mine more most much
    my myself no nor not now of on once only onto or other our ours out over own please same shall she should so some
    such than that the their theirs them then there these they this those through to too until up us very was wasn't we
    were what when where which while who whom whose why will with won't would you your yours yourself""".split()
)

# What a verbatim turn is like, kept among its terms. No word has these hashes but by accident.
ASKS, TELLS_WHEN = zlib.crc32(b" asks"), zlib.crc32(b" tells when")

_stemmer = Stemmer.Stemmer("english", 0)
_stem = _stemmer.stemWord


def words(text: str) -> list[str]:
    """Without case, accents and stop words. A compound such as `lark-80ff` counts whole and in its parts."""
    found: list[str] = []
    if not text.isascii():
        text = unicodedata.normalize("NFC", _ACCENT.sub("", unicodedata.normalize("NFKD", text))).replace("’", "'")
        for run in _UNSPACED_RUN.findall(text):
            found += run
            found += map(str.__add__, run, run[1:], strict=False)
        text = _UNSPACED_RUN.sub(" ", text)
    for word in _WORD.findall(text.casefold()):
        if not word.isalnum():
            word = _CLITIC.sub("", word)
            if _JOINT.search(word):
                found += (part for part in _JOINT.split(word) if part and part not in STOP_WORDS)
        if word not in STOP_WORDS:
            found.append(word)
    return found


def hashed(word: str) -> int:
    return zlib.crc32((_stem(word) if word.isalpha() else word).encode())


_hashed_lately = lru_cache(maxsize=20_000)(hashed)


def term(word: str) -> int:
    return _hashed_lately(word) if len(word) < 32 else hashed(word)


def term_set(text: str) -> set[int]:
    return set(map(term, words(text)))


def pack(text: str, *traits: int) -> bytes:
    return array("I", [*map(term, words(text)), *traits]).tobytes()


def may_be_mistyped(word: str) -> bool:
    return 5 <= len(word) <= 24 and word.isascii() and word.isalpha()


@lru_cache(maxsize=2000)
def corrections(word: str) -> bytes:
    """The terms of the words that are one slip away: a letter missed, added, changed, or swapped with the next."""
    cuts = [(word[:position], word[position:]) for position in range(len(word) + 1)]
    near = [head + tail[1:] for head, tail in cuts] + [head + tail[1:2] + tail[:1] + tail[2:] for head, tail in cuts]
    # The first letter is seldom the wrong one, and changing it mostly makes another word.
    near += [head + letter + tail[skip:] for head, tail in cuts[1:] for letter in ascii_lowercase for skip in (0, 1)]
    return array("I", set(map(zlib.crc32, map(str.encode, _stemmer.stemWords(near))))).tobytes()


def has_digit(word: str) -> bool:
    return any(map(str.isdigit, word))


def is_identifier(word: str) -> bool:
    """A word that means one thing only, so that a match on it is no accident: `80ff6b2d`, `eu-west-1`, `db_host`."""
    return len(word) >= 6 and (has_digit(word) or "_" in word or "@" in word)


def is_latin(text: str) -> bool:
    """Most of its letters are."""
    letters = [] if text.isascii() else [each for each in text if each.isalpha()]
    return 2 * sum(each > "\u024f" and not "\u1e00" <= each <= "\u1eff" for each in letters) <= len(letters)


def fingerprint(text: str) -> int:
    """Equal for texts that differ only in spacing, a final full stop, or the case of plain words."""
    plain = (word.casefold() if word.isalpha() else word for word in text.strip().rstrip(".!。").split())
    return int.from_bytes(hashlib.sha256(" ".join(plain).encode()).digest()[:8], signed=True)
