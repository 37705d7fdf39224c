"""Asking a store, and the host index when the store cannot answer."""

import math
import time
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from itertools import chain, zip_longest

from memory_server.core.errors import Unavailable
from memory_server.core.logs import describe
from memory_server.core.query import Query, Ranking
from memory_server.core.records import Audience, Memory
from memory_server.embedding import Embedder
from memory_server.recall.facts import load_facts
from memory_server.recall.filters import NO_FILTERS, Filters, outdated_copies
from memory_server.recall.found import Found, Recalled, quote
from memory_server.recall.selection import in_order, search_results, share_of_room
from memory_server.stores.contract import IndexStore, hits_of
from memory_server.stores.feed import Feed
from memory_server.stores.running import Stores

Ranker = Callable[[Query, Sequence[int], Collection[int] | None], Ranking]

HOST_INDEX = "host_index"
WHOLE_FACT = 90  # characters up to which a fact comes with the rest of its message
_RANKINGS = 3
_REMAINS = 2  # messages given in place of a hit that also stands on an outdated one


def recall(
    stores: Stores,
    audiences: Sequence[Audience],
    query: Query,
    filters: Filters = NO_FILTERS,
    *,
    store: str | None = None,
    fallback: bool = True,
    need_sources: bool = False,
) -> Recalled:
    """The best items from `audiences`, which the caller has been checked to read."""
    running = stores.get(store)
    if not audiences or not query.text:
        return Recalled([], running.label)
    stores.index.note_prompt(query.text, audiences)
    if isinstance(running.backend, IndexStore):
        found = _from_index(stores, running.backend.rank, audiences, query, filters)
        return replace(found, answered_by=running.label)

    feed, settings = running.backend, stores.settings
    try:
        if filters:
            raise Unavailable("it takes no filters")
        timeout = settings.retrieve_timeout_seconds if fallback else settings.store_timeout_seconds
        started = time.perf_counter()
        rankings = [_from_store(stores, feed, audience, query, timeout) for audience in audiences]
        timings = {"store": (time.perf_counter() - started) * 1000}
        if need_sources and not all(item.sources for item in chain(*rankings)):
            raise Unavailable("it gives no ids")
    except Exception as error:
        reason = f"{running.name} cannot answer: {describe(error)}"
        if not fallback:
            raise Unavailable(reason) from error
        found = _from_index(stores, stores.index.search, audiences, query, filters)
        return replace(found, fallback_reason=reason)

    if fallback and (refused := feed.set_aside_rows(audiences)):
        plain = replace(query, facts=False)
        set_aside = _from_index(stores, stores.index.search, audiences, plain, filters, refused)
        rankings.append(set_aside.items)
    items = _by_rank(rankings)[: query.top_k]
    return Recalled(items, running.label, timings_ms=timings)


def _by_rank(rankings: Sequence[Sequence[Found]]) -> list[Found]:
    tiers = (filter(None, tier) for tier in zip_longest(*rankings))
    return [item for tier in tiers for item in sorted(tier, key=lambda item: -item.score)]


def _from_index(
    stores: Stores,
    rank: Ranker,
    audiences: Sequence[Audience],
    query: Query,
    filters: Filters,
    only_rows: Collection[int] | None = None,
) -> Recalled:
    """Rank apart the namespaces whose models differ, such as a project and the user's own."""
    alike: dict[Embedder, list[Audience]] = {}
    for namespace in dict.fromkeys(each.namespace for each in audiences):
        own = [each for each in audiences if each.namespace == namespace]
        alike.setdefault(stores.index.embedder_of([each.id for each in own]), []).extend(own)
    first, *others = (
        _from_one_model(stores, rank, each, query, filters, only_rows) for each in alike.values()
    )
    for other in others:
        items = _by_rank([first.items, other.items])
        first = replace(
            first,
            items=items if query.by_size else items[: query.top_k],
            facts=_by_rank([first.facts, other.facts]),
        )
    return first


def _from_one_model(
    stores: Stores,
    rank: Ranker,
    audiences: Sequence[Audience],
    query: Query,
    filters: Filters,
    only_rows: Collection[int] | None,
) -> Recalled:
    """Filter the best matches. The ranker drops copies, so one that is refused may have stood for
    a memory that passes: rank again without it, and at last among the rows that pass."""
    ids, wanted = [audience.id for audience in audiences], query.top_k
    head = max(audience.head for audience in audiences)
    asked = replace(query, top_k=wanted * 3 if filters else wanted, head=head)
    for _ in range(_RANKINGS):
        ranking = rank(asked, ids, only_rows)
        items = _checked(stores, ranking, ids, filters)[:wanted]
        passed = {item.sources[0].row for item in items}
        refused = {match.row for match in ranking.matches[:wanted]} - passed
        if not refused or (filters and len(items) < wanted):
            break
        copies = [] if filters else outdated_copies(stores.ledger, refused)
        without = {*asked.without_rows, *refused, *copies}
        asked = replace(asked, without_rows=without)
    if refused and len(items) < wanted and only_rows is None:
        ranking = rank(query, ids, filters.rows(stores.ledger, ids))
        items = _checked(stores, ranking, ids, filters)
    items = items[:wanted]
    facts = load_facts(stores.ledger, ids, ranking.facts, filters, WHOLE_FACT)
    rows = ranking.latest_rows or ranking.following_rows
    turns = filters.load(stores.ledger, ids, "row", rows)
    turns.sort(key=lambda memory: rows.index(memory.row))
    if query.searches:
        items = search_results(items, facts, wanted, query.text)
        return Recalled(items, HOST_INDEX, None, ranking.timings_ms, facts=facts)
    items = in_order(ranking, items, facts, turns, query.by_size)
    return Recalled(items, HOST_INDEX, None, ranking.timings_ms, share_of_room(ranking))


def _checked(stores: Stores, ranking: Ranking, ids: Sequence[int], filters: Filters) -> list[Found]:
    rows = {row for match in ranking.matches for row in (match.row, match.question_row) if row}
    passing = {memory.row: memory for memory in filters.load(stores.ledger, ids, "row", rows)}
    items = []
    for match in ranking.matches:
        if (memory := passing.get(match.row)) and memory.version == match.version:
            found = quote(memory, [match.span or (0, len(memory.content))], match.score)
            found.signals, found.only_asks = match.signals, match.only_asks
            question = passing.get(match.question_row or 0)
            if question and question.author != memory.author:
                found.after = quote(question, [(0, len(question.content))], 0)
            items.append(found)
    return items


def _from_store(
    stores: Stores, feed: Feed, audience: Audience, query: Query, timeout: float
) -> list[Found]:
    hits = feed.ask(audience, lambda store: hits_of(store, query), timeout)[: query.top_k]
    cited = {source for hit in hits for source in hit.source_ids}
    passing = {m.id: m for m in NO_FILTERS.load(stores.ledger, [audience.id], "id", cited)}
    items: dict[tuple[str, ...], Found] = {}
    remains: list[Memory] = []
    phrases = feed.setup.phrases
    for rank, hit in enumerate(hits):
        sources = [passing[source] for source in hit.source_ids if source in passing]
        if len(sources) < len(hit.source_ids):  # its text may say what no longer holds
            remains += sources[-_REMAINS:]
            continue
        if phrases and not any(hit.content in source.content for source in sources):
            own = [query.text, *(text for _, text in query.recent), *(m.content for m in sources)]
            if phrases.quotes_another(audience.id, hit.content, " ".join(own)):
                raise Unavailable("its answer quotes what was said elsewhere; run `memdock check`")
        first = sources[0] if sources else None
        known = hit.score is not None and math.isfinite(hit.score)
        found = Found(
            hit.id or (first.id if first else None),
            hit.content,
            min(max(float(hit.score or 0), 0), 1) if known else 1 / (rank + 1),
            sources,
            hit.timestamp or (first.timestamp if first else None),
            signals=hit.signals,
        )
        items.setdefault((hit.content, *hit.source_ids), found)
    shown = {source.id for item in items.values() for source in item.sources}
    rest = {m.id: Found(m.id, m.content, 0, [m], m.timestamp) for m in remains if m.id not in shown}
    return [*items.values(), *rest.values()]
