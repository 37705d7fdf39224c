"""The store's ranking with the graph and an agent's knobs on top.

With no knob set, only reported outcomes change the store's order, and the graph only fills places
left empty. Setting `graph_max_hops` asks for linked memories, so places are then kept for them.
"""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace

from memory_server.access.tenant_settings import SearchProfile
from memory_server.core.query import Query
from memory_server.core.records import DAY, Audience, Memory
from memory_server.host import Host
from memory_server.knowledge.conflicts.pairs import rows_in_conflict
from memory_server.knowledge.graph.walking import GRAPH_BOOST, expand
from memory_server.knowledge.outcomes import track_records
from memory_server.operations.memories.links import linked_rows
from memory_server.operations.recall.relevance import keyword_share, query_direction
from memory_server.recall.ask import recall
from memory_server.recall.filters import Filters
from memory_server.recall.found import Found, Recalled
from memory_server.text.terms import text_terms

DEFAULT_HOPS = 2
# Of two knobs that work as a pair, the one left unset takes this value.
FRESHNESS_FLOOR, FRESHNESS_DAYS = 0.7, 90
BOOST_CAP, BOOST_DAYS = 1.1, 14
_POOL = 30  # further candidates, where knobs can change the order
_RELATED_SHARE = 0.5  # of the best score, for a memory that only the graph found
_KEEP_ORDER = {"top_k", "min_similarity", "graph_max_hops", "freshness_reference"}


@dataclass(slots=True)
class Ranked:
    memory: Memory
    score: float
    found: Found | None = None  # None if only the graph led to it
    hops: int | None = None


def rank(
    host: Host, audiences: Sequence[Audience], query: Query, filters: Filters, knobs: SearchProfile
) -> tuple[list[Ranked], Recalled]:
    tuned = knobs.model_dump(exclude_none=True)
    reorders = bool(tuned.keys() - _KEEP_ORDER or knobs.graph_max_hops)
    pool = replace(query, top_k=query.top_k + _POOL)
    recalled = recall(
        host.stores, audiences, pool if reorders else query, filters, need_sources=True
    )
    records = _track_records(host, recalled, knobs)
    failed = any(record < 0 for record in records.values())
    if failed and not reorders and len(recalled.items) == query.top_k:
        recalled = recall(host.stores, audiences, pool, filters, need_sources=True)
        records = _track_records(host, recalled, knobs)
    by_row: dict[int, Ranked] = {}
    for found in recalled.items:
        if found.score >= (knobs.min_similarity or 0):
            for memory in found.sources:
                by_row.setdefault(memory.row, Ranked(memory, found.score, found))

    hops = DEFAULT_HOPS if knobs.graph_max_hops is None else knobs.graph_max_hops
    if hops and query.text and (knobs.graph_max_hops or len(by_row) < query.top_k):
        related = expand(host.ledger, audiences, query.text, hops)
        related = dict.fromkeys(linked_rows(host.ledger, list(by_row)[: query.top_k]), 1) | related
        asked, added = bool(knobs.graph_max_hops), related
        if knobs.min_similarity:  # a direct match that it dropped stays out
            added = {row: hop for row, hop in related.items() if hop and asked}
        _add_related(host, audiences, filters, by_row, added, asked)
        for row in by_row.keys() & related.keys():
            by_row[row].hops = related[row]
    ranked = list(by_row.values())
    if reorders:
        host.recalls.add_pending([each.memory for each in ranked])
        _rescore(host, ranked, query, filters, knobs)
    for each in ranked:
        each.score *= 1 + records.get(each.memory.row, 0)
    if reorders or records:
        ranked.sort(key=lambda each: -each.score)
    if knobs.graph_max_hops:
        ranked = _with_places_for_linked(ranked, query.top_k)
    return ranked[: query.top_k], recalled


def _with_places_for_linked(ranked: list[Ranked], top_k: int) -> list[Ranked]:
    """Give up to a third of the places to the best memories that a relation or a link led to."""
    kept = [at for at, each in enumerate(ranked) if each.hops][: (top_k + 1) // 3]
    others = [at for at in range(len(ranked)) if at not in kept][: top_k - len(kept)]
    return [ranked[at] for at in sorted(kept + others)]


def _track_records(host: Host, recalled: Recalled, knobs: SearchProfile) -> dict[int, float]:
    """Find how reported outcomes move each row's score. Not with a blend, which counts them through
    the weight, and never upward for a fact that another disputes."""
    if knobs.similarity_blend is not None:
        return {}
    found = {memory.row: memory for item in recalled.items for memory in item.sources}
    records = track_records(host.database, found.values())
    praised = [found[row] for row, record in records.items() if record > 0]
    disputed = rows_in_conflict(host.database, praised) if praised else set()
    return {row: record for row, record in records.items() if record < 0 or row not in disputed}


def _add_related(
    host: Host,
    audiences: Sequence[Audience],
    filters: Filters,
    by_row: dict[int, Ranked],
    related: dict[int, int],
    competing: bool,
) -> None:
    scores = [each.score for each in by_row.values()] or [_RELATED_SHARE]
    score = _RELATED_SHARE * (max(scores) if competing else min(scores))
    ids = [audience.id for audience in audiences]
    missed = filters.load(host.ledger, ids, "row", related.keys() - by_row.keys())
    for memory in sorted(missed, key=lambda memory: (related[memory.row], -memory.row)):
        by_row[memory.row] = Ranked(memory, score)


def _rescore(
    host: Host, ranked: Sequence[Ranked], query: Query, filters: Filters, knobs: SearchProfile
) -> None:
    if knobs.fts_weight is not None:
        _mix_keywords_and_meaning(host, ranked, query.text, knobs.fts_weight)
    now = time.time()
    for each in ranked:
        if (blend := knobs.similarity_blend) is not None:
            each.score = blend * each.score + (1 - blend) * each.memory.weight
        if knobs.graph_max_hops and each.hops is not None:
            each.score *= GRAPH_BOOST[each.hops]
        each.score *= _freshness(each.memory, knobs, now, filters.valid_at)
        each.score *= _familiarity(each.memory, knobs, now)


def _mix_keywords_and_meaning(
    host: Host, ranked: Sequence[Ranked], text: str, fts_weight: float
) -> None:
    terms = set(text_terms(text))
    embedder = host.index.embedder_of({each.memory.audience_id for each in ranked})
    asked = query_direction(embedder, text)
    vectors = host.index.vectors([each.memory.row for each in ranked])
    for each in ranked:
        vector = vectors.get(each.memory.row)
        meaning = each.score if asked is None or vector is None else max(float(asked @ vector), 0)
        keywords = keyword_share(terms, (each.found or each.memory).content)
        each.score = (1 - fts_weight) * meaning + fts_weight * keywords


def _freshness(memory: Memory, knobs: SearchProfile, now: float, valid_at: float | None) -> float:
    if memory.pinned or (knobs.freshness_floor is None and knobs.freshness_decay_days is None):
        return 1
    if knobs.freshness_reference and valid_at is not None:
        age = valid_at - memory.starts_at
    else:
        age = now - max(memory.occurred_at, memory.valid_from or 0)
    floor = FRESHNESS_FLOOR if knobs.freshness_floor is None else knobs.freshness_floor
    faded = max(age, 0) / DAY / (knobs.freshness_decay_days or FRESHNESS_DAYS)
    return 1 - (1 - floor) * min(faded, 1)


def _familiarity(memory: Memory, knobs: SearchProfile, now: float) -> float:
    if not memory.last_recalled_at or not (
        knobs.recall_boost_cap or knobs.recall_decay_window_days
    ):
        return 1
    idle = (now - memory.last_recalled_at) / DAY / (knobs.recall_decay_window_days or BOOST_DAYS)
    use = memory.recall_count / (memory.recall_count + 10)
    return 1 + ((knobs.recall_boost_cap or BOOST_CAP) - 1) * max(1 - idle, 0) * use
