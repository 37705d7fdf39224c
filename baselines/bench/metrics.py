"""Scores of one ranking or one answer, each from 0 to 1."""

import math
import re
import string
from collections import Counter
from collections.abc import Collection, Sequence
from itertools import combinations
from statistics import fmean

# Chinese and Japanese have no spaces, so each of their characters counts as a word.
_WORD = re.compile(r"[\u3040-\u30ff\u3400-\u9fff]|[^\W\u3040-\u30ff\u3400-\u9fff]+")


def words(text: str) -> list[str]:
    return _WORD.findall(text.casefold())


def recall(found: Collection[str], evidence: Collection[str]) -> float:
    return len(set(found) & set(evidence)) / len(evidence)


def reciprocal_rank(ranked: Sequence[str], evidence: Collection[str]) -> float:
    return next((1 / rank for rank, id in enumerate(ranked, 1) if id in evidence), 0.0)


def ndcg(ranked: Sequence[str], evidence: Collection[str], k: int) -> float:
    gains = [1 / math.log2(rank + 1) for rank in range(1, k + 1)]
    gained = sum(gain for gain, id in zip(gains, ranked, strict=False) if id in evidence)
    return gained / sum(gains[: len(evidence)])


def f1(answer: str, reference: str) -> float:
    """Return the F1 over sets of words, as in the A-Mem and MemoryOS papers."""
    given, wanted = set(words(answer)), set(words(reference))
    return 2 * len(given & wanted) / (len(given) + len(wanted)) if given else 0.0


def bleu1(answer: str, reference: str) -> float:
    given, wanted = words(answer), words(reference)
    if not given:
        return 0.0
    precision = (Counter(given) & Counter(wanted)).total() / len(given)
    return precision * math.exp(min(0, 1 - len(wanted) / len(given)))


def stemmed_f1(answer: str, reference: str) -> float:
    """Return LoCoMo's F1: over counted Porter stems, without punctuation, articles and "and"."""
    from nltk.stem.porter import PorterStemmer

    def stems(text: str) -> Counter[str]:
        bare = text.lower().translate(str.maketrans("", "", string.punctuation))
        return Counter(map(PorterStemmer().stem, re.sub(r"\b(an?|the|and)\b", " ", bare).split()))

    given, wanted = stems(answer), stems(reference)
    return 2 * (given & wanted).total() / ((given + wanted).total() or 1)


def listed_f1(answer: str, reference: str) -> float:
    """Return LoCoMo's multi-hop F1, where each part of the reference meets its best match."""
    parts = answer.split(",")
    return fmean(max(stemmed_f1(part, each) for part in parts) for each in reference.split(","))


def order_agreement(given: Sequence[str], wanted: Sequence[str]) -> float:
    """Kendall's tau-b, moved to 0 to 1. What a list lacks is tied at its end."""
    ranks = [{item: rank for rank, item in enumerate(items)} for items in (given, wanted)]
    last = len(given) + len(wanted)
    signs = [
        [(r.get(a, last) > r.get(b, last)) - (r.get(a, last) < r.get(b, last)) for r in ranks]
        for a, b in combinations({*given, *wanted}, 2)
    ]
    untied = math.sqrt(sum(x * x for x, _ in signs) * sum(y * y for _, y in signs))
    return (1 + sum(x * y for x, y in signs) / untied) / 2 if untied else float(given == wanted)
