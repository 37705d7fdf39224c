"""rank-bm25's Okapi scorer, with documents that come and go."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from rank_bm25 import BM25Okapi

# Okapi's IDF is zero or less for a word in half the documents, which hides a store's first few.
SMALLEST_IDF = 0.1


class LiveOkapi(BM25Okapi):  # type: ignore[misc]
    """Scores equal BM25Okapi's wherever its IDF is positive. A query reads only the postings of
    its words, and a write only updates the counts."""

    epsilon = 0.25  # BM25Okapi's default

    def __init__(self, k1: float = 1.5, b: float = 0.75, *, floor: bool = True) -> None:
        self._floor = floor
        # The base constructor divides by the size of the corpus.
        self.k1, self.b = k1, b
        self.corpus_size = 0
        self.idf: dict[str, float] = {}
        self._lengths = np.zeros(64)
        self._postings: dict[str, dict[int, int]] = {}
        self._free_slots: list[int] = []

    def add(self, words: Sequence[str]) -> int:
        """Add a document, and return its slot: its place in the scores."""
        slot = self._free_slots.pop() if self._free_slots else self.corpus_size
        if slot == len(self._lengths):
            self._lengths = np.pad(self._lengths, (0, slot))
        self._lengths[slot] = len(words)
        for word, count in Counter(words).items():
            self._postings.setdefault(word, {})[slot] = count
        self.corpus_size += 1
        self.idf = {}
        return slot

    def remove(self, slot: int, words: Sequence[str]) -> None:
        for word in set(words):
            del self._postings[word][slot]
            if not self._postings[word]:
                del self._postings[word]
        self._lengths[slot] = 0
        self._free_slots.append(slot)
        self.corpus_size -= 1
        self.idf = {}

    def get_scores(self, query: Sequence[str]) -> NDArray[np.float64]:
        scores = np.zeros(self.corpus_size + len(self._free_slots))
        for word, repeats in Counter(query).items():
            if postings := self._postings.get(word):
                self._refresh()
                slots = np.fromiter(postings, np.intp, len(postings))
                counts = np.fromiter(postings.values(), float, len(postings))
                idf = self.idf[word]
                if idf <= 0 and self._floor:
                    idf = SMALLEST_IDF / len(postings)
                damping = self.k1 * (1 - self.b + self.b * self._lengths[slots] / self.avgdl)
                scores[slots] += repeats * idf * counts * (self.k1 + 1) / (counts + damping)
        return scores

    def _refresh(self) -> None:
        if not self.idf:
            self.avgdl = self._lengths.sum() / self.corpus_size
            self._calc_idf({word: len(postings) for word, postings in self._postings.items()})
