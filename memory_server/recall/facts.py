"""Reads the text of the index's facts from the ledger."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from memory_server.core.query import FactMatch
from memory_server.core.records import Memory
from memory_server.knowledge.marks import Mark, load_marks, locate, marked_spans, overlap
from memory_server.ledger import Ledger
from memory_server.recall.filters import Filters
from memory_server.recall.found import Found, in_force, quote


def load_facts(
    ledger: Ledger,
    audience_ids: Collection[int],
    matches: Sequence[FactMatch],
    filters: Filters,
    whole_up_to: int = 0,
) -> list[Found]:
    """Return the facts whose memories pass the filters, each with those that may have changed it.
    An unmarked memory of at most `whole_up_to` characters is given whole."""
    every = [each for match in matches for each in (match, *match.later)]
    rows = {each.row for each in every} | {each.after[0] for each in every if each.after}
    marks: dict[int, list[Mark]] = {}
    unread = set(rows)
    while unread:
        marks |= (more := load_marks(ledger, unread))
        unread = {mark.successor_row or 0 for each in more.values() for mark in each} - {0, *rows}
        rows |= unread
    passing = {memory.row: memory for memory in filters.load(ledger, audience_ids, "row", rows)}

    def load(match: FactMatch) -> Found | None:
        memory = passing.get(match.row)
        if memory is None or memory.version != match.version:
            return None
        marked = memory.pinned or memory.row in marks
        placed = marked_spans(memory, marks.get(memory.row, ())) if marked else {}
        whole = len(memory.content) <= whole_up_to and not placed
        found = quote(memory, [(0, len(memory.content)) if whole else match.span], match.score)
        found.fact, found.signals = match, match.signals
        if match.after and (before := passing.get(match.after[0])):
            found.after = quote(before, [match.after[1]], 0)
        over = (mark for span, mark in placed.items() if overlap(span, match.span))
        if placed and (mark := placed.get(match.span) or next(over, None)):
            newer = _successor(match, memory, mark, passing.get(mark.successor_row or 0))
            successor = newer and load(newer)
            found.later = in_force([successor]) if successor else ()
            found.mark, found.left_out = mark, mark.state == "dropped" or bool(found.later)
        return found

    facts = []
    for match in matches:
        later = in_force(filter(None, map(load, match.later)))
        if found := load(match):
            found.later = [*found.later, *later]
        facts += [found] if found else later
    return facts


def _successor(old: FactMatch, said: Memory, mark: Mark, newer: Memory | None) -> FactMatch | None:
    """Find the line that was settled to replace a fact, if a later memory still holds it."""
    if newer is None or (newer.occurred_at, newer.row) <= (said.occurred_at, said.row):
        return None
    span = locate(newer, mark.successor_text or "")
    return span and replace(old, row=newer.row, version=newer.version, span=span, after=None)
