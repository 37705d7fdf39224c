"""An inverted index as sorted integers: 36 bits of term, 26 of passage, 2 of count."""

import numpy as np

from memory_server.search.arrays import Array

TERM_SHIFT, PASSAGE_SHIFT = 28, 2
BELOW_TERM = (1 << TERM_SHIFT) - 1
LARGEST_COUNT = 4


def posting(term: int, count: int) -> int:
    """A posting that has no passage yet."""
    return term << TERM_SHIFT | min(count, LARGEST_COUNT) - 1


class Postings:
    """One shard's postings. New ones gather in a short run, so that a write sorts only that."""

    def __init__(self) -> None:
        self._settled: Array = np.zeros(0, np.uint64)
        self._recent: Array = np.zeros(0, np.uint64)

    def add(self, postings: Array, passages: Array) -> None:
        placed = postings | passages.astype(np.uint64) << PASSAGE_SHIFT
        placed.sort()
        self._recent = _merged(self._recent, placed)
        if len(self._recent) > 4096 + len(self._settled) // 32:
            self._settled, self._recent = _merged(self._settled, self._recent), placed[:0].copy()

    def count(self, terms: Array) -> Array:
        """How many passages, dead ones included, hold each term."""
        settled, recent = _bounds(self._settled, terms), _bounds(self._recent, terms)
        return np.asarray(settled[1] - settled[0] + recent[1] - recent[0])

    def count_new(self, postings: bytes | bytearray) -> int:
        """How many distinct terms of these postings are not here yet."""
        terms = np.unique(np.frombuffer(postings, "<u8") >> TERM_SHIFT)
        return int(np.count_nonzero(self.count(terms) == 0))

    def find(self, terms: Array) -> tuple[Array, Array, Array]:
        """For each occurrence: which of the terms it is, its passage and its count."""
        found = [self._recent[:0]]
        for run in (self._settled, self._recent):
            starts, ends = _bounds(run, terms)
            found += [run[a:b] for a, b in zip(starts.tolist(), ends.tolist(), strict=True)]
        which = np.tile(np.arange(len(terms)), 2).repeat([len(part) for part in found[1:]])
        low = np.concatenate(found).view(np.int64) & BELOW_TERM
        return which, low >> PASSAGE_SHIFT, (low & LARGEST_COUNT - 1) + 1


def _bounds(run: Array, terms: Array) -> tuple[Array, Array]:
    lowest = terms.astype(np.uint64) << TERM_SHIFT
    return run.searchsorted(lowest), run.searchsorted(lowest | BELOW_TERM, "right")


def _merged(first: Array, second: Array) -> Array:
    if not len(first):
        return second
    both = np.concatenate([first, second])
    both.sort(kind="stable")  # finds the two runs and merges them in one pass
    return both
