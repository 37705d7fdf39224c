"""Segments: matching a topic to one, heat, and eviction."""

import math
import zlib
from collections.abc import Collection, Iterable

import numpy as np
from numpy.typing import NDArray

from baselines.common.state import State, Table
from baselines.memoryos_memory.prompts import Topic
from baselines.memoryos_memory.records import Page, Segment, Vectors
from baselines.settings import MemoryOSSettings
from memory_server.api.text import text_terms


def topic_by_rule(page: Page) -> Topic:
    """Make a topic of the page itself, for when no LLM gives one."""
    return Topic(content=page.text, keywords=[turn.content for turn in page.turns])


class MidTerm:
    def __init__(self, state: State, vectors: Vectors, config: MemoryOSSettings) -> None:
        self.segments = state.table(Segment)
        self._vectors = vectors
        self._config = config

    def match(
        self, vector: NDArray[np.float32], keywords: Iterable[str]
    ) -> list[tuple[float, Segment]]:
        """Segments by cosine plus the Jaccard index of their keywords, best first."""
        segments, terms = list(self.segments), self._terms(keywords)
        cosines = self._vectors.of([segment.summary for segment in segments]) @ vector
        scored = [
            (cosine + len(terms & segment.terms) / (len(terms | segment.terms) or 1), segment)
            for cosine, segment in zip(cosines.tolist(), segments, strict=True)
        ]
        return sorted(scored, key=lambda pair: -pair[0])

    def file(self, page: Page, topic: Topic, number: int, now: float) -> None:
        matches = self.match(self._vectors.of([topic.content])[0], topic.keywords)
        if matches and matches[0][0] >= self._config.segment_threshold:
            best = matches[0][1]
            if page.id not in best.page_ids or self._config.as_published:
                self.segments.change(
                    best.id,
                    page_ids=list(dict.fromkeys([*best.page_ids, page.id])),
                    interactions=best.interactions + 1,
                    visited_at=now,
                )
            return
        while len(self.segments) >= self._config.mid_term_capacity:
            self.segments.drop(min(self.segments, key=lambda each: self.heat(each, now)).id)
        self.segments.put(
            Segment(
                id=f"{page.id}-{number}",
                summary=topic.content,
                terms=self._terms(topic.keywords),
                page_ids=[page.id],
                visited_at=now,
            )
        )

    def heat(self, segment: Segment, now: float) -> float:
        config = self._config
        recency = math.exp(-max(now - segment.visited_at, 0) / config.recency_seconds)
        return (
            config.heat_visits * segment.visits
            + config.heat_pages * segment.interactions
            + config.heat_recency * recency
        )

    def visit(self, segment: Segment, now: float) -> None:
        self.segments.change(segment.id, visits=segment.visits + 1, visited_at=now)

    def withdraw(self, touched: Collection[str], pages: Table[Page]) -> None:
        """Follow pages that lost a message or are gone."""
        for segment in self.segments:
            left = [id_ for id_ in segment.page_ids if id_ in pages]
            if not left:
                self.segments.drop(segment.id)
            elif segment.page_ids[0] in touched:
                topic = topic_by_rule(pages[left[0]])
                terms = self._terms(topic.keywords)
                self.segments.change(segment.id, page_ids=left, summary=topic.content, terms=terms)
            elif left != segment.page_ids:
                self.segments.change(segment.id, page_ids=left)

    def _terms(self, keywords: Iterable[str]) -> frozenset[int]:
        if self._config.as_published:  # whole keywords, as they are written
            return frozenset(zlib.crc32(keyword.encode()) for keyword in keywords)
        return frozenset(text_terms(" ".join(keywords)))
