"""A query as the ranker reads it."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from memory_server.embedding import Embedder
from memory_server.errors import MemdockError
from memory_server.query import Query
from memory_server.search.arrays import Array
from memory_server.search.entries import wording
from memory_server.search.shard import Shard
from memory_server.search.terms import text_terms
from memory_server.search.vectors import Packed, embed_passages

LONGEST = 8000  # characters


@dataclass(slots=True)
class Question:
    query: Query
    terms: Array
    wording: int
    embedded: Packed | None


def read_question(query: Query, shards: Sequence[Shard], embedder: Embedder | None) -> Question:
    text = query.text[:LONGEST]
    terms = np.array(list(dict.fromkeys(text_terms(text))), np.int64)
    embedded = None
    if embedder and len(terms):
        with suppress(MemdockError):
            (embedded,) = embed_passages(embedder, [text])
    return Question(query, terms, wording(text), embedded)
