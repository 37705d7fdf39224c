"""Where a question's terms occur, and what each is worth in the shards being searched."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from memory_server.search.arrays import Array, top
from memory_server.search.question import Question
from memory_server.search.shard import Shard

MOST_TERMS = 24
K1, B = 1.2, 0.5  # of BM25


@dataclass(slots=True)
class Occurrences:
    """In one shard, one entry for each live passage that holds a term."""

    term: Array  # index into `Keywords.terms`
    passage: Array
    message: Array
    strength: Array  # BM25's term frequency part


@dataclass(slots=True)
class Scores:
    """What the keywords and speakers alone say of one shard."""

    bm25: Array  # for each passage
    cover: Array  # for each passage, the weight of the terms that it holds
    by_others: Array | None  # for each passage, whether none of the named speakers said it
    handicapped: Array  # for each occurrence, its passage's `bm25` under its handicap
    thread: Array  # for each occurrence


@dataclass(slots=True)
class Keywords:
    terms: Array
    weights: Array  # rarity times emphasis; they sum to 1
    worth: float  # what they summed to before
    known: float  # the weight of those that occur at all
    passages: int
    found: list[Occurrences]  # for each shard
    scores: list[Scores]  # likewise


def find_keywords(question: Question, shards: Sequence[Shard]) -> Keywords:
    terms, emphasis, optional = question.terms, question.emphasis, question.optional
    total = sum(shard.live_passages for shard in shards)
    if len(terms) > MOST_TERMS:
        counts = sum(shard.postings.count(terms) for shard in shards)
        kept = top(emphasis * np.where(counts, np.log(2 + total / (counts + 1)), 0.1), MOST_TERMS)
        terms, emphasis, optional = terms[kept], emphasis[kept], optional[kept]
    usual_length = max(sum(shard.live_length for shard in shards) / total, 1)
    found = [_occurrences(shard, terms, question.variants, usual_length) for shard in shards]
    frequency = np.sum([np.bincount(one.term, minlength=len(terms)) for one in found], axis=0)
    weights = emphasis * np.log(1 + (total + 1) / (frequency + 1))
    weights[optional & (frequency == 0)] *= 0.1
    worth = float(weights.sum())
    weights = (weights / worth).astype(np.float32)
    scores = [_scores(*pair, weights, question) for pair in zip(shards, found, strict=True)]
    return Keywords(terms, weights, worth, float(weights @ (frequency > 0)), total, found, scores)


def _scores(shard: Shard, found: Occurrences, weights: Array, question: Question) -> Scores:
    passages, weight = shard.passages, weights.take(found.term)
    bm25 = np.bincount(found.passage, weight * found.strength, passages.size)
    handicap, by_others = passages["handicap"].take(found.passage), None
    if question.speakers:
        by_others = passages["speaker"] != 0
        for speaker in question.speakers:
            by_others &= passages["speaker"] != speaker & 0xFFFF
        handicap += by_others.take(found.passage)
    cover = np.bincount(found.passage, weight, passages.size).astype(np.float32)
    handicapped = bm25.take(found.passage) / (handicap + 2)
    return Scores(bm25, cover, by_others, handicapped, shard.messages["thread"].take(found.message))


def _postings(
    shard: Shard, terms: Array, variants: Mapping[int, set[int]]
) -> tuple[Array, Array, Array]:
    """Find the terms, counting a passage that holds only a variant as holding the term."""
    forms = [
        (at, one)
        for at, term in enumerate(terms.tolist())
        for one in (term, *variants.get(term, ()))
    ]
    owner, sought = np.array(forms).T
    form, passage, count = shard.postings.find(sought)
    first = np.unique(passage * len(terms) + owner[form], return_index=True)[1]
    return owner[form[first]], passage[first], count[first]


def _occurrences(
    shard: Shard, terms: Array, variants: Mapping[int, set[int]], usual_length: float
) -> Occurrences:
    term, passage, count = (
        _postings(shard, terms, variants) if variants else shard.postings.find(terms)
    )
    message = shard.passages["message"].take(passage)
    if shard.dead:
        alive = shard.messages["alive"].take(message)
        term, passage, count, message = term[alive], passage[alive], count[alive], message[alive]
    length = shard.passages["length"].take(passage) * np.float32(K1 * B / usual_length)
    count = count.astype(np.float32)
    return Occurrences(term, passage, message, count * (K1 + 1) / (count + K1 * (1 - B) + length))
