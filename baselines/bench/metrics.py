"""Scores of one ranking or one answer, each from 0 to 1."""

import math
import re
from collections import Counter
from collections.abc import Collection, Sequence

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
    """Over sets of words, as in the A-Mem and MemoryOS papers."""
    given, wanted = set(words(answer)), set(words(reference))
    return 2 * len(given & wanted) / (len(given) + len(wanted)) if given else 0.0


def bleu1(answer: str, reference: str) -> float:
    given, wanted = words(answer), words(reference)
    if not given:
        return 0.0
    precision = (Counter(given) & Counter(wanted)).total() / len(given)
    return precision * math.exp(min(0, 1 - len(wanted) / len(given)))
