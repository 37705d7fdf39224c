"""Finding documents by their fields or by the meaning of their summaries."""

import heapq
import re
from itertools import islice
from typing import Any

import numpy as np
import orjson
from sqlalchemy import func, select

from memory_server.access import Access
from memory_server.host import Host
from memory_server.ledger.tables.tools import documents
from memory_server.operations.documents.storage import (
    DOCUMENTS,
    NEWEST_FIRST,
    DocFields,
    Document,
    embed_summaries,
    embedder_for,
    readable,
)
from memory_server.operations.memories.shapes import Json
from memory_server.operations.recall.relevance import keyword_share, query_direction
from memory_server.operations.tools.spec import needed
from memory_server.text.terms import text_terms

_MAX_TOP_K = 50
_LEAST_SIMILARITY = 0.15
_KEYWORD_WEIGHT = 0.6
_PLAIN_KEY = re.compile(r"\w+", re.ASCII)


def collection_sizes(access: Access, fleet_id: str | None = None) -> dict[str, int]:
    name = documents.c.collection
    counted = select(name, func.count()).where(*readable(access, None, fleet_id))
    return dict(access.ledger.database.read(counted.group_by(name).order_by(name)))


def query_documents(access: Access, request: DocFields, most: int) -> list[Document]:
    """Filter documents by top-level keys. With no order given, the last updated is first."""
    collection, where = needed(request.collection, "collection"), request.where or {}
    order_by, end = request.order_by, request.offset + min(max(request.limit, 1), most)
    found = DOCUMENTS.where(*readable(access, collection, request.fleet_id)).order_by(*NEWEST_FIRST)
    for key, value in islice(where.items(), 10):
        if isinstance(value, str) and _PLAIN_KEY.fullmatch(key):
            found = found.where(documents.c.data[key].as_string() == value)
    wanted = {key: _sortable(value) for key, value in where.items()}
    with access.ledger.database.engine.connect() as connection, connection.execute(found) as rows:
        matching = (
            row
            for row in rows
            if all(_sortable(row.data.get(key)) == value for key, value in wanted.items())
        )
        if order_by is None:
            return list(islice(matching, request.offset, end))
        first = heapq.nlargest if request.order == "desc" else heapq.nsmallest
        return first(end, matching, lambda row: _sortable(row.data.get(order_by)))[request.offset :]


def _sortable(value: Any) -> tuple[int, Any]:
    """Make a sort key: numbers, then text, then anything else as its JSON."""
    if type(value) in (int, float):
        return 0, value
    if isinstance(value, str):
        return 1, value
    return 2, orjson.dumps(value, option=orjson.OPT_SORT_KEYS)


def search_documents(host: Host, access: Access, request: DocFields) -> list[Json]:
    """Find the documents whose summaries best match the query, by meaning and by keywords."""
    database, query = host.database, needed(request.query, "query")
    embedder = embedder_for(host, access)
    summaries = select(*documents.c["id", "summary", "embedder", "vector"]).where(
        *readable(access, request.collection, request.fleet_id), documents.c.summary.is_not(None)
    )
    rows = database.read(summaries)
    vectors = {row.id: row.vector for row in rows if row.embedder == embedder.identity}
    vectors |= embed_summaries(host, embedder, rows)
    asked, terms = query_direction(embedder, query), set(text_terms(query))
    scores = {}
    for row in rows:
        cosine = 0.0
        if asked is not None and row.id in vectors:
            cosine = max(float(np.frombuffer(vectors[row.id], np.float32) @ asked), 0)
        keywords = _KEYWORD_WEIGHT * keyword_share(terms, row.summary)
        if keywords or cosine >= _LEAST_SIMILARITY:
            scores[row.id] = 1 - (1 - cosine) * (1 - keywords)
    best = heapq.nlargest(min(max(request.top_k, 1), _MAX_TOP_K), scores, scores.__getitem__)
    found = database.read(DOCUMENTS.where(documents.c.id.in_(best)))
    return [
        {"collection": row.collection, "doc_id": row.doc_id, "data": row.data}
        | {"similarity": round(scores[row.id], 4)}
        for row in sorted(found, key=lambda row: -scores[row.id])
    ]
