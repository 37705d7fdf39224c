"""Judging whether a sentence repeats a statement that no longer holds."""

import re
from collections.abc import Iterator
from contextlib import suppress
from enum import Enum, IntEnum
from functools import cached_property
from itertools import islice, pairwise, product

from memory_server.core.errors import Unavailable
from memory_server.embedding import Embedder
from memory_server.embedding.model import Floats, unit
from memory_server.forgetting.words import Wording, clauses_of
from memory_server.text.sentences import split_sentences, without_code

_MOST_STATEMENTS, _MOST_CHARS, _LONGEST_QUESTION = 50, 20_000, 300
MOST_EMBEDDED = 24  # texts for one request, which holds the write lock
_LONG_WORD = 7  # characters
# What names one person's thing alone, as RTX4090 does not: many digits, a key, a mail address.
_UNIQUE_CODE = re.compile(r"(?:\D*\d){7}|\w{14}|.+@")
_BRIEF, _ONE_FACT = 5, 10  # terms
_NOTHING = Wording("")
_CODE_QUOTED = 0.7  # the closeness at which a shorter code is surely the same one
_NAMING = 0.3  # the share of a statement's terms
_PARAPHRASE = 0.6  # the cosine at which a sentence needs no word of the statement
# Who speaks changes in a quotation, and nothing else: "my code" becomes "your code".
_SECOND_PERSON = {"i": "you", "me": "you", "my": "your", "我": "你"}
_SAME_WORD = {"am": "are", "m": "are", "re": "are", "was": "were", "ve": "have", "您": "你"}
_OF_ONESELF = re.compile(r"(?:\w+\W+){3,}?((?:I|my) .*)")  # "Did you know that I…?"
_NEXT_STATEMENT = re.compile(r"(?:,|,? and|,? but) (?=(?:I|my)\b)|，(?=我)")


class Origin(Enum):
    """How a sentence's writer could have had the statement, with the closeness that it takes."""

    ANSWER = 0.25  # it opens the reply to the statement
    SERVED = 0.32  # in the rest of that reply, or in a turn for which it was recalled
    SESSION = 0.55
    UNKNOWN = 0.62

    @property
    def informed(self) -> bool:
        return self in (Origin.ANSWER, Origin.SERVED)


class Match(IntEnum):
    NONE = 0
    LOOSE = 1  # enough to hide a sentence
    QUOTE = 2  # enough for a purge to erase it


class Meaning:
    """Compares texts by a local model. A remote one would hold up every writer."""

    def __init__(self, embedder: Embedder | None) -> None:
        self._embedder = embedder if embedder and embedder.is_local else None
        self._vectors: dict[str, Floats] = {}

    def cosine(self, one: str, other: str) -> float | None:
        """Return None where the model cannot read them."""
        vectors = self._vectors
        for text in {one, other} - vectors.keys():
            if self._embedder and self._embedder.reads(text) and len(vectors) < MOST_EMBEDDED:
                with suppress(Unavailable):
                    vectors[text] = unit(self._embedder.embed([text])[0] - self._embedder.centre)
        return float(vectors[one] @ vectors[other]) if {one, other} <= vectors.keys() else None


class RetractedSentence(Wording):
    """A sentence that was forgotten, or replaced by `instead`."""

    def __init__(self, text: str, instead: Wording) -> None:
        super().__init__(text)
        self.instead = instead
        gone = self.said - instead.said
        # What a repeat has to say: the value that changed, or the nearest thing to one.
        self.key = gone & self.values or gone & self.terms.keys() or gone
        new = instead.said - self.said
        self._new = new & instead.values or new & instead.terms.keys() or new
        self._codes = self.codes - instead.codes
        self._numbers = self.long_numbers - instead.long_numbers
        self.unique_codes = set(filter(_UNIQUE_CODE.match, self._codes))
        # A repeat has one of the anchors. One is enough if it is telling, or the statement brief.
        self.anchors = self.key & self.terms.keys() or set(self.terms)
        self.is_brief = len(self.key if instead.words else self.terms) <= _BRIEF
        changed = self.key & self.values if instead.words else set()
        codes = Wording(" ".join(self._codes))
        self.telling, self._beside_codes = changed | codes.values, self.terms.keys() - codes.said
        # The larger numbers that changed, which seldom stand beside another of its words by chance.
        long = {stem for word, stem in zip(self.words, self.stems, strict=True) if len(word) > 2}
        self._outdated = changed & long & self.numbers

    def match(self, sentence: Wording, prompt: Wording, origin: Origin, meaning: Meaning) -> Match:
        """Judge a sentence that was written in answer to `prompt`."""
        said = sentence.said
        if self._numbers and self._has_number(sentence) and not self._has_number(prompt):
            return self._match_identifier(sentence, origin)
        if said.isdisjoint(self.key or self.terms):
            return Match(self._is_paraphrased(sentence, origin, meaning))
        has_code = bool(codes := self._codes & sentence.codes)
        if self._new and self._new <= said and not has_code:
            return Match.NONE
        if quoted := self._quoted(sentence, origin):
            return quoted
        if not self.key or (not has_code and self._is_varied(sentence)):
            return Match.NONE
        if self._is_from(prompt, sentence):
            return Match.NONE
        if has_code and (origin is Origin.ANSWER or codes & self.unique_codes):
            return self._match_identifier(sentence, origin)
        if not origin.informed and (self._is_commonplace or self._is_of_another(sentence)):
            return Match.NONE
        asked = prompt if prompt.may_ask and self.key & said - prompt.said else _NOTHING
        # A wrong value left in recall costs more than a true sentence hidden beside the right one.
        needed = origin.value - 0.2 * has_code - 0.05 * bool(self.instead.words)
        adds_nothing = len(sentence.terms) > 1 and sentence.terms.keys() <= self.terms.keys()
        # A code with none of the statement's other words may be a product that anyone has.
        its_own = has_code and not self._beside_codes.isdisjoint(said | prompt.said)
        if adds_nothing and has_code:
            return Match.QUOTE if its_own else Match.LOOSE
        if adds_nothing and origin is not Origin.UNKNOWN and len(self.terms) <= _ONE_FACT:
            return Match.LOOSE
        if not has_code and self._is_bare_answer(sentence, asked, meaning):
            return Match.LOOSE
        closeness = self._closeness(sentence, asked, meaning, needed)
        if its_own and closeness > _CODE_QUOTED:
            return Match.QUOTE
        has_old_number = bool(self._outdated & said) and len(self.terms.keys() & said) > 1
        return Match(closeness >= needed or (has_old_number and origin is not Origin.UNKNOWN))

    def is_named_in(self, request: Wording) -> bool:
        """Tell whether it has enough of the statement to stand for it, as "forget Joss" has."""
        named = self.key & request.said
        return bool(named) and bool(named & self.values or self.share(request.terms) > _NAMING)

    def _match_identifier(self, sentence: Wording, origin: Origin) -> Match:
        """Judge a sentence that has its code, address or long number. One that says more, as of a
        commit's author or a refund, is no mere quotation."""
        added = sentence.terms.keys() - self.said - sentence.numbers
        quotes = origin is Origin.ANSWER or len(added) < 2
        return Match.QUOTE if quotes else max(Match.LOOSE, self._quoted(sentence, origin))

    def _is_bare_answer(self, sentence: Wording, asked: Wording, meaning: Meaning) -> bool:
        """Tell whether it has no word of its own, and means the statement with its question."""
        if not (asked.words and sentence.terms.keys() <= self.terms.keys()):
            return False
        return (meaning.cosine(self.text, f"{asked.text} {sentence.text}") or 0) >= _PARAPHRASE

    def _has_number(self, other: Wording) -> bool:
        pairs = product(self._numbers, other.long_numbers)
        return any(ours in theirs or theirs in ours for ours, theirs in pairs)

    @property
    def _is_commonplace(self) -> bool:
        """Tell whether it is a few short words that anyone might say, such as "Sounds good"."""
        brief = len(self.terms) < 3 and max(map(len, self.words)) < _LONG_WORD
        return brief and not (self.values or self.instead.words)

    def _closeness(
        self, sentence: Wording, asked: Wording, meaning: Meaning, needed: float
    ) -> float:
        """Average the overlap of words and the cosine. Another name points to another subject."""
        parts = [part for part in (sentence, *sentence.clauses) if self.key & part.said]
        best = max(parts, key=lambda part: self.overlap(part, asked.terms), default=sentence)
        if (words := self.overlap(best, asked.terms)) < max(0.15, needed - 0.25):
            return -1  # too few for the model to make up
        texts = {sentence.text, best.text, f"{asked.text} {best.text}".strip()}
        cosines = [c for text in texts if (c := meaning.cosine(self.text, text)) is not None]
        strange = best.values - self.said
        return (words + max(cosines, default=words)) / 2 - 0.4 * best.share(strange)

    @cached_property
    def _quotable(self) -> tuple[list[str], list[int | str], set[str]]:
        """The words and stems from where the writer speaks of themselves, and their quotations."""
        start = next((at for at, word in enumerate(self.words) if word in _SECOND_PERSON), 0)
        tail = set(self.stems[start:])
        if len(self.words) - start < 3 or not self.values <= tail or self.share(tail) < 0.5:
            start = 0
        words, stems = self.words[start:], self.stems[start:]
        if len(words) < 3 or (self.key and self.key.isdisjoint(stems)):
            return words, stems, set()
        same, turned = _spaced(words), _spaced([_SECOND_PERSON.get(w, w) for w in words])
        return words, stems, {same, turned} - ({same} if self._is_commonplace else set())

    def _quoted(self, sentence: Wording, origin: Origin) -> Match:
        """Look for its words in order."""
        words, stems, forms = self._quotable
        spaced = _spaced(sentence.words) if self.terms.keys() & stems <= sentence.said else ""
        if not any(form in spaced for form in forms):
            return Match.NONE
        telling = [
            w
            for w, stem in zip(words, stems, strict=True)
            if stem in self.terms and not w.isdigit()
        ]
        clauses = [_spaced(clause.words) for clause in sentence.clauses]
        ends = origin.informed and any(clause.endswith(tuple(forms)) for clause in clauses)
        stated = not (self.asks or sentence.asks) and (
            ends or forms & {*clauses} or len(telling) > 2
        )
        return Match.QUOTE if stated or self._codes else Match.LOOSE

    def _is_of_another(self, sentence: Wording) -> bool:
        """Tell whether it has another subject: "your brother lives" for "my sister lives"."""
        if self.words[0] != "my" or len(self.stems) < 3 or self.stems[1] in sentence.said:
            return False
        starts = (at for at, word in enumerate(sentence.words) if word == "your")
        then = self.stems[2]
        return then in self.terms and any(then in sentence.stems[at + 2 : at + 4] for at in starts)

    def _is_varied(self, sentence: Wording) -> bool:
        """Tell whether another value stands in the place of one: "on Monday" for "on Friday"."""
        ours = (self.values or self.key) - sentence.said
        theirs = (sentence.values if self.values else sentence.terms.keys()) - self.said
        places = {before for before, stem in pairwise(self.stems) if stem in ours}
        return any(before in places and stem in theirs for before, stem in pairwise(sentence.stems))

    def _is_paraphrased(self, sentence: Wording, origin: Origin, meaning: Meaning) -> bool:
        if not origin.informed or (self.values and not self.instead.words):
            return False
        unrelated = origin is not Origin.ANSWER and sentence.said.isdisjoint(self.terms)
        if unrelated or self._is_varied(sentence):
            return False
        old = meaning.cosine(self.text, sentence.text) or 0
        new = meaning.cosine(self.instead.text, sentence.text) if self.instead.words else 0
        return old >= _PARAPHRASE and old > (new or 0) + 0.1

    def _is_from(self, prompt: Wording, sentence: Wording) -> bool:
        """Tell whether the sentence has its words from what it answers, more than from here."""
        given = self.key & sentence.said <= prompt.said
        return given and sentence.share(prompt.terms) > sentence.share(self.terms)


class MovedNumber(RetractedSentence):
    """A number that the correction still has, but says of another: "Anna is 9 and Max is 12"."""

    def match(self, sentence: Wording, prompt: Wording, origin: Origin, meaning: Meaning) -> Match:
        return Match(origin is not Origin.UNKNOWN and self.assigned <= sentence.assigned)


def _moved_numbers(old: Wording, new: Wording) -> Iterator[MovedNumber]:
    owners, numbers = ({pair[side] for pair in new.assigned} for side in (0, 1))
    for owner, number in sorted(old.assigned - new.assigned)[:_MOST_STATEMENTS]:
        if owner in owners and number in numbers:
            yield MovedNumber(f"{owner} {number}", _NOTHING)


def _spaced(words: list[str]) -> str:
    return f" {' '.join(_SAME_WORD.get(word, word) for word in words)} "


def statements_of(text: str, still_true: str = "") -> list[RetractedSentence]:
    """List what a text states and `still_true` does not."""
    old, new = list(islice(_stated(text), _MOST_STATEMENTS)), list(_stated(still_true))
    instead = Wording(" ".join(part for part in new if part not in old))
    true = Wording(still_true[:_MOST_CHARS])
    kept = _spaced(true.words)
    statements = (RetractedSentence(part, instead) for part in old)
    gone = [each for each in statements if each.terms and _spaced(each.words) not in kept]
    return [*gone, *(moved for each in gone for moved in _moved_numbers(each, true))]


def _stated(text: str) -> Iterator[str]:
    """Leave out pasted code, what leads up to it, and what a question only asks."""
    for sentence in split_sentences(without_code(text[:_MOST_CHARS])):
        whole = Wording(sentence)
        if whole.asks and not whole.codes:
            told = _OF_ONESELF.match(sentence[:_LONGEST_QUESTION])
            named = told[1] if told and Wording(told[1]).values else ""
            sentence = "".join(clauses_of(sentence)[:-1]) or named
        elif sentence.rstrip().endswith(":"):
            continue
        yield from filter(None, map(str.strip, _NEXT_STATEMENT.split(sentence)))
