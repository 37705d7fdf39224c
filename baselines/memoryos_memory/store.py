import uuid
from collections.abc import Collection, Iterable, Sequence
from datetime import datetime
from itertools import islice, takewhile
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from baselines.common.baseline import VectorBaseline, unit_score
from baselines.common.turn import Turn
from baselines.memoryos_memory import prompts
from baselines.memoryos_memory.mid_term import MidTerm, topic_by_rule
from baselines.memoryos_memory.packing import all_in, best_of
from baselines.memoryos_memory.records import Chain, Fact, Page, Segment, Vectors
from baselines.settings import MemoryOSSettings
from memory_server.api import Hit, Memory, Panel, Query

PROFILE = "profile"
SHORTEST_PROFILE = 30
SMALLEST_SCORE = 0.1
MOST_PAGES_PER_PROMOTION = 20
HOTTEST_SHOWN = 6


class MemoryOSMemory(VectorBaseline[MemoryOSSettings], section=MemoryOSSettings):
    llm_calls_per_message = 2  # three per exchange, and two per promotion

    one_machine = True  # a question heats the segments that it visits

    def open(self) -> None:
        self.messages_per_call = 1 if self.llm else 64
        self._pages = self.state.table(Page)
        self._chains = self.state.table(Chain)
        self._facts = self.state.table(Fact)
        self._vectors = Vectors(self.state, self.embedder)
        self._mid_term = MidTerm(self.state, self._vectors, self.config)

    def store(self, memories: Sequence[Memory]) -> None:
        with self.state.transaction():
            for memory in memories:
                self._take(Turn.of(memory))

    def search(self, query: Query) -> list[Hit]:
        if not self._pages:
            return []
        [vector] = self.embedder.embed([query.text])
        with self.state.transaction():
            pages = list(self._pages)
            cosines = self._page_vectors(pages) @ vector
            by_page = {page.id: float(c) for page, c in zip(pages, cosines, strict=True)}
            keywords = [] if self.config.as_published else [query.text]
            chosen = self._mid_term_pages(self._mid_term.match(vector, keywords), by_page)
            if self.config.nearest_page:
                chosen.append(pages[cosines.argmax()].id)
            waiting = [page.id for page in self._short_term() if page.id not in chosen]
            found, recent = (
                [self._hit(self._pages[id_], by_page[id_]) for id_ in dict.fromkeys(ids)]
                for ids in (chosen, waiting)
            )
            facts = [self._hit(fact, cosine) for cosine, fact in self._nearest_facts(vector)]
        profile = [self._hit(self._facts[PROFILE], 0)] if PROFILE in self._facts else []
        if self.config.as_published:
            return all_in(query.top_k, [*found[: query.top_k], *recent, *facts, *profile])
        return best_of(query.top_k, [*found, *recent], facts, profile)

    def everything(self) -> Iterable[Hit]:
        return [*map(self._hit, self._pages), *map(self._hit, self._facts)]

    def forget(self, ids: Collection[str]) -> None:
        gone = set(ids)
        touched = {page.id: page for page in self._pages if not gone.isdisjoint(page.source_ids)}
        if not touched:
            return
        with self.state.transaction():
            for page in touched.values():
                if left := [turn for turn in page.turns if turn.id not in gone]:
                    self._pages.change(page.id, turns=left)
                else:
                    self._pages.drop(page.id)
                self._chains.drop(page.chain_id or "")
            self._mid_term.withdraw(touched, self._pages)
            to_analyse_again = set()
            for fact in self._facts:
                if not gone.isdisjoint(fact.source_ids):
                    self._facts.drop(fact.id)
                    to_analyse_again.update(fact.source_ids)
            for page in self._pages:
                if page.analysed and not to_analyse_again.isdisjoint(page.source_ids):
                    self._pages.change(page.id, analysed=False)
            self._vectors.keep_only(
                {page.text_to_embed(self.config.as_published) for page in self._pages}
                | {fact.text for fact in self._facts}
                | {segment.summary for segment in self._mid_term.segments}
            )

    def rows(self, limit: int) -> list[dict[str, Any]]:
        segments: dict[str, list[dict[str, Any]]] = {}
        for segment in self._mid_term.segments:
            heat = round(self._mid_term.heat(segment, self._now()), 3)
            for id_ in segment.page_ids:
                view = {"id": segment.id, "summary": segment.summary, "heat": heat}
                segments.setdefault(id_, []).append(view)

        def row(record: Page | Fact) -> dict[str, Any]:
            if isinstance(record, Fact):
                place: dict[str, Any] = {"tier": "long_term", "about": record.about}
            elif record.short_term:
                place = {"tier": "short_term"}
            else:
                place = {
                    "tier": "mid_term" if record.id in segments else "evicted",
                    "chain_id": record.chain_id,
                    "chain_summary": self._chain_summary(record),
                    "segments": segments.get(record.id, []),
                    "analysed": record.analysed,
                }
            said = {"id": record.id, "content": record.text, "timestamp": record.at.isoformat()}
            return said | place | {"source_ids": record.source_ids}

        records: list[Page | Fact] = [*self._facts.newest(), *self._pages.newest()]
        return [row(each) for each in sorted(records, key=lambda r: r.at, reverse=True)[:limit]]

    def panel(self) -> Panel:
        segments = list(self._mid_term.segments)
        tiers = {
            "Short-term pages": len(self._short_term()),
            "Mid-term pages": len({id_ for segment in segments for id_ in segment.page_ids}),
            "Segments": len(segments),
            "Long-term facts": len(self._facts),
        }
        heat = {segment.id: self._mid_term.heat(segment, self._now()) for segment in segments}
        rows: list[dict[str, str | float]] = [
            {"Hottest segments": each.summary, "Pages": len(each.page_ids), "Heat": heat[each.id]}
            for each in sorted(segments, key=lambda each: -heat[each.id])[:HOTTEST_SHOWN]
        ]
        return Panel("Tiers and heat", tiers, rows, bar="Heat")

    def _now(self) -> float:
        """Return the latest message's time, so that a replay behaves as the live run did."""
        return next(self._pages.newest()).turns[-1].at.timestamp()

    def _short_term(self) -> list[Page]:
        return list(takewhile(lambda page: page.short_term, self._pages.newest()))[::-1]

    def _page_vectors(self, pages: Sequence[Page]) -> NDArray[np.float32]:
        return self._vectors.of([page.text_to_embed(self.config.as_published) for page in pages])

    def _exchange(self, page: Page) -> list[dict[str, str]]:
        return [self.shown(turn) for turn in page.turns]

    def _take(self, turn: Turn) -> None:
        waiting = self._short_term()
        if waiting and waiting[-1].is_answered_by(turn):
            page = self._pages.change(waiting[-1].id, turns=[*waiting[-1].turns, turn])
            self._page_vectors([page])
            return
        # An edited message comes back under its id while its old page may live on.
        page = Page(id=uuid.uuid4().hex, turns=[turn])
        self._page_vectors([page])  # fails while the embedder is down, before a call is paid for
        self._pages.put(page)
        for oldest in [*waiting, page][: -self.config.short_term_capacity]:
            self._evict(oldest)
        self._promote()

    def _evict(self, page: Page) -> None:
        """Move a page from short-term memory into a dialogue chain and its topics' segments."""
        if self.config.as_published and len(page.turns) == 1:
            self._pages.change(page.id, short_term=False)
            return
        previous = next((each for each in self._pages.newest() if each.chain_id), None)
        exchange = {"exchange": self._exchange(page)}
        chain_id, so_far = page.id, None
        if previous and previous.chain_id:
            data = {"previous": self._exchange(previous), "current": self._exchange(page)}
            verdict = self.ask(prompts.CONTINUITY, data, prompts.Continuity, 0)
            if verdict and verdict.continues:
                chain_id, so_far = previous.chain_id, self._chain_summary(previous)
        data_so_far = {"summary_so_far": so_far, **exchange}
        if chain := self.ask(prompts.CHAIN, data_so_far, prompts.ChainSummary, 0.3):
            self._chains.put(Chain(id=chain_id, summary=chain.summary))
        reply = self.ask(prompts.TOPICS, exchange, prompts.Topics, 0.7)
        self._pages.change(page.id, short_term=False, chain_id=chain_id)
        for number, topic in enumerate(reply.topics[:2] if reply else [topic_by_rule(page)]):
            self._mid_term.file(page, topic, number, self._now())

    def _promote(self) -> None:
        """Turn the hottest segment's new pages into profile and facts."""
        if self.llm is None:
            return
        mid_term, now = self._mid_term, self._now()
        hottest = sorted(mid_term.segments, key=lambda each: -mid_term.heat(each, now))
        published = self.config.as_published
        for segment in hottest[:1] if published else hottest:
            if mid_term.heat(segment, now) < self.config.mid_term_heat_threshold:
                return
            fresh = (self._pages[id_] for id_ in segment.page_ids if not self._pages[id_].analysed)
            if pages := list(islice(fresh, None if published else MOST_PAGES_PER_PROMOTION)):
                self._analyse(pages)
                mid_term.segments.change(segment.id, visits=0, interactions=0, visited_at=now)
                return

    def _analyse(self, pages: Sequence[Page]) -> None:
        data = {"exchanges": [self._exchange(page) for page in pages]}
        sources, at = [id_ for page in pages for id_ in page.source_ids], pages[-1].at
        old = self._facts.get(PROFILE)
        with_old = {"profile": old and old.text, **data}
        new = self.ask(prompts.PROFILE, with_old, prompts.ProfileText, 0.7, max_tokens=2000)
        if new and len(new.profile.strip()) >= SHORTEST_PROFILE:
            stands_on = list(dict.fromkeys([*sources, *(old.source_ids if old else ())]))
            self._facts.put(
                Fact(id=PROFILE, about="profile", text=new.profile, source_ids=stands_on, at=at)
            )
        if found := self.ask(prompts.KNOWLEDGE, data, prompts.Knowledge, 0.7):
            self._learn("user", found.user_facts, sources, at)
            self._learn("assistant", found.assistant_facts, sources, at)
        for page in pages:
            self._pages.change(page.id, analysed=True)

    def _learn(
        self,
        about: Literal["user", "assistant"],
        lines: Sequence[str],
        sources: list[str],
        at: datetime,
    ) -> None:
        known = {fact.text for fact in self._facts if fact.about == about}
        for text in dict.fromkeys(line.strip() for line in lines):
            if text and (text not in known or self.config.as_published):
                id_ = uuid.uuid4().hex
                self._facts.put(Fact(id=id_, about=about, text=text, source_ids=sources, at=at))
        facts = [fact for fact in self._facts if fact.about == about]
        for oldest in facts[: -self.config.long_term_capacity]:
            self._facts.drop(oldest.id)

    def _mid_term_pages(
        self, matches: Sequence[tuple[float, Segment]], cosines: dict[str, float]
    ) -> list[str]:
        """The best pages of the best segments. A segment that gives one counts as visited."""
        found: dict[str, float] = {}
        for score, segment in matches[: self.config.segments_retrieved]:
            near = {i: cosines[i] for i in segment.page_ids if cosines[i] >= SMALLEST_SCORE}
            if near and score >= SMALLEST_SCORE:
                self._mid_term.visit(segment, self._now())
                found |= near
        return sorted(found, key=lambda id_: -found[id_])[: self.config.pages_retrieved]

    def _nearest_facts(self, vector: NDArray[np.float32]) -> list[tuple[float, Fact]]:
        found: list[tuple[float, Fact]] = []
        for about in ("user", "assistant"):
            facts = [fact for fact in self._facts if fact.about == about]
            cosines = self._vectors.of([fact.text for fact in facts]) @ vector
            best = (-cosines).argsort(kind="stable")[: self.config.facts_retrieved]
            found += [(float(cosines[at]), facts[at]) for at in best]
        return sorted(found, key=lambda pair: -pair[0])

    def _chain_summary(self, page: Page) -> str | None:
        chain = self._chains.get(page.chain_id or "")
        return chain.summary if chain else None

    def _hit(self, record: Page | Fact, cosine: float | None = None) -> Hit:
        score = None if cosine is None else unit_score(cosine)
        if isinstance(record, Fact):
            label = (
                "Profile of the user" if record.about == PROFILE else f"About the {record.about}"
            )
            text = f"{label}: {record.text}"
            return Hit(text, record.source_ids, score, id=record.id, timestamp=record.at)
        summary = self._chain_summary(record)
        text = f"{record.text}\n(part of: {summary})" if summary else record.text
        return Hit(text, record.source_ids, score)
