"""Knowing for a while what was purged, since a reply that repeats it may still be on its way."""

import time
from collections.abc import Sequence
from dataclasses import replace

from sqlalchemy import select

from memory_server.access import Access
from memory_server.core.records import Memory
from memory_server.forgetting.echoes import wordings_since_shared
from memory_server.forgetting.origins import TURN_SECONDS
from memory_server.ledger import Ledger
from memory_server.ledger.rows import select_memories
from memory_server.ledger.tables.memories import memories, servings

# For how long, and against how many retracted facts, any new reply is checked.
COVERED_SECONDS, MOST_FACTS = 3600, 1000
MOST_JUDGED = 30  # of those, by more than their words


def _last_used(memory: Memory) -> float:
    return max(memory.last_recalled_at or 0, memory.created_at)


class RecentPurges:
    """Each wording of the memories that were purged in the last hour. No file holds them."""

    def __init__(self) -> None:
        self._by_place: dict[tuple[str, str], list[Memory]] = {}

    def add(self, ledger: Ledger, purged: Sequence[Memory]) -> None:
        """Note memories that are about to be purged."""
        now, told = time.time(), (memory for memory in purged if memory.role in (None, "user"))
        kept = {place: held for place in self._by_place if (held := self.of(*place))}
        with ledger.database.snapshot() as connection:
            for memory in sorted(told, key=_last_used)[-MOST_FACTS:]:
                held = kept.setdefault((memory.tenant, memory.namespace), [])
                # Its position in the session is free again, and all that comes now is later.
                gone = replace(memory, deleted_at=now, position=0)
                wordings = (*wordings_since_shared(connection, memory), memory.content)
                held += [replace(gone, content=wording) for wording in wordings]
                del held[:-MOST_FACTS]
        self._by_place = kept

    def add_namespace(self, access: Access) -> None:
        """Note those of a namespace that a turn which is under way may have said or been given."""
        since, column = time.time() - TURN_SECONDS, memories.c
        served = select(servings.c.memory_row).where(servings.c.last_at > since)
        here = select_memories(column.tenant == access.tenant, column.namespace == access.namespace)
        newest = here.where(column.created_at > since).order_by(column.row.desc())
        found = access.ledger.find(here.where(column.row.in_(served)))
        found += access.ledger.find(newest.limit(MOST_JUDGED))
        self.add(access.ledger, list({memory.row: memory for memory in found}.values()))

    def clear(self, access: Access) -> None:
        self._by_place.pop((access.tenant, access.namespace), None)

    def of(self, tenant: str, namespace: str) -> list[Memory]:
        since = time.time() - COVERED_SECONDS
        held = self._by_place.get((tenant, namespace), ())
        return [memory for memory in held if (memory.deleted_at or 0) > since]
