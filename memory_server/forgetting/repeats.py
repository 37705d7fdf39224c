"""Whether a sentence repeats what a forgotten memory stated, by rules."""

import re
from collections.abc import Iterator
from enum import IntEnum
from itertools import islice
from typing import NamedTuple

from memory_server.search.terms import text_terms

_MOST_STATEMENTS, _MOST_CHARS = 50, 20_000
_BREAK = re.compile(r"(?<=[.!?;]\s)(?<!\b[DM][rs]\.\s)(?<!\bMrs\.\s)|(?<=[。！？；\n])")
_CLAUSE = re.compile(r", (?:and|but|so) | and (?=(?:I|my|our)\b)")
_FRAMING = frozenset(
    text_terms("please remember note user forget btw fyi way ok okay hi hey thanks 记住 用户")
)
_TO_KEEP = re.compile(r"remember|\bnote\b|记住", re.IGNORECASE)
_OF_THE_WRITER = re.compile(r"\b(?:I|my|we|our|user)\b|我|用户", re.IGNORECASE)
_TO_THE_READER = re.compile(r"\b(?:your?|user)\b|[你您]", re.IGNORECASE)
_NAME = re.compile(r"(?<=[\w,] )[A-Z]\w+")
_NUMBER = re.compile(r"(?<![^\W_])[^\W\d_]*+\d[^\W_]*+", re.ASCII)
_ORDINARY_NUMBER = re.compile(r"\d{1,2}(?:[ap]m|st|nd|rd|th|\w)?|\d00|(?:19|20)\d\d")


class Certainty(IntEnum):
    NO = 0
    LIKELY = 1  # enough to hide a sentence
    SURE = 2  # enough to erase it


class Sentence(NamedTuple):
    text: str  # with the space that follows it
    terms: frozenset[int]

    @classmethod
    def of(cls, text: str) -> "Sentence":
        return cls(text, frozenset(text_terms(text)))


class Statement(NamedTuple):
    terms: frozenset[int]
    values: frozenset[int]  # of those, its names and numbers
    codes: frozenset[int]  # of those, the numbers that two texts seldom share by chance
    personal: bool

    def in_reply(self, sentence: Sentence, short_reply: bool) -> Certainty:
        """The direct reply may put it loosely: "Got it, 4417", or "No kiwi for you, then"."""
        shared = self.terms & sentence.terms
        if shared & self.codes or (shared == self.terms and len(shared) > 1):
            return Certainty.SURE
        enough = len(shared) > 1 or (self.personal and short_reply)
        half = enough and len(shared) >= len(self.terms) / 2
        return Certainty(bool(half or (self.personal and shared & self.values)))

    def elsewhere(self, sentence: Sentence, prompt: Sentence, by_assistant: bool) -> Certainty:
        """Any other sentence has to state it, by itself or as the answer to its prompt."""
        shared = self.terms & sentence.terms
        covered = shared | (self.terms & prompt.terms) if shared - prompt.terms else shared
        if len(covered) < 2:
            return Certainty.NO
        if shared & self.codes:
            return Certainty.SURE
        if not self.values <= covered or len(covered) < 0.7 * len(self.terms):
            return Certainty.NO
        specific = bool(self.values) or len(self.terms) > 2  # unlike "sounds good"
        of_the_user = (_TO_THE_READER if by_assistant else _OF_THE_WRITER).search(sentence.text)
        asked_of_self = covered != shared and _OF_THE_WRITER.search(prompt.text)
        if not ((of_the_user or asked_of_self) if self.personal else specific):
            return Certainty.NO
        return Certainty.SURE if specific and shared == self.terms else Certainty.LIKELY


def sentences_of(text: str) -> list[Sentence]:
    """Joined, they are the text again."""
    return [Sentence.of(part) for part in _BREAK.split(text) if part]


def statements_of(text: str) -> Iterator[Statement]:
    """A question states nothing, unless it asks that something be remembered."""
    clauses = (
        clause
        for sentence in _BREAK.split(text[:_MOST_CHARS])
        if not sentence.rstrip().endswith(("?", "？")) or _TO_KEEP.search(sentence)
        for clause in _CLAUSE.split(sentence)
    )
    for clause in islice(clauses, _MOST_STATEMENTS):
        if terms := Sentence.of(clause).terms - _FRAMING:
            numbers = _NUMBER.findall(clause)
            codes = [n for n in numbers if len(n) > 2 and not _ORDINARY_NUMBER.fullmatch(n)]
            yield Statement(
                terms,
                terms.intersection(text_terms(" ".join(numbers + _NAME.findall(clause)))),
                terms.intersection(text_terms(" ".join(codes))),
                bool(_OF_THE_WRITER.search(clause)),
            )
