"""Whether a sentence repeats what a forgotten memory stated, by rules."""

import re
from collections.abc import Iterator
from enum import IntEnum
from itertools import islice
from typing import NamedTuple

from memory_server.search.terms import text_terms

_MOST_STATEMENTS, _MOST_CHARS = 50, 20_000
_MOST = 0.75  # of a statement's words
_BRIEF_CHARS = 300  # a message this short is about what it states
_BREAK = re.compile(r"(?<=[.!?;]\s)(?<!\b[DM][rs]\.\s)(?<!\bMrs\.\s)|(?<=[。！？；\n])")
_CLAUSE = re.compile(r", (?:and|but|so) | and (?=(?:I|my|our)\b)")
_FRAMING = frozenset(
    text_terms("please remember note user forget btw fyi way ok okay hi hey thanks 记住 用户")
)
_TO_KEEP = re.compile(r"remember|\bnote\b|记住", re.IGNORECASE)
_OF_THE_WRITER = re.compile(r"\b(?:I|my|we|our)\b|^(?:the )?user\b|我|用户", re.IGNORECASE)
_TO_THE_READER = re.compile(r"\b(?:your?|the user)\b|[你您]", re.IGNORECASE)
_NAME = re.compile(r"(?:(?<=[\w,] )|(?<=\b[DM][rs]\. )|(?<=\bMrs\. ))[A-Z]\w+")
_OF_THE_TASK = re.compile(
    r"\bI(?:['’]m| am) (?:\w+ly |also |still )?"
    r"(?:trying|using|not sure|wondering|having (?:\w+ )?(?:trouble|issue|problem))"
    r"|\bI (?:\w+ly |also |still )?(?:want|need|think)\b|\bI['’]d like\b"
)
_NAMING = re.compile(r"\b[Mm]y \w+(?: \w+)? is (?:called |named )?[A-Z]\w+(?:\.? [A-Z]\w+)*")
_NUMBER = re.compile(r"(?<![^\W_])[^\W\d_]*+\d[^\W_]*+", re.ASCII)
_ORDINARY_NUMBER = re.compile(r"\D*+(?:\d{1,2}|\d{1,3}00|(?:19|20)\d\d)\D*+")
_ORDINARY_AMONG_MANY = re.compile(rf"{_ORDINARY_NUMBER.pattern}|\D*+\d{{3}}\D*+")  # "error 404"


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
    is_fact: bool  # and so looked for beyond the direct reply
    passing: bool  # a part of a statement, or one of many in a long message

    @property
    def telling(self) -> frozenset[int]:
        """A repeat in another turn has one of these."""
        return self.codes or self.values or self.terms

    def in_reply(self, sentence: Sentence, opening: bool) -> Certainty:
        """The direct reply may open with it loosely: "Got it, 4417", or "No kiwi for you"."""
        shared = self.terms & sentence.terms
        whole = shared == self.terms and len(shared) > (1 if self.is_fact else 2)
        if whole or (self.is_fact and shared & self.codes):
            return Certainty.SURE
        share = len(shared) / len(self.terms)
        if opening and self.personal:
            return Certainty(share >= 0.5 or bool(shared & self.values))
        return Certainty(self.is_fact and len(shared) > 1 and share >= (0.5 if opening else _MOST))

    def may_be_in(self, message: Sentence, question: Sentence) -> bool:
        """False if `elsewhere` can find it in no sentence of the message."""
        covered = (self.terms & message.terms) | (self.terms & question.terms)
        enough = len(covered) >= _MOST * len(self.terms) and self.values <= covered
        return enough or not self.codes.isdisjoint(message.terms)

    def elsewhere(self, sentence: Sentence, question: Sentence, by_assistant: bool) -> Certainty:
        """Any other sentence has to state it, by itself or as the answer to a question."""
        shared = self.terms & sentence.terms
        covered = shared | (self.terms & question.terms) if shared - question.terms else shared
        share = len(covered) / len(self.terms)
        if len(covered) > 1 and shared & self.codes:
            return Certainty.SURE if share >= 0.5 else Certainty(share >= 0.25)
        if len(covered) < 2 or share < _MOST or not self.values <= covered:
            return Certainty.NO
        of_the_user = (_TO_THE_READER if by_assistant else _OF_THE_WRITER).search(sentence.text)
        asked_of_self = covered != shared and _OF_THE_WRITER.search(question.text)
        if self.personal and not (of_the_user or asked_of_self):
            return Certainty.NO
        specific = (self.values or len(self.terms) > 2) and not self.passing
        return Certainty.SURE if specific and shared == self.terms else Certainty.LIKELY


def sentences_of(text: str) -> list[Sentence]:
    """Joined, they are the text again."""
    return [Sentence.of(part) for part in _BREAK.split(text) if part]


def question_in(text: str) -> Sentence:
    """Only a brief one lends its words to the answer."""
    return Sentence.of(text if len(text) <= _BRIEF_CHARS and _is_question(text) else "")


def _is_question(text: str) -> bool:
    return text.rstrip().endswith(("?", "？"))


def statements_of(text: str, *, written: bool) -> Iterator[Statement]:
    """A question states nothing, unless it asks that something be remembered. A fact is prose
    about its writer, or what is named in a brief message or written down on purpose."""
    clauses = (
        (clause, block % 2 == 0)
        for block, part in enumerate(text[:_MOST_CHARS].split("```"))
        for sentence in _BREAK.split(part)
        if not _is_question(sentence) or _TO_KEEP.search(sentence)
        for clause in _CLAUSE.split(sentence)
    )
    brief = len(text) <= _BRIEF_CHARS
    ordinary = _ORDINARY_NUMBER if brief else _ORDINARY_AMONG_MANY
    for clause, prose in islice(clauses, _MOST_STATEMENTS):
        if terms := Sentence.of(clause).terms - _FRAMING:
            numbers = _NUMBER.findall(clause)
            values = terms.intersection(text_terms(" ".join(numbers + _NAME.findall(clause))))
            rare = (number for number in numbers if not ordinary.fullmatch(number))
            codes = terms.intersection(text_terms(" ".join(rare)))
            personal = prose and bool(_OF_THE_WRITER.search(clause))
            named = brief and (values or (written and len(terms) > 2))
            stated = (personal or named) and not clause.rstrip().endswith(":")  # "Here is my code:"
            asking = not brief and _OF_THE_TASK.search(clause)  # "I'm trying to fix this"
            is_fact = prose and bool(codes or (stated and not asking))
            yield Statement(terms, values, codes, personal, is_fact, passing=not brief)
            naming = _NAMING.search(clause) if prose else None
            if naming and (part := Sentence.of(naming[0]).terms & terms) != terms and part & values:
                yield Statement(part, part & values, part & codes, True, True, passing=True)
