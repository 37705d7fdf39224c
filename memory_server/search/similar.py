"""Which memories resemble each other, for finding duplicates and contradictions."""

import threading
from collections.abc import Collection

import numpy as np

from memory_server.embedding.model import Floats, unit
from memory_server.search.arrays import Array, distinct, offsets, top
from memory_server.search.shard import Shard
from memory_server.search.vectors import differing_bits

SCAN_BATCH = 4  # memories per turn at the lock, so that searches get theirs
RAREST_TERMS = 24


def message_vectors(shard: Shard, messages: Array) -> Floats:
    """The mean direction of each message's passages; zeros where it has no vector."""
    passages = shard.passages_of(messages)
    embedded = shard.passages["cells"][passages] > 0
    vectors = np.zeros((len(passages), shard.file.cell * 8), np.float32)
    stored = shard.file.vectors(shard.passages["first_cell"][passages[embedded]])
    vectors[embedded] = unit(stored.astype(np.float32))
    if len(passages) == len(messages):
        return vectors
    return unit(np.add.reduceat(vectors, offsets(shard.messages["passages"][messages])))


def neighbours(
    shard: Shard, rows: Collection[int], k: int, by_vectors: bool, lock: threading.Lock
) -> dict[int, list[tuple[int, float]]]:
    with lock:
        messages = shard.find(rows)
        owner = shard.passages["message"]
        searchable = np.flatnonzero((shard.passages["cells"] > 0) & shard.messages["alive"][owner])
        signs, owners = shard.signs_of(searchable), owner[searchable]
    found: dict[int, list[tuple[int, float]]] = {row: [] for row in rows}
    for start in range(0, len(messages), SCAN_BATCH):
        batch = messages[start : start + SCAN_BATCH]
        with lock:
            vectors = message_vectors(shard, batch)
        closeness = -differing_bits(np.packbits(vectors > 0, axis=1), signs)
        for message, vector, close in zip(batch, vectors, closeness, strict=True):
            nearest = distinct(owners[top(close, 4 * k + 16)])
            with lock:
                if by_vectors and vector.any():
                    others, scores = nearest, message_vectors(shard, nearest) @ vector
                else:
                    others, scores = _sharing_keywords(shard, message, 2 * k + 8)
                row, other_rows = shard.messages["row"][message], shard.messages["row"][others]
            ranked = zip(other_rows.tolist(), scores.clip(-1, 1).tolist(), strict=True)
            pairs = sorted((pair for pair in ranked if pair[0] != row), key=lambda pair: -pair[1])
            found[int(row)] = pairs[:k]
    return found


def holding_terms(shard: Shard, own: Collection[int]) -> tuple[Array, Array]:
    """Messages that hold the rarest of these terms, each with the weight of those that it holds."""
    terms = np.fromiter(own, np.int64, len(own))
    frequency = shard.postings.count(terms)
    rarest = frequency.argsort()[:RAREST_TERMS]
    rarest = rarest[(frequency[rarest].cumsum() <= 3000) | (np.arange(len(rarest)) < 2)]
    which, passages, _ = shard.postings.find(terms[rarest])
    others, slot = np.unique(shard.passages["message"][passages], return_inverse=True)
    shared = np.bincount(slot, 1 / np.log1p(frequency[rarest])[which], len(others))
    alive = shard.messages["alive"][others]
    return others[alive], shared[alive]


def _sharing_keywords(shard: Shard, message: int, count: int) -> tuple[Array, Array]:
    """Messages that share its rarest terms, each with the cosine of the two sets of terms."""
    own = set(shard.terms_of(message))
    others, shared = holding_terms(shard, own)
    others = others[top(shared / np.sqrt(shard.messages["length"][others]), count)]
    sets = (set(shard.terms_of(other)) for other in others.tolist())
    return others, np.array([len(own & terms) / (len(own) * len(terms)) ** 0.5 for terms in sets])
