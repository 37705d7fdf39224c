"""Judges whether texts are in a language other than English, by their script and stop words."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection
from functools import cache

from memory_server.text.languages import NOT_LATIN, is_latin, languages_by_word, stop_words
from memory_server.text.lexicon import STOP_WORDS

LEAST_BYTES = 24  # of letters of another script
ENOUGH = 2  # the lead over English that is no accident
PER_WORD = 0.06  # the lead that chance gives
LEAST_WORDS = 4
WEAK = 0.5  # what an accent counts for, or a stop word that is short or also English
PROSE = 0.7  # the share of a line's tokens that are words; code and logs have less

_WORD = re.compile(r"[¿¡«„“\"']*([^\W\d_]+(?:['’-][^\W\d_]+)*)[.,:;!?…»“”\"']*")


def seems_foreign(text: str) -> bool:
    """Guess from one text. A few scraps of English in a hundred mislead it."""
    return not is_latin(text) or _lead(_prose(text)) > 0


def are_foreign(texts: Collection[str]) -> bool:
    """Tell whether texts that each seem foreign leave no doubt. Scraps of English mislead toward
    different languages, while real text agrees on one."""
    letters = NOT_LATIN.findall("".join(text for text in texts if not is_latin(text)))
    if len("".join(letters).encode()) >= LEAST_BYTES:
        return True
    words = set().union(*map(_prose, texts))
    spare = len(words) - LEAST_WORDS
    return spare >= 0 and _lead(words) >= ENOUGH + PER_WORD * spare


def _prose(text: str) -> set[str]:
    """Return the words of a text's sentences. Code, acronyms and names tell no language."""
    words = set()
    for line in unicodedata.normalize("NFKC", text).splitlines():
        tokens = line.split()
        found = [word[1] for word in map(_WORD.fullmatch, tokens) if word]
        if len(found) >= PROSE * len(tokens):
            shouted = line.isupper() and len(found) > 3
            words |= {
                word.casefold()
                for at, word in enumerate(found)
                if shouted or word.islower() or (word.istitle() and not at)
            }
    return words


def _lead(words: set[str]) -> float:
    """Weigh how much more the words mark some one other language than English."""
    users, english = languages_by_word(), words & _english()
    marks: dict[str, set[str]] = defaultdict(set)
    for word in words - STOP_WORDS:
        for code in users.get(word, ()):
            marks[code].add(word)
    leads = (
        _weight(own) - WEAK * len(own & english) - _weight(english - stop_words(code))
        for code, own in marks.items()
    )
    accented = sum(not word.replace("’", "").isascii() for word in words)
    return WEAK * accented + max(leads, default=-_weight(english))


def _weight(words: set[str]) -> float:
    return sum(1 if len(word) > 2 else WEAK for word in words)


@cache
def _english() -> frozenset[str]:
    """Return English stop words, without the country codes that the library's list also holds."""
    return STOP_WORDS | {word for word in stop_words("en") if len(word) > 2}
