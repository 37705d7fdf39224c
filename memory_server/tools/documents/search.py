"""Finding documents by their fields or by the meaning of their summaries."""

import heapq
import re
from collections.abc import Sequence
from itertools import islice
from typing import Any

import numpy as np
import orjson
from sqlalchemy import bindparam, func, select, update

from memory_server.access import Access
from memory_server.embedding import Embedder
from memory_server.ledger import Database
from memory_server.ledger.tables.tools import documents
from memory_server.search.terms import text_terms
from memory_server.tools.documents.storage import DOCUMENTS, NEWEST_FIRST, Document, readable
from memory_server.tools.relevance import directions, keyword_share
from memory_server.tools.shapes import Json

_LEAST_SIMILARITY = 0.15
_KEYWORD_WEIGHT = 0.6
_EMBEDDED_AT_ONCE = 256  # after a change of model, each search catches up by this many
_PLAIN_KEY = re.compile(r"\w+", re.ASCII)

_SAVE_VECTOR = (
    update(documents)
    .where(documents.c.id == bindparam("target"), documents.c.summary == bindparam("text"))
    .values(vector=bindparam("bytes"), embedder=bindparam("model"))
)


def count_collections(access: Access, fleet_id: str | None) -> Json:
    name = documents.c.collection
    counted = select(name, func.count()).where(*readable(access, None, fleet_id))
    rows = access.ledger.database.read(counted.group_by(name).order_by(name))
    return {"collections": [{"name": n, "count": count} for n, count in rows], "count": len(rows)}


def query_documents(
    access: Access,
    collection: str,
    fleet_id: str | None,
    where: Json,
    order: tuple[str | None, str],
    window: slice,
) -> list[Document]:
    """`where` compares top-level keys. Without a key to order by, the last updated comes first."""
    found = DOCUMENTS.where(*readable(access, collection, fleet_id)).order_by(*NEWEST_FIRST)
    for key, value in islice(where.items(), 10):
        if isinstance(value, str) and _PLAIN_KEY.fullmatch(key):
            found = found.where(documents.c.data[key].as_string() == value)
    wanted = {key: _sortable(value) for key, value in where.items()}
    order_by, direction = order
    with access.ledger.database.engine.connect() as connection, connection.execute(found) as rows:
        matching = (
            row
            for row in rows
            if all(_sortable(row.data.get(key)) == value for key, value in wanted.items())
        )
        if order_by is None:
            return list(islice(matching, window.start, window.stop))
        first = heapq.nlargest if direction == "desc" else heapq.nsmallest
        return first(window.stop, matching, lambda row: _sortable(row.data.get(order_by)))[window]


def _sortable(value: Any) -> tuple[int, Any]:
    """Numbers, then text, then anything else as its JSON."""
    if type(value) in (int, float):
        return 0, value
    if isinstance(value, str):
        return 1, value
    return 2, orjson.dumps(value, option=orjson.OPT_SORT_KEYS)


def embed_summaries(database: Database, embedder: Embedder, rows: Sequence[Document]) -> Json:
    """Give a vector to those that have none by the present model. Returns them by id."""
    stale = [
        row
        for row in rows
        if row.summary and row.embedder != embedder.identity and embedder.reads(row.summary)
    ][:_EMBEDDED_AT_ONCE]
    vectors = directions(embedder, [row.summary for row in stale])
    made = [
        {
            "target": row.id,
            "text": row.summary,
            "bytes": vectors[row.summary].astype(np.float32).tobytes(),
            "model": embedder.identity,
        }
        for row in stale
        if row.summary in vectors
    ]
    if made:
        with database.write() as connection:
            connection.execute(_SAVE_VECTOR, made)
    return {each["target"]: each["bytes"] for each in made}


def search_documents(
    access: Access,
    embedder: Embedder,
    collection: str | None,
    fleet_id: str | None,
    query: str,
    top_k: int,
) -> list[tuple[Document, float]]:
    database = access.ledger.database
    summaries = select(*documents.c["id", "summary", "embedder", "vector"]).where(
        *readable(access, collection, fleet_id), documents.c.summary.is_not(None)
    )
    rows = database.read(summaries)
    vectors = {row.id: row.vector for row in rows if row.embedder == embedder.identity}
    vectors |= embed_summaries(database, embedder, rows)
    asked, terms = directions(embedder, [query]).get(query), set(text_terms(query))
    scores = {}
    for row in rows:
        cosine = 0.0
        if asked is not None and row.id in vectors:
            cosine = max(float(np.frombuffer(vectors[row.id], np.float32) @ asked), 0)
        keywords = _KEYWORD_WEIGHT * keyword_share(terms, row.summary)
        if keywords or cosine >= _LEAST_SIMILARITY:
            scores[row.id] = 1 - (1 - cosine) * (1 - keywords)
    best = heapq.nlargest(top_k, scores, scores.__getitem__)
    found = database.read(DOCUMENTS.where(documents.c.id.in_(best)))
    return sorted(((row, scores[row.id]) for row in found), key=lambda pair: -pair[1])
