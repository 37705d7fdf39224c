"""The host index: keywords and vectors of every memory, derived from the ledger."""

import time
from collections.abc import Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import product
from pathlib import Path

import numpy as np

from memory_server.core.errors import Unavailable
from memory_server.core.query import FactMatch, Query, Ranking
from memory_server.core.records import Audience
from memory_server.embedding import Embedder
from memory_server.embedding.model import Floats
from memory_server.ledger import Ledger
from memory_server.ledger.tables.memories import audiences as audiences_table
from memory_server.search import lines, similar
from memory_server.search.answering import Asked, answer
from memory_server.search.arrays import Array, top
from memory_server.search.catalog import Catalog
from memory_server.search.disk import Damaged
from memory_server.search.facts.profile import profile_facts
from memory_server.search.facts.reader import Need, reader_for
from memory_server.search.follower import Follower
from memory_server.search.model_choice import ModelChoice
from memory_server.search.project import Standing, standing_facts
from memory_server.search.question import Question, embed_prompt, read_question
from memory_server.search.reading import Stopwatch
from memory_server.search.scheduling import Priority
from memory_server.search.sessions import latest_turns
from memory_server.search.shard import Shard

CATCH_UP_SECONDS = 1  # the longest that a search waits for the keywords of earlier writes
LONG_QUEUE_SECONDS = 1  # of embedding without a break
ERASE_WAIT_SECONDS = 600


class SearchIndex:
    """Thread-safe. It knows nothing of status, type or validity: callers filter by the ledger."""

    def __init__(self, folder: Path, ledger: Ledger, embedder: Embedder) -> None:
        self._ledger, self.embedder = ledger, embedder
        self._catalog = Catalog(folder)
        self._over_writes = Priority()  # unlike the catalog's, also while a search catches up
        self._helper = ThreadPoolExecutor(1, "search")
        self._choice = ModelChoice(self._catalog, ledger, embedder)
        self._follower = Follower(self._catalog, ledger, embedder, self._choice)

    def start(self) -> None:
        self._choice.start()
        self._follower.start()

    def close(self) -> None:
        self._follower.close()
        self._helper.shutdown(wait=False)
        self._catalog.close()

    def embedder_of(self, audience_ids: Collection[int]) -> Embedder:
        """Return the model of the namespace that these audiences are in."""
        return self._choice.embedder_of(audience_ids)

    def note_prompt(self, prompt: str, audiences: Sequence[Audience]) -> None:
        """Count a prompt's language toward the choice of its namespace's model."""
        self._choice.note_prompt(prompt, audiences)

    def look_ahead(self, texts: Sequence[str], audiences: Sequence[Audience]) -> None:
        """Begin to embed a turn that is about to be written, for a caller who will wait for it."""
        self._follower.look_ahead(texts, self.embedder_of([each.id for each in audiences]))

    def wait(self, seq: int, timeout: float | None) -> bool:
        """Whether changes up to `seq` can be found: by vectors too, if the embedder is ready."""
        return self._follower.wait(seq, timeout)

    def wait_for(self, audience: Audience, timeout: float, *, patient: bool = True) -> bool:
        """Like `wait`, for one audience up to its head. Only the patient wait for vectors behind
        a long queue of the audience's own."""
        if not patient and self._follower.embedding_for(audience.id) > LONG_QUEUE_SECONDS:
            self._follower.wait_for_keywords(audience.head, timeout, audience.id)
            timeout = 0
        return self._follower.wait(audience.head, timeout, audience.id)

    def backlog(self, audiences: Collection[Audience] | None = None) -> int:
        """Changes not yet indexed, and memories that wait for a loaded model to embed them."""
        state = self._catalog.state
        waiting = dict.fromkeys(self._choice.moving(self._catalog.moved), 1)
        for audience, count in self._catalog.waiting.items():
            if count and self.embedder_of([audience]).wait(0):
                waiting[audience] = count
        if audiences is None:
            return self._ledger.head() - state.cursor + sum(waiting.values())
        return sum(waiting.get(audience.id, 0) for audience in audiences) + sum(
            self._ledger.count_changes(audience.id, state.reached(audience.id))
            for audience in audiences
            if audience.head > state.reached(audience.id)
        )

    def unique_terms(self, audience_ids: Sequence[int]) -> int:
        """Distinct terms that each audience has ever had, summed."""
        return sum(map(self._catalog.vocabulary, audience_ids))

    def problems(self) -> dict[str, str]:
        """What is degraded, and why."""
        problems = {f"index_{name}": why for name, why in self._follower.problems.items()}
        if problem := self.embedder.problem:
            problems["embedder"] = problem
        if (other := self.embedder.multilingual) and other.is_started and other.problem:
            problems["multilingual_embedder"] = other.problem
        return problems

    def search(
        self,
        query: Query,
        audience_ids: Sequence[int],
        only_rows: Collection[int] | None = None,
        *,
        exhaustive: bool = False,
    ) -> Ranking:
        """Rank the audiences' memories as one collection. Others have no effect on the result.
        `exhaustive` scores every memory, to measure what choosing candidates loses."""
        watch = Stopwatch()
        with self._over_writes:
            shards = self.shards(audience_ids, query.head)
            watch.lap("catch_up")
            with self._catalog.priority:
                question = self.read(query, shards)
                need = question.need if question else self._need(query, shards)
                watch.lap("embed")
                with self._catalog.lock:
                    asked = Asked(query, question, need, shards, only_rows)
                    return answer(asked, self._embedder_of(shards), self._helper, exhaustive, watch)

    def profile(
        self, audiences: Sequence[Audience], asker: str | None, agent_id: str | None
    ) -> list[FactMatch]:
        """Return the facts that belong in the asker's profile, in the order of need."""
        shards = self._with_facts(audiences)
        if not shards:
            return []
        with self._catalog.lock:
            return profile_facts(reader_for(self._embedder_of(shards)), shards, asker, agent_id)

    def facts(self, audiences: Sequence[Audience], rows: Collection[int] | None = None) -> Array:
        """Give a `lines.LINE` for each fact of all the audiences' memories, or of these."""
        found = [np.empty(0, lines.LINE)]
        for shard in self._with_facts(audiences):
            with self._catalog.lock:
                found.append(lines.as_table(shard, lines.stated(shard, rows)))
        return found[1] if len(found) == 2 else np.concatenate(found)

    def earlier_facts(
        self, audiences: Sequence[Audience], rows: Collection[int], least: float
    ) -> list[FactMatch]:
        """Find the facts that these memories may have changed; see `lines.Earlier`."""
        found = []
        for shard in self._with_facts(audiences):
            with self._catalog.lock:
                if not (facts := lines.stated(shard, rows).tolist()):
                    continue
                earlier = lines.Earlier(reader_for(self._embedder_of([shard])), shard)
            for fact in facts:
                with self._catalog.lock:
                    found += earlier.of(fact, least)
        return found

    def standing(self, audiences: Sequence[Audience], session_id: str | None) -> Standing:
        """Return the rules, decisions and open work of a project, and its last turns."""
        shards = list(filter(self._has_vectors, self.shards([each.id for each in audiences])))
        settled, unfinished = [], []
        with self._catalog.lock:
            for embedder in dict.fromkeys(self._embedder_of([shard]) for shard in shards):
                alike = [shard for shard in shards if shard.embedder == embedder.identity]
                rules, open_work = standing_facts(reader_for(embedder), alike)
                settled += rules
                unfinished += open_work
            latest = latest_turns(shards, Query("", session_id=session_id)) if shards else []
        return Standing(settled, unfinished, latest)

    def facts_version(self, audiences: Sequence[Audience]) -> tuple[tuple[str, int, int], ...]:
        """Return a value that changes when the audiences' facts do."""
        shards = self._with_facts(audiences)
        return tuple((shard.embedder, shard.facts.size, shard.dead) for shard in shards)

    def give_way(self) -> None:
        """Pause for the searches under way. Call it before a write that nobody waits for."""
        self._over_writes.give_way()

    def neighbours(
        self, rows: Collection[int], audience_id: int, k: int
    ) -> dict[int, list[tuple[int, float]]]:
        """The `k` most similar memories of the audience for each row, closest first: by cosine,
        or by shared keywords for a memory without a vector."""
        (shard,) = self.shards([audience_id])
        return similar.neighbours(shard, rows, k, self._has_vectors(shard), self._catalog.lock)

    def rows_sharing(
        self, wordings: Collection[Collection[int]], audience_ids: Sequence[int], k: int
    ) -> set[int]:
        """For each set of terms, the `k` memories of each audience that hold the most of it."""
        rows: set[int] = set()
        for shard, terms in product(self.shards(audience_ids) if wordings else (), wordings):
            with self._catalog.lock:
                messages, shared = similar.holding_terms(shard, terms)
                rows.update(shard.messages["row"][messages[top(shared, k)]].tolist())
        return rows

    def vectors(self, rows: Collection[int]) -> dict[int, Floats]:
        """Unit vectors of those memories that have one, to compare with each other."""
        audiences = []
        with suppress(Damaged), self._catalog.disk() as disk:
            audiences = disk.audiences_of(list(rows))
        found: dict[int, Floats] = {}
        for shard in filter(self._has_vectors, self.shards(audiences)):
            with self._catalog.lock:
                messages = shard.find(rows)
                vectors = similar.message_vectors(shard, messages)
                pairs = zip(shard.messages["row"][messages].tolist(), vectors, strict=True)
                found |= {row: vector for row, vector in pairs if vector.any()}
        return found

    def erase_forgotten(self) -> None:
        """Leave no term or vector of a forgotten memory in any file, and return their space."""
        if not self._follower.wait_for_keywords(self._ledger.head(), ERASE_WAIT_SECONDS):
            raise Unavailable("The search index is too far behind to erase; try again")
        with suppress(Damaged):  # the files were deleted, which erases them too
            self._catalog.erase_forgotten()

    def shards(self, audience_ids: Sequence[int], head: int | None = None) -> list[Shard]:
        """The audiences' shards, with every write so far unless the index is far behind. An import
        that is still running is not waited for."""
        audiences = list(dict.fromkeys(audience_ids))
        head = self._ledger.head() if head is None else head
        if self._follower.keywords_to() < head and self._ledger.database.bulk_write.under_way():
            head = min(head, self._ledger.announced)
        for _ in range(2):
            if self._follower.keywords_to() < head:
                end = time.monotonic() + CATCH_UP_SECONDS
                for each in self._ledger.audiences_where(audiences_table.c.id.in_(audiences)):
                    left = max(end - time.monotonic(), 0)
                    self._follower.wait_for_keywords(min(each.head, head), left, each.id)
            with suppress(Damaged):
                return self._catalog.shards(audiences)
        raise Unavailable("The search index is being built again")

    def read(self, query: Query, shards: Sequence[Shard]) -> Question | None:
        return read_question(query, shards, self._usable_embedder(shards))

    def _need(self, query: Query, shards: Sequence[Shard]) -> Need | None:
        """Read a prompt without keywords, such as "what do you know about me?"."""
        embedder = self._usable_embedder(shards)
        return embed_prompt(embedder, query.text, query)[1] if embedder and query.facts else None

    def _usable_embedder(self, shards: Sequence[Shard]) -> Embedder | None:
        embedder = self._embedder_of(shards)
        usable = all(shard.embedder == embedder.identity for shard in shards if shard.live_passages)
        return embedder if usable and not embedder.problem else None

    def _embedder_of(self, shards: Sequence[Shard]) -> Embedder:
        other = self.embedder.multilingual
        if other and other.identity and any(shard.embedder == other.identity for shard in shards):
            return other
        return self.embedder

    def _with_facts(self, audiences: Sequence[Audience]) -> list[Shard]:
        head = max((each.head for each in audiences), default=0)
        shards = self.shards([each.id for each in audiences], head)
        shards = [shard for shard in shards if shard.facts.size > 1 and self._has_vectors(shard)]
        return [shard for shard in shards if shard.embedder == self._embedder_of(shards).identity]

    def _has_vectors(self, shard: Shard) -> bool:
        embedder = self._embedder_of([shard])
        return embedder.wait(0) and shard.embedder == embedder.identity
