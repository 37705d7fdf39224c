"""Chooses each namespace's embedding model, by what it holds and what it is asked."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress

from sqlalchemy import func, select

from memory_server.core.records import Audience, Change
from memory_server.embedding import Embedder
from memory_server.ledger import Ledger
from memory_server.ledger.rows import LIVE
from memory_server.ledger.tables.memories import audiences, memories
from memory_server.search.catalog import Catalog
from memory_server.search.disk import Damaged, Disk
from memory_server.text.foreign import are_foreign, seems_foreign

OPENING = 300  # the characters of a text that are judged
LATEST = 200  # memories of each audience
FOREIGN_SHARE = 0.1  # the least of them that calls for the other model
FOREIGN_PROMPTS, LATEST_PROMPTS = 3, 10
FEW_MEMORIES = 20  # up to which one prompt is enough


class ModelChoice:
    """Moves a namespace to the multilingual model when it needs that, for good. Its audiences are
    ranked together, so they share a model."""

    def __init__(self, catalog: Catalog, ledger: Ledger, embedder: Embedder) -> None:
        self._catalog, self._ledger = catalog, ledger
        self._default, self._other = embedder, embedder.multilingual
        self._prompts: dict[int, list[str]] = {}  # by audience, with "" for one in English

    def start(self) -> None:
        if self._other and self._catalog.moved:
            self._other.start()

    def embedder_of(self, audience_ids: Collection[int]) -> Embedder:
        """Return the model that makes these audiences' vectors now."""
        moved = any(map(self._catalog.moved.get, audience_ids))
        return self._other if self._other and moved else self._default

    def moving(self, moved: Mapping[int, str]) -> list[int]:
        """List the audiences that have yet to move to a model that is on this machine."""
        other = self._other
        if not (other and other.is_at_hand):
            return []
        done = other.identity or None
        return [each for each in self._catalog.moved if moved.get(each, "") != done]

    def move(self, disk: Disk) -> None:
        """Queue the audiences whose model has changed, once that has loaded."""
        if self._other is None:
            self._catalog.move(list(disk.moved), None)
        elif self._other.wait(0):
            self._catalog.move(self.moving(disk.moved), self._other.identity)

    def note_memories(self, changes: Sequence[Change]) -> None:
        """Judge the audiences that these changes add to."""
        texts: dict[int, list[str]] = defaultdict(list)
        for change in changes if self._other else ():
            if change.memory and change.audience_id not in self._catalog.moved:
                texts[change.audience_id].append(change.memory.content[:OPENING])
        for audience, new in texts.items():
            joins = self._catalog.moved and not self._catalog.vocabulary(audience)
            suspect = sum(map(seems_foreign, new)) >= FOREIGN_SHARE / 2 * len(new)
            namespace = self._namespace_of(audience) if joins or suspect else []
            if any(each in self._catalog.moved for each in namespace) or (
                suspect and self._holds_foreign({*new, *self._latest(namespace)})
            ):
                self._want(namespace)

    def note_prompt(self, prompt: str, asked: Sequence[Audience]) -> None:
        """Judge the namespaces that a prompt is put to."""
        for audience in {each.namespace: each.id for each in reversed(asked)}.values():
            if self._other and audience not in self._catalog.moved:
                self._note_prompt(prompt[:OPENING], audience)

    def _note_prompt(self, opening: str, audience: int) -> None:
        text = opening if seems_foreign(opening) else ""
        latest = [*self._prompts.pop(audience, ()), text][-LATEST_PROMPTS:]
        if foreign := set(latest) - {""}:
            self._prompts[audience] = latest
        if text and are_foreign(foreign):
            namespace = self._namespace_of(audience)
            if len(foreign) >= FOREIGN_PROMPTS or len(self._latest(namespace)) <= FEW_MEMORIES:
                self._want(namespace)

    def _holds_foreign(self, texts: Collection[str]) -> bool:
        foreign = [text for text in texts if seems_foreign(text)]
        return _bytes(foreign) >= FOREIGN_SHARE * _bytes(texts) and are_foreign(foreign)

    def _latest(self, audience_ids: Sequence[int]) -> list[str]:
        opening = select(func.substr(memories.c.content, 1, OPENING))
        newest = opening.order_by(memories.c.created_at.desc()).limit(LATEST)
        queries = (newest.where(memories.c.audience_id == each, LIVE) for each in audience_ids)
        return [text for query in queries for (text,) in self._ledger.database.read(query)]

    def _namespace_of(self, audience: int) -> list[int]:
        found = self._ledger.audiences_where(audiences.c.id == audience)
        return [
            each.id for own in found for each in self._ledger.audiences(own.tenant, own.namespace)
        ]

    def _want(self, audience_ids: Sequence[int]) -> None:
        assert self._other
        self._other.start()
        with suppress(Damaged), self._catalog.disk() as disk:
            disk.note_moved([each for each in audience_ids if each not in disk.moved], "")
        for each in audience_ids:
            self._prompts.pop(each, None)


def _bytes(texts: Collection[str]) -> int:
    return sum(len(text.encode(errors="replace")) for text in texts)
