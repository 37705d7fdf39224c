"""Linking entities, and insights into what recurs."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from sqlalchemy import select

from memory_server.core.records import REFLECTION, Memory
from memory_server.knowledge.findings import Selection, recurring
from memory_server.knowledge.graph.linking import Links
from memory_server.ledger.rows import chunks
from memory_server.ledger.tables.knowledge import knowledge_cursors
from memory_server.ledger.tables.memories import memories
from memory_server.reflection.changes import Change, Derive, Link
from memory_server.reflection.run import Run, is_original

_LINKED_TO = select(knowledge_cursors.c.seq).where(knowledge_cursors.c.name == "knowledge_rules")


def link(run: Run, batch: Sequence[Memory]) -> Iterator[Change]:
    """Link the entities that the background has not reached, as comparing needs them."""
    linked_to = run.ledger.database.read(_LINKED_TO)
    if not run.dry and not (linked_to and linked_to[0].seq >= run.audience.head):
        for part in chunks(batch, 100):
            yield Link("link", part[0], links=Links.in_background(run.ledger.database, part))


def discover(run: Run, batch: Sequence[Memory]) -> Iterator[Change]:
    if run.looked_for_patterns or not run.tenant.insights.auto_insights_enabled:
        return
    run.looked_for_patterns = True
    insights = select(memories.c.title).where(
        memories.c.audience_id == run.audience.id, memories.c.memory_type == "insight"
    )
    known = {title for (title,) in run.ledger.database.read(insights)}
    for finding in recurring(Selection(run.ledger, run.index, [run.audience.id]).recent()):
        sources = [memory for memory in finding.sources if is_original(memory)][:50]
        if finding.headline not in known and len(sources) >= 3:
            blank = replace(run.audience.blank_memory(), source=REFLECTION)
            new = replace(finding, sources=sources).as_insight(blank)
            yield Derive(
                "insight", sources[0], sources[1:], finding.confidence, text=new.content, new=new
            )
