"""Splitting a text of any script into clauses and weighted words."""

import re
import unicodedata
from collections.abc import Iterable
from functools import cached_property, lru_cache
from itertools import pairwise

from memory_server.text.dates import NUMBERS
from memory_server.text.sentences import is_question
from memory_server.text.terms import MARKS, UNSPACED, word_term

_CLAUSE = re.compile(r"(?<=[,;:،–—]\s)|(?<=[，；：、])")
_IDEOGRAPH = "\u3400-\u9fff\uac00-\ud7af"  # with Korean syllables
_KATAKANA = "\u30a1-\u30fa\u30fc"  # for names and loanwords, so a run of it is a word
_WORD = re.compile(
    rf"\d+|[{_IDEOGRAPH}]|[{_KATAKANA}]+|(?P<run>(?:(?![{_IDEOGRAPH}{_KATAKANA}])[{UNSPACED}])+)"
    rf"|(?:[^\W\d_{UNSPACED}]|[{MARKS}])+|[+#<>=$€£¥%]|(?<!\w)-(?=\d)"
)
# What two texts seldom share by chance: digits that are no year or round number, a mix of
# letters and digits, or a mail address.
_CODE = re.compile(r"(?!(?:19|20)\d\d$|\d{1,3}00+$)\d{4,}|(?=\d*[A-Za-z])(?=(?:\D*\d){4}).*|.+@.+")
_TOKEN = re.compile(r"[A-Za-z0-9]++(?:[\w.+-]{0,64}@[\w.-]{1,200}\w)?", re.ASCII)
_THOUSANDS = re.compile(r"(?<![\d.,])\d{1,3}(?:(?:,\d{3})+|(?:\.\d{3})+(?!\.\d))(?!\d)")
_KILO = re.compile(r"(?<=\d)(?<![.,]\d)[kK]\b")
_NOT = re.compile(r"n['’]t\b|(?<=\bcan)not\b|\bno(?= \w)")
_LONG_NUMBER = re.compile(r"\d{2,}+(?:[ -]\d{3,}+)*+")  # as of a phone, an account or a card
_LONG_NUMBER_DIGITS = 9  # more than a date has
DIGITS_OF = {word: str(n) for n, word in enumerate(NUMBERS.split(), 1) if n > 1}
_SHORT_PROMPT = 4  # terms
_FULL_WORD = 5  # letters; in every language the shorter words say less


def ungrouped(text: str) -> str:
    """Write 1,340 and 1.340 as 1340, and 15k as 15000."""
    return _THOUSANDS.sub(lambda number: re.sub("[,.]", "", number[0]), _KILO.sub("000", text))


def clauses_of(text: str) -> list[str]:
    return [part for part in _CLAUSE.split(text) if part]


@lru_cache(maxsize=10_000)
def _read(word: str) -> tuple[str, int, float, bool, bool]:
    """Give a word's plain form, term and weight, and whether it is a number or has a capital."""
    word = DIGITS_OF.get(word.casefold(), word)
    lower, weight = word.casefold(), max(0.4, min(len(word) / _FULL_WORD, 1))
    term = word_term(lower) if word[0].isalnum() else 0
    return lower, term, weight, word.isdigit(), word[0].isupper()


class Wording:
    """A text's words in order, its terms with their weights, and its numbers and names."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.words: list[str] = []
        self.stems: list[int | str] = []  # each word's term, or the word if it has none
        self.terms: dict[int | str, float] = {}
        self.values: set[int | str] = set()
        plain = _NOT.sub(" not", ungrouped(unicodedata.normalize("NFKC", text)))
        for found in _WORD.finditer(plain):
            word = found[0]
            pairs = [word[at : at + 2] for at in range(len(word) - 1)] if found["run"] else ()
            for lower, term, weight, is_number, is_capital in map(_read, pairs or (word,)):
                if term and (is_number or (is_capital and self.words)):
                    self.values.add(term)
                    self.terms[term] = 1
                elif term:
                    self.terms[term] = weight
                self.words.append(lower)
                self.stems.append(term or lower)
        self.said = set(self.stems)

    @cached_property
    def codes(self) -> set[str]:
        return set(filter(_CODE.fullmatch, _TOKEN.findall(self.text)))

    @property
    def numbers(self) -> set[int | str]:
        return {stem for word, stem in zip(self.words, self.stems, strict=True) if word.isdigit()}

    @cached_property
    def long_numbers(self) -> set[str]:
        """The digits of each, however they were grouped or dialled. A round amount is none."""
        numbers = (re.sub("[ -]", "", found) for found in _LONG_NUMBER.findall(self.text))
        long = (n for n in numbers if len(n) >= _LONG_NUMBER_DIGITS and len(set(n)) > 3)
        return {number.removeprefix("0") for number in long}

    @cached_property
    def assigned(self) -> set[tuple[str, str]]:
        """Each number with the last word of weight before it: ("mia", "7")."""
        words = (w for w, stem in zip(self.words, self.stems, strict=True) if stem in self.terms)
        return {(one, other) for one, other in pairwise(words) if other.isdigit() > one.isdigit()}

    @cached_property
    def clauses(self) -> list["Wording"]:
        parts = clauses_of(self.text)
        return list(map(Wording, parts)) if len(parts) > 1 else [self]

    @property
    def asks(self) -> bool:
        return is_question(self.text)

    @property
    def may_ask(self) -> bool:
        """Tell whether it may be a question, as a short prompt often is without the mark."""
        return self.asks or len(self.terms) <= _SHORT_PROMPT

    def share(self, terms: Iterable[int | str]) -> float:
        """Weigh these terms against all of its own."""
        return sum(self.terms.get(term, 0) for term in terms) / (sum(self.terms.values()) or 1)

    def overlap(self, other: "Wording", lent: Iterable[int | str] = ()) -> float:
        """Rate from 0 to 1 how much of this the other says, with `lent`, and how little else."""
        return float((self.share({*other.terms, *lent}) * other.share(self.terms)) ** 0.5)
