"""Keeping replies in step with the memories that they repeat, whichever route changes those."""

from collections.abc import Callable, Collection

from sqlalchemy import Connection

from memory_server.core.records import Memory
from memory_server.forgetting import stand_ins
from memory_server.forgetting.echoes import DECIDED, Retracted
from memory_server.forgetting.stand_ins import REST
from memory_server.forgetting.tombstones import leave_tombstones
from memory_server.forgetting.wordings import earlier_wordings
from memory_server.ledger import Transaction
from memory_server.search import SearchIndex


class ForgettingWatcher:
    """Watches the ledger for every edit, delete, restore and purge."""

    def __init__(
        self,
        index: SearchIndex | None = None,
        save_servings: Callable[[Connection, int], None] | None = None,
    ) -> None:
        self._index, self._save_servings = index, save_servings

    def changed(self, transaction: Transaction, old: Memory, new: Memory) -> bool:
        if self._save_servings and (old.version, old.status) != (new.version, new.status):
            self._save_servings(transaction.connection, new.row)
        if new.deleted_at is not None:
            if old.deleted_at is None and new.source == REST:
                stand_ins.keep_fuller_versions_away(transaction, new)
            return False
        restored, edited = old.deleted_at is not None, old.content != new.content
        if restored and new.role:
            stand_ins.take_its_place(transaction, new)
        if restored != edited or (old.status == "outdated" != new.status):
            self._bring_back_repeats(transaction, new)
        outdated = old.status != "outdated" == new.status
        if edited or (outdated and stand_ins.last_reason(transaction, new) in DECIDED):
            transaction.react(self._withhold_repeats, new)
        return restored and new.source == REST

    def purging(self, transaction: Transaction, rows: Collection[int]) -> None:
        stand_ins.cut_loose(transaction, rows)
        leave_tombstones(transaction, rows)

    def _withhold_repeats(self, transaction: Transaction, changed: list[Memory]) -> None:
        oldest_first = sorted(changed, key=lambda memory: (memory.occurred_at, memory.row))
        Retracted(transaction, oldest_first, self._index).withhold_repeats()

    def _bring_back_repeats(self, transaction: Transaction, memory: Memory) -> None:
        """Restore the messages hidden for it that no longer repeat anything retracted."""
        for message in stand_ins.hidden_for(transaction, [memory.row]):
            rests = [m for m in stand_ins.other_versions(transaction, message) if m.source == REST]
            if earlier_wordings(transaction.connection, (rest.row for rest in rests)):
                continue  # it would undo the correction of a stand-in
            sources = stand_ins.sources_of(transaction, message)
            repeated = any(source.source != REST for source in sources)  # and it is not purged
            if repeated and all(source.deleted_at is None for source in sources):
                echo = Retracted(transaction, sources, self._index).echo(message)
                if not (echo and echo.source_rows):
                    transaction.restore(message)
