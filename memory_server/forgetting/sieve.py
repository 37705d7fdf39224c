"""Picking out, at little cost, the texts that may repeat one of many statements."""

import re
import string
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from heapq import nlargest

from memory_server.forgetting.repeats import RetractedSentence
from memory_server.forgetting.words import DIGITS_OF, Wording, ungrouped
from memory_server.text.terms import IS_UNSPACED, word_term

_MOST = 20  # statements that one text is compared with
# How much of a statement a text has to share.
_IF_SERVED, _IN_PROSE, _IN_CODE = 0.3, 0.4, 0.95
_VALUE = 0.15  # what a shared name or number adds
_SHORT_OPENING = re.compile(r".{1,40}?(?:[.!](?!\S)|[。！\n]|$)")
_PLAIN_WORD = re.compile(r"[a-z]+|\d+")


def _joined(text: str) -> str:
    return text.replace(" ", "").replace("-", "")


class Sieve:
    """Reads each distinct word once, as most of a long reply shares nothing with a statement."""

    def __init__(self, statements: Sequence[RetractedSentence]) -> None:
        self._statements = statements
        self._weights: dict[int | str, list[tuple[int, float]]] = defaultdict(list)
        self._words: dict[str, int | str] = {}
        for at, statement in enumerate(statements):
            total = sum(statement.terms.values())
            for term, weight in statement.terms.items():
                bonus = 1 if term in statement.telling else _VALUE * (term in statement.values)
                self._weights[term].append((at, weight / total + bonus))
            self._words |= zip(statement.words, statement.stems, strict=True)
        self._identifiers = [
            (at, _joined(identifier))
            for at, statement in enumerate(statements)
            for identifier in statement.long_numbers | statement.unique_codes
        ]
        self._seen: set[str] = set()
        self._terms: dict[str, set[int | str]] = {}

    def lines(self, text: str, served: Collection[int]) -> Iterator[tuple[str, bool, bool]]:
        """Tell for each line of a text whether it is fenced code, and whether it passes."""
        self._learn(set(text.split()))
        code = False
        for line in text.splitlines(keepends=True):
            code ^= line.lstrip().startswith("```")
            shares = self._identifiers or not self._terms.keys().isdisjoint(line.split())
            yield line, code, bool(shares and self.passing(line, served, code=code))

    def passing(self, text: str, served: Collection[int], *, code: bool = False) -> list[int]:
        """List the statements that a text shares enough with. One that its writer was not served
        must be there with its key."""
        chunks = set(text.split())
        self._learn(chunks)
        said = {term for chunk in chunks & self._terms.keys() for term in self._terms[chunk]}
        shares: dict[int, float] = defaultdict(float)
        for term in said:
            for at, weight in self._weights[term]:
                shares[at] += weight
        passed = []
        for at, share in shares.items():
            statement = self._statements[at]
            in_prose = 0 if statement.is_brief else _IF_SERVED if at in served else _IN_PROSE
            needed = _IN_CODE if code else in_prose
            if share >= needed and (at in served or statement.anchors & said):
                passed.append(at)
        if self._identifiers:
            joined = _joined(text)
            passed += [at for at, identifier in self._identifiers if identifier in joined]
        if len(passed) <= _MOST:
            return passed
        return nlargest(_MOST, passed, key=lambda at: (shares[at], at in served, -at))

    def opening_with(self, text: str) -> list[int]:
        """List the statements that have a word of a text's first sentence, if that is so short that
        it may answer a question with one word of a long statement."""
        chunks = set(opening[0].split() if (opening := _SHORT_OPENING.match(text)) else ())
        self._learn(chunks)
        said = {term for chunk in chunks for term in self._terms.get(chunk, ())}
        sharing = Counter(at for term in said for at, _ in self._weights[term])
        return [at for at, _ in sharing.most_common(_MOST) if self._statements[at].anchors & said]

    def _learn(self, chunks: set[str]) -> None:
        for chunk in chunks - self._seen:
            self._seen.add(chunk)
            if terms := self._weights.keys() & self._read(chunk):
                self._terms[chunk] = terms

    def _read(self, chunk: str) -> Collection[int | str]:
        if chunk.isascii():
            word = chunk.strip(string.punctuation).lower()
            words = [word] if word.isalpha() else _PLAIN_WORD.findall(ungrouped(word))
            return [word_term(DIGITS_OF.get(word, word)) for word in words]
        if IS_UNSPACED.search(chunk):
            chunk = ungrouped(unicodedata.normalize("NFKC", chunk).casefold())
            return [stem for word, stem in self._words.items() if word in chunk]
        return Wording(chunk).said
