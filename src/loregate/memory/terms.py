"""Text as keywords. A term is the 32-bit hash of a stemmed word, an identifier, or a pair of unspaced characters.

Terms are stored with each memory. A change to how they are made needs a new `VERSION`, which has them made again.
"""

import hashlib
import re
import unicodedata
import zlib
from array import array
from functools import lru_cache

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
    were what when where which while who whom whose why will with won't would you your yours yourself""".split()  # noqa: SIM905
)

_stem = Stemmer.Stemmer("english", 0).stemWord


def words(text: str) -> list[str]:
    """Without case, accents and stop words. A compound such as `lark-80ff` counts whole and in its parts."""
    found: list[str] = []
    if not text.isascii():
        text = unicodedata.normalize("NFC", _ACCENT.sub("", unicodedata.normalize("NFKD", text))).replace("’", "'")
        for run in _UNSPACED_RUN.findall(text):
            found += run
            found += map(str.__add__, run, run[1:])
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


def pack(text: str) -> bytes:
    return array("I", map(term, words(text))).tobytes()


def has_digit(word: str) -> bool:
    return any(map(str.isdigit, word))


def is_identifier(word: str) -> bool:
    """A word that means one thing only, so that a match on it is no accident: `80ff6b2d`, `eu-west-1`, `db_host`."""
    return len(word) >= 6 and (has_digit(word) or "_" in word or "@" in word)


def is_unspaced(word: str) -> bool:
    return _UNSPACED_RUN.match(word) is not None


def fingerprint(text: str) -> int:
    """Equal for texts that differ only in spacing, a final full stop, or the case of plain words."""
    plain = (word.casefold() if word.isalpha() else word for word in text.strip().rstrip(".!。").split())
    return int.from_bytes(hashlib.sha256(" ".join(plain).encode()).digest()[:8], signed=True)
