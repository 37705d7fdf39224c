"""Text to keywords, in any script. A term is a 36-bit hash, so the index holds no words."""

import hashlib
import re
import threading
import unicodedata
from collections.abc import Iterable, Iterator
from functools import cache, lru_cache
from typing import Any

import Stemmer

from memory_server.text.lexicon import BASE_FORMS, PLEASANTRIES, STOP_WORDS

TERM_BITS = 36
# Scripts written without spaces, and Korean, which joins its endings to the word.
UNSPACED = (
    "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3005\u3041-\u30fa\u30fc-\u30ff"
    "\u3400-\u9fff\uac00-\ud7af\U00020000-\U0003ffff"
)
MARKS = "\u0300-\u036f\u0591-\u05bd\u064b-\u065f\u0900-\u0963\u0966-\u0dff"
WORD = re.compile(rf"[{UNSPACED}]+|(?:[^\W_{UNSPACED}]|[{MARKS}])+")
ASCII_WORD = re.compile(r"[a-z0-9]+")
IS_UNSPACED = re.compile(f"[{UNSPACED}]")
ACCENTS = re.compile("[\u0300-\u036f\u0591-\u05bd\u064b-\u065f]")
PLAIN_LETTERS = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "ı": "i", "æ": "ae", "œ": "oe"})
LONGEST_WORD = 80
# What `WORD` would take apart: 3.1.2, 1/5, -18, C++, A-, != and currency signs.
_LITERAL = re.compile(
    r"(?<!\d)\d++(?:[.:/-]\d++)++|(?<![\w)-])-\d++(?:\.\d++)?"
    r"|(?<![\w+#-])[a-z]{1,12}+(?:\+\+|[+#-](?![\w+#-]))|[!<>=]=|(?<!\S)[<>](?= ?\d| )|[$£¥€₹₽₩]",
    re.ASCII,
)
_CHUNK = re.compile(rf"[{UNSPACED}]+|[^\s，。！？；：、{UNSPACED}]+")
_FEET_OR_INCHES = re.compile("['\"”]+")
_PLAIN = re.compile(rf"(?:[^\W\d_]|[{MARKS}]|\b['-](?=[^\W\d_]))++")

_stemming = threading.Lock()
# A script's usual language, by the first word of its letters' Unicode names.
_SCRIPTS = {"CYRILLIC": "ru", "GREEK": "el", "ARABIC": "ar", "DEVANAGARI": "hi", "TAMIL": "ta"}
# Prepositions, articles and "and" that are written as part of the next word, and that no Snowball
# stemmer removes.
_ATTACHED = re.compile("ו?ש?[בכלמ]?ה?(?=[א-ת])|[وف](?=[ء-ي])")


def split_words(text: str) -> list[str]:
    """Lower-cased words. A run of an unspaced script counts as one."""
    if text.isascii():
        return ASCII_WORD.findall(text.lower())
    return WORD.findall(unicodedata.normalize("NFKC", text).casefold())


def text_terms(text: str) -> list[int]:
    """The text's terms in order, with repeats."""
    if text.isascii():
        return [term for word in split_words(text) if (term := word_term(word[:LONGEST_WORD]))]
    pieces = (piece for word in split_words(text) for piece in word_pieces(word))
    return [term for piece in pieces if (term := word_term(piece))]


def plain_words(text: str) -> list[str]:
    """Every word without case or accents, with unspaced scripts split. Nothing is stemmed."""
    return [_unaccented(piece) for word in split_words(text) for piece in word_pieces(word)]


def is_small_talk(text: str) -> bool:
    """Tell whether a text has only pleasantries and stop words."""
    return all(word in PLEASANTRIES or word in STOP_WORDS for word in split_words(text))


def literal_terms(text: str) -> list[int]:
    """The terms of versions, addresses, signed numbers and names with a symbol, each whole."""
    return [digest(literal) for literal in _LITERAL.findall(text.lower().replace("−", "-"))]


def written_forms(text: str) -> Iterator[tuple[str, bool]]:
    """Split at spaces, drop sentence punctuation, and tell for each piece if it is a plain word.

    Only plain words lose their case: 5 mW is not 5 MW, and -r is not -R."""
    after_number = False
    for chunk in _CHUNK.findall(unicodedata.normalize("NFC", text).replace("’", "'")):
        form = chunk.lstrip("\"'“‘«(¿¡").rstrip("\"'”»).,;:!?…") or chunk
        if form[-1].isdigit() and (mark := _FEET_OR_INCHES.match(chunk, len(form))):
            form += mark[0]
        is_unit = after_number and len(form) <= 4 and not form.islower() and form.isascii()
        plain = not is_unit and (form.isalpha() or bool(_PLAIN.fullmatch(form)))
        yield form.lower() if plain else form, plain
        after_number = chunk[-1].isdigit()


def notation(text: str) -> list[str]:
    """The numbers, symbols and code of a text. Texts that differ in these are never the same."""
    return [form for form, plain in written_forms(text) if not plain]


def word_pieces(word: str) -> list[str]:
    """The word itself or, in an unspaced script, its pairs of characters and its ideographs."""
    if not IS_UNSPACED.match(word):
        return [word[:LONGEST_WORD]]
    pairs = [word[at : at + 2] for at in range(len(word) - 1)]
    singles = [sign for sign in word if sign >= "\u3400"]
    return [pair for pair in pairs if not STOP_WORDS.issuperset(pair)] + singles or [word[0]]


@lru_cache(maxsize=100_000)
def word_term(word: str) -> int:
    """The term of one lower-cased word; 0 for a stop word or punctuation."""
    if word in STOP_WORDS or not WORD.match(word):
        return 0
    if language := _SCRIPTS.get(unicodedata.name(word[0], "").partition(" ")[0]):
        word = _stem(word, language) or word
    word = _unaccented(word)
    if word.isascii():
        word = _stem(BASE_FORMS.get(word, word), "en")
    return digest(word)


def variant_terms(word: str, languages: Iterable[str]) -> set[int]:
    """Return the terms, beside its own, that a word shares with its forms in these languages.

    They rest on a guess of the language, so they only ever add matches."""
    if IS_UNSPACED.match(word) or not (own := word_term(word := word[:LONGEST_WORD])):
        return set()
    plain = _unaccented(word)
    attached = _ATTACHED.match(plain)
    cuts = range(1, min(attached.end(), len(plain) - 3) + 1) if attached else ()
    stems = (_stem_term(word, language) for language in languages if _needs_stem(language))
    return {*stems, *(word_term(plain[cut:]) for cut in cuts)} - {own, 0}


def _needs_stem(language: str) -> bool:
    return language not in ("en", *_SCRIPTS.values()) and _stemmer(language) is not None


@lru_cache(maxsize=20_000)
def _stem_term(word: str, language: str) -> int:
    stem = _unaccented(_stem(word, language))
    return digest(f"{language} {stem}") if len(stem) > 2 and not stem.isdigit() else 0


def _stem(word: str, language: str) -> str:
    with _stemming:
        return str(_stemmer(language).stemWord(word))


@cache
def _stemmer(language: str) -> Any:
    try:
        return Stemmer.Stemmer(language, 0)
    except KeyError:  # Snowball has none for it
        return None


def name_term(word: str) -> int:
    """Return the term of a lower-cased name, which may also be a stop word, as Will is."""
    return word_term(word) or digest(word)


def _unaccented(word: str) -> str:
    if word.isascii() or IS_UNSPACED.match(word):
        return word
    return ACCENTS.sub("", unicodedata.normalize("NFD", word)).translate(PLAIN_LETTERS)


def digest(text: str, bits: int = TERM_BITS) -> int:
    """A hash that is never 0."""
    hashed = hashlib.blake2b(text.encode(errors="replace"), digest_size=8).digest()
    return int.from_bytes(hashed) >> (64 - bits) or 1
