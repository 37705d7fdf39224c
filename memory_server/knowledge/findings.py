"""Findings about a set of memories, and the recurring topics among them."""

import time
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

from sqlalchemy import ColumnElement

from memory_server.core.records import DAY, Memory
from memory_server.knowledge import chunking
from memory_server.knowledge.enrichment import shortened
from memory_server.knowledge.graph.extraction import extract
from memory_server.knowledge.graph.names import hashed_id, is_name, name_key
from memory_server.ledger import Ledger
from memory_server.ledger.rows import LIVE, select_memories
from memory_server.ledger.tables.memories import memories
from memory_server.search import SearchIndex
from memory_server.text.terms import split_words, word_pieces

MOST_FINDINGS = 10
RECENT_MEMORIES = 200
RECURRING = 3
_column = memories.c


@dataclass(frozen=True, slots=True)
class Finding:
    type: str
    headline: str
    what_happened: str
    why_it_matters: str
    recommended_action: str
    confidence: float
    sources: Sequence[Memory]
    also_read: Sequence[Memory] = ()  # the rest of an LLM's prompt, which it may draw on uncited

    @property
    def basis(self) -> dict[int, Memory]:
        """Return every memory that the finding may draw on, by row."""
        return {memory.row: memory for memory in (*self.sources, *self.also_read)}

    @property
    def key(self) -> str:
        """An id that stays the same until the headline or one of those memories changes."""
        return hashed_id(self.headline, sorted((m.row, m.version) for m in self.basis.values()))

    def as_insight(self, blank: Memory, mode: str = "rules") -> Memory:
        """Fill in a blank memory with this finding."""
        # The rules' quotations stay out, or recall would return outdated text through them.
        told = self.what_happened if mode == "llm" else self.why_it_matters
        related = [memory.id for memory in self.sources[:50]]
        return replace(
            blank,
            content=f"[Insight/{self.type}] {self.headline}. {told} {self.recommended_action}",
            title=self.headline,
            memory_type="insight",
            weight=self.confidence,
            confidence=self.confidence,
            metadata={"finding": self.key, "mode": mode, "related_memory_ids": related},
        )


@dataclass(frozen=True, slots=True)
class Selection:
    """The memories that one reader asks about."""

    ledger: Ledger
    index: SearchIndex
    audience_ids: Sequence[int]
    conditions: Sequence[ColumnElement[bool]] = ()

    def newest(self, *conditions: ColumnElement[bool], limit: int = 50) -> list[Memory]:
        return self.ordered(_column.created_at.desc(), *conditions, limit=limit)

    def ordered(
        self, order: ColumnElement[float], *conditions: ColumnElement[bool], limit: int = 50
    ) -> list[Memory]:
        statement = select_memories(
            LIVE,
            _column.audience_id.in_(self.audience_ids),
            _column.memory_type != "insight",
            _column.source.is_distinct_from(chunking.SOURCE),
            _column.role.is_distinct_from("tool"),
            *self.conditions,
            *conditions,
        )
        return self.ledger.find(statement.order_by(order).limit(limit))

    def recent(self) -> list[Memory]:
        current = _column.status.in_(("active", "confirmed", "pending"))
        return self.newest(
            current, _column.created_at > time.time() - 30 * DAY, limit=RECENT_MEMORIES
        )


def topics(batch: Sequence[Memory], *, names_only: bool = False) -> list[tuple[str, list[Memory]]]:
    """Names, then other words, each with the memories that hold it; the commonest first."""
    spelled: dict[str, str] = {}
    holders: dict[str, dict[int, Memory]] = defaultdict(dict)
    for memory in batch:
        for name in extract(_unlabelled(memory)).entities:
            spelled.setdefault(name_key(name), name)
            holders[name_key(name)][memory.row] = memory
    for memory in () if names_only else batch:
        pieces = (p for word in split_words(_unlabelled(memory)[:2000]) for p in word_pieces(word))
        for word in pieces:
            if len(word.encode()) > 4 and is_name(word):
                holders[word][memory.row] = memory
    ranked = sorted(holders, key=lambda key: (key not in spelled, -len(holders[key])))
    return [(spelled.get(key, key), list(holders[key].values())) for key in ranked]


def _unlabelled(memory: Memory) -> str:
    """Remove the "[Outcome/failure]" that every reported outcome starts with."""
    labelled = memory.content.startswith("[Outcome/")
    return memory.content.partition(" ")[2] if labelled else memory.content


def topic_of(batch: Sequence[Memory]) -> str:
    shared = sorted(topics(batch), key=lambda topic: -len(topic[1]))
    return shortened(shared[0][0], 40) if shared else "one subject"


def quoted(batch: Sequence[Memory]) -> str:
    return "; ".join(f"“{shortened(memory.content, 160)}”" for memory in batch[:3])


def recurring(batch: Sequence[Memory]) -> list[Finding]:
    """Topics of three or more different texts. One that covers the same memories is left out."""
    distinct = list({memory.content_hash: memory for memory in batch}.values())
    found: list[Finding] = []
    covered: set[int] = set()
    for topic, holders in topics(distinct):
        new = {memory.row for memory in holders} - covered
        if len(new) >= RECURRING and len(found) < MOST_FINDINGS:
            covered |= new
            kind, _ = Counter(memory.memory_type for memory in holders).most_common(1)[0]
            found.append(
                Finding(
                    "patterns",
                    f"{shortened(topic, 40)} keeps coming up",
                    f"{len(holders)} memories hold it (mostly {kind}): {quoted(holders)}",
                    "A recurring topic may hold a decision or a rule that nobody recorded.",
                    "Write down what these memories have in common.",
                    0.5,
                    holders,
                )
            )
    return found
